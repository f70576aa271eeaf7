package tail

import (
	"context"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

// saveInterval bounds the rate of saves, and what a crash repeats.
const saveInterval = 250 * time.Millisecond

// A shipment is a batch, and the progress that its receipt allows to be saved.
type shipment struct {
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
		f.ship()
	}
	f.include(t)
	if t.reader != nil {
		f.builder.SetSource(t.source)
	}
}

// include has t's progress saved with the batch being built.
func (f *follower) include(t *tail) {
	if !t.touched {
		t.touched, f.touched = true, append(f.touched, t)
	}
}

// ship moves the batch being built to the outbox.
func (f *follower) ship() {
	if len(f.touched) == 0 {
		return
	}
	s := shipment{f.builder.Take(), make([]checkpoint, len(f.touched))}
	for i, t := range f.touched {
		s.checkpoints[i], t.touched = checkpoint{t.Rank, t.checkpoint()}, false
		f.save(t)
	}
	f.touched, f.outbox = f.touched[:0], append(f.outbox, s)
}

// A courier submits shipments, and saves offsets as their receipts come.
type courier struct {
	state     *state
	shipments chan shipment
	// stopped is closed when the node takes no more.
	stopped  chan struct{}
	stop     func()
	finished chan struct{}
	workers  sync.WaitGroup
}

func startCourier(ctx context.Context, intake component.Intake, state *state) *courier {
	c := &courier{state: state, shipments: make(chan shipment, 1), stopped: make(chan struct{}), finished: make(chan struct{})}
	c.stop = sync.OnceFunc(func() { close(c.stopped) })
	// A batch may hold the end of a truncated file, which cannot be read again.
	c.workers.Go(func() { c.submit(context.WithoutCancel(ctx), intake) })
	c.workers.Go(c.saveOften)
	return c
}

func (c *courier) submit(ctx context.Context, intake component.Intake) {
	var receipts sync.WaitGroup
	for s := range c.shipments {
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
		if err := intake.Submit(ctx, s.batch, receipt); err != nil {
			receipt(err)
		}
	}
	receipts.Wait()
	close(c.finished)
}

func (c *courier) saveOften() {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.state.save()
		case <-c.finished:
			return
		}
	}
}

func (c *courier) refused() bool {
	select {
	case <-c.stopped:
		return true
	default:
		return false
	}
}

// finish waits for every receipt.
func (c *courier) finish() {
	close(c.shipments)
	c.workers.Wait()
}
