package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/external"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// A position is where one step stands: its place, and the steps from it to the
// end of that place.
type position struct {
	store.Place
	steps []string
}

// uses is how many times the step stands from here to the end of its place.
func (p position) uses() int { return len(indexesOf(p.steps[0], p.steps)) }

// key tells the position from the step's others, and outlasts changes to other steps.
func (p position) key() string { return fmt.Sprintf("%s/%s/%d", p.Input, p.Route, p.uses()) }

func indexesOf(name string, steps []string) (indexes []int) {
	for i, step := range steps {
		if step == name {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// run takes over b and returns what the steps make of it, held by the routing.
// What a filter fails on goes to refused if that is set, and otherwise to the
// filter's own dead letters.
func (r *routing) run(place store.Place, steps []string, b *event.Batch, counts *routeCounts, refused func(string, external.Failure)) (_ *event.Batch, err error) {
	defer func() { r.Hold(b) }()
	for i := 0; i < len(steps) && b.Len() > 0; i++ {
		step, at := r.graph.Plan.Steps[steps[i]], position{place, steps[i:]}
		var failures []external.Failure
		if step.Pipeline != nil {
			err = r.runPipeline(step, at, b, counts)
		} else {
			b, failures, err = r.runFilter(step, b, counts)
		}
		for _, failure := range failures {
			r.Hold(failure.Events)
			if refused != nil {
				refused(step.Name, failure)
			} else if err == nil {
				err = r.addDeadLetters(at, failure)
			}
		}
		if err != nil {
			return nil, err
		}
		r.graph.Show(step.Name, b, steps[i+1:], place.Input)
	}
	return b, nil
}

func (r *routing) runPipeline(step *config.Step, at position, b *event.Batch, counts *routeCounts) error {
	before := r.pass.Emitted()
	diverted := step.Pipeline.RunIn(r.pass, r.graph.placeOf(at), b)
	counts.added += r.pass.Emitted() - before
	return errors.Join(r.addSaved(at), r.toStreams(step, at, diverted))
}

// toStreams takes over what a pipeline's route rules sent to streams, and routes it.
func (r *routing) toStreams(step *config.Step, at position, diverted []filter.Diverted) error {
	for _, d := range diverted {
		r.Hold(d.Events)
		// One event may pass this pipeline again, or leave from several outputs.
		if step.Uses > 1 || at.Output != "" {
			d.Events.Fork(fmt.Sprintf("stream %s/%s/%s/%d", at.Input, at.Route, at.Output, len(at.steps)))
		}
	}
	for _, d := range diverted {
		if err := r.fanOut(config.StreamPrefix+d.Stream, d.Events, nil); err != nil {
			return err
		}
	}
	return nil
}

// runFilter has an external filter answer for b, which it releases unless it fails.
func (r *routing) runFilter(step *config.Step, b *event.Batch, counts *routeCounts) (*event.Batch, []external.Failure, error) {
	// The parts of a split are told by their origin, so each event needs one of its
	// own here, although an earlier filter may have split it from another.
	origins := make([]int, b.Len())
	for i, e := range b.All() {
		origins[i] = e.Origin()
		e.SetOrigin(i)
	}
	restoreOrigins := func(b *event.Batch) {
		for _, e := range b.All() {
			e.SetOrigin(origins[e.Origin()])
		}
	}
	out, failures, err := r.policy.filter(r.ctx, step.Filter, r.pass, b)
	if err != nil {
		return b, nil, err
	}
	for _, failure := range failures {
		counts.dead += failure.Events.Len()
		restoreOrigins(failure.Events)
	}
	for i := 1; i < out.Len(); i++ {
		if out.At(i).Origin() == out.At(i-1).Origin() { // parts of one split
			counts.added++
		}
	}
	restoreOrigins(out)
	b.Release()
	return out, failures, nil
}

// addDeadLetters adds a filter's failure to its dead letters, hiding first what the
// steps that it will now miss would have hidden.
func (r *routing) addDeadLetters(at position, failure external.Failure) error {
	r.pass.Suspend(failure.Events, r.graph.Plan.LaterPipelines(at.steps[1:], at.Input)...)
	note := store.DeadLetterNote{Reason: failure.Reason, Place: at.Place, Uses: at.uses()}
	return r.graph.DeadLetters[at.steps[0]].AddTo(&r.Write, failure.Events, 0, note)
}

// An OutputRun is one try at taking journaled events through their output's pipeline.
type OutputRun struct {
	Output string
	// Events are only read. Each result keeps the origin of the event that it came from.
	Events *event.Batch
	// Replayed says that they are former dead letters.
	Replayed bool
	// Refused is told what an external filter has failed on.
	Refused func(filter string, failure external.Failure)
}

// RunOutputPipeline returns the events to send, and the pass to undo if they are not
// sent after all. It waits for filters and for room until ctx ends, and then until
// abort does for the sync of what the steps sent to streams.
func (g *Graph) RunOutputPipeline(ctx, abort context.Context, run OutputRun) (*event.Batch, *filter.Pass, error) {
	r, plan := g.newRouting(ctx, nil), g.Plan.Outputs[run.Output]
	defer r.release()
	r.owner = abort
	b := run.Events.Clone()
	if run.Replayed {
		r.pass.Resume(b)
	}
	counts := routeCounts{in: b.Len()}
	out, err := r.run(store.Place{Output: run.Output}, plan.Pipeline, b, &counts, run.Refused)
	if err == nil {
		err = r.commit()
	}
	if err != nil {
		return nil, nil, err
	}
	plan.Report.Counter("added").Add(int64(counts.added))
	plan.Report.Counter("dropped_by_pipeline").Add(int64(counts.in + counts.added - counts.dead - out.Len()))
	return out.Retain(), r.pass, nil
}

// placeOf describes a position to the pipeline that stands there.
func (g *Graph) placeOf(at position) (place filter.Place) {
	step := g.Plan.Steps[at.steps[0]]
	if step.Ticks() {
		place.Name = at.key()
	}
	if step.Pipeline.Remembers() {
		place.Later, place.Outputs = g.Plan.LaterPipelines(at.steps[1:], at.Input), g.Plan.OutputRedactionsAfter(step.Name)
	}
	return place
}

// stepsFrom returns the steps of a place from one use of a step on, or none if the step
// has left it. Uses are counted from the end. If there are fewer now, it is the first.
func (g *Graph) stepsFrom(place store.Place, step string, uses int) (steps []string, placeExists bool) {
	if in := g.Plan.Inputs[place.Input]; in != nil {
		steps = in.Pipeline
	} else if route := g.route(place.Route); route != nil {
		steps = route.Steps
	} else {
		return nil, false
	}
	indexes := indexesOf(step, steps)
	if len(indexes) == 0 {
		return nil, true
	}
	return steps[indexes[max(len(indexes)-cmp.Or(uses, len(indexes)), 0)]:], true
}
