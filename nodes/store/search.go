package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// The states of a stored event.
const (
	Waiting = "waiting"
	// Retained events have left the backlog, and are kept by journal.retain.
	Retained = "retained"
	Dead     = "dead"
)

// An Origin says where stored events are, and since when.
type Origin struct {
	// Node is set by a caller that asks several.
	Node        string
	Name, State string
	Reason      string // why they are dead letters
	Stored      time.Time
}

// Found is what a Selection picked from one record.
type Found struct {
	Origin
	// Events is valid only during the call that it is passed to.
	Events *event.Batch
	// Note is set for dead letters. Priority comes from the route that stored the events.
	Note     DeadLetterNote
	Priority int

	journal    *journal.Journal
	record     journal.Record
	redactions []*filter.Pipeline
	picked     []int // the places of Events in the record
	unreadable error // why the record could not be decoded
}

var errEnough = errors.New("the limit is reached")

// Search calls visit with the events that sel picks, oldest first in each journal.
func (s *Store) Search(ctx context.Context, sel Selection, visit func(*Found) error) error {
	return s.search(ctx, sel, searching, visit)
}

// A purpose is what a search is for.
type purpose int

const (
	searching purpose = iota
	replaying         // leaves out waiting events
	purging
)

// A search is one pass over the journals that a Selection reaches.
type search struct {
	Selection
	purpose   purpose
	plan      *config.Plan
	condition *filter.Condition
	visit     func(*Found) error
	count     int64
	passed    int64   // events, for the Offset
	copies    *copies // of the journal that is being replayed from
}

func (s *Store) search(ctx context.Context, sel Selection, purpose purpose, visit func(*Found) error) error {
	if err := sel.check(purpose); err != nil {
		return err
	}
	condition, err := sel.Condition()
	if err != nil {
		return err
	}
	journals, err := s.journalsOf(sel)
	if err != nil {
		return err
	}
	q := &search{Selection: sel, purpose: purpose, plan: s.Journals().Plan, condition: condition, visit: visit}
	var left []error // these hold up no other journal
	for _, j := range journals {
		scanning, release, err := s.ensureOpen(ctx, &j, q.erases())
		if err != nil {
			left = append(left, fmt.Errorf("left out `%s`: %w", j.name, err))
			continue
		}
		err = q.scan(scanning, j)
		release()
		switch {
		case errors.Is(err, errEnough):
			return errors.Join(left...)
		case err != nil && s.stopped.Err() != nil:
			return fmt.Errorf("%w; run the command again for the rest", ErrStopped)
		case err != nil:
			return fmt.Errorf("%s: %w", j.name, err)
		}
	}
	return errors.Join(left...)
}

func (q *search) erases() bool { return q.purpose == purging && !q.DryRun }

// scan searches one journal, several records at once, and visits them in order.
func (q *search) scan(ctx context.Context, j namedJournal) error {
	if q.erases() {
		if err := RemoveSpools(j.dir); err != nil {
			return err
		}
	}
	q.copies = nil
	if q.purpose == replaying && !j.dead {
		found, err := findCopies(ctx, j.Journal)
		if err != nil {
			return err
		}
		q.copies = found
	}
	sieve := q.condition.Sieve()
	var redactions []*filter.Pipeline
	if q.Redacted && q.purpose == searching {
		redactions = q.plan.OutputRedactions(j.name)
	}
	if len(redactions) > 0 {
		sieve = new(filter.Condition).Sieve() // the query is about text that is not stored
	}
	// A search may hold as much as the outputs may read ahead, which follows the memory limit.
	workers := newSearchers(ctx, budget.ProcessMemory().Sending.Size(), func(f *Found) { f.pick(q.condition, sieve) }, q.finish)
	err := j.ScanPeriod(workers.ctx, journal.Period{Since: q.Since, Until: q.Until}, func(r journal.Record, delivered bool) error {
		f := j.found(r, delivered)
		f.redactions = redactions
		if q.skips(f) {
			workers.flush() // the next record that is wanted may be far off
		} else {
			workers.add(f)
		}
		return nil
	})
	failure := workers.wait()
	_ = j.Erase() // the last visits outlast the scan; it fails only once closed
	if err != nil || failure != nil || !q.erases() {
		return cmp.Or(failure, context.Cause(ctx), err)
	}
	// What was delivered is not searched, and may match too.
	return j.EraseDelivered()
}

