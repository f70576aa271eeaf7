package route

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// This file routes the events that rules with a filter.State emit by themselves.

// timedPositions returns where the pipelines with such rules stand.
func (g *Graph) timedPositions() (all []position) {
	add := func(place store.Place, steps []string) {
		for i, name := range steps {
			if g.Plan.Steps[name].Ticks() {
				all = append(all, position{place, steps[i:]})
			}
		}
	}
	for name, in := range g.Plan.Inputs {
		add(store.Place{Input: name}, in.Pipeline)
	}
	for _, route := range g.Plan.Routes {
		add(store.Place{Route: route.Name}, route.Steps)
	}
	return all
}

// Tick runs the graph's timers until it is retired or ctx ends. Each position has a
// goroutine, so that one whose journal is full holds up no other.
func (g *Graph) Tick(ctx context.Context) {
	ctx, cancel := async.UntilEither(ctx, g.ctx)
	defer cancel()
	async.Each(g.timedPositions(), func(at position) {
		step := g.Plan.Steps[at.steps[0]]
		for more := false; ctx.Err() == nil && (more || async.Sleep(ctx, filter.TickInterval)); {
			r := g.newRouting(ctx, nil)
			b, diverted := step.Pipeline.Tick(r.pass, g.placeOf(at))
			more = r.pass.Emitted() > 0 && b.Size() >= SmallBatch
			if err := r.storeEmitted(at, b, diverted); err != nil {
				g.PauseAfter(ctx, step.Report, err)
			}
		}
	})
}

// Flush stores what is held by the states that do not go on in next, which may be
// nil. That is the only copy, so it is stored like a stopping input's events: it
// waits for filters and for room until grace ends, and then goes past them.
func (g *Graph) Flush(grace context.Context, next *Graph) {
	const lastTry = 2 * time.Second
	policy := newWaitPolicy()
	policy.noteOnlyCopy()
	policy.inputStopping()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(grace, func() {
		policy.expire()
		time.AfterFunc(lastTry, cancel)
	})()
	g = g.Detach(ctx)
	// What one state emits may reach another, so go round until none has anything.
	for again := true; again; {
		again = false
		for _, at := range g.timedPositions() {
			step := g.Plan.Steps[at.steps[0]]
			r := g.newRouting(ctx, policy)
			b, diverted := step.Pipeline.Flush(r.pass, g.placeOf(at), next.pipelineAt(at))
			again = again || r.pass.Emitted() > 0 && ctx.Err() == nil
			switch err := r.storeEmitted(at, b, diverted); {
			case err != nil && ctx.Err() != nil:
				step.Report.Warn("cannot store the events that a rule had held back", "cause", err.Error())
			case err != nil && !errors.Is(err, errOverflow):
				g.PauseAfter(ctx, step.Report, err)
			}
		}
	}
}

// EndWindows is Flush for a node that goes on running. It waits for filters and for room
// until ctx ends, and reports whether all that the states held is stored.
func (g *Graph) EndWindows(ctx context.Context) bool {
	for again := true; again; {
		again = false
		for _, at := range g.timedPositions() {
			r := g.newRouting(ctx, nil)
			b, diverted := g.Plan.Steps[at.steps[0]].Pipeline.Flush(r.pass, g.placeOf(at), nil)
			again = again || r.pass.Emitted() > 0
			if r.storeEmitted(at, b, diverted) != nil {
				return false
			}
		}
	}
	return true
}

// pipelineAt returns the graph's pipeline at a position of another graph, or nil.
func (g *Graph) pipelineAt(at position) *filter.Pipeline {
	same := func(own position) bool { return own.steps[0] == at.steps[0] && own.key() == at.key() }
	if g == nil || !slices.ContainsFunc(g.timedPositions(), same) {
		return nil
	}
	return g.Plan.Steps[at.steps[0]].Pipeline
}

// storeEmitted takes the result of a tick through the steps after its own, writes
// it, and releases the routing.
func (r *routing) storeEmitted(at position, b *event.Batch, diverted []filter.Diverted) error {
	defer r.release()
	r.Hold(b)
	step, counts := r.graph.Plan.Steps[at.steps[0]], routeCounts{added: r.pass.Emitted()}
	if counts.added == 0 {
		r.pass.Keep()
		r.stateSynced()
		return nil
	}
	r.graph.Show(step.Name, b, at.steps[1:], at.Input)
	err := errors.Join(r.addSaved(at), r.toStreams(step, at, diverted))
	if err == nil {
		err = r.goOn(at.Place, at.steps[1:], b, counts)
	}
	if err == nil {
		err = r.divertOverflow()
	}
	if err != nil {
		return err
	}
	return r.commit()
}

// goOn takes b through the last steps of a place that the graph has, and on.
func (r *routing) goOn(place store.Place, steps []string, b *event.Batch, counts routeCounts) error {
	if place.Input != "" {
		return r.throughInput(place.Input, steps, b, nil, counts)
	}
	return r.throughRoute(r.graph.route(place.Route), steps, &store.Item{Batch: b}, counts)
}

// route returns the route with this name, or nil.
func (g *Graph) route(name string) *config.Route {
	if i := slices.IndexFunc(g.Plan.Routes, func(r *config.Route) bool { return r.Name == name }); i >= 0 {
		return g.Plan.Routes[i]
	}
	return nil
}
