package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
)

// This file moves stored events to another node, which may be older. A record leaves here only
// once it is synced there, so a move that is cut short makes repeats and loses nothing.

// A Chunk is records from the journal, or the dead letters, of one output or filter.
type Chunk struct {
	Name    string
	Dead    bool
	Records []MovedRecord
}

// A MovedRecord is what matters of a journal.Record at another node.
type MovedRecord struct {
	Data            []byte
	Count, Priority int
	Note            string
}

// Events returns how many the chunk holds.
func (c *Chunk) Events() (count int) {
	for _, r := range c.Records {
		count += r.Count
	}
	return count
}

const (
	chunkBytes   = 512 << 10
	chunkRecords = 2000
	// moveShare is the part of a journal that moved events may fill. The rest is for live ones.
	moveShare = 0.75
)

// Move passes all that waits in the node's journals, dead letters and orphans to put, which
// returns once it has stored a chunk. Nothing is sent meanwhile. A SkipError from put leaves
// that one journal as it is.
func (s *Store) Move(ctx context.Context, put func(*Chunk) error) error {
	if err := s.editing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.editing.Release(1)
	ctx, cancel := async.UntilEither(ctx, s.stopped)
	defer cancel()
	resume := s.options.Pause("")
	defer resume()
	journals, err := s.journalsOf(Selection{State: AnyState})
	if err != nil {
		return err
	}
	for _, o := range s.Orphans() {
		journals = append(journals, namedJournal{name: o.Name, dir: o.Dir, dead: o.Dead})
	}
	for _, j := range journals {
		moving, release, err := s.ensureOpen(ctx, &j, true)
		if err != nil {
			return err
		}
		err = s.moveJournal(moving, j, put)
		release()
		if err != nil && !errors.As(err, new(SkipError)) {
			return fmt.Errorf("%s: %w", j.name, err)
		}
	}
	return nil
}

func (s *Store) moveJournal(ctx context.Context, j namedJournal, put func(*Chunk) error) error {
	if err := RemoveSpools(j.dir); err != nil {
		return err
	}
	j.Rewind()
	defer j.Rewind()
	for ctx.Err() == nil {
		chunk, size := &Chunk{Name: j.name, Dead: j.dead}, 0
		var seqs []uint64
		for size < chunkBytes && len(seqs) < chunkRecords {
			r, ok := j.TryNext()
			if !ok {
				break
			}
			b, _, err := Events(&r)
			if err != nil && !errors.Is(err, event.ErrVersion) {
				j.SetAside(r.Seq, err)
				continue
			} else if err == nil {
				r.Data = b.Portable(r.Data)
				b.Release()
			}
			chunk.Records, seqs, size = append(chunk.Records, MovedRecord{r.Data, r.Count, r.Priority, r.Note}), append(seqs, r.Seq), size+len(r.Data)
		}
		if len(seqs) == 0 {
			return nil
		}
		if err := put(chunk); err != nil {
			return err
		}
		s.count(j.Journal, movedCounter, chunk.Events())
		for _, seq := range seqs {
			j.Ack(seq)
		}
	}
	return ctx.Err()
}

// Put stores a chunk from another node in the same place here, as Restore does.
func (s *Store) Put(ctx context.Context, chunk *Chunk) error {
	return s.storeWhenRoom(ctx, chunk.Records, moveShare, func() (*journal.Journal, error) {
		current := s.Journals()
		if dead, ok := current.DeadLetters[chunk.Name]; ok && chunk.Dead {
			return dead.journals[0].open()
		} else if j := current.Outputs[chunk.Name]; j != nil {
			return j, nil
		}
		return nil, SelectionError("it has no output or filter `" + chunk.Name + "`")
	})
}
