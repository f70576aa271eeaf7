// Package top shows a node's or a fleet's rates, backlogs and faults on a terminal.
package top

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/nodes"
)

// A View turns a node's latest two statuses into lines of text.
type View struct {
	// Title names the topology file.
	Title string
	// Unreachable is why the node did not answer last time, if it did not.
	Unreachable error

	now            nodes.Status
	elapsed        time.Duration
	counts, before map[counter]int64
}

type counter struct{ kind, component, name string }

// Add takes the node's latest status.
func (v *View) Add(s nodes.Status) {
	if !s.Started.Equal(v.now.Started) {
		v.counts = nil
	}
	v.now, v.elapsed, v.Unreachable = s, s.Time.Sub(v.now.Time), nil
	v.before, v.counts = v.counts, map[counter]int64{}
	note := func(kind string, h nodes.Health) {
		for name, count := range h.Counts {
			v.counts[counter{kind, h.Name, name}] = count
		}
	}
	for _, in := range s.Inputs {
		note("input", in.Health)
	}
	for _, r := range s.Routes {
		note("route", r.Health)
	}
	for _, broker := range s.Brokers {
		note("broker", broker)
	}
	for _, step := range s.Steps {
		note("step", step.Health)
		for i, r := range step.Rules {
			v.counts[counter{"rule", step.Name, fmt.Sprint(i)}] = r.Matched
		}
	}
	for _, out := range s.Outputs {
		note("output", out.Health)
		v.counts[counter{"output", out.Name, "written"}] = out.Journal.Written
		for i, d := range out.Destinations {
			v.counts[counter{"destination", out.Name, fmt.Sprint(i)}] = d.Events
		}
	}
}

// growth is how much a counter rose between the two statuses.
func (v *View) growth(kind, component, name string) int64 {
	if v.before == nil {
		return 0
	}
	key := counter{kind, component, name}
	return max(v.counts[key]-v.before[key], 0) // a reload can reset it
}

func (v *View) rate(kind, component, name string) cell {
	if v.before == nil || v.Unreachable != nil {
		return cell{"-", faint}
	}
	return perSecond(float64(v.growth(kind, component, name)) / v.elapsed.Seconds())
}

// perSecond shows 0 only for none at all.
func perSecond(rate float64) cell {
	if rate > 0 {
		rate = max(rate, 1)
	}
	return number(int64(rate+0.5), plain)
}

// Status returns the latest that was added.
func (v *View) Status() nodes.Status { return v.now }

func (v *View) state(kind, name string) cell {
	return stateOf(diagnosis.Of(v.now.Findings, kind, name))
}

// Lines returns the view for a width, with or without colours.
func (v *View) Lines(width int, colour bool) []string {
	p := &page{width: width, colour: colour}
	findings, title := v.now.Findings, v.Title
	if v.Unreachable != nil {
		findings = gone("the node does not answer; these are its last figures", v.Unreachable)
	}
	if v.now.Node != "" {
		title += ", node " + v.now.Node
	}
	p.findings(findings, title, fmt.Sprintf("up %s   %s", diagnosis.Span(v.now.Time.Sub(v.now.Started)), v.now.Time.Format(time.TimeOnly)))
	for _, t := range []table{v.outputs(), v.inputs(), v.routes(), v.filters(), v.brokers(), v.rules()} {
		p.table(t)
	}
	return p.lines
}

func (v *View) outputs() table {
	t := newTable("OUTPUT", "STATE", ">IN/S", ">OUT/S", ">BACKLOG", ">OLDEST", ">DISK?", ">DROPPED", ">DEAD", ">MAX SIZE?", ">SENT?", ">RESENT?", "TYPE?")
	for _, out := range v.now.Outputs {
		j, state := out.Journal, v.state("output", out.Name)
		backlog, oldest := number(j.Events, plain), cell{"-", faint}
		if j.Events > 0 {
			oldest = cell{text: diagnosis.Span(v.now.Time.Sub(j.Oldest))}
			if state.tone != good {
				backlog.tone, oldest.tone = state.tone, state.tone
			}
		}
		t.add(cell{text: out.Name}, state, v.rate("output", out.Name, "written"), v.rate("output", out.Name, "sent"),
			backlog, oldest, cell{text: option.Size(j.Disk).String()},
			number(dropped(out.Health)+j.DroppedFull+j.DroppedAge+j.Damaged, warning), number(out.DeadLetters.Events, warning),
			cell{option.Size(j.MaxSize).String(), faint}, number(out.Counts["sent"], plain), number(out.Counts["resent"], plain), cell{out.Type, faint})
		for i, d := range out.Destinations {
			state := cell{"up", good}
			if !d.Up {
				state = cell{"down", warning}
			}
			if len(out.Destinations) > 1 {
				_, short, _ := strings.Cut(d.Name, "://")
				t.add(cell{"  " + short, faint}, state, cell{}, v.rate("destination", out.Name, fmt.Sprint(i)))
			}
		}
	}
	return t
}

