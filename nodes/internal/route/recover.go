package route

import (
	"context"
	"errors"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/store"
)

// This file stores what rules save, and after a crash emits it.

// addSaved adds to the write what the pipeline at a position has just saved.
func (r *routing) addSaved(at position) (err error) {
	for _, saved := range r.pass.TakeSaved() {
		r.saves = true
		note := store.SavedNote{Place: at.Place, Pipeline: at.steps[0], Uses: at.uses()}
		err = errors.Join(err, r.graph.router.store.RuleState().AddTo(&r.Write, saved, note))
	}
	return err
}

// stateSynced is called once the routing's write is synced.
func (r *routing) stateSynced() {
	if emitted := r.pass.Unsaved(); r.saves || len(emitted) > 0 {
		r.graph.router.store.RuleState().Synced(emitted)
	}
}

// Recover emits what rules had saved before a crash. It returns when that is stored,
// or when ctx or the graph ends.
func (g *Graph) Recover(ctx context.Context) {
	ctx, cancel := async.UntilEither(ctx, g.ctx)
	defer cancel()
	report := g.Plan.RuleState.Report
	for ctx.Err() == nil {
		err := g.router.store.RuleState().Recover(ctx, func(note store.SavedNote, saved *event.Batch) error {
			return g.newRouting(ctx, nil).recover(note, saved)
		})
		if errors.As(err, new(store.SkipError)) {
			report.Warn("kept summaries from before a crash", "cause", err.Error(), "dir", g.Plan.RuleState.Dir)
			return
		} else if err == nil {
			return
		}
		g.PauseAfter(ctx, report, err)
	}
}

// recover routes saved events from their rule on, and releases the routing. If the
// file has changed meanwhile, they go on from the nearest point that it still has.
func (r *routing) recover(note store.SavedNote, saved *event.Batch) error {
	steps, placeExists := r.graph.stepsFrom(note.Place, note.Pipeline, note.Uses)
	if !placeExists {
		r.release()
		return store.SkipError(fmt.Sprintf("they came from `%s`, which this node no longer runs; put it back to deliver them", note.Input+note.Route))
	}
	if at := (position{note.Place, steps}); len(steps) > 0 && r.graph.Plan.Steps[steps[0]].Pipeline != nil {
		if b, diverted := r.graph.Plan.Steps[steps[0]].Pipeline.Recover(r.pass, r.graph.placeOf(at), note.Rule, saved); b != nil {
			return r.storeEmitted(at, b, diverted)
		}
		steps = steps[1:]
	}
	defer r.release()
	r.graph.Plan.RuleState.Report.Warn("the rule that had saved some summaries is gone, so they skip the rest of its pipeline", "pipeline", note.Pipeline)
	b := r.Hold(saved.Clone())
	r.pass.Resume(b)
	if err := r.goOn(note.Place, steps, b, routeCounts{added: b.Len()}); err != nil {
		return err
	}
	return r.commit()
}
