package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/option"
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

func (s Selection) matcher() (func(event.Event) bool, error) {
	if s.Query == "" {
		return func(event.Event) bool { return true }, nil
	}
	condition, err := filter.ParseCondition(s.Query)
	if err != nil {
		return nil, SelectionError{fmt.Errorf("query: %w", err)}
	}
	return condition.Match, nil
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
	place   place
	all     *event.Batch
	picked  []bool
}

var errEnough = errors.New("the limit is reached")

// Search calls visit with the events that s picks, oldest first in each journal.
func (n *Node) Search(ctx context.Context, s Selection, visit func(*Found) error) error {
	return n.search(ctx, s, "", visit)
}

// search is Search, leaving out events in one state.
func (n *Node) search(ctx context.Context, s Selection, except string, visit func(*Found) error) error {
	matches, err := s.matcher()
	if err != nil {
		return err
	}
	journals, err := n.graph.Load().journals(s)
	if err != nil {
		return err
	}
	var count int64
	for _, name := range slices.Sorted(maps.Keys(journals)) {
		err := journals[name].Scan(ctx, func(r journal.Record, delivered bool) error {
			f := &Found{Origin: Origin{Name: name, State: Waiting, Stored: r.Time}, journal: journals[name], record: r}
			if s.Dead {
				var e epitaph
				_ = json.Unmarshal([]byte(r.Note), &e) // the events matter even if their reason is lost
				f.State, f.Reason, f.place = Dead, e.Reason, e.place
			} else if delivered {
				f.State = Delivered
			}
			if f.State == except || r.Time.Before(s.Since) || !s.Until.IsZero() && r.Time.After(s.Until) {
				return nil
			}
			err := f.pick(func(e event.Event) bool {
				if s.Limit > 0 && count == s.Limit || !matches(e) {
					return false
				}
				count++
				return true
			}, visit)
			if err == nil && s.Limit > 0 && count == s.Limit {
				return errEnough
			}
			return err
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil && n.halted.Err() != nil {
			return fmt.Errorf("%w; run the command again for the rest", errStopped)
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (f *Found) pick(wanted func(event.Event) bool, visit func(*Found) error) (err error) {
	if f.all, err = event.Decode(f.record.Data); errors.Is(err, event.ErrVersion) {
		return fmt.Errorf("%w; upgrade Skidway on this node", err) // it is not damage
	} else if err != nil {
		f.journal.SetAside(f.record.Seq, err)
		return nil
	}
	defer f.all.Release()
	f.picked = make([]bool, f.all.Len())
	for i, e := range f.all.All() {
		f.picked[i] = wanted(e)
	}
	if !slices.Contains(f.picked, true) {
		return nil
	}
	f.Events = f.all.Clone()
	defer f.Events.Release()
	f.Events.Keep(func(e event.Event) bool { return f.picked[e.Index()] })
	return visit(f)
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
	f.all.Keep(func(e event.Event) bool { return !f.picked[e.Index()] })
	return f.journal.Rewrite(f.record.Seq, f.all.Encode(), f.all.Len())
}

// journals returns the journals that s names.
func (g *graph) journals(s Selection) (map[string]*journal.Journal, error) {
	known, kind := slices.Sorted(maps.Keys(g.outputs)), "output"
	if s.Dead {
		known, kind = slices.Sorted(maps.Keys(g.dead)), "output or filter"
	}
	if s.Name != "" && !slices.Contains(known, s.Name) {
		return nil, SelectionError{fmt.Errorf("this node has no %s `%s`; %s", kind, s.Name, option.Suggest(s.Name, known))}
	}
	journals := map[string]*journal.Journal{}
	for _, name := range known {
		if s.Name != "" && name != s.Name {
			continue
		}
		if !s.Dead {
			journals[name] = g.outputs[name].journal
		} else if j, err := g.dead[name].existing(); err != nil {
			return nil, err
		} else if j != nil {
			journals[name] = j
		}
	}
	return journals, nil
}

// A Cause is the dead letters that one output or filter has for one reason.
type Cause struct {
	Name   string    `json:"name"`
	Reason string    `json:"reason"`
	Events int64     `json:"events"`
	Latest time.Time `json:"latest"`
}

// mostCauses bounds the reasons listed for one name; some quote the event.
const mostCauses = 20

// Causes counts by reason the dead letters of one name, or if that is empty of all.
func (n *Node) Causes(ctx context.Context, only string) (causes []Cause, err error) {
	journals, err := n.graph.Load().journals(Selection{Name: only, Dead: true})
	for _, name := range slices.Sorted(maps.Keys(journals)) {
		var own []Cause
		err = errors.Join(err, journals[name].Scan(ctx, func(r journal.Record, _ bool) error {
			var e epitaph
			_ = json.Unmarshal([]byte(r.Note), &e)
			i := slices.IndexFunc(own, func(c Cause) bool { return c.Reason == e.Reason })
			if i < 0 && len(own) >= mostCauses {
				e.Reason, i = "other reasons", mostCauses
			} else if i < 0 {
				i = len(own)
			}
			if i == len(own) {
				own = append(own, Cause{Name: name, Reason: e.Reason})
			}
			own[i].Events, own[i].Latest = own[i].Events+int64(r.Count), r.Time
			return nil
		}))
		causes = append(causes, own...)
	}
	return causes, err
}
