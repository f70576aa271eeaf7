package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// DeadLetters are the events that one output or filter has failed on for good.
type DeadLetters struct {
	// New ones go to the first journal. The others are a filter's, from runs with
	// another --node or none.
	journals []*lazyJournal
}

// A Place is where steps run: a route, or the pipeline of an input or output.
type Place struct {
	Route  string `json:"route,omitempty"`
	Input  string `json:"input,omitempty"`
	Output string `json:"-"`
}

// A DeadLetterNote is stored with dead letters. It says why they failed and, for a
// filter's, where a replay takes them up.
type DeadLetterNote struct {
	Reason string `json:"reason"`
	Place
	// Uses is how many times the filter stood from there to the end of its steps.
	Uses int `json:"uses,omitempty"`
}

// NoteReplayed marks a record in an output's journal that holds former dead letters.
// Only those are believed when they say which of their values are hashes already.
const NoteReplayed = "replayed"

func readNote(text string) (note DeadLetterNote) {
	_ = json.Unmarshal([]byte(text), &note) // the events matter even if their reason is lost
	return note
}

// AddTo adds b to a Write, as dead letters.
func (d DeadLetters) AddTo(w *Write, b *event.Batch, priority int, note DeadLetterNote) error {
	const longestReason = 1000
	note.Reason = string(component.Cut([]byte(note.Reason), longestReason))
	text, _ := json.Marshal(note) // strings always encode
	j, err := d.journals[0].open()
	if err == nil {
		w.Items = append(w.Items, &Item{Batch: b, Journals: []*journal.Journal{j}, Priority: priority, Note: string(text)})
	}
	return err
}

// RedactForOutput readies events to be an output's dead letters. They are kept as
// they were journaled, so that a replay runs the output's whole pipeline on them,
// but what that pipeline would hide is hidden now.
func RedactForOutput(b *event.Batch, plan *config.Plan, output string, replayed bool) {
	var pass filter.Pass
	if replayed {
		pass.Resume(b)
	}
	pass.Suspend(b, plan.OutputRedactions(output)...)
}

// existing returns the journals that have ever had a dead letter. It leaves out
// those of another node that is running.
func (d DeadLetters) existing() (all []*journal.Journal, _ error) {
	for i, lazy := range d.journals {
		if j, err := lazy.existing(); j != nil {
			all = append(all, j)
		} else if err != nil && (i == 0 || !errors.Is(err, journal.ErrLocked)) {
			return all, err
		}
	}
	return all, nil
}

// Stats returns the figures of all the journals together, as far as they open.
func (d DeadLetters) Stats() (sum journal.Stats, _ error) {
	journals, err := d.existing()
	for i, j := range journals {
		if stats := j.Stats(); i == 0 {
			sum = stats
		} else {
			sum.Events, sum.Disk = sum.Events+stats.Events, sum.Disk+stats.Disk
		}
	}
	return sum, err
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
func (s *Store) Causes(ctx context.Context, only string) (causes []Cause, err error) {
	journals, err := s.journalsOf(Selection{Name: only, Dead: true})
	for _, j := range journals {
		var own []Cause
		err = errors.Join(err, j.Scan(ctx, func(r journal.Record, _ bool) error {
			e := readNote(r.Note)
			i := slices.IndexFunc(own, func(c Cause) bool { return c.Reason == e.Reason })
			if i < 0 && len(own) >= mostCauses {
				e.Reason, i = "other reasons", mostCauses
			} else if i < 0 {
				i = len(own)
			}
			if i == len(own) {
				own = append(own, Cause{Name: j.name, Reason: e.Reason})
			}
			own[i].Events, own[i].Latest = own[i].Events+int64(r.Count), r.Time
			return nil
		}))
		causes = append(causes, own...)
	}
	return causes, err
}
