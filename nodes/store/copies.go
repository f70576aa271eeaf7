package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// A journal retains the copies that replays have written to it, beside their
// originals. This file has a later replay send each of those events only once.

// noteCopyOf begins the note of a record that was replayed from a retained one,
// whose sequence number follows.
const noteCopyOf = "copy of "

// ReplayNote returns the note for the record that replays f into an output's journal.
func (f *Found) ReplayNote() string {
	if f.State == Dead {
		return NoteReplayed
	}
	return noteCopyOf + strconv.FormatUint(f.record.Seq, 10)
}

// copies is what one replay has taken from one journal. It goes by records where
// it can, since a journal may hold more ids than fit in memory.
type copies struct {
	records map[uint64]bool
	// events has the ids that may come again in a record that does not name its
	// original, and whether each has been taken.
	events map[event.ID]bool
}

// findCopies notes the former dead letters in j. The journal may also retain
// them from the time when they were refused.
func findCopies(ctx context.Context, j *journal.Journal) (*copies, error) {
	c := &copies{records: map[uint64]bool{}, events: map[event.ID]bool{}}
	return c, j.Scan(ctx, func(r journal.Record, delivered bool) error {
		if !delivered || r.Note != NoteReplayed {
			return nil
		}
		b, err := event.Decode(r.Data)
		if err == nil { // the search itself deals with a damaged record
			for _, e := range b.All() {
				c.events[e.ID()] = false
			}
			b.Release()
		}
		return nil
	})
}

// dropRepeats takes out of f the events that the replay has taken already.
func (c *copies) dropRepeats(f *Found) {
	number, isCopy := strings.CutPrefix(f.record.Note, noteCopyOf)
	original, _ := strconv.ParseUint(number, 10, 64) // it matters only for a copy
	repeated := isCopy && c.records[original]
	c.records[f.record.Seq] = true
	f.keep(func(e event.Event) bool {
		taken, tracked := c.events[e.ID()]
		if repeated || taken {
			return false
		}
		if tracked || isCopy {
			c.events[e.ID()] = true
		}
		return true
	})
}
