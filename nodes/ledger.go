package nodes

import (
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/journal"
)

// A group is the journal records that were read together. An event's origin is
// its place among all their events. The records are acknowledged when every
// origin is settled: delivered, dropped, or safe among the dead letters.
type group struct {
	records []journal.Record
	events  int
	// open is how many events made from each origin are unsettled; nil until the
	// pipeline has run.
	open []int32
	left int          // the sum of open
	pass *filter.Pass // through the pipeline, if there is one
}

func (g *group) replayed() bool { return g.records[0].Note == noteReplayed }

func (g *group) bytes() (total int) {
	for _, r := range g.records {
		total += len(r.Data)
	}
	return total
}

func (s *stage) admit(g *group, events int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g.events = events
	s.groups[g] = struct{}{}
	s.events, s.bytes = s.events+events, s.bytes+g.bytes()
}

// openAccounts records what the pipeline left of a group's events.
func (s *stage) openAccounts(g *group, toSend []int32, failed []burial) {
	open, left := make([]int32, g.events), len(toSend)
	for _, origin := range toSend {
		open[origin]++
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range failed {
		for _, origin := range b.origins {
			open[origin]++
		}
		left += len(b.origins)
		s.queueBurial(b)
	}
	g.open, g.left = open, left
	s.events += left - g.events
	s.settle(g, nil)
}

// settle closes one event of each origin. The lock is held.
func (s *stage) settle(g *group, origins []int32) {
	g.left, s.events = g.left-len(origins), s.events-len(origins)
	s.windowOpen.raise()
	if g.left == 0 {
		clear(g.open) // much quicker, and the usual case
	} else {
		for _, origin := range origins {
			g.open[origin]--
		}
	}
	if _, waiting := s.groups[g]; g.left > 0 || !waiting {
		return
	}
	for _, r := range g.records {
		s.journal.Ack(r.Seq)
	}
	delete(s.groups, g)
	s.bytes -= g.bytes()
}

// forgetDropped takes out of p the events that the journal has dropped, under
// max_age or when_full, since they were read. The lock is held.
func (s *stage) forgetDropped(p *parcel) {
	first := int32(0)
	for _, r := range p.group.records {
		end := first + int32(r.Count)
		if !s.journal.IsPending(r) {
			var gone []int32
			p.narrow(func(i int) bool {
				origin := p.origins[i]
				if origin < first || origin >= end {
					return false
				}
				gone = append(gone, origin)
				return true
			})
			s.settle(p.group, gone)
		}
		first = end
	}
}

// saveProgress leaves in the journal only what is unsettled of the groups that
// a stop caught half sent.
func (s *stage) saveProgress() {
	s.mu.Lock()
	for _, l := range s.links {
		for _, d := range l.open {
			d.over = true
		}
	}
	groups := s.groups
	s.groups = nil
	s.mu.Unlock()
	for g := range groups {
		if g.open == nil {
			continue
		}
		open := g.open
		g.pass.Refund()
		for _, r := range g.records {
			own := open[:r.Count]
			if open = open[r.Count:]; !slices.Contains(own, 0) {
				continue
			}
			if err := s.keepOpen(r, own); err != nil {
				s.Report.Warn("cannot note which events were delivered; they will be sent again", "cause", err.Error())
			}
		}
	}
}

func (s *stage) keepOpen(r journal.Record, open []int32) error {
	if slices.Max(open) == 0 {
		s.journal.Ack(r.Seq)
		return nil
	}
	return keepOnly(s.journal, r, func(e event.Event) bool { return open[e.Index()] > 0 })
}
