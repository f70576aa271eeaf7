package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// A Selection picks stored events.
type Selection struct {
	// Name is an output, or with Dead a filter too; empty means all of them.
	Name string `json:"name"`
	// Dead picks from dead letters and not from journals.
	Dead bool `json:"dead"`
	// Reason, with Dead, picks only the dead letters that have exactly this one.
	Reason string `json:"reason"`
	// Everywhere has Search and Purge also reach the journals in the data directory
	// that the node does not use. With a Query and no Name, they reach dead letters too.
	Everywhere bool `json:"everywhere"`
	// Query is a condition; empty matches everything.
	Query string `json:"query"`
	// Since and Until bound the time at which events were stored, unless zero.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit is the most events to pick, unless 0.
	Limit int64 `json:"limit"`
	// DryRun has Replay and Purge only count.
	DryRun bool `json:"dry_run"`
	// Redacted has Search hide what an output's own pipeline is going to hide,
	// before the query is matched.
	Redacted bool `json:"redacted"`
	// NewIDs has Replay send events as new ones.
	NewIDs bool `json:"new_ids"`
}

func (s Selection) condition() (*filter.Condition, error) {
	if s.Query == "" {
		return new(filter.Condition), nil
	}
	condition, err := filter.ParseCondition(s.Query)
	if err != nil {
		return nil, SelectionError{fmt.Errorf("query: %w", err)}
	}
	return condition, nil
}

// A SelectionError is a mistake in a Selection.
type SelectionError struct{ error }

// The states of a stored event.
const (
	Waiting   = "waiting"
	Delivered = "delivered"
	Dead      = "dead"
)

// An Origin says where stored events are, and since when.
type Origin struct {
	Name, State string
	Reason      string // why they are dead letters
	Stored      time.Time
}

// Found is what a Selection picked from one record.
type Found struct {
	Origin
	// Events is valid only during the call that it is passed to.
	Events *event.Batch

	journal    *journal.Journal
	record     journal.Record
	epitaph    epitaph
	redactions []*filter.Pipeline
	picked     []int // the places of Events in the record
}

// mostSearchers bounds the records that a search has unpacked at once.
const mostSearchers = 8

var errEnough = errors.New("the limit is reached")

// Search calls visit with the events that s picks, oldest first in each journal.
func (n *Node) Search(ctx context.Context, s Selection, visit func(*Found) error) error {
	return n.search(ctx, s, searching, visit)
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
}

func (n *Node) search(ctx context.Context, s Selection, purpose purpose, visit func(*Found) error) error {
	condition, err := s.condition()
	if err != nil {
		return err
	}
	s.Everywhere = s.Everywhere && purpose != replaying
	shelves, err := n.shelves(s)
	if err != nil {
		return err
	}
	q := &search{Selection: s, purpose: purpose, plan: n.Plan(), condition: condition, visit: visit}
	var left []error // these hold up no other journal
	for _, shelf := range shelves {
		scanning, release := ctx, func() {}
		if shelf.Journal == nil {
			scanning, shelf.Journal, release, err = n.openStray(ctx, shelf.dir, q.erases())
			if err != nil {
				left = append(left, fmt.Errorf("left out `%s`: %w", shelf.name, err))
				continue
			}
		}
		err := q.scan(scanning, shelf)
		release()
		switch {
		case errors.Is(err, errEnough):
			return errors.Join(left...)
		case err != nil && n.halted.Err() != nil:
			return fmt.Errorf("%w; run the command again for the rest", errStopped)
		case err != nil:
			return fmt.Errorf("%s: %w", shelf.name, err)
		}
	}
	return errors.Join(left...)
}

func (q *search) erases() bool { return q.purpose == purging && !q.DryRun }

// scan searches one journal, several records at once, and visits them in order.
func (q *search) scan(ctx context.Context, shelf shelf) error {
	workers := min(2*runtime.GOMAXPROCS(0), mostSearchers)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	sieve := q.condition.Sieve()
	var redactions []*filter.Pipeline
	if q.Redacted && q.purpose == searching {
		redactions = q.plan.OutputRedactions(shelf.name)
	}
	if len(redactions) > 0 {
		sieve = new(filter.Condition).Sieve() // the query is about text that is not stored
	}
	var searchers sequence
	var failure error
	err := shelf.Scan(ctx, func(r journal.Record, delivered bool) error {
		f := shelf.found(r, delivered)
		f.redactions = redactions
		if q.skips(f) {
			return nil
		}
		var err error
		searchers.do(workers, func() { err = f.pick(q.condition, sieve) }, func() {
			if f.Events != nil {
				defer f.Events.Release()
			}
			err = cmp.Or(err, context.Cause(ctx))
			if err == nil && len(f.picked) > 0 {
				err = q.take(f)
			}
			failure = cmp.Or(failure, err)
			if failure != nil {
				end(failure)
			}
		})
		return nil
	})
	searchers.wait()
	_ = shelf.Erase() // the last visits outlast the scan; it fails only once closed
	if err != nil || failure != nil || !q.erases() {
		return cmp.Or(failure, context.Cause(ctx), err)
	}
	// What was delivered is not searched, and may match too.
	return shelf.EraseDelivered()
}

// skips reports whether a record can be passed over without decoding it.
func (q *search) skips(f *Found) bool {
	return q.purpose == replaying && f.State == Waiting || q.Reason != "" && f.Reason != q.Reason ||
		f.Stored.Before(q.Since) || !q.Until.IsZero() && f.Stored.After(q.Until)
}

// take visits what was found, as far as the limit allows.
func (q *search) take(f *Found) error {
	if q.Limit > 0 && int64(len(f.picked)) >= q.Limit-q.count {
		f.picked = f.picked[:q.Limit-q.count]
		f.Events.Truncate(len(f.picked))
		return cmp.Or(q.visit(f), errEnough)
	}
	q.count += int64(len(f.picked))
	return q.visit(f)
}

func (s shelf) found(r journal.Record, delivered bool) *Found {
	f := &Found{Origin: Origin{Name: s.name, State: Waiting, Stored: r.Time}, journal: s.Journal, record: r}
	if s.dead {
		f.epitaph = readEpitaph(r.Note)
		f.State, f.Reason = Dead, f.epitaph.Reason
	} else if delivered {
		f.State = Delivered
	}
	return f
}

// pick sets Events to those of the record that meet the condition.
func (f *Found) pick(condition *filter.Condition, sieve func([]byte) bool) (err error) {
	switch f.Events, err = event.DecodeIf(f.record.Data, sieve); {
	case errors.Is(err, event.ErrVersion):
		return fmt.Errorf("%w; upgrade Skidway on this node", err) // it is not damage
	case err != nil:
		f.journal.SetAside(f.record.Seq, err)
	case len(f.redactions) > 0:
		filter.Redact(f.Events, f.redactions...)
		fallthrough
	default:
		f.Events.Keep(func(e event.Event) bool {
			matches := condition.Match(e)
			if matches {
				f.picked = append(f.picked, e.Index())
			}
			return matches
		})
	}
	return nil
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
	return keepOnly(f.journal, f.record, func(e event.Event) bool {
		_, picked := slices.BinarySearch(f.picked, e.Index())
		return !picked
	})
}

// keepOnly rewrites a record with some of its events.
func keepOnly(j *journal.Journal, r journal.Record, keep func(event.Event) bool) error {
	b, err := event.Decode(r.Data)
	if err != nil {
		return err
	}
	defer b.Release()
	b.Keep(keep)
	return j.Rewrite(r.Seq, b.Encode(), b.Len())
}
