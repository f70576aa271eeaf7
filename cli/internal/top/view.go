// Package top shows a node's or a fleet's rates, backlogs and faults on a terminal.
package top

import (
	"fmt"
	"slices"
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

	now, before nodes.Status
}

// Add takes the node's latest status.
func (v *View) Add(s nodes.Status) { v.now, v.before, v.Unreachable = s, v.now, nil }

// speed is how fast a counter rose between the two statuses. A reload can reset it.
func (v *View) speed(now, before int64) float64 {
	return float64(max(now-before, 0)) / v.now.Time.Sub(v.before.Time).Seconds()
}

// rate needs two statuses of one run of the node.
func (v *View) rate(now, before int64) cell {
	if v.before.Time.IsZero() || !v.before.Started.Equal(v.now.Started) || v.Unreachable != nil {
		return cell{"-", faint}
	}
	return perSecond(v.speed(now, before))
}

func (v *View) rateOf(counter string, now, before nodes.Health) cell {
	return v.rate(now.Counts[counter], before.Counts[counter])
}

// at and find return zero counts for what the earlier status does not have.
func at[T any](list []T, i int) (item T) {
	if i >= 0 && i < len(list) {
		item = list[i]
	}
	return item
}

func find[T any](list []T, match func(T) bool) T { return at(list, slices.IndexFunc(list, match)) }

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
		before := find(v.before.Outputs, func(old nodes.OutputStatus) bool { return old.Name == out.Name })
		j, state := out.Journal, v.state("output", out.Name)
		backlog, oldest := number(j.Events, plain), cell{"-", faint}
		if j.Events > 0 {
			oldest = cell{text: diagnosis.Span(v.now.Time.Sub(j.Oldest))}
			if state.tone != good {
				backlog.tone, oldest.tone = state.tone, state.tone
			}
		}
		t.add(cell{text: out.Name}, state, v.rate(j.Written, before.Journal.Written), v.rateOf("sent", out.Health, before.Health),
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
				t.add(cell{"  " + short, faint}, state, cell{}, v.rate(d.Events, at(before.Destinations, i).Events))
			}
		}
	}
	return t
}

func (v *View) inputs() table {
	t := newTable("INPUT", "STATE", ">IN/S", ">BYTES/S", ">EVENTS", ">UNPARSED", ">DROPPED", ">TRUNCATED?", "TYPE?")
	for _, in := range v.now.Inputs {
		before := find(v.before.Inputs, func(old nodes.InputStatus) bool { return old.Name == in.Name })
		bytes := v.rateOf("bytes", in.Health, before.Health)
		if bytes.tone == plain {
			bytes.text = option.Size(v.speed(in.Counts["bytes"], before.Counts["bytes"])).String()
		}
		t.add(cell{text: in.Name}, v.state("input", in.Name), v.rateOf("events", in.Health, before.Health), bytes, number(in.Counts["events"], plain),
			number(in.Counts["parse_failures"], warning), number(dropped(in.Health), warning), number(in.Counts["truncated"], warning), cell{in.Type, faint})
	}
	return t
}

func (v *View) routes() table {
	t := newTable("ROUTE", ">IN/S", ">OUT/S", ">REMOVED", "PATH?")
	for _, r := range v.now.Routes {
		before := find(v.before.Routes, func(old nodes.RouteStatus) bool { return old.Name == r.Name })
		path := append(append([]string{strings.Join(r.Inputs, ", ")}, r.Steps...), strings.Join(r.Outputs, ", "))
		t.add(cell{text: r.Name}, v.rateOf("in", r.Health, before.Health), v.rateOf("out", r.Health, before.Health),
			number(r.Counts["removed"], plain), cell{strings.Join(path, " => "), faint})
	}
	return t
}

func (v *View) filters() table {
	t := newTable("FILTER", "STATE", ">IN/S", ">OUT/S", ">DROPPED", ">RETRIES", ">DEAD")
	for _, f := range v.now.Steps {
		if f.Type == "filter" {
			before := find(v.before.Steps, func(old nodes.StepStatus) bool { return old.Name == f.Name })
			t.add(cell{text: f.Name}, v.state(f.Type, f.Name), v.rateOf("events_in", f.Health, before.Health), v.rateOf("events_out", f.Health, before.Health),
				number(dropped(f.Health), plain), number(f.Counts["retries"], warning), number(f.DeadLetters.Events, warning))
		}
	}
	return t
}

func (v *View) brokers() table {
	t := newTable("BROKER", "STATE", ">PEERS", ">IN/S", ">OUT/S", ">REDELIVERED", ">DROPPED")
	for _, b := range v.now.Brokers {
		before := find(v.before.Brokers, func(old nodes.Health) bool { return old.Name == b.Name })
		in, out := "events_in", "events_out"
		if _, reqrep := b.Counts["workers"]; reqrep {
			in, out = "requests", "replies"
		}
		t.add(cell{text: b.Name}, v.state("broker", b.Name), number(b.Counts["peers"], plain), v.rateOf(in, b, before), v.rateOf(out, b, before),
			number(b.Counts["redelivered"], plain), number(dropped(b), warning))
	}
	return t
}

func (v *View) rules() table {
	t := newTable("RULE", ">MATCHED/S", ">MATCHED", ">CHANGED", ">DROPPED", ">FAILED", "TYPE?")
	for _, step := range v.now.Steps {
		before := find(v.before.Steps, func(old nodes.StepStatus) bool { return old.Name == step.Name })
		for i, r := range step.Rules {
			t.add(cell{text: step.Name + "/" + r.Name}, v.rate(r.Matched, at(before.Rules, i).Matched),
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
