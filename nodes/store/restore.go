package store

import (
	"context"
	"errors"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
)

// ErrNoRoom says that Restore may be tried again once the output has delivered more.
var ErrNoRoom = errors.New("the journal has no room for restored events")

const (
	// A restore fills a journal to one part in restoreShare. The rest is for live events.
	restoreShare = 3
	// restorePriority gives restored events the smallest share of what is sent.
	restorePriority = 100
	restorePatience = time.Second
	restorePoll     = 10 * time.Millisecond
)

// Restore adds an encoded batch to an output's journal, and returns once it is synced.
// It waits a moment for room, and then returns ErrNoRoom. Whatever when_full says, it
// has no event dropped.
func (s *Store) Restore(ctx context.Context, output string, record []byte) error {
	b, err := event.Decode(record)
	if err != nil {
		return err
	}
	defer b.Release()
	ctx, cancel := async.UntilEither(ctx, s.stopped)
	defer cancel()
	for began := time.Now(); ; async.Sleep(ctx, restorePoll) {
		err := s.tryRestore(ctx, output, &Item{Batch: b, Record: record, Priority: restorePriority})
		switch {
		case err != nil && s.stopped.Err() != nil:
			return ErrStopped
		case !errors.Is(err, ErrNoRoom) || ctx.Err() != nil || time.Since(began) > restorePatience:
			return err
		}
	}
}

func (s *Store) tryRestore(ctx context.Context, output string, item *Item) error {
	j := s.Journals().Outputs[output]
	if j == nil {
		return SelectionError("no route of the node leads to the output `" + output + "`; add one, or check --node")
	}
	before := j.Stats()
	if before.Records > 0 && (before.Full || before.Bytes+int64(len(item.Record)) > before.MaxSize/restoreShare) {
		return ErrNoRoom
	}
	item.Journals = []*journal.Journal{j}
	w := Write{Items: []*Item{item}}
	defer w.Release()
	err := w.Commit(ctx)
	// A burst of live events can fill the journal after all, and a reload can replace it.
	if err == nil && j.Stats().DroppedFull > before.DroppedFull || errors.Is(err, journal.ErrClosed) {
		return ErrNoRoom
	}
	return err
}
