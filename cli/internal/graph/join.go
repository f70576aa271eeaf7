package graph

import (
	"cmp"
	"net"
	"regexp"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/filter/external"
)

// A port is where a component meets the network.
type port struct {
	at             *vertex
	protocol       string
	listens, sends bool
	topics         []string // Kafka's

	shown, network, host, number string
	dialedAs                     []string // hosts, if it listens
}

// A link is a connection, in the direction of its events.
type link struct {
	from, to *vertex
	address  string
	// guessed says that only the port and the protocol match.
	guessed bool
}

func defaultFilterAddress() string { return external.DefaultAddress.String() }

// writtenAddress takes apart an address that still has variables, leaving out
// its user, password, path and query.
var writtenAddress = regexp.MustCompile(`(?s)^(?:(\w+)://)?(?:.*@)?((?:\$\{[^}]*\}|\[[^\]]*\]|[^:/?#])*)(?::((?:\$\{[^}]*\}|\d)+))?`)

func (g *Graph) addPorts(p port, addresses *option.Node) {
	for _, item := range addresses.AsList() {
		written := text(item)
		a, err := transport.ParseAddress(written)
		if err != nil {
			parts := writtenAddress.FindStringSubmatch(written)
			a = transport.Address{Scheme: parts[1], Host: parts[2], Port: parts[3]}
		}
		if p.shown = strings.TrimPrefix(a.String(), "://"); a.Scheme == "" && p.protocol == "udp" {
			a.Scheme = "udp"
		}
		p.network, p.host, p.number = a.Network(), strings.ToLower(a.Host), a.Port
		if a.Scheme == "unix" {
			p.number = a.Path
		}
		g.ports = append(g.ports, p)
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
	return p.protocol == l.protocol && p.at.node != l.at.node && p.number != "" && !l.loopback() &&
		(l.everywhere() || strings.Contains(l.host+p.host, "${"))
}

// join links each dialing port to those that listen at its address. What is
// left leads outside the file.
func (g *Graph) join() {
	listeners := map[[2]string][]*port{}
	for i, p := range g.ports {
		if key := [2]string{p.network, p.number}; p.listens {
			listeners[key] = append(listeners[key], &g.ports[i])
		}
	}
	joined := map[*port]bool{}
	for i := range g.ports {
		p := &g.ports[i]
		for _, guessed := range []bool{false, true} {
			if p.listens || joined[p] {
				break
			}
			for _, l := range listeners[[2]string{p.network, p.number}] {
				if l.sends != p.sends && (p.reaches(*l) || guessed && p.mayReach(*l)) {
					joined[p], joined[l], l.dialedAs = true, true, append(l.dialedAs, p.host)
					g.connect(*p, l.at, link{address: p.shown, guessed: guessed})
				}
			}
		}
	}
	outside := map[string]*vertex{}
	for i, p := range g.ports {
		if joined[&g.ports[i]] {
			continue
		}
		name := strings.TrimSpace(p.shown + " " + strings.Join(p.topics, ", "))
		if outside[name] == nil || p.listens {
			outside[name] = g.newVertex(nil, "outside", cmp.Or(name, "?"), "")
		}
		g.connect(p, outside[name], link{})
	}
}

func (g *Graph) connect(p port, peer *vertex, l link) {
	if l.from, l.to = p.at, peer; !p.sends {
		l.from, l.to = peer, p.at
	}
	g.links = append(g.links, l)
}
