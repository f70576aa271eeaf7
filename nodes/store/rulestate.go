package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
)

// RuleState keeps on disk what rules such as aggregate would emit if they had to now.
//
// It is a journal that is used as a log. A batch's saves are written together with the
// batch, so they are synced before it is acknowledged. Of the saves with one id the
// highest version counts, until a tombstone says that the event has been emitted.
// Compaction rewrites the saves that still count, and acknowledges all that it has read.
type RuleState struct {
	// run tells this process's saves, which its rules still hold, from those of a crashed one.
	run  string
	wake async.Signal

	// mu guards the journals and the ids, and is never held during I/O.
	mu sync.Mutex
	// New saves go to the first journal. The others are from runs with another --node or none.
	journals []*lazyJournal
	emitted  []event.ID // whose tombstones are yet to be written

	// recovering is held through Recover, and recovered says that no other run's saves are left.
	recovering *semaphore.Weighted
	recovered  atomic.Bool
}

// A SavedNote is stored with saves, and says which rule made them.
type SavedNote struct {
	Version int `json:"version"`
	Place
	Pipeline string `json:"pipeline,omitempty"`
	// Uses is how many times the pipeline stood from there to the end of its steps.
	Uses int    `json:"uses,omitempty"`
	Rule string `json:"rule,omitempty"`
	Run  string `json:"run,omitempty"`
	// Changes marks saves that have only some fields, to be laid over the whole save.
	Changes bool `json:"changes,omitempty"`
	// Emitted marks a record of tombstones.
	Emitted bool `json:"emitted,omitempty"`
}

const (
	savedNoteVersion = 1
	// leastToCompact is how many stale saves are worth a compaction at once.
	leastToCompact = 200_000
	// mostBytes is the size of the log at which any number is.
	mostBytes = 256 << 20
	// compactionDelay is how long fewer than that stay on disk.
	compactionDelay = 10 * time.Second
)

// versionField holds a save's version, which has to outlast its record.
var versionField = event.NameOf("_skidway_version")

func newRuleState() *RuleState {
	return &RuleState{run: strconv.FormatUint(rand.Uint64(), 36), wake: async.NewSignal(), recovering: semaphore.NewWeighted(1)}
}

// RuleState returns the node's saved rule state.
func (s *Store) RuleState() *RuleState { return s.ruleState }

func (s *RuleState) use(journals []*lazyJournal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journals = journals
}

func (s *RuleState) all() []*lazyJournal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journals
}

// AddTo takes over what a rule has saved, and adds it to a Write.
func (s *RuleState) AddTo(w *Write, saved filter.Saved, note SavedNote) error {
	const longestRuleName = 200 // so that the note is never cut
	b := w.Hold(saved.Events)
	j, err := s.all()[0].open()
	if err != nil {
		return err
	}
	version := b.Commit(event.Number, strconv.AppendUint(b.Arena(), saved.Version, 10))
	for _, e := range b.All() {
		e.Set(versionField, version)
	}
	note.Changes = saved.Changes
	note.Rule, note.Run = saved.Rule[:min(len(saved.Rule), longestRuleName)], s.run
	w.Items = append(w.Items, note.item(b, j))
	return nil
}

func (n SavedNote) item(b *event.Batch, j *journal.Journal) *Item {
	n.Version = savedNoteVersion
	text, _ := json.Marshal(n) // strings and numbers always encode
	return &Item{Batch: b, Journals: []*journal.Journal{j}, Note: string(text)}
}

// Maintain writes tombstones and compacts, until ctx ends.
func (s *RuleState) Maintain(ctx context.Context) {
	var live int64
	var compacted time.Time
	for isTidy := true; async.Sleep(ctx, filter.TickInterval) && (!isTidy || s.wake.Wait(ctx)); {
		j, err := s.writeTombstones(ctx)
		if j == nil {
			continue
		}
		stale := j.Stats().Events - live
		if err == nil && stale > 0 && (stale >= 8*live+leastToCompact || j.Stats().Bytes >= mostBytes || time.Since(compacted) >= compactionDelay) {
			live, err = compact(ctx, j)
			compacted = time.Now()
		}
		if err != nil && ctx.Err() == nil {
			j.Report().Warn("cannot tidy the saved state of rules", "cause", err.Error())
		}
		isTidy = j.Stats().Events <= live
	}
}

// writeTombstones returns the node's own journal, or nil if there is none.
func (s *RuleState) writeTombstones(ctx context.Context) (*journal.Journal, error) {
	s.mu.Lock()
	own, ids := s.journals[0], s.emitted
	s.emitted = nil
	s.mu.Unlock()
	j, err := own.existing()
	if j != nil {
		err = writeTombstones(ctx, j, ids)
	}
	if err != nil {
		s.Synced(ids)
	}
	return j, err
}

// close leaves on disk only what has not been emitted.
func (s *RuleState) close() {
	const limit = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if all := s.all(); len(all) == 0 || !all[0].isOpen() {
		return
	}
	if j, err := s.writeTombstones(ctx); j != nil && err == nil {
		_, _ = compact(ctx, j) // the next start does it otherwise
	}
}

// Recover calls emit with the events that were saved before a crash, which emit only
// reads. It returns once they are all stored again, or emit has refused them with a
// SkipError. Those stay for the next call.
func (s *RuleState) Recover(ctx context.Context, emit func(SavedNote, *event.Batch) error) error {
	if err := s.recovering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.recovering.Release(1)
	if s.recovered.Load() {
		return nil
	}
	var failed error
	for i, lazy := range s.all() {
		j, err := lazy.existing()
		if j != nil {
			err = s.recoverFrom(ctx, j, emit)
		}
		if i == 0 {
			failed = errors.Join(failed, err)
			continue
		}
		// What is left here may belong to another node, which has to be able to open it.
		if j != nil {
			_, _ = compact(ctx, j) // its tombstones are synced
			err = cmp.Or(err, lazy.release())
		}
		if !errors.Is(err, journal.ErrLocked) && !errors.As(err, new(SkipError)) {
			failed = errors.Join(failed, err)
		}
	}
	s.wake.Raise()
	s.recovered.Store(failed == nil)
	return failed
}

// IsRecovered reports whether Recover has left nothing of an earlier run.
func (s *RuleState) IsRecovered() bool { return s.recovered.Load() }

func (s *RuleState) recoverFrom(ctx context.Context, j *journal.Journal, emit func(SavedNote, *event.Batch) error) error {
	saves := newSaves()
	defer saves.release()
	if err := j.Scan(ctx, func(r journal.Record, _ bool) error { return saves.add(j, r) }); err != nil {
		return err
	}
	var skipped error
	saves.dropStale()
	for _, r := range saves.records {
		if r.note.Run == s.run || r.note.Changes {
			continue
		}
		var ids []event.ID
		for _, e := range r.events.All() {
			saves.applyChanges(e)
			e.Delete(versionField)
			ids = append(ids, e.ID())
		}
		err := emit(r.note, r.events)
		if err == nil {
			err = writeTombstones(ctx, j, ids)
		}
		if errors.As(err, new(SkipError)) {
			skipped = err
		} else if err != nil {
			return err
		}
	}
	return skipped
}

// Synced says that a write with saves is synced, and in it the events with these ids,
// whose saves are therefore needed no more. It never waits.
func (s *RuleState) Synced(emitted []event.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emitted = append(s.emitted, emitted...)
	s.wake.Raise()
}
