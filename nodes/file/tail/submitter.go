package tail

import (
	"context"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

// saveInterval bounds the rate of saves, and what a crash repeats.
const saveInterval = 250 * time.Millisecond

// A pendingBatch is a batch, and the progress that its receipt allows to be saved.
type pendingBatch struct {
	batch       *event.Batch
	checkpoints []checkpoint
}

type checkpoint struct {
	rank uint64
	progress
}

// touch is called before a tail adds events or moves on.
func (f *follower) touch(t *tail) {
	if f.builder.Full() {
		f.closeBatch()
	}
	f.include(t)
	if t.reader != nil {
		f.builder.SetSource(t.source)
	}
}

// include has t's progress saved with the batch being built.
func (f *follower) include(t *tail) {
	f.trickle.add(f.now, len(f.touched) == 0)
	if !t.touched {
		t.touched, f.touched = true, append(f.touched, t)
	}
}

// closeBatch moves the batch being built to the outbox.
func (f *follower) closeBatch() {
	if len(f.touched) == 0 {
		return
	}
	s := pendingBatch{f.builder.Take(), make([]checkpoint, len(f.touched))}
	for i, t := range f.touched {
		s.checkpoints[i], t.touched = checkpoint{t.Rank, t.checkpoint()}, false
		f.save(t)
	}
	f.touched, f.outbox = f.touched[:0], append(f.outbox, s)
}

func (c *submitter) submit(ctx context.Context, intake component.Intake) {
	submit := intake.Submit
	if patient, ok := intake.(component.Patient); ok {
		submit = patient.SubmitUnawaited
	}
	var receipts sync.WaitGroup
	for s := range c.batches {
		if c.refused() { // a later receipt would save an offset past the refused lines
			s.batch.Release()
			continue
		}
		receipts.Add(1)
		receipt := func(err error) {
			defer receipts.Done()
			if err != nil {
				c.stop()
				return
			}
			c.state.confirm(s.checkpoints)
		}
		if err := submit(ctx, s.batch, receipt); err != nil {
			receipt(err)
		}
	}
	receipts.Wait()
}

func (c *submitter) refused() bool { return c.accepting.Err() != nil }

// finish waits for every receipt.
func (c *submitter) finish() {
	close(c.batches)
	c.workers.Wait()
}

// A submitter gives batches to the node, and saves offsets as their receipts come.
type submitter struct {
	state   *state
	batches chan pendingBatch
	// accepting ends when the node takes no more.
	accepting context.Context
	stop      context.CancelFunc
	workers   sync.WaitGroup
}

func startSubmitter(ctx context.Context, intake component.Intake, state *state) *submitter {
	c := &submitter{state: state, batches: make(chan pendingBatch, 1)}
	c.accepting, c.stop = context.WithCancel(context.Background())
	stopSaving := async.Background(func(saving context.Context) {
		for state.dirty.Wait(saving) && async.Sleep(saving, saveInterval) {
			state.save()
		}
	})
	c.workers.Go(func() {
		defer stopSaving()
		// A batch may hold the end of a truncated file, which cannot be read again.
		c.submit(context.WithoutCancel(ctx), intake)
	})
	return c
}
