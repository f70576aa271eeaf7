package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

// RoutesFrom returns the routes that an input, or a stream with its prefix, feeds.
func (p *Plan) RoutesFrom(source string) []*Route { return p.routesFrom[source] }

// A trace follows every way that events can take from some point.
type trace struct {
	plan *Plan
	// passes is asked about each step on the way; false ends that way.
	passes func(*Step) bool
	// stored is told of each journal reached, and sent of each sender.
	stored, sent func(*Output)
	seen         map[string]bool
}

func (p *Plan) newTrace(passes func(*Step) bool) *trace {
	return &trace{plan: p, passes: passes, stored: func(*Output) {}, sent: func(*Output) {}, seen: map[string]bool{}}
}

func (t *trace) input(name string) {
	if t.steps(t.plan.Inputs[name].Pipeline) {
		t.source(name)
	}
}

func (t *trace) source(name string) {
	if t.seen[name] {
		return
	}
	t.seen[name] = true
	for _, r := range t.plan.RoutesFrom(name) {
		if t.steps(r.Steps) {
			t.outputs(r.Outputs)
		}
	}
}

func (t *trace) outputs(names []string) {
	for _, name := range names {
		if out := t.plan.Outputs[name]; !t.seen[name] {
			t.seen[name] = true
			t.stored(out)
			if t.steps(out.Pipeline) {
				t.sent(out)
			}
		}
	}
}

func (t *trace) steps(names []string) bool {
	for _, name := range names {
		s := t.plan.Steps[name]
		if !t.passes(s) {
			return false
		}
		for _, stream := range s.streams() {
			t.source(stream)
		}
	}
	return true
}

func (s *Step) streams() (sources []string) {
	if s.Pipeline != nil {
		for _, stream := range s.Pipeline.Streams() {
			sources = append(sources, StreamPrefix+stream)
		}
	}
	return sources
}

func (s *Step) redacts() bool { return s.Pipeline != nil && s.Pipeline.Redacts() }

// LaterPipelines returns the pipelines that events would meet in
// these steps and then, if source is not empty, in the routes that it feeds.
// What leaves early, to a tap or a dead letter, gets their redact rules first.
func (p *Plan) LaterPipelines(steps []string, source string) (pipelines []*filter.Pipeline) {
	t := p.newTrace(func(s *Step) bool {
		if s.Pipeline != nil && !slices.Contains(pipelines, s.Pipeline) {
			pipelines = append(pipelines, s.Pipeline)
		}
		return true
	})
	for name := range p.Outputs { // their pipelines come after storage
		t.seen[name] = true
	}
	t.steps(steps)
	t.source(source)
	return pipelines
}

// An Exposure is a journal that an input's events reach with no redact rule on
// the way.
type Exposure struct {
	Input, Output string
	// RedactedLater says that the output's own pipeline has one.
	RedactedLater bool
	// Partly says that there is one, but only for the events that meet a condition.
	Partly bool
}

// Exposures lists where each input is stored unredacted.
func (p *Plan) Exposures() (all []Exposure) {
	for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
		var wholly []*Output
		t := p.newTrace(func(s *Step) bool { return !s.redacts() })
		t.stored = func(out *Output) { wholly = append(wholly, out) }
		t.input(name)
		t = p.newTrace(func(s *Step) bool { return s.Pipeline == nil || !s.Pipeline.RedactsEveryEvent() })
		t.stored = func(out *Output) {
			all = append(all, Exposure{name, out.Name, p.OutputRedactions(out.Name) != nil, !slices.Contains(wholly, out)})
		}
		t.input(name)
	}
	return all
}

