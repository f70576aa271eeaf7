// Package overview makes one picture of the reports of a fleet's members: who sends to
// whom, what holds up what, and whether every event is accounted for. It does no I/O.
package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/option"
)

// A Fleet is every process at one moment.
type Fleet struct {
	Time time.Time `json:"time"`
	// Well says that no finding is a problem.
	Well     bool      `json:"well"`
	Findings []Finding `json:"findings"`
	// Roles are in the order in which events pass through them, and so are Processes.
	Roles     []string   `json:"roles"`
	Processes []*Process `json:"processes"`
	Links     []*Link    `json:"links"`
}

// A Process is a member, with what is worked out about it.
type Process struct {
	Summary
	fleet.Member

	// lastRates are the rates of a silent process's inputs in its last report.
	lastRates map[string]float64
}

// CarriesEvents is false for a process that is only a fleet broker.
func (p *Process) CarriesEvents() bool {
	return slices.ContainsFunc(p.Components, func(c fleet.Component) bool { return c.Type != "fleet" })
}

// A Summary is what a list shows of a process.
type Summary struct {
	// Title is its certificate's name, and more where that is needed to tell it from others.
	Title string `json:"name"`
	// State and Severity come from its worst problem. State is "ok" if it has none.
	State    string             `json:"state"`
	Severity diagnosis.Severity `json:"severity,omitempty"`
	// In and Out are events a second.
	In          float64 `json:"in"`
	Out         float64 `json:"out"`
	Waiting     int64   `json:"waiting"`
	DeadLetters int64   `json:"dead_letters"`
}

// New returns the picture of these members.
func New(members []fleet.Member) *Fleet {
	f := &Fleet{Time: time.Now(), Roles: []string{}, Processes: []*Process{}}
	for _, m := range withoutSuperseded(members) {
		f.Processes = append(f.Processes, newProcess(m))
	}
	giveTitles(f.Processes)
	slices.SortFunc(f.Processes, func(a, b *Process) int { return compareNames(a.Title, b.Title) })
	net := connect(f.Processes)
	f.Links = net.links()
	f.Processes = slices.DeleteFunc(f.Processes, func(p *Process) bool { return p.Dismissed })
	f.orderRoles(net)
	f.Findings = findings(f.Processes, net)
	f.judge()
	return f
}

// withoutSuperseded takes from silent members the components that have since run under
// another choice of node, in the same data directory and so with the same counts.
func withoutSuperseded(members []fleet.Member) []fleet.Member {
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b fleet.Member) int { return cmp.Compare(a.Age, b.Age) })
	seen := map[[3]string]bool{}
	for i, m := range members {
		members[i].Components = slices.DeleteFunc(slices.Clone(m.Components), func(c fleet.Component) bool {
			key := [3]string{m.DataDir, c.Kind, c.Name}
			superseded := seen[key] && m.Silent && m.DataDir != ""
			seen[key] = true
			return superseded
		})
	}
	return members
}

func newProcess(m fleet.Member) *Process {
	p := &Process{Member: m, Summary: Summary{State: "ok"}, lastRates: map[string]float64{}}
	for i, c := range p.Components {
		if p.Silent && c.Kind == "input" {
			p.lastRates[c.Name] = c.Rate
		}
		if p.Silent {
			p.Components[i].Rate, c.Rate = 0, 0
		}
		switch c.Kind {
		case "input":
			p.In += c.Rate
		case "output", "orphan":
			p.Out, p.Waiting = p.Out+c.Rate, p.Waiting+c.Balance.Waiting
		case "broker":
			p.In, p.Out = p.In+c.Rate, p.Out+c.Rate
		case "dead letters":
			p.DeadLetters += c.Balance.Waiting
		}
	}
	return p
}

// giveTitles always begins with the certificate's name, so that no process can pass for another.
func giveTitles(all []*Process) {
	hosts, shown, live := map[string]map[string]bool{}, map[[2]string]int{}, map[[2]string]int{}
	for _, p := range all {
		if hosts[p.Name] == nil {
			hosts[p.Name] = map[string]bool{}
		}
		if place := [2]string{p.Name, p.Host}; !p.Dismissed {
			hosts[p.Name][p.Host] = true
			shown[place]++
			if !p.Silent {
				live[place]++
			}
		}
	}
	for _, p := range all {
		p.Title = p.Name
		if len(hosts[p.Name]) > 1 {
			p.Title += "@" + p.Host
		}
		if place := [2]string{p.Name, p.Host}; p.Dismissed || shown[place] > 1 && (p.Silent || live[place] > 1) {
			p.Title += "#" + p.Instance[:min(len(p.Instance), 6)]
		}
	}
}

