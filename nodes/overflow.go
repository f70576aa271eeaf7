package nodes

import (
	"context"
	"slices"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// An input that leaves may hold more than a small journal's reserve takes. That
// overflow is stored among the output's dead letters, which have a limit of
// their own, and the node replays it by itself as the journal empties.

const (
	reasonOverflow = "the journal was full when the input stopped"
	// overflowInterval is how often a journal is looked at while overflow waits.
	overflowInterval = 250 * time.Millisecond
)

// divertOverflow turns what is bound for a full journal into dead letters.
func (r *routing) divertOverflow() error {
	for name, out := range r.graph.outputs {
		plan := r.graph.plan.Outputs[name]
		if plan.Queue.WhenFull != journal.Block || !r.patience.overflows(out.journal) {
			continue
		}
		for _, l := range r.loads {
			i := slices.Index(l.journals, out.journal)
			if i < 0 {
				continue
			}
			dead, err := r.graph.dead[name].open()
			if err != nil {
				return err
			}
			l.journals = slices.Delete(l.journals, i, i+1)
			letters := r.hold(l.batch.Clone())
			hideInDeadLetters(letters, r.graph.plan, name, false)
			note := epitaph{Reason: reasonOverflow}.String()
			r.loads = append(r.loads, &load{batch: letters, journals: []*journal.Journal{dead}, priority: l.priority, note: note})
			r.pass.Count(func() {
				plan.Report.Counter("overflowed").Add(int64(letters.Len()))
				plan.Report.Warn("the journal is full, so what a stopping input had read waits among the dead letters",
					"remedy", "none is needed: it is sent when the journal has room")
			})
		}
	}
	return nil
}

// An overflowReturn is the work of moving overflow back under one graph.
type overflowReturn struct {
	done chan struct{}
	// clear holds, by journal, the output's count of overflowed events when its dead
	// letters were last found to have none. It spares each reload from reading them.
	clear map[*journal.Journal]int64
}

// startOverflowReturn follows the work for the graph before g, which has been
// retired. The changing lock is held.
func (n *Node) startOverflowReturn(g *graph) {
	previous := n.overflow.Load()
	next := &overflowReturn{done: make(chan struct{}), clear: map[*journal.Journal]int64{}}
	n.overflow.Store(next)
	n.retiring.Go(func() {
		defer close(next.done)
		ctx, cancel := untilEither(g.ctx, n.halted)
		defer cancel()
		var known map[*journal.Journal]int64
		if previous != nil {
			<-previous.done
			known = previous.clear
		}
		waiting := byName(g.plan.Outputs)
		for {
			waiting = slices.DeleteFunc(waiting, func(out *config.Output) bool {
				j, overflowed := g.outputs[out.Name].journal, out.Report.Counts()["overflowed"]
				before, seen := known[j]
				if (!seen || before != overflowed) && !n.returnOverflow(ctx, g, out) {
					return false
				}
				next.clear[j] = overflowed
				return true
			})
			if len(waiting) == 0 || !transport.Sleep(ctx, overflowInterval) {
				return
			}
		}
	})
}

// returnOverflow replays an output's overflow, and returns false if that has to
// be tried again.
func (n *Node) returnOverflow(ctx context.Context, g *graph, out *config.Output) bool {
	j := g.outputs[out.Name].journal
	if g.dead[out.Name].stats(map[string]string{}).Events == 0 {
		return true
	}
	if j.Stats().Full {
		return false
	}
	count, err := n.Replay(ctx, Selection{Name: out.Name, Dead: true, Reason: reasonOverflow}, nil)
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

// awaitOverflow returns when no overflow waits any more, or ctx ends.
func (n *Node) awaitOverflow(ctx context.Context) {
	select {
	case <-n.overflow.Load().done:
	case <-ctx.Done():
	}
}
