package config

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// Reporting is a node's part in a fleet.
type Reporting struct {
	Brokers []*transport.Endpoint
	Allow   []string
	// Fingerprint changes with anything that needs new connections.
	Fingerprint string
	// Config is a short hash of the topology as it is written, and of the files of rules
	// and tables that the node uses. Variables, and so secrets, are no part of it.
	Config string
}

// reporting takes the `fleet` table of the node, else of the file, else of a broker.
func (p *planner) reporting(node NodeOptions) {
	table := cmp.Or(node.Fleet, p.Fleet)
	for _, name := range node.Brokers {
		table = cmp.Or(table, p.Brokers.Get(name).Get("fleet"))
	}
	if table == nil {
		return
	}
	if table.Kind != option.Table {
		p.note(table.Errorf("`fleet` is a table, as in fleet = { address = \"tls://host:5570\", tls = {...} }"))
		return
	}
	var options fleet.Options
	table = p.filled(table)
	if table == nil || !p.decode(table, &options) {
		return
	}
	brokers, err := options.Endpoints()
	p.note(table.Locate(err))
	p.plan.Reporting = &Reporting{brokers, options.Allow, fingerprint(table), p.configHash()}
}

func (p *planner) configHash() string {
	var text []byte
	for _, section := range []*option.Node{p.Inputs, p.Parsers, p.Pipelines, p.Filters, p.Outputs, p.Routes, p.Brokers, p.Nodes} {
		text = section.AppendJSON(text)
	}
	for _, name := range slices.Sorted(maps.Keys(p.plan.Steps)) {
		_, files := OutlineRules(p.Pipelines.Get(name))
		for _, path := range files {
			if info, err := os.Stat(path); err == nil && info.Size() <= MaxFileSize {
				content, _ := os.ReadFile(path) // building the pipeline has reported any error
				text = event.HashID(content).Append(text)
			}
		}
	}
	return event.HashID(text).String()[:8]
}

// noteCertificates finds a component's `tls` tables, those of its destinations too.
func (p *planner) noteCertificates(table *option.Node) {
	for _, owner := range append([]*option.Node{table}, table.Get("destinations").AsList()...) {
		var settings transport.TLS
		if written := owner.Get("tls"); written != nil && written.Kind == option.Table && option.Decode(written, &settings) == nil {
			p.plan.Certificates = append(p.plan.Certificates, settings)
		}
	}
}

// FleetPorts returns ports as a report gives them.
func FleetPorts(ports []Port) (all []fleet.Port) {
	for _, p := range ports {
		if port := fleet.PortAt(p.Protocol, p.Address, p.Role == transport.Listening, p.Sends); !slices.Contains(all, port) {
			all = append(all, port)
		}
	}
	return all
}
