package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/store"
)

// replayWait is how long a replay waits for a full journal from which nothing is
// delivered.
const replayWait = 5 * time.Second

// Resend stores found events again, by way of today's steps. It is for store.Replay.
func (r *Router) Resend(ctx context.Context, f *store.Found) error {
	for {
		replay := r.Graph().newRouting(ctx, nil)
		err := replay.resume(f)
		if err == nil {
			err = replay.commitReplay()
		}
		replay.release()
		if err == nil || r.Graph() == replay.graph { // else a reload came between
			return err
		}
	}
}

// resume takes events up where they stopped: at their output's journal, or at
// the filter that failed on them.
func (r *routing) resume(f *store.Found) error {
	if j := r.graph.Outputs[f.Name]; j != nil {
		item := &store.Item{Batch: f.Events, Journals: []*journal.Journal{j}, MayCompact: true, Priority: f.Priority, Note: f.ReplayNote()}
		r.Items = append(r.Items, item)
		return nil
	}
	steps, _ := r.graph.stepsFrom(f.Note.Place, f.Name, f.Note.Uses)
	if len(steps) == 0 {
		return store.SkipError(fmt.Sprintf("some dead letters came from `%s`, which does not use the filter on this node; put it back there to replay them",
			f.Note.Input+f.Note.Route))
	}
	b := r.Hold(f.Events.Clone())
	r.pass.Resume(b)
	return r.goOn(f.Note.Place, steps, b, routeCounts{in: b.Len(), replayed: b.Len()})
}

// A replayTarget is a journal that a replay writes to, and how it stood before.
type replayTarget struct {
	journal *journal.Journal
	title   string
	drops   bool // when full, it takes events only to discard them
	before  journal.Stats
}

func (t replayTarget) full() error {
	return fmt.Errorf("no room in %s, so the rest stays where it was; let the output deliver, "+
		"raise journal.max_size or dead_letters.max_size, or free disk space, and replay again", t.title)
}

func (r *routing) replayTargets() (all []replayTarget) {
	for _, item := range r.Items {
		for _, j := range item.Journals {
			t := replayTarget{journal: j, title: "the dead letters", before: j.Stats()}
			for name, own := range r.graph.Outputs {
				if own == j {
					t.title, t.drops = "the journal of "+name, r.graph.Plan.Outputs[name].Queue.WhenFull == journal.DropNewest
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
	targets := r.replayTargets()
	owner, giveUp := context.WithCancelCause(r.owner)
	defer giveUp(nil)
	defer context.AfterFunc(owner, r.cancel)()
	r.owner = owner
	go watchTargets(owner, slices.Clone(targets), giveUp)
	if err := r.commit(); err != nil {
		return cmp.Or(context.Cause(owner), err)
	}
	for _, t := range targets {
		if t.drops && t.journal.Stats().DroppedFull > t.before.DroppedFull {
			return t.full()
		}
	}
	return nil
}

// watchTargets gives up once a journal is full and has delivered nothing for replayWait.
func watchTargets(ctx context.Context, targets []replayTarget, giveUp func(error)) {
	for async.Sleep(ctx, replayWait) {
		for i, t := range targets {
			now := t.journal.Stats()
			if now.Full && now.Delivered == t.before.Delivered {
				giveUp(t.full())
			}
			targets[i].before = now
		}
	}
}
