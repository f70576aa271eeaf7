package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

const (
	// ObjectsDir, in an output's journal, is where it gathers events for an object store.
	ObjectsDir = "objects"
	// SpoolPrefix begins the names of the files there that hold events.
	SpoolPrefix = "spool-"
)

// RemoveSpools removes the files that hold a copy of a journal's events. The output
// makes them again from the journal if it needs to.
func RemoveSpools(journalDir string) (err error) {
	dir := filepath.Join(journalDir, ObjectsDir)
	entries, _ := os.ReadDir(dir) // most outputs have none
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, SpoolPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// Purge removes the events that sel picks, and returns how many. It tells progress,
// which may be nil, the count so far.
func (s *Store) Purge(ctx context.Context, sel Selection, progress func(int64)) (int64, error) {
	return s.edit(ctx, sel, purging, progress, func(_ context.Context, f *Found) error {
		return s.removeAs(purgedCounter, f)
	})
}

// removeAs takes found events out of their journal, and counts those that were not delivered.
func (s *Store) removeAs(counter string, f *Found) error {
	if f.State != Waiting && f.State != Dead {
		return f.remove()
	}
	s.count(f.journal, counter, f.Events.Len())
	err := f.remove()
	if err != nil {
		s.count(f.journal, counter, -f.Events.Len())
	}
	return err
}

// A SkipError is why some events cannot be replayed. It holds up no others.
type SkipError string

func (e SkipError) Error() string { return string(e) }

// Replay passes the dead letters, or the delivered events, that sel picks to
// resend, which returns once it has stored them again. A dead letter is then removed.
func (s *Store) Replay(ctx context.Context, sel Selection, progress func(int64), resend func(context.Context, *Found) error) (int64, error) {
	var ids event.Minter
	sel.Everywhere = false // a journal that the plan does not use has nowhere to send
	return s.edit(ctx, sel, replaying, progress, func(ctx context.Context, f *Found) error {
		for i := 0; sel.NewIDs && i < f.Events.Len(); i++ {
			f.Events.At(i).SetID(ids.Next())
		}
		if err := resend(ctx, f); err != nil {
			return err
		}
		if j := s.Journals().Outputs[f.Name]; j != nil {
			s.count(j, storedAgainCounter, f.Events.Len())
		}
		if f.State != Dead {
			return nil
		}
		return s.removeAs(movedCounter, f)
	})
}

// edit waits for the edit under way, and then calls change with all that sel picks.
func (s *Store) edit(ctx context.Context, sel Selection, purpose purpose, progress func(int64), change func(context.Context, *Found) error) (count int64, err error) {
	if err := s.editing.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.editing.Release(1)
	ctx, cancel := async.UntilEither(ctx, s.stopped)
	defer cancel()
	if purpose == purging && !sel.DryRun && !sel.Dead && s.options.Pause != nil {
		resume := s.options.Pause(sel.Name)
		defer resume()
	}
	var skipped error
	err = s.search(ctx, sel, purpose, func(f *Found) error {
		if !sel.DryRun {
			if err := change(ctx, f); errors.As(err, new(SkipError)) {
				skipped = err
				return nil
			} else if err != nil {
				return err
			}
		}
		count += int64(f.Events.Len())
		if progress != nil {
			progress(count)
		}
		return nil
	})
	return count, cmp.Or(err, skipped)
}
