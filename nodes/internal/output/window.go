package output

import (
	"slices"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/store"
)

// A recordGroup is the journal records that were read together. An event's origin
// is its place among all their events.
type recordGroup struct {
	records []journal.Record
	pass    *filter.Pass // through the pipeline, if there is one

	// The window's lock guards these.
	unsettled int // events
	// byOrigin divides that number, since a pipeline may make any number of events
	// from one origin. It is nil until the pipeline has run.
	byOrigin []int32
}

func (g *recordGroup) replayed() bool { return g.records[0].Note == store.NoteReplayed }

func (g *recordGroup) bytes() (total int) {
	for _, r := range g.records {
		total += len(r.Data)
	}
	return total
}

// A window holds the groups that have been read and not yet acknowledged.
//
// It guarantees that a record is acknowledged only when every event made from it is
// settled: delivered, dropped by a setting, or synced among the dead letters. Its
// lock guards its own fields and the counts in its groups.
type window struct {
	*shared
	// opened is raised when there may be room to read more.
	opened async.Signal

	mu     sync.Mutex
	groups map[*recordGroup]bool
	events int // unsettled
	bytes  int // of the groups' records
}

// size returns the unsettled events, and the bytes of their records.
func (w *window) size() (events, bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events, w.bytes
}

// add takes in a group that has just been read.
func (w *window) add(g *recordGroup, events int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[g], g.unsettled = true, events
	w.events, w.bytes = w.events+events, w.bytes+g.bytes()
}

// track notes which events the pipeline has made of a group.
func (w *window) track(p *pendingBatch) {
	g, total := p.group, len(p.origins)
	w.mu.Lock()
	defer w.mu.Unlock()
	g.byOrigin = make([]int32, g.unsettled)
	for _, origin := range p.origins {
		g.byOrigin[origin]++
	}
	for _, r := range p.refused {
		for _, origin := range r.origins {
			g.byOrigin[origin]++
		}
		total += len(r.origins)
	}
	w.events, g.unsettled = w.events+total-g.unsettled, total
	w.settleLocked(g, nil)
}

// settle settles one event of each origin.
func (w *window) settle(g *recordGroup, origins []int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settleLocked(g, origins)
}

func (w *window) settleLocked(g *recordGroup, origins []int32) {
	g.unsettled, w.events = g.unsettled-len(origins), w.events-len(origins)
	w.opened.Raise()
	if g.unsettled > 0 {
		for _, origin := range origins {
			g.byOrigin[origin]--
		}
	} else if w.groups[g] {
		for _, r := range g.records {
			w.journal.Ack(r.Seq)
		}
		delete(w.groups, g)
		w.bytes -= g.bytes()
	}
}

// removeDropped takes out of b the events that the journal has dropped, under
// max_age or when_full, since they were read.
func (w *window) removeDropped(b *sendBatch) {
	first := int32(0)
	for _, r := range b.group.records {
		end := first + int32(r.Count)
		if !w.journal.IsPending(r) {
			var gone []int32
			b.remove(func(i int) bool {
				inRecord := b.origins[i] >= first && b.origins[i] < end
				if inRecord {
					gone = append(gone, b.origins[i])
				}
				return inRecord
			})
			w.settle(b.group, gone)
		}
		first = end
	}
}

// saveProgress leaves in the journal only what is unsettled of the groups that a
// stop caught half sent. Nothing is settled during or after it.
func (w *window) saveProgress() {
	for g := range w.groups {
		g.pass.Undo()
		counts := g.byOrigin
		for i := 0; len(counts) > 0; i++ {
			r := g.records[i]
			own := counts[:r.Count]
			counts = counts[r.Count:]
			if slices.Max(own) == 0 {
				w.journal.Ack(r.Seq)
			} else if slices.Contains(own, 0) {
				if err := store.KeepOnly(w.journal, r, func(e event.Event) bool { return own[e.Index()] > 0 }); err != nil {
					w.Report.Warn("cannot note which events were delivered; they will be sent again", "cause", err.Error())
				}
			}
		}
	}
}
