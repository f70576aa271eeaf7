package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/journal"
)

// replayPatience is how long a replay waits for a full journal from which
// nothing is delivered.
const replayPatience = 5 * time.Second

// A target is a journal that a replay writes to, and how it stood before.
type target struct {
	journal *journal.Journal
	title   string
	drops   bool // when full, it takes events only to discard them
	before  journal.Stats
}

func (t target) full() error {
	return fmt.Errorf("no room in %s, so the rest stays where it was; let the output deliver, "+
		"raise journal.max_size or dead_letters.max_size, or free disk space, and replay again", t.title)
}

func (r *routing) targets() (all []target) {
	for _, l := range r.loads {
		for _, j := range l.journals {
			t := target{journal: j, title: "the dead letters", before: j.Stats()}
			for name, out := range r.graph.outputs {
				if out.journal == j {
					t.title, t.drops = "the journal of "+name, r.graph.plan.Outputs[name].Queue.WhenFull == journal.DropNewest
				}
			}
			all = append(all, t)
		}
	}
	return all
}

// commitReplay is commit, but fails where that would wait for ever or pass a
// dropped copy off as stored. The room that it waits for may be held by the very
// dead letters that it is to remove.
func (r *routing) commitReplay() error {
	targets := r.targets()
	owner, giveUp := context.WithCancelCause(r.owner)
	defer giveUp(nil)
	defer context.AfterFunc(owner, r.cancel)()
	r.owner = owner
	go watchTargets(owner, slices.Clone(targets), giveUp)
	if err := r.commit(); err != nil && owner.Err() != nil {
		return context.Cause(owner)
	} else if err != nil {
		return err
	}
	for _, t := range targets {
		if t.drops && t.journal.Stats().DroppedFull > t.before.DroppedFull {
			return t.full()
		}
	}
	return nil
}

func watchTargets(ctx context.Context, targets []target, giveUp func(error)) {
	for transport.Sleep(ctx, replayPatience); ctx.Err() == nil; transport.Sleep(ctx, replayPatience) {
		for i, t := range targets {
			now := t.journal.Stats()
			if targets[i].before = now; now.Full && now.Delivered == t.before.Delivered {
				giveUp(t.full())
			}
		}
	}
}