func (p *planner) checkFlow() {
	var stdin string
	for _, name := range slices.Sorted(maps.Keys(p.plan.Inputs)) {
		in := p.plan.Inputs[name]
		if in.Type == "stdin" && stdin != "" {
			p.note(p.Inputs.Get(name).Errorf("`%s` and `%s` would each get part of stdin; use one input in several routes", stdin, name))
		} else if in.Type == "stdin" {
			stdin = name
		}
		p.checkFeedback(in)
		reach := p.plan.newTrace(func(*Step) bool { return true })
		reach.stored = func(out *Output) { in.Outputs = append(in.Outputs, out.Name) }
		reach.input(name)
		if in.New != nil && !in.relays {
			if !in.StoreFullMessage {
				p.checkPayloadExists(in, format.FullMessage, "set store_full_message = true on the input")
			}
			p.checkPayloadExists(in, format.PipelineOutput, "make it with a `set` rule")
		}
	}
	for name, s := range p.plan.Steps {
		for _, stream := range s.streams() {
			p.checkStream(p.Pipelines.Get(name), stream)
		}
	}
}

// checkFeedback refuses an input that would take in again what it gave an output.
func (p *planner) checkFeedback(in *Input) {
	b := event.NewBatch()
	defer b.Release()
	typical := b.Add(event.ID{})
	typical.Set(event.Timestamp, b.PutString(time.Now().Format(time.RFC3339)))
	t := p.plan.newTrace(func(*Step) bool { return true })
	t.sent = func(out *Output) {
		if in.reader != nil && out.writer != nil && in.reader.Reads(out.writer.PathOf(typical)) {
			p.note(out.table.Get("path").Errorf("`%s` would read what `%s` writes, and the file would grow for ever; write elsewhere, or add it to the input's `exclude`", in.Name, out.Name))
		}
		for _, to := range out.Destinations {
			if in.isAt(to.Address, out.Type) {
				p.note(out.table.Errorf("`%s` sends to its own input `%s`, so events would circle for ever; send elsewhere", out.Name, in.Name))
			}
		}
	}
	t.input(in.Name)
}

// isAt reports whether an output of this type would surely reach the input there.
func (in *Input) isAt(to transport.Address, outputType string) bool {
	local := []string{"localhost", "127.0.0.1"}
	return slices.ContainsFunc(in.Ports, func(port Port) bool {
		own := port.Address
		if own.Scheme == "" && in.Type != outputType {
			return false
		}
		own.Scheme = cmp.Or(own.Scheme, to.Scheme)
		if slices.Contains(local, to.Host) && slices.Contains(append(local, "*", "0.0.0.0"), own.Host) {
			own.Host = to.Host
		}
		return own.Network() == to.Network() && own.Target() == to.Target()
	})
}

// checkPayloadExists refuses a format that would skip all of an input's events.
func (p *planner) checkPayloadExists(in *Input, field, remedy string) {
	name := event.NameOf(field)
	if slices.ContainsFunc(in.Fields, func(c option.Constant) bool { return c.Name == name }) {
		return
	}
	t := p.plan.newTrace(func(s *Step) bool { return s.Pipeline != nil && !s.Pipeline.MaySet(name) })
	t.sent = func(out *Output) {
		if out.Format == field {
			p.note(out.table.Get("format").Errorf("format = %q would skip every event from `%s`, which has no such field; %s", field, in.Name, remedy))
		}
	}
	t.input(in.Name)
}

func (p *planner) checkStream(sender *option.Node, stream string) {
	routes := p.plan.RoutesFrom(stream)
	if len(routes) == 0 {
		p.note(sender.Errorf("a rule sends events to `%s`, but no route of this node reads it; add one with path = \"%s => OUTPUT\"",
			strings.TrimPrefix(stream, StreamPrefix), stream))
	}
	for _, r := range routes {
		t := p.plan.newTrace(func(*Step) bool { return true })
		t.steps(r.Steps)
		t.outputs(r.Outputs)
		if t.seen[stream] {
			p.note(r.at.Errorf("route `%s` leads back to its own input `%s`, so events would circle for ever; break the cycle", r.Name, stream))
		}
	}
}