// compareNames puts web-2 before web-10.
func compareNames(a, b string) int {
	stem := func(name string) string { return strings.TrimRight(name, "0123456789") }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// orderRoles puts each role after those that send to it, as far as there is no circle.
func (f *Fleet) orderRoles(net *network) {
	feeds := map[[2]string]bool{}
	for _, from := range net.ends {
		for _, to := range from.next {
			feeds[[2]string{from.process.Role, to.process.Role}] = from.process.Role != to.process.Role
		}
	}
	depth := map[string]int{}
	for _, p := range f.Processes {
		depth[p.Role] = 0
		if !p.CarriesEvents() {
			depth[p.Role] = len(f.Processes)
		}
	}
	const mostHops = 16
	for range mostHops {
		for pair, differ := range feeds {
			if differ {
				depth[pair[1]] = max(depth[pair[1]], min(depth[pair[0]]+1, mostHops))
			}
		}
	}
	slices.SortStableFunc(f.Processes, func(a, b *Process) int {
		return cmp.Or(cmp.Compare(depth[a.Role], depth[b.Role]), compareNames(a.Role, b.Role))
	})
}

// judge sets what follows from the processes and findings.
func (f *Fleet) judge() {
	f.Well, f.Roles = !slices.ContainsFunc(f.Findings, Finding.IsProblem), f.Roles[:0]
	for _, p := range f.Processes {
		f.Roles = append(f.Roles, p.Role)
	}
	f.Roles = slices.Compact(f.Roles)
}

// Named returns the processes with this title or else with this certificate.
func (f *Fleet) Named(name string) []*Process {
	if titled := f.Where(func(p *Process) bool { return p.Title == name }); len(titled) > 0 {
		return titled
	}
	return f.Where(func(p *Process) bool { return p.Name == name })
}

// Where returns the processes that match.
func (f *Fleet) Where(match func(*Process) bool) []*Process {
	return slices.DeleteFunc(slices.Clone(f.Processes), func(p *Process) bool { return !match(p) })
}

// One returns the process that a name stands for, which must be just one.
func (f *Fleet) One(name string) (*Process, error) {
	switch named := f.Named(name); len(named) {
	case 0:
		return nil, f.unknown(name)
	case 1:
		return named[0], nil
	default:
		return nil, fmt.Errorf("`%s` is the certificate of several processes; name one of %s", name, List(Titles(named)))
	}
}

func (f *Fleet) unknown(name string) error {
	return fmt.Errorf("the fleet has no node `%s`; %s", name, option.Suggest(name, Titles(f.Processes)))
}

// Narrow leaves the processes with this title, certificate or role, and what is about them.
// An empty name leaves all.
func (f *Fleet) Narrow(name string) error {
	if name == "" {
		return nil
	}
	kept := f.Named(name)
	if len(kept) == 0 {
		kept = f.Where(func(p *Process) bool { return p.Role == name })
	}
	if len(kept) == 0 {
		return f.unknown(name)
	}
	f.Processes = kept
	titles := f.ByTitle()
	isKept := func(title string) bool { return titles[title] != nil }
	f.Findings = slices.DeleteFunc(f.Findings, func(finding Finding) bool { return !slices.ContainsFunc(finding.Nodes, isKept) })
	f.Links = slices.DeleteFunc(f.Links, func(l *Link) bool {
		return !slices.ContainsFunc(slices.Concat(l.From, l.Via, l.To), func(e *End) bool { return isKept(e.Node) })
	})
	f.judge()
	return nil
}

// ByTitle returns the processes by their titles.
func (f *Fleet) ByTitle() map[string]*Process {
	processes := map[string]*Process{}
	for _, p := range f.Processes {
		processes[p.Title] = p
	}
	return processes
}

// Titles returns each process's title.
func Titles(processes []*Process) (titles []string) {
	for _, p := range processes {
		titles = append(titles, p.Title)
	}
	return titles
}

// List gives the first few names, and the number of the rest.
func List(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return english.WordSeries(names, "and")
}