// skips reports whether a record can be passed over without decoding it.
func (q *search) skips(f *Found) bool {
	return q.purpose == replaying && f.State == Waiting || q.Reason != "" && f.Reason != q.Reason ||
		q.State != "" && q.State != AnyState && f.State != q.State ||
		!strings.Contains(strings.ToLower(f.Reason), strings.ToLower(q.ReasonPart))
}

// finish deals with a record in its turn, so that how far the workers have run
// ahead of a limit has no effect on the journal.
func (q *search) finish(f *Found) error {
	switch {
	case errors.Is(f.unreadable, event.ErrVersion):
		return fmt.Errorf("%w; upgrade Skidway on this node", f.unreadable) // it is not damage
	case f.unreadable != nil:
		f.journal.SetAside(f.record.Seq, f.unreadable)
	case len(f.picked) > 0:
		return q.take(f)
	}
	return nil
}

// take visits what was found, as far as the offset and the limit allow.
func (q *search) take(f *Found) error {
	if q.copies != nil {
		q.copies.dropRepeats(f)
	}
	if q.passed < q.Offset {
		f.keep(func(event.Event) bool {
			q.passed++
			return q.passed > q.Offset
		})
	}
	if len(f.picked) == 0 {
		return nil
	}
	if q.Limit > 0 && int64(len(f.picked)) >= q.Limit-q.count {
		f.picked = f.picked[:q.Limit-q.count]
		f.Events.Truncate(len(f.picked))
		return cmp.Or(q.visit(f), errEnough)
	}
	q.count += int64(len(f.picked))
	return q.visit(f)
}

func (j namedJournal) found(r journal.Record, delivered bool) *Found {
	f := &Found{Origin: Origin{Name: j.name, State: Waiting, Stored: r.Time}, Priority: r.Priority, journal: j.Journal, record: r}
	if j.dead {
		f.Note = readNote(r.Note)
		f.State, f.Reason = Dead, f.Note.Reason
	} else if delivered {
		f.State = Retained
	}
	return f
}

// pick sets Events to those of the record that meet the condition, if any does.
// It runs for several records at once.
func (f *Found) pick(condition *filter.Condition, sieve func([]byte) bool) {
	f.Events, f.unreadable = event.DecodeIf(f.record.Data, sieve)
	if f.unreadable != nil {
		return
	}
	filter.Redact(f.Events, f.redactions...)
	f.Events.Keep(func(e event.Event) bool {
		matches := condition.Match(e)
		if matches {
			f.picked = append(f.picked, e.Index())
		}
		return matches
	})
	if len(f.picked) == 0 {
		f.release() // the next record can use the batch while it is in the cache
	}
}

func (f *Found) release() {
	if f.Events != nil {
		f.Events.Release()
		f.Events = nil
	}
}

// keep narrows the picked events.
func (f *Found) keep(wanted func(event.Event) bool) {
	before := f.picked
	f.picked = nil
	f.Events.Keep(func(e event.Event) bool {
		kept := wanted(e)
		if kept {
			f.picked = append(f.picked, before[e.Index()])
		}
		return kept
	})
}

// Record returns the picked events, encoded.
func (f *Found) Record() []byte {
	if f.Events.Len() == f.record.Count && len(f.redactions) == 0 {
		return f.record.Data
	}
	return f.Events.Encode()
}

// remove takes the picked events out of their record.
func (f *Found) remove() error {
	return KeepOnly(f.journal, f.record, func(e event.Event) bool {
		_, picked := slices.BinarySearch(f.picked, e.Index())
		return !picked
	})
}
