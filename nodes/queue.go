package nodes

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// This file holds the parcels that wait for a link, and picks the next one.
// Except in enqueue, the stage's lock is held.

// enqueue queues p, after waiting until the links are ready for more. While
// sends are failing it does not wait, and p waits in its smallest form instead.
func (s *stage) enqueue(p *parcel) {
	for s.feeding.Err() == nil {
		s.mu.Lock()
		failing := s.retrying || !s.anyLink((*link).trusted)
		if len(s.queue) == 0 || failing {
			s.parcels++
			p.order = s.parcels
			s.queue = append(s.queue, p)
			s.assign()
			if failing {
				s.packQueue()
			}
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()
		select {
		case <-s.queueOpen:
		case <-s.feeding.Done():
		}
	}
}

func (s *stage) packQueue() {
	for _, p := range s.queue {
		p.pack(true)
	}
}

// wantsMore reports whether another parcel should be read and prepared. An output
// that cannot send holds next to nothing, however long its backlog.
func (s *stage) wantsMore() bool {
	switch {
	case s.retrying && s.Traits.Unordered && s.anyLink((*link).isUp) && !slices.ContainsFunc(s.queue, (*parcel).untried):
		return true
	case s.blocker != nil:
		return s.queuedEvents() <= s.farthest
	case s.retrying || !s.anyLink((*link).trusted):
		return len(s.queue) == 0 && s.anyLink((*link).isUp)
	}
	return true
}

func (s *stage) queuedEvents() (events int) {
	for _, p := range s.queue {
		events += len(p.origins)
	}
	return events
}

func compareParcels(a, b *parcel) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.firstPlace(), b.firstPlace()))
}

// requeue puts a parcel back in its place. A probe rejoins the parcel that it
// was taken from, or a long outage would cut the queue into single events.
func (s *stage) requeue(p *parcel) {
	at, _ := slices.BinarySearchFunc(s.queue, p, compareParcels)
	if p.probe {
		p.probe = false
		for _, neighbour := range s.queue[max(at-1, 0):min(at+1, len(s.queue))] {
			if neighbour.order == p.order {
				neighbour.rejoin(p)
				return
			}
		}
	}
	s.queue = slices.Insert(s.queue, at, p)
}

// takeFor returns what l is to send now, or nil if there is nothing.
func (s *stage) takeFor(l *link) *parcel {
	if !s.retrying {
		return s.takeQueued(l, 0)
	}
	now := time.Now()
	// In a store that keeps no order, a fault of some events holds up no others.
	untried := -1
	if s.Traits.Unordered {
		untried = slices.IndexFunc(s.queue, (*parcel).untried)
	}
	suspect := s.dueSuspect(now)
	switch {
	case untried >= 0 && (s.probeWanted || s.blocker == nil && l.lastFailed):
		s.probeWanted = false
		return s.takeQueued(l, untried)
	case (suspect != nil || s.blocker != nil) && len(l.open) > 0: // a failure must be theirs alone
		return nil
	case suspect != nil:
		suspect.trial.sending = true
		return suspect
	case s.probeWanted && len(s.queue) > 0:
		return s.takeProbe()
	case s.blocker != nil:
		return nil
	}
	for i, p := range s.queue {
		if !now.Before(p.due) {
			return s.takeQueued(l, i)
		}
		s.assignAt(p.due)
	}
	return nil
}

// takeQueued takes as much of parcel i as l may have unanswered. If l has other
// sends open, it takes all or nothing.
func (s *stage) takeQueued(l *link, i int) *parcel {
	if i >= len(s.queue) {
		return nil
	}
	p := s.queue[i]
	limit := min(cmp.Or(l.destination.window, math.MaxInt), cmp.Or(p.limit, math.MaxInt))
	// Parcels that fit one by one are bounded together by what the stage reads ahead.
	if !l.worked && len(p.origins) > s.affordable(p) {
		limit = min(limit, s.affordable(p))
	}
	if s.retrying {
		for _, d := range l.open {
			limit = min(limit, cmp.Or(d.parcel.limit, math.MaxInt))
		}
	}
	switch {
	case l.openEvents+len(p.origins) <= limit:
		s.queue = slices.Delete(s.queue, i, i+1)
		return p
	case len(l.open) > 0:
		return nil
	}
	return p.cut(0, limit)
}

// affordable returns how many of p's events fit the output's share of memory. It
// bounds the sends on a connection that has delivered nothing yet, since many
// outputs may be waiting in vain for an answer at once.
func (s *stage) affordable(p *parcel) int {
	const copies = 3 // decoded, formatted, and in the sender's request
	return max(s.journal.ReadAhead()/copies/max(p.eventSize, 1), 1)
}

// takeEvent takes out the event at this place in the queue.
func (s *stage) takeEvent(place int) *parcel {
	i := 0
	for ; place >= len(s.queue[i].origins); i++ {
		place -= len(s.queue[i].origins)
	}
	p := s.queue[i]
	if len(p.origins) > 1 {
		return p.cut(place, place+1)
	}
	s.queue = slices.Delete(s.queue, i, i+1)
	return p
}
