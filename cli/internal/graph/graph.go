// Package graph draws a topology file across its nodes. It goes by the addresses
// that components declare and builds nothing, so no variable need be set.
package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/pki"
	"github.com/skidway/skidway/nodes/config"
)

// A Graph is a topology's nodes and the connections between them.
type Graph struct {
	Nodes []*Node

	file     *config.File
	vertices int
	ports    []port
	links    []link
}

// A Node is what one process runs.
type Node struct {
	name     string // empty if the file has no [nodes]
	routes   []route
	vertices []*vertex
	named    map[string]*vertex
	edges    [][2]*vertex
}

// Title returns the node's name, or "node" for that of a file without [nodes].
func (n *Node) Title() string { return cmp.Or(n.name, "node") }

// A route has its inputs, each of its steps, and its outputs.
type route struct {
	name   string
	stages [][]*vertex
}

// A vertex is a component as one node runs it, or an address outside the file.
type vertex struct {
	id                 int
	node               *Node // nil if outside
	kind, name, detail string
}

// Load reads a topology file. Its error is a *config.Error.
func Load(path string, catalog config.Catalog) (*Graph, error) {
	file, err := config.Load(path, catalog)
	if err == nil {
		err = file.OutlineError()
	}
	if err != nil {
		return nil, err
	}
	g := &Graph{file: file}
	if len(file.Nodes.Keys) == 0 {
		g.addNode("", file.Routes.Keys, file.Brokers.Keys)
	}
	for i, table := range file.Nodes.Items {
		g.addNode(file.Nodes.Keys[i], texts(table.Get("routes")), texts(table.Get("brokers")))
	}
	g.join()
	return g, nil
}

func texts(list *option.Node) (all []string) {
	for _, item := range list.AsList() {
		all = append(all, config.OutlineText(item))
	}
	return all
}

func (g *Graph) newVertex(node *Node, kind, name, detail string) *vertex {
	g.vertices++
	v := &vertex{g.vertices, node, kind, name, detail}
	if node != nil {
		node.vertices = append(node.vertices, v)
	}
	return v
}

func (g *Graph) addNode(name string, routes, brokers []string) {
	node := &Node{name: name, named: map[string]*vertex{}}
	g.Nodes = append(g.Nodes, node)
	for _, r := range g.file.AllRoutes {
		if slices.Contains(routes, r.Name) {
			g.addRoute(node, r)
		}
	}
	for _, name := range brokers {
		if g.file.Brokers.Get(name) != nil {
			topology, frontend, backend := g.file.BrokerPorts(name)
			g.addPorts(g.newVertex(node, "broker", name, topology), frontend, backend)
		}
	}
}

func (g *Graph) addRoute(node *Node, r *config.Route) {
	stages := [][]*vertex{g.ends(node, r.Inputs)}
	for _, name := range r.Steps { // one vertex for each use, or routes would seem to mix
		v := g.newVertex(node, g.file.KindOf(name), name, g.file.KindOf(name))
		g.addStep(v, name)
		stages = append(stages, []*vertex{v})
	}
	stages = append(stages, g.ends(node, r.Outputs))
	node.routes = append(node.routes, route{r.Name, stages})
	for i, stage := range stages[1:] {
		for _, to := range stage {
			for _, from := range stages[i] {
				node.edges = append(node.edges, [2]*vertex{from, to})
			}
		}
	}
}

// ends returns the node's one vertex for each of these inputs, outputs or streams.
func (g *Graph) ends(node *Node, names []string) (vertices []*vertex) {
	for _, name := range names {
		if node.named[name] == nil {
			node.named[name] = g.newVertex(node, cmp.Or(g.file.KindOf(name), "stream"), name, "")
			if table := cmp.Or(g.file.Inputs.Get(name), g.file.Outputs.Get(name)); table != nil {
				g.addEnd(node.named[name], table)
			}
		}
		vertices = append(vertices, node.named[name])
	}
	return vertices
}

func (g *Graph) addEnd(v *vertex, table *option.Node) {
	v.detail = config.OutlineText(table.Get("type"))
	for _, step := range texts(table.Get("pipeline")) {
		v.detail += ", " + step
		g.addStep(v, step)
	}
	g.addPorts(v, g.file.Ports(v.name)...)
}

// addStep adds where the step, which runs at v, sends events.
func (g *Graph) addStep(v *vertex, name string) {
	if g.file.KindOf(name) == "filter" {
		g.addPorts(v, g.file.Ports(name)...)
	}
	rules, _ := config.OutlineRules(g.file.Pipelines.Get(name))
	for _, rule := range rules {
		if config.OutlineText(rule.Get("type")) == "route" {
			stream := g.ends(v.node, []string{config.StreamPrefix + strings.TrimPrefix(config.OutlineText(rule.Get("stream")), config.StreamPrefix)})[0]
			if edge := [2]*vertex{v, stream}; !slices.Contains(v.node.edges, edge) {
				v.node.edges = append(v.node.edges, edge)
			}
		}
	}
}

// Focus leaves only one node, its connections, and the nodes that they reach.
func (g *Graph) Focus(name string) error {
	if err := g.file.CheckNode(name); err != nil {
		return err
	}
	node := g.Nodes[slices.Index(g.file.Nodes.Keys, name)]
	kept := map[*Node]bool{node: true}
	g.links = slices.DeleteFunc(g.links, func(l link) bool { return l.from.node != node && l.to.node != node })
	for _, l := range g.links {
		kept[l.from.node], kept[l.to.node] = true, true
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return !kept[n] })
	return nil
}

// HostsOf returns the hosts at which the node listens or is dialed.
func (g *Graph) HostsOf(node *Node) (hosts []string) {
	for _, p := range g.ports {
		if p.at.node == node && p.listens() {
			hosts = append(append(hosts, p.host), p.dialedAs...)
		}
	}
	if slices.ContainsFunc(node.vertices, func(v *vertex) bool { return v.kind == "broker" && v.detail == "fleet" }) {
		hosts = append(hosts, g.fleetHosts()...)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return port{host: host}.everywhere() })
}

// fleetHosts returns those that processes report to.
func (g *Graph) fleetHosts() (hosts []string) {
	tables := []*option.Node{g.file.Fleet}
	for _, owner := range slices.Concat(g.file.Nodes.Items, g.file.Brokers.Items) {
		tables = append(tables, owner.Get("fleet"))
	}
	for _, table := range tables {
		for _, written := range texts(table.Get("address")) {
			if address, err := transport.ParseAddress(written); err == nil && address.Host != "" {
				hosts = append(hosts, address.Host)
			}
		}
	}
	return hosts
}

// RolesOf returns the roles that the node needs where it dials. It is never nil.
func (g *Graph) RolesOf(node *Node) []pki.Role {
	return slices.DeleteFunc([]pki.Role{pki.Receive, pki.Send}, func(role pki.Role) bool {
		return !slices.ContainsFunc(g.ports, func(p port) bool {
			return p.at.node == node && !p.listens() && p.Sends == (role == pki.Send) && p.mayMeetSkidway()
		})
	})
}

// HasFleetBroker reports whether any of the file's brokers is a fleet's.
func (g *Graph) HasFleetBroker() bool {
	return slices.ContainsFunc(g.file.Brokers.Items, func(table *option.Node) bool { return config.OutlineText(table.Get("topology")) == "fleet" })
}
