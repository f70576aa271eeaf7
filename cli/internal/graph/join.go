package graph

import (
	"cmp"
	"net"
	"strings"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/config"
)

// A port is where a vertex meets the network.
type port struct {
	config.Port
	at       *vertex
	host     string   // in lower case
	dialedAs []string // the hosts by which others reach it, if it listens
}

func (p port) listens() bool { return p.Role == transport.Listening }
func (p port) shown() string { return strings.TrimPrefix(p.String(), "://") }

// mayMeetSkidway is false where the node takes events from a server such as Kafka.
// It needs no role for that, and must not get the one to take other hosts' events.
func (p port) mayMeetSkidway() bool { return p.Sends || p.Protocol == "zeromq" }

// key is the same for a port that listens and those that may dial it.
func (p port) key() [2]string {
	if p.Scheme == "unix" {
		return [2]string{p.Network, p.Path}
	}
	return [2]string{p.Network, p.Address.Port}
}

// A link is a connection, in the direction of its events.
type link struct {
	from, to *vertex
	address  string
	// guessed says that only the port and the protocol match.
	guessed bool
}

func (g *Graph) addPorts(at *vertex, ports ...config.Port) {
	for _, p := range ports {
		g.ports = append(g.ports, port{Port: p, at: at, host: strings.ToLower(p.Host)})
	}
}

func (p port) everywhere() bool { return p.host == "*" || net.ParseIP(p.host).IsUnspecified() }
func (p port) loopback() bool   { return p.host == "localhost" || net.ParseIP(p.host).IsLoopback() }

// reaches reports whether dialing p surely arrives at l.
func (p port) reaches(l port) bool {
	byName := p.host == "localhost" || l.host == "localhost"
	return p.host == l.host || p.loopback() && (l.everywhere() || l.loopback() && byName)
}

// mayReach reports whether p's host could be the machine that l is on.
func (p port) mayReach(l port) bool {
	return p.Protocol == l.Protocol && p.at.node != l.at.node && p.key()[1] != "" && !l.loopback() &&
		(l.everywhere() || strings.Contains(l.host+p.host, "${"))
}

// join links each dialing port to those that listen at its address. What is
// left leads outside the file.
func (g *Graph) join() {
	listeners := map[[2]string][]*port{}
	for i, p := range g.ports {
		if p.listens() {
			listeners[p.key()] = append(listeners[p.key()], &g.ports[i])
		}
	}
	joined := map[*port]bool{}
	for i := range g.ports {
		p := &g.ports[i]
		for _, guessed := range []bool{false, true} {
			if p.listens() || joined[p] {
				break
			}
			for _, l := range listeners[p.key()] {
				if l.Sends != p.Sends && (p.reaches(*l) || guessed && p.mayReach(*l)) {
					joined[p], joined[l], l.dialedAs = true, true, append(l.dialedAs, p.host)
					g.connect(*p, l.at, link{address: p.shown(), guessed: guessed})
				}
			}
		}
	}
	outside := map[string]*vertex{}
	for i, p := range g.ports {
		if joined[&g.ports[i]] {
			continue
		}
		name := strings.TrimSpace(p.shown() + " " + strings.Join(p.Topics, ", "))
		if outside[name] == nil || p.listens() {
			outside[name] = g.newVertex(nil, "outside", cmp.Or(name, "?"), "")
		}
		g.connect(p, outside[name], link{})
	}
}

func (g *Graph) connect(p port, peer *vertex, l link) {
	l.from, l.to = p.at, peer
	if !p.Sends {
		l.from, l.to = peer, p.at
	}
	g.links = append(g.links, l)
}
