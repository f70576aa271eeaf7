package overview

import (
	"net"
	"slices"
	"strings"

	"github.com/skidway/skidway/broker/fleet"
)

// A Link is outputs, the brokers that they send through, and the inputs that take from those.
type Link struct {
	// Name says which roles and components it joins.
	Name string  `json:"name"`
	From []*End  `json:"from"`
	Via  []*End  `json:"via"`
	To   []*End  `json:"to"`
	Rate float64 `json:"rate"`
	// Guessed says that some part of it rests only on a port and a protocol, as behind a
	// load balancer.
	Guessed bool `json:"guessed,omitempty"`
}

// An End is one component of a Link.
type End struct {
	Node string `json:"node"`
	Name string `json:"name"`
	// SendsTo are the nodes that it passes events to.
	SendsTo []string `json:"sends_to,omitempty"`
	// Dismissed ends, which include components that have left their file, count only in an audit.
	Dismissed bool `json:"dismissed,omitempty"`

	process        *Process
	component      *fleet.Component
	next, previous []*End
	guessed        bool
	// leadsOutside says that it dials an address at which no member listens.
	leadsOutside bool
}

// A network is all the components that have ports, joined where one dials another.
type network struct {
	ends []*End
	of   map[*fleet.Component]*End
}

type listener struct {
	*End
	fleet.Port
}

func connect(processes []*Process) *network {
	n := &network{of: map[*fleet.Component]*End{}}
	listeners := map[fleet.Port][]listener{}
	for _, p := range processes {
		for i := range p.Components {
			c := &p.Components[i]
			if len(c.Ports) == 0 || c.Type == "reqrep" {
				continue
			}
			end := &End{Node: p.Title, Name: c.Name, Dismissed: p.Dismissed || c.Removed, process: p, component: c}
			n.ends, n.of[c] = append(n.ends, end), end
			for _, port := range c.Ports {
				if port.Listens {
					dialed := fleet.Port{Protocol: port.Protocol, Port: port.Port, Sends: !port.Sends}
					listeners[dialed] = append(listeners[dialed], listener{end, port})
				}
			}
		}
	}
	for _, end := range n.ends {
		for _, port := range end.component.Ports {
			if !port.Listens {
				end.dial(port, listeners[fleet.Port{Protocol: port.Protocol, Port: port.Port, Sends: port.Sends}])
			}
		}
	}
	return n
}

// dial joins e to those of the listeners, on the right port, that are on the right host.
func (e *End) dial(port fleet.Port, listeners []listener) {
	local := port.Host == "" || isLoopback(port.Host)
	reached := slices.DeleteFunc(slices.Clone(listeners), func(l listener) bool { return !l.isAt(port.Host, local, e.process.Host) })
	if len(reached) == 0 && !local {
		reached = slices.DeleteFunc(slices.Clone(listeners), func(l listener) bool { return !isEverywhere(l.Host) || l.process == e.process })
		e.guessed = e.guessed || len(reached) > 0
	}
	e.leadsOutside = e.leadsOutside || len(reached) == 0
	for _, l := range reached {
		from, to := e, l.End
		if !port.Sends {
			from, to = to, from
		}
		if !slices.Contains(to.previous, from) {
			from.next, to.previous = append(from.next, to), append(to.previous, from)
			if !to.Dismissed && !from.Dismissed {
				from.SendsTo = append(from.SendsTo, to.Node)
			}
		}
	}
}

func (l listener) isAt(host string, local bool, dialerHost string) bool {
	p := l.process
	switch {
	case local:
		return p.Host == dialerHost && (l.Host == host || isEverywhere(l.Host) || isLoopback(l.Host) && (host == "localhost" || l.Host == "localhost"))
	case l.Host == host:
		return true
	case isLoopback(l.Host):
		return false
	case net.ParseIP(host) != nil:
		return isEverywhere(l.Host) && slices.Contains(p.Addresses, host)
	}
	short := func(name string) string { return strings.ToLower(strings.Split(name, ".")[0]) }
	return short(p.Host) == short(host) && (!strings.Contains(p.Host, ".") || !strings.Contains(host, ".")) || strings.EqualFold(p.Host, host) || strings.EqualFold(p.Name, host)
}

func isLoopback(host string) bool   { return host == "localhost" || net.ParseIP(host).IsLoopback() }
func isEverywhere(host string) bool { return host == "*" || net.ParseIP(host).IsUnspecified() }

// links returns each set of ends that are joined.
func (n *network) links() []*Link {
	links, seen := []*Link{}, map[*End]bool{}
	for _, first := range n.ends {
		if seen[first] || len(first.next)+len(first.previous) == 0 {
			continue
		}
		seen[first] = true
		joined := []*End{first}
		for i := 0; i < len(joined); i++ {
			for _, e := range slices.Concat(joined[i].next, joined[i].previous) {
				if !seen[e] {
					seen[e], joined = true, append(joined, e)
				}
			}
		}
		links = append(links, newLink(joined))
	}
	return links
}

func newLink(ends []*End) *Link {
	slices.SortStableFunc(ends, func(a, b *End) int { return compareNames(a.Node, b.Node) })
	l := &Link{From: []*End{}, Via: []*End{}, To: []*End{}}
	var sent, received float64
	for _, e := range ends {
		l.Guessed = l.Guessed || e.guessed
		switch e.component.Kind {
		case "output":
			l.From, sent = append(l.From, e), sent+e.component.Rate
		case "input":
			l.To, received = append(l.To, e), received+e.component.Rate
		default:
			l.Via = append(l.Via, e)
		}
	}
	var parts []string
	for _, side := range [][]*End{l.From, l.Via, l.To} {
		var names []string
		for _, e := range side {
			if !e.component.Removed {
				names = append(names, e.process.Role+"/"+e.Name)
			}
		}
		slices.Sort(names)
		if len(names) > 0 {
			parts = append(parts, strings.Join(slices.Compact(names), ", "))
		}
	}
	l.Name, l.Rate = strings.Join(parts, " => "), max(sent, received)
	return l
}
