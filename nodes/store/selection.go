package store

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
)

// A Selection picks stored events.
type Selection struct {
	// Name is an output, or with Dead a filter too; empty means all of them.
	Name string `json:"name"`
	// Dead picks from dead letters and not from journals.
	Dead bool `json:"dead"`
	// State, unless empty, picks the events in this state or in AnyState, whatever Dead says.
	State string `json:"state"`
	// ReasonPart picks only the dead letters whose reason has this text, in any case.
	ReasonPart string `json:"reason_part"`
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
	// Offset is how many matching events to pass over first.
	Offset int64 `json:"offset"`
	// DryRun has Replay and Purge only count.
	DryRun bool `json:"dry_run"`
	// Redacted has Search hide what an output's own pipeline is going to hide,
	// before the query is matched.
	Redacted bool `json:"redacted"`
	// NewIDs has Replay send events as new ones.
	NewIDs bool `json:"new_ids"`
}

// Condition returns the parsed query. Its error is a SelectionError.
func (s Selection) Condition() (*filter.Condition, error) {
	if s.Query == "" {
		return new(filter.Condition), nil
	}
	condition, err := filter.ParseCondition(s.Query)
	if err != nil {
		return nil, SelectionError("query: " + err.Error())
	}
	return condition, nil
}

// AnyState, as a Selection's State, picks from journals and dead letters alike.
const AnyState = "any"

func (s Selection) check(purpose purpose) error {
	switch {
	case !slices.Contains([]string{"", AnyState, Waiting, Retained, Dead}, s.State):
		return SelectionError(fmt.Sprintf("there is no state `%s`; choose waiting, retained or dead", s.State))
	case s.Offset < 0:
		return SelectionError("the offset must be 0 or more")
	case purpose == replaying && s.State == Waiting:
		return SelectionError("waiting events will be sent anyway; replay retained or dead ones")
	case purpose == replaying && s.State == AnyState: // a refused event can be both retained and dead
		return SelectionError("replay either retained or dead events")
	}
	return nil
}

// A SelectionError is a mistake in a Selection.
type SelectionError string

func (e SelectionError) Error() string { return string(e) }

// A namedJournal is a journal of the output or filter with this name.
type namedJournal struct {
	name, dir string
	dead      bool
	// Journal is nil if the plan does not use it. It is then open only while it is searched.
	*journal.Journal
}

// reaches reports whether s picks from the journal, or the dead letters, of name.
func (s Selection) reaches(name string, dead bool) bool {
	switch {
	case s.Name != "" && s.Name != name:
		return false
	case s.State != "":
		return s.State == AnyState || dead == (s.State == Dead)
	}
	return dead == s.Dead || dead && s.AlsoDead()
}

// AlsoDead reports whether s picks from dead letters although Dead is not set.
// It takes a query, so that emptying the journals leaves the dead letters.
func (s Selection) AlsoDead() bool { return s.Everywhere && s.Name == "" && s.Query != "" }

// journalsOf returns the journals that sel reaches: the plan's in order of name, and
// then those that the plan does not use.
func (s *Store) journalsOf(sel Selection) (all []namedJournal, _ error) {
	current := s.Journals()
	known := slices.Sorted(maps.Keys(current.Outputs))
	for _, name := range known {
		if j := current.Outputs[name]; sel.reaches(name, false) {
			all = append(all, namedJournal{name, j.Dir(), false, j})
		}
	}
	kind, withDead := "output", slices.Sorted(maps.Keys(current.DeadLetters))
	if sel.Dead || sel.State == Dead || sel.State == AnyState {
		kind, known = "output or filter", withDead
	}
	for _, name := range withDead {
		if !sel.reaches(name, true) {
			continue
		}
		journals, err := current.DeadLetters[name].existing()
		if err != nil {
			return nil, err
		}
		for _, j := range journals {
			all = append(all, namedJournal{name, j.Dir(), true, j})
		}
	}
	if sel.Everywhere {
		all = append(all, s.unusedJournals(sel, all)...)
	}
	if sel.Name != "" && len(all) == 0 && !slices.Contains(known, sel.Name) {
		return nil, SelectionError(fmt.Sprintf("this node has no %s `%s`; %s", kind, sel.Name, option.Suggest(sel.Name, known)))
	}
	return all, nil
}
