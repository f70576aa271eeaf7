package output

import (
	"slices"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/store"
)

// A refusal is events of one group that are to become dead letters.
type refusal struct {
	group   *recordGroup
	reason  string
	origins []int32
}

// refusalsAtOnce bounds the memory of one write.
const refusalsAtOnce = 64

// A deadLetterWriter stores refusals, and only then settles their events. While the
// dead letters are full it waits, the window fills, and the output pauses.
type deadLetterWriter struct {
	*shared
	window *window
	added  async.Signal

	// mu guards the queue. Its first refusals are being written, and are left alone.
	mu      sync.Mutex
	queue   []refusal
	writing int
}

func (w *deadLetterWriter) add(r refusal) {
	if len(r.origins) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.queue); n > w.writing && w.queue[n-1].group == r.group && w.queue[n-1].reason == r.reason {
		w.queue[n-1].origins = append(w.queue[n-1].origins, r.origins...)
	} else {
		w.queue = append(w.queue, r)
	}
	w.added.Raise()
}

func (w *deadLetterWriter) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.queue) == 0
}

func (w *deadLetterWriter) run() {
	for w.ctx.Err() == nil {
		refusals := w.advance()
		if len(refusals) == 0 {
			w.changed.Raise()
			w.added.Wait(w.ctx)
		} else if w.storeRefusals(refusals) {
			for _, r := range refusals {
				w.window.settle(r.group, r.origins)
			}
		}
	}
}

// advance removes the refusals that have been written, and returns the next, which
// are all of one group.
func (w *deadLetterWriter) advance() []refusal {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.writing = slices.Delete(w.queue, 0, w.writing), 0
	for w.writing < min(len(w.queue), refusalsAtOnce) && w.queue[w.writing].group == w.queue[0].group {
		w.writing++
	}
	return slices.Clone(w.queue[:w.writing])
}

// storeRefusals tries until those of one group are synced. It returns false if the
// runner is aborted first.
func (s *shared) storeRefusals(refusals []refusal) bool {
	for s.ctx.Err() == nil {
		if err := s.writeRefusals(refusals); err != nil {
			s.graph.Load().Detach(s.ctx).PauseAfter(s.ctx, s.Report, err)
			continue
		}
		s.Report.Warn("events were refused for good, and are now dead letters", "remedy", "see them with `skidway journal search --dead`")
		for _, r := range refusals {
			s.Report.Counter("dead_letters").Add(int64(len(r.origins)))
		}
		return true
	}
	return false
}

// writeRefusals stores the events as they were journaled, and not as they were sent.
func (s *shared) writeRefusals(refusals []refusal) error {
	var w store.Write
	defer w.Release()
	g, group := s.graph.Load(), refusals[0].group
	journaled := w.Hold(event.NewBatch())
	for _, record := range group.records {
		b, err := event.Decode(record.Data)
		if err != nil {
			return err
		}
		journaled.AddAll(w.Hold(b))
	}
	for _, r := range refusals {
		letters := w.Hold(event.NewBatch())
		for _, origin := range slices.Compact(slices.Sorted(slices.Values(r.origins))) {
			letters.AddCopy(journaled.At(int(origin)))
		}
		store.RedactForOutput(letters, g.Plan, s.Name, group.replayed())
		if err := g.DeadLetters[s.Name].AddTo(&w, letters, 0, store.DeadLetterNote{Reason: r.reason}); err != nil {
			return err
		}
	}
	return w.Commit(s.ctx)
}
