package nodes

import (
	"context"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// A routing is one batch's way through a graph. It gathers what each journal
// is to get, so that all of that can be written at once or not at all.
type routing struct {
	graph   *graph
	owner   context.Context // ends when the batch is given up
	ctx     context.Context // also ends with the graph
	cancel  func()
	loads   []*load
	held    []*event.Batch // released with the routing
	tallies []tally
	pass    *filter.Pass
	// patience is set if the batch comes from an input.
	patience *patience
}

// A load is a batch and the journals that it is for.
type load struct {
	batch    *event.Batch
	record   []byte
	journals []*journal.Journal
	priority int
	source   string
	note     string
	entries  []journal.Entry
	cutFor   []*journal.Journal // a journal for each event that was too large for it
}

// A tally is what a route did with a batch. It counts once that is written.
type tally struct {
	route                   *route
	in, added, dead, stored int
}

// A place is where steps run: a route, or the pipeline of an input or output.
type place struct {
	Route  string `json:"route,omitempty"`
	Input  string `json:"input,omitempty"`
	Output string `json:"-"`
}

func (g *graph) newRouting(owner context.Context) *routing {
	ctx, cancel := untilEither(owner, g.ctx)
	return &routing{graph: g, owner: owner, ctx: ctx, pass: new(filter.Pass), cancel: cancel}
}

// fromInput routes b, which it only reads. If not nil, record is b encoded.
func (r *routing) fromInput(name string, b *event.Batch, record []byte) error {
	in := r.graph.plan.Inputs[name]
	if in == nil {
		return fmt.Errorf("input %s is no longer in the file", name)
	}
	r.graph.tap(name, b, in.Pipeline, name)
	return r.throughInput(name, in.Pipeline, b, record)
}

func (r *routing) throughInput(name string, steps []string, b *event.Batch, record []byte) (err error) {
	if len(steps) > 0 {
		record = nil
		if b, err = r.run(place{Input: name}, steps, b.Clone(), new(tally), nil); err != nil {
			return err
		}
	}
	return r.fanOut(name, b, record)
}

// fanOut sends b, which it only reads, down each route that source feeds.
func (r *routing) fanOut(source string, b *event.Batch, record []byte) error {
	routes := r.graph.routes[source]
	for _, route := range routes {
		branch := b
		if len(routes) > 1 {
			branch, record = r.hold(b.Clone()), nil
			branch.Fork("route " + route.Name)
		}
		if err := r.throughRoute(route, route.Steps, branch, record); err != nil {
			return err
		}
	}
	return nil
}

func (r *routing) throughRoute(route *route, steps []string, b *event.Batch, record []byte) (err error) {
	t := tally{route: route, in: b.Len()}
	if len(steps) > 0 {
		record = nil
		if b, err = r.run(place{Route: route.Name}, steps, b.Clone(), &t, nil); err != nil {
			return err
		}
	}
	t.stored = b.Len()
	r.tallies = append(r.tallies, t)
	if r.graph.plan.File.KindOf(route.Name) == "" { // else the name is taken to mean the component
		r.graph.tap(route.Name, b, nil, "")
	}
	l := &load{batch: b, record: record, priority: route.Priority, source: route.source}
	for _, name := range route.Outputs {
		l.journals = append(l.journals, r.graph.outputs[name].journal)
	}
	r.loads = append(r.loads, l)
	return nil
}

// run takes over b and returns what the steps make of it, held by the routing.
// What a filter fails on goes to refused if that is set, and otherwise to the
// filter's own dead letters.
func (r *routing) run(at place, steps []string, b *event.Batch, t *tally, refused func(string, external.Failure)) (_ *event.Batch, err error) {
	defer func() { r.hold(b) }()
	for i, name := range steps {
		if b.Len() == 0 {
			break
		}
		if step := r.graph.plan.Steps[name]; step.Pipeline != nil {
			b, err = r.runPipeline(step, b, at, len(steps)-i)
		} else {
			var failures []external.Failure
			b, failures, err = r.runFilter(step, b, t)
			for _, failure := range failures {
				if r.hold(failure.Events); refused != nil {
					refused(name, failure)
				} else if err == nil {
					err = r.bury(at, name, steps[i+1:], failure)
				}
			}
		}
		if err != nil {
			return nil, err
		}
		r.graph.tap(name, b, steps[i+1:], at.Input)
	}
	return b, nil
}

// runPipeline runs the step that stands at a place, so many from its end.
func (r *routing) runPipeline(step *config.Step, b *event.Batch, at place, fromEnd int) (*event.Batch, error) {
	b, diverted := step.Pipeline.RunIn(r.pass, b)
	for _, d := range diverted {
		// One event may pass this pipeline again, or leave from several outputs.
		if r.hold(d.Events); step.Uses > 1 || at.Output != "" {
			d.Events.Fork(fmt.Sprintf("stream %s/%s/%s/%d", at.Input, at.Route, at.Output, fromEnd))
		}
	}
	for _, d := range diverted {
		if err := r.fanOut(config.StreamPrefix+d.Stream, d.Events, nil); err != nil {
			return b, err
		}
	}
	return b, nil
}

func (r *routing) runFilter(step *config.Step, b *event.Batch, t *tally) (*event.Batch, []external.Failure, error) {
	// The parts of a split are told by their origin, so each event needs one of its
	// own here, although an earlier filter may have split it from another.
	origins := make([]int, b.Len())
	for i, e := range b.All() {
		origins[i] = e.Origin()
	}
	numberOrigins(b)
	out, failures, err := r.patience.filter(r.ctx, step.Filter, r.pass, b)
	if err != nil {
		return b, nil, err
	}
	for _, failure := range failures {
		t.dead += failure.Events.Len()
		restoreOrigins(failure.Events, origins)
	}
	for i := 1; i < out.Len(); i++ {
		if out.At(i).Origin() == out.At(i-1).Origin() { // parts of one split
			t.added++
		}
	}
	restoreOrigins(out, origins)
	b.Release()
	return out, failures, nil
}

// bury adds a filter's failure to its dead letters, hiding first what the
// steps that it will now miss would have hidden.
func (r *routing) bury(at place, name string, later []string, failure external.Failure) error {
	r.pass.Suspend(failure.Events, r.graph.plan.LaterPipelines(later, at.Input)...)
	note := epitaph{failure.Reason, at, 1 + len(placesOf(name, later))}
	j, err := r.graph.dead[name].open()
	if err == nil {
		r.loads = append(r.loads, &load{batch: failure.Events, journals: []*journal.Journal{j}, note: note.String()})
	}
	return err
}

func (r *routing) hold(b *event.Batch) *event.Batch {
	r.held = append(r.held, b)
	return b
}

// release ends the routing. Like encode, it accepts nil.
func (r *routing) release() {
	if r == nil {
		return
	}
	r.cancel()
	r.pass.End()
	for _, b := range r.held {
		b.Release()
	}
	r.held = nil
}

func numberOrigins(b *event.Batch) {
	for i, e := range b.All() {
		e.SetOrigin(i)
	}
}

// restoreOrigins undoes numberOrigins, for events that descend from the numbered.
func restoreOrigins(b *event.Batch, origins []int) {
	for _, e := range b.All() {
		e.SetOrigin(origins[e.Origin()])
	}
}
