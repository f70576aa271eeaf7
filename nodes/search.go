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
)

// A Selection picks stored events.
type Selection struct {
	// Name is an output, or with Dead a filter too; empty means all of them.
	Name string `json:"name"`
	// Dead picks from dead letters and not from journals.
	Dead bool `json:"dead"`
	// Query is a condition; empty matches everything.
	Query string `json:"query"`
	// Since and Until bound the time at which events were stored, unless zero.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit is the most events to pick, unless 0.
	Limit int64 `json:"limit"`
	// DryRun has Replay and Purge only count.
	DryRun bool `json:"dry_run"`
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

	journal *journal.Journal
	record  journal.Record
	epitaph epitaph
	picked  []int // the places of Events in the record
}

// mostSearchers bounds the records that a search has unpacked at once.
const mostSearchers = 8

var errEnough = errors.New("the limit is reached")

// Search calls visit with the events that s picks, oldest first in each journal.
func (n *Node) Search(ctx context.Context, s Selection, visit func(*Found) error) error {
	return n.search(ctx, s, "", visit)
}

// search is Search, leaving out events in one state.
func (n *Node) search(ctx context.Context, s Selection, except string, visit func(*Found) error) error {
	condition, err := s.condition()
	if err != nil {
		return err
	}
	shelves, err := n.graph.Load().shelves(s)
	if err != nil {
		return err
	}
	workers := min(2*runtime.GOMAXPROCS(0), mostSearchers)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	sieve, count := condition.Sieve(), int64(0)
	take := func(f *Found) error {
		if s.Limit > 0 && int64(len(f.picked)) >= s.Limit-count {
			f.picked = f.picked[:s.Limit-count]
			f.Events.Truncate(len(f.picked))
			return cmp.Or(visit(f), errEnough)
		}
		count += int64(len(f.picked))
		return visit(f)
	}
	for _, shelf := range shelves {
		var searchers sequence
		var failure error
		err := shelf.Scan(ctx, func(r journal.Record, delivered bool) error {
			f := shelf.found(r, s.Dead, delivered)
			if f.State == except || r.Time.Before(s.Since) || !s.Until.IsZero() && r.Time.After(s.Until) {
				return nil
			}
			var err error
			searchers.do(workers, func() { err = f.pick(condition, sieve) }, func() {
				if f.Events != nil {
					defer f.Events.Release()
				}
				if err = cmp.Or(err, ctx.Err()); err == nil && len(f.picked) > 0 {
					err = take(f)
				}
				if failure = cmp.Or(failure, err); failure != nil {
					end(failure)
				}
			})
			return nil
		})
		searchers.wait()
		_ = shelf.Erase() // the last visits outlast the scan; it fails only once closed
		switch err = cmp.Or(failure, err); {
		case errors.Is(err, errEnough):
			return nil
		case err != nil && n.halted.Err() != nil:
			return fmt.Errorf("%w; run the command again for the rest", errStopped)
		case err != nil:
			return fmt.Errorf("%s: %w", shelf.name, err)
		}
	}
	return nil
}

func (s shelf) found(r journal.Record, dead, delivered bool) *Found {
	f := &Found{Origin: Origin{Name: s.name, State: Waiting, Stored: r.Time}, journal: s.Journal, record: r}
	if dead {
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
	if f.Events.Len() == f.record.Count {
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
