//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	"github.com/skidway/skidway/test/campaign/must"
)

// The hosts. The world is this program: the sources and the store.
const (
	world, collector   = "world", "collector"
	brokerA, brokerB   = "broker-a", "broker-b"
	indexer1, indexer2 = "indexer-1", "indexer-2"
)

const (
	journalSize = 16 << 20
	diskSize    = 256 << 20
)

var (
	hosts    = []string{world, collector, brokerA, brokerB, indexer1, indexer2}
	indexers = []string{indexer1, indexer2}
	nodes    = []string{collector, indexer1, indexer2}
	services = []string{"web", "front-a", "front-b", "back-a", "back-b", "direct", "store", indexer1, indexer2}
	servedBy = map[string]string{
		"web": collector, "front-a": brokerA, "front-b": brokerB, "back-a": brokerA, "back-b": brokerB, "direct": indexer1, "store": world,
	}
	links = []link{
		{world, collector}, {collector, brokerA}, {collector, brokerB}, {collector, indexer1},
		{indexer1, brokerA}, {indexer1, brokerB}, {indexer2, brokerA}, {indexer2, brokerB}, {indexer1, world}, {indexer2, world},
	}
)

// A link is the connections that one host makes to another.
type link struct{ from, to string }

// address is the loopback address that only this link dials, by which a
// firewall can tell its packets.
func (l link) address() string {
	return fmt.Sprintf("127.0.%d.%d", 1+slices.Index(hosts, l.from), 1+slices.Index(hosts, l.to))
}

// A network gives out addresses. A private one has nothing but loopback.
type network struct {
	private   bool
	firstPort int
}

func (n network) at(host, service string) string {
	if !n.private {
		host = "127.0.0.1"
	}
	return fmt.Sprint(host, ":", n.firstPort+slices.Index(services, service))
}

func (n network) listen(service string) string { return n.at("0.0.0.0", service) }

func (n network) dial(from, service string) string {
	return n.at(link{from, servedBy[service]}.address(), service)
}

//go:embed topology.toml.tmpl
var topologyTemplate string

// writeTopology saves a node's file. Each bit of variant picks one setting.
func (c *campaign) writeTopology(node string, variant uint64) {
	t := must.Get(template.New("").Funcs(template.FuncMap{
		"listen":      c.network.listen,
		"dial":        func(service string) string { return c.network.dial(node, service) },
		"journalSize": func() string { return fmt.Sprintf(`"%dMiB"`, journalSize>>20) },
		"ackTimeout":  ackTimeout.String,
		"vary": func(usual, other int) int {
			variant >>= 1
			return []int{usual, other}[variant&1]
		},
	}).Parse(topologyTemplate))
	var text bytes.Buffer
	values := map[string]any{
		"Name": node, "Self": must.Get(os.Executable()), "Filter": c.network.at("127.0.0.1", node), "SmallBatch": c.smallBatch(),
		"Fleet": c.fleetAddress("reports"),
	}
	must.Do(t.Execute(&text, values))
	replaceFile(c.path(node, "topology.toml"), text.Bytes())
}

// replaceFile never lets a reader see half of the content.
func replaceFile(path string, content []byte) {
	f := must.Get(os.CreateTemp(filepath.Dir(path), "new"))
	defer f.Close()
	must.Get(f.Write(content))
	must.Do(os.Rename(f.Name(), path))
}

// command returns the arguments that run a host's process.
func (c *campaign) command(host string) []string {
	if slices.Contains(nodes, host) {
		return underLimit(c.skidway(host, "run"))
	}
	letter := host[len(host)-1:]
	return []string{
		filepath.Join(c.bin, "skidway-broker"), "--ack-timeout", "3s", "--keep-alive-interval", "1s", "--keep-alive-timeout", "4s",
		"--frontend", "tcp://" + c.network.listen("front-"+letter), "--backend", "tcp://" + c.network.listen("back-"+letter),
		"--fleet", c.fleetAddress("reports"),
	}
}

func (c *campaign) skidway(node string, command ...string) []string {
	return slices.Concat([]string{filepath.Join(c.bin, "skidway")}, command,
		[]string{c.path(node, "topology.toml"), "--node", node, "--data-dir", c.path(node, "data")})
}
