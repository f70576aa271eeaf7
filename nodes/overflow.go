package nodes

import (
	"slices"
	"time"

	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/journal"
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

// returnOverflow replays each output's overflow until none is left or g is
// retired. An output's dead letters are read only if it has some.
func (n *Node) returnOverflow(g *graph) {
	ctx, cancel := untilEither(g.ctx, n.halted)
	defer cancel()
	var waiting []string
	for name := range g.outputs {
		if g.dead[name].stats(map[string]string{}).Events > 0 {
			waiting = append(waiting, name)
		}
	}
	for len(waiting) > 0 && ctx.Err() == nil {
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			if g.outputs[name].journal.Stats().Full {
				return false
			}
			count, err := n.Replay(ctx, Selection{Name: name, Dead: true, Reason: reasonOverflow}, nil)
			if count > 0 {
				g.plan.Outputs[name].Report.Log.Info("moved events that had waited for room into the journal", "events", count)
			}
			return err == nil
		})
		transport.Sleep(ctx, overflowInterval)
	}
}
