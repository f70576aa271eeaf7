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
	// restoreShare is the part of a journal that a restore may fill. The rest is for live events.
	restoreShare = 1.0 / 3
	// restorePriority gives restored events the smallest share of what is sent.
	restorePriority = 100
	restorePatience = time.Second
	restorePoll     = 10 * time.Millisecond
)

// Restore adds an encoded batch to an output's journal, and returns once it is synced.
// It waits a moment for room, and then returns ErrNoRoom. Whatever when_full says, it
// has no event dropped.
func (s *Store) Restore(ctx context.Context, output string, record []byte) error {
	return s.storeWhenRoom(ctx, []MovedRecord{{Data: record, Priority: restorePriority}}, restoreShare, func() (*journal.Journal, error) {
		if j := s.Journals().Outputs[output]; j != nil {
			return j, nil
		}
		return nil, SelectionError("no route of the node leads to the output `" + output + "`; add one, or check --node")
	})
}

// storeWhenRoom adds records to the journal that find returns, if they leave it no fuller
// than share. It asks anew for each try, since a reload can replace the journal.
func (s *Store) storeWhenRoom(ctx context.Context, records []MovedRecord, share float64, find func() (*journal.Journal, error)) error {
	var decoded Write
	defer decoded.Release()
	for _, r := range records {
		b, err := event.Decode(r.Data)
		if err == nil && !decoded.Hold(b).Valid() {
			err = event.ErrMalformed
		}
		if err != nil {
			return err
		}
		decoded.Items = append(decoded.Items, &Item{Batch: b, Record: r.Data, Priority: r.Priority, Note: r.Note})
	}
	ctx, cancel := async.UntilEither(ctx, s.stopped)
	defer cancel()
	for began := time.Now(); ; async.Sleep(ctx, restorePoll) {
		j, err := find()
		if err == nil {
			err = s.tryToStore(ctx, j, decoded.Items, share)
		}
		switch {
		case err != nil && s.stopped.Err() != nil:
			return ErrStopped
		case !errors.Is(err, ErrNoRoom) || ctx.Err() != nil || time.Since(began) > restorePatience:
			return err
		}
	}
}

func (s *Store) tryToStore(ctx context.Context, j *journal.Journal, items []*Item, share float64) error {
	before, events, size := j.Stats(), 0, 0
	isOutput := s.output(j.Dir()) == j
	for _, item := range items {
		item.MayCompact = isOutput
		item.Journals, events, size = []*journal.Journal{j}, events+item.Batch.Len(), size+len(item.Record)
	}
	if before.Records > 0 && (before.Full || float64(before.Bytes)+float64(size) > float64(j.Capacity())*share) {
		return ErrNoRoom
	}
	w := Write{Items: items}
	defer w.Release()
	err := w.Commit(ctx)
	// A burst of live events can fill the journal after all.
	if err == nil && j.Stats().DroppedFull > before.DroppedFull || errors.Is(err, journal.ErrClosed) {
		return ErrNoRoom
	}
	if err == nil {
		s.count(j, storedAgainCounter, events)
	}
	return err
}
