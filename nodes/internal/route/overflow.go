package route

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// An input that stops may hold more than a small journal's reserve takes. That
// overflow is stored among the output's dead letters, which have a limit of
// their own, and the node replays it by itself as the journal empties.

const (
	reasonOverflow = "the journal was full when the input stopped"
	// overflowInterval is how often a journal is looked at while overflow waits.
	overflowInterval = 250 * time.Millisecond
)

// divertOverflow turns what is bound for a full journal into dead letters, once the
// routing's policy has expired.
func (r *routing) divertOverflow() error {
	if !r.policy.hasExpired() {
		return nil
	}
	for name, j := range r.graph.Outputs {
		plan := r.graph.Plan.Outputs[name]
		if plan.Queue.WhenFull != journal.Block || !r.policy.overflows(j, j.Stats().Full) {
			continue
		}
		for _, item := range r.Items {
			i := slices.Index(item.Journals, j)
			if i < 0 {
				continue
			}
			item.Journals = slices.Delete(item.Journals, i, i+1)
			letters := r.Hold(item.Batch.Clone())
			store.RedactForOutput(letters, r.graph.Plan, name, false)
			if err := r.graph.DeadLetters[name].AddTo(&r.Write, letters, item.Priority, store.DeadLetterNote{Reason: reasonOverflow}); err != nil {
				return err
			}
			r.pass.Count(func() {
				plan.Report.Counter("overflowed").Add(int64(letters.Len()))
				plan.Report.Warn("the journal is full, so what a stopping input had read waits among the dead letters",
					"remedy", "none is needed: it is sent when the journal has room")
			})
		}
	}
	return nil
}

// An OverflowReturn is the work of moving overflow back, under one graph.
type OverflowReturn struct {
	// Done is closed when no overflow waits any more, or the work has been ended.
	Done chan struct{}
	// cleared holds, by journal, the output's count of overflowed events when its dead
	// letters were last found to have none. It spares each reload from reading them.
	cleared map[*journal.Journal]int64
}

// ReturnOverflow starts that work, which ends with ctx or the graph. It goes on
// from previous, which is the same work under the retired graph, or nil.
func (g *Graph) ReturnOverflow(ctx context.Context, previous *OverflowReturn) *OverflowReturn {
	next := &OverflowReturn{Done: make(chan struct{}), cleared: map[*journal.Journal]int64{}}
	go func() {
		defer close(next.Done)
		ctx, cancel := async.UntilEither(g.ctx, ctx)
		defer cancel()
		var known map[*journal.Journal]int64
		if previous != nil {
			<-previous.Done
			known = previous.cleared
		}
		waiting := slices.Sorted(maps.Keys(g.Outputs))
		for {
			waiting = slices.DeleteFunc(waiting, func(name string) bool {
				j, out := g.Outputs[name], g.Plan.Outputs[name]
				overflowed := out.Report.Count("overflowed")
				before, seen := known[j]
				if (!seen || before != overflowed) && !g.replayOverflow(ctx, out) {
					return false
				}
				next.cleared[j] = overflowed
				return true
			})
			if len(waiting) == 0 || !async.Sleep(ctx, overflowInterval) {
				return
			}
		}
	}()
	return next
}

// replayOverflow returns false if it has to be tried again.
func (g *Graph) replayOverflow(ctx context.Context, out *config.Output) bool {
	j := g.Outputs[out.Name]
	if dead, _ := g.DeadLetters[out.Name].Stats(); dead.Events == 0 { // Status reports the error
		return true
	}
	if j.Stats().Full {
		return false
	}
	count, err := g.router.store.Replay(ctx, store.Selection{Name: out.Name, Dead: true, Reason: reasonOverflow}, nil, g.router.Resend)
	if count > 0 {
		out.Report.Log.Info("moved events that had waited for room into the journal", "events", count)
	}
	if err != nil && (ctx.Err() != nil || j.Stats().Full) {
		return false
	}
	if err != nil {
		out.Report.Warn("cannot move waiting events into the journal", "cause", err.Error(), "remedy", "`skidway journal replay --dead`")
	}
	return true
}
