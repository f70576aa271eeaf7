package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/diagnosis"
)

// stalledAfter is how long an output may deliver nothing of its backlog before the cause
// is looked for further on.
const stalledAfter = 3 * time.Second

// A Finding is one that some processes have in common. Its summary names them.
type Finding struct {
	diagnosis.Finding
	Nodes []string `json:"nodes"`
}

// findings also sets each process's state.
func findings(processes []*Process, net *network) []Finding {
	all := traceStalls(processes, net)
	if len(processes) == 0 {
		all = append(all, Finding{Finding: diagnosis.Finding{State: "EMPTY", Severity: diagnosis.Warning, Summary: "no process reports to this fleet broker"}})
	}
	// A thousand collectors with one complaint make one finding.
	traced, places := len(all), map[[4]string]int{}
	for _, p := range processes {
		own := p.Findings
		if p.Silent {
			own = []diagnosis.Finding{silence(p, processes)}
		}
		if len(own) > 0 && own[0].IsProblem() && (p.Severity == "" || own[0].State == "FULL") {
			p.State, p.Severity = own[0].State, own[0].Severity
		}
		for _, f := range own {
			key := [4]string{p.Role, f.State, f.Kind, f.Name}
			i, known := places[key]
			if !known || p.Silent && p.Waiting+p.DeadLetters > 0 || all[i].Severity != f.Severity || all[i].Nodes[len(all[i].Nodes)-1] == p.Title {
				i, all = len(all), append(all, Finding{Finding: f})
				places[key] = i
			}
			all[i].Nodes = append(all[i].Nodes, p.Title)
		}
	}
	for i := traced; i < len(all); i++ {
		f := &all[i]
		f.Summary = f.Nodes[0] + ": " + f.Summary
		if len(f.Nodes) > 1 {
			f.Causes = append(slices.Clone(f.Causes), "likewise "+List(f.Nodes[1:]))
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return diagnosis.Compare(a.Finding, b.Finding) })
	return all
}

func silence(p *Process, all []*Process) diagnosis.Finding {
	f := diagnosis.Finding{State: "GONE", Severity: diagnosis.Critical, Summary: "it has been silent for " + diagnosis.Span(p.Age)}
	held := p.Waiting + p.DeadLetters
	if p.Stopped {
		f.Summary = "it stopped " + diagnosis.Span(p.Age) + " ago"
		if held == 0 {
			f.Severity = diagnosis.Warning
		}
	}
	if held > 0 {
		f.Summary += ", and held " + humanize.Comma(held) + " events"
	}
	if p.Title != p.Name && slices.ContainsFunc(all, p.isReplacedBy) {
		f.Causes = []string{"it has come back without its data"}
	}
	f.Causes = append(f.Causes, fmt.Sprintf("if it is gone for good, `skidway dismiss '%s'` takes it off the list", p.Title))
	return f
}

func (p *Process) isReplacedBy(other *Process) bool {
	return !other.Silent && other.Name == p.Name && other.Host == p.Host && other.Role == p.Role && other.Uptime < p.Age
}

// A tracer follows a stall to where it begins.
type tracer struct {
	net *network
	// sources are known for the components that have been looked at. They are nil for one
	// that is being looked at, which ends any circle.
	sources map[*fleet.Component][]string
	// passed are the outputs that a stall further up has been traced through.
	passed map[*fleet.Component]bool
}

func traceStalls(processes []*Process, net *network) []Finding {
	t := &tracer{net, map[*fleet.Component][]string{}, map[*fleet.Component]bool{}}
	all, places := []Finding{}, map[[2]string]int{}
	for _, p := range processes { // the first roles come first
		for i := range p.Components {
			c := &p.Components[i]
			if p.Silent || c.Kind != "output" || c.Removed || t.passed[c] || !isStalled(p, c) {
				continue
			}
			sources := t.after(c)
			if len(sources) == 0 {
				continue // it begins here, and has a finding of its own
			}
			key := [2]string{p.Role, List(sources)}
			at, known := places[key]
			if !known {
				at, all = len(all), append(all, Finding{Finding: diagnosis.Finding{State: "HELD", Severity: diagnosis.Critical}})
				places[key] = at
			}
			f := &all[at]
			f.Nodes = slices.Compact(append(f.Nodes, p.Title))
			f.Summary = p.Title + " is held because " + key[1]
			if len(f.Nodes) > 1 {
				f.Summary = strings.TrimSuffix(p.Role, "s") + "s are held because " + key[1]
			}
			p.State, p.Severity = f.State, f.Severity
		}
	}
	return all
}

func isStalled(p *Process, output *fleet.Component) bool {
	f := diagnosis.Of(p.Findings, "output", output.Name)
	return output.Balance.Waiting > 0 && (f.StopsDelivery() || f.State == "BEHIND" || output.Idle > stalledAfter)
}

// after returns the sources of the stalls among those that c sends to.
func (t *tracer) after(c *fleet.Component) (sources []string) {
	if end := t.net.of[c]; end != nil {
		for _, next := range end.next {
			if !next.Dismissed {
				sources = append(sources, t.at(next.process, next.component)...)
			}
		}
	}
	slices.SortFunc(sources, compareNames)
	return slices.Compact(sources)
}

// at returns the sources of a component's stall, or none if it takes events.
func (t *tracer) at(p *Process, c *fleet.Component) (sources []string) {
	if known, seen := t.sources[c]; seen {
		return known
	}
	t.sources[c] = nil
	defer func() { t.sources[c] = sources }()
	own := func(text string) []string {
		return []string{fmt.Sprintf("%s's %s %s %s", p.Title, c.Kind, c.Name, text)}
	}
	switch {
	case p.Silent:
		return []string{p.Title + " is silent"}
	case c.Kind == "input" && p.Draining:
		return []string{p.Title + " is being drained"}
	case c.Kind == "input":
		return t.atInput(p, c)
	}
	t.passed[c], sources = true, t.after(c)
	f := diagnosis.Of(p.Findings, c.Kind, c.Name)
	switch {
	case len(sources) > 0:
		return sources
	case c.Kind == "broker" && f.State == "EMPTY":
		return own("has no receivers")
	case c.Kind == "broker":
		return nil
	case slices.ContainsFunc(f.Causes, func(cause string) bool { return strings.HasPrefix(cause, "destination ") }):
		return own("is down")
	case c.Idle > stalledAfter:
		return own("is stuck")
	}
	return own("is too slow")
}

func (t *tracer) atInput(p *Process, input *fleet.Component) (sources []string) {
	for _, f := range p.Findings {
		if f.Kind != "input" || f.Name != input.Name || f.State != "HELD" {
			continue
		}
		for i, c := range p.Components {
			if c.Kind == "output" && slices.Contains(f.WaitsFor, c.Name) {
				sources = append(sources, t.at(p, &p.Components[i])...)
			}
		}
		if len(f.WaitsFor) == 0 {
			sources = append(sources, p.Title+"'s "+f.Summary)
		}
	}
	return sources
}