func (v *View) inputs() table {
	t := newTable("INPUT", "STATE", ">IN/S", ">BYTES/S", ">EVENTS", ">UNPARSED", ">DROPPED", ">TRUNCATED?", "TYPE?")
	for _, in := range v.now.Inputs {
		bytes := v.rate("input", in.Name, "bytes")
		if bytes.tone == plain {
			bytes.text = option.Size(float64(v.growth("input", in.Name, "bytes")) / v.elapsed.Seconds()).String()
		}
		t.add(cell{text: in.Name}, v.state("input", in.Name), v.rate("input", in.Name, "events"), bytes, number(in.Counts["events"], plain),
			number(in.Counts["parse_failures"], warning), number(dropped(in.Health), warning), number(in.Counts["truncated"], warning), cell{in.Type, faint})
	}
	return t
}

func (v *View) routes() table {
	t := newTable("ROUTE", ">IN/S", ">OUT/S", ">REMOVED", "PATH?")
	for _, r := range v.now.Routes {
		path := append(append([]string{strings.Join(r.Inputs, ", ")}, r.Steps...), strings.Join(r.Outputs, ", "))
		t.add(cell{text: r.Name}, v.rate("route", r.Name, "in"), v.rate("route", r.Name, "out"), number(r.Counts["removed"], plain), cell{strings.Join(path, " => "), faint})
	}
	return t
}

func (v *View) filters() table {
	t := newTable("FILTER", "STATE", ">IN/S", ">OUT/S", ">DROPPED", ">RETRIES", ">DEAD")
	for _, f := range v.now.Steps {
		if f.Type == "filter" {
			t.add(cell{text: f.Name}, v.state(f.Type, f.Name), v.rate("step", f.Name, "events_in"), v.rate("step", f.Name, "events_out"),
				number(dropped(f.Health), plain), number(f.Counts["retries"], warning), number(f.DeadLetters.Events, warning))
		}
	}
	return t
}

func (v *View) brokers() table {
	t := newTable("BROKER", "STATE", ">PEERS", ">IN/S", ">OUT/S", ">REDELIVERED", ">DROPPED")
	for _, b := range v.now.Brokers {
		in, out := "events_in", "events_out"
		if _, reqrep := b.Counts["workers"]; reqrep {
			in, out = "requests", "replies"
		}
		t.add(cell{text: b.Name}, v.state("broker", b.Name), number(b.Counts["peers"], plain), v.rate("broker", b.Name, in), v.rate("broker", b.Name, out),
			number(b.Counts["redelivered"], plain), number(dropped(b), warning))
	}
	return t
}

func (v *View) rules() table {
	t := newTable("RULE", ">MATCHED/S", ">MATCHED", ">CHANGED", ">DROPPED", ">FAILED", "TYPE?")
	for _, step := range v.now.Steps {
		for i, r := range step.Rules {
			t.add(cell{text: step.Name + "/" + r.Name}, v.rate("rule", step.Name, fmt.Sprint(i)),
				number(r.Matched, plain), number(r.Changed, plain), number(r.Dropped, plain), number(r.Failed, warning), cell{r.Type, faint})
		}
	}
	return t
}

func dropped(h nodes.Health) (total int64) {
	for name, count := range h.Counts {
		if strings.HasPrefix(name, "dropped_") {
			total += count
		}
	}
	return total
}

// number is short, and faint if zero.
func number(n int64, ifAny tone) cell {
	switch {
	case n == 0:
		return cell{"0", faint}
	case n < 100_000:
		return cell{humanize.Comma(n), ifAny}
	}
	return cell{strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", ""), ifAny}
}
