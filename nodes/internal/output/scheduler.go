package output

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/skidway/skidway/event"
)

// A scheduler holds the batches that wait for a connection, and picks the next one.
// It does no I/O and has no lock of its own.
//
// While sends succeed it is a queue, and nearly always an empty one. Once a send has
// failed it is retrying, until every event that failed is settled. It then also
// decides when each batch is tried again and in what size (retry.go), and finds the
// events that a destination will never take (suspects.go).
type scheduler struct {
	*shared
	balancer    *balancer
	window      *window
	deadLetters *deadLetterWriter
	// partition is nil unless the destination has parts that fail by themselves.
	partition func(dst []byte, e event.Event) []byte

	queue    []*sendBatch // in order
	added    uint64       // batches so far
	draining draining
	wake     time.Time // when it is to be asked again; zero if there is no need

	// clock counts sends and failures, and so puts them in order.
	clock                          uint64
	lastSuccess                    uint64 // on that clock
	retrying                       bool
	flakyFailures, flakyRejections flakiness
	suspicion
}

func (s *scheduler) add(b *sendBatch) {
	s.added++
	b.order = s.added
	s.queue = append(s.queue, b)
}

// failing reports whether a batch that is added now may have long to wait.
func (s *scheduler) failing() bool { return s.retrying || !s.balancer.any((*connection).healthy) }

// wakeAt asks for takeFor to be called again at t, or sooner.
func (s *scheduler) wakeAt(t time.Time) {
	if s.wake.IsZero() || t.Before(s.wake) {
		s.wake = t
	}
}

func (s *scheduler) packQueue() {
	for _, b := range s.queue {
		b.pack(true)
	}
}

// wantsMore reports whether another batch should be read and prepared. An output
// that cannot send holds next to nothing, however long its backlog.
func (s *scheduler) wantsMore() bool {
	switch {
	case s.retrying && s.Traits.Unordered && s.balancer.any((*connection).isUp) && !slices.ContainsFunc(s.queue, (*sendBatch).untried):
		return true // new events may pass those that failed
	case s.blocker != nil: // probes need events to pick from
		return s.queuedEvents() <= s.farthest
	case s.failing():
		return len(s.queue) == 0 && s.balancer.any((*connection).isUp)
	}
	return true
}

func (s *scheduler) queuedEvents() (events int) {
	for _, b := range s.queue {
		events += len(b.origins)
	}
	return events
}

// compareBatches orders batches as their events are in the journal.
func compareBatches(a, b *sendBatch) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.firstPlace(), b.firstPlace()))
}

// requeue puts a batch back in its place. A probe rejoins the batch that it
// was taken from, or a long outage would cut the queue into single events.
func (s *scheduler) requeue(b *sendBatch) {
	at, _ := slices.BinarySearchFunc(s.queue, b, compareBatches)
	if b.probe {
		b.probe = false
		for _, neighbour := range s.queue[max(at-1, 0):min(at+1, len(s.queue))] {
			if neighbour.order == b.order {
				neighbour.rejoin(b)
				return
			}
		}
	}
	s.queue = slices.Insert(s.queue, at, b)
}

// takeFor returns what c is to send now, or nil if there is nothing. While retrying,
// suspects and probes go before the queue, and each is sent with nothing beside it.
func (s *scheduler) takeFor(c *connection) *sendBatch {
	if !s.retrying {
		return s.takeQueued(c, 0)
	}
	now := time.Now()
	// In a store that keeps no order, a fault of some events holds up no others.
	untried := -1
	if s.Traits.Unordered {
		untried = slices.IndexFunc(s.queue, (*sendBatch).untried)
	}
	suspect := s.dueSuspect(now)
	switch {
	case untried >= 0 && (s.probeWanted || s.blocker == nil && c.lastFailed):
		s.probeWanted = false
		return s.takeQueued(c, untried)
	case (suspect != nil || s.blocker != nil) && len(c.unanswered) > 0: // so that a failure can be put down to it
		return nil
	case suspect != nil:
		suspect.evidence.sending = true
		return suspect
	case s.probeWanted && len(s.queue) > 0:
		return s.takeProbe()
	case s.blocker != nil:
		return nil
	}
	for i, b := range s.queue {
		if !now.Before(b.due) {
			return s.takeQueued(c, i)
		}
		s.wakeAt(b.due)
	}
	return nil
}

// takeQueued takes as much of batch i as c may have unanswered. If c has other
// sends open, it takes all or nothing.
func (s *scheduler) takeQueued(c *connection, i int) *sendBatch {
	if i >= len(s.queue) {
		return nil
	}
	b := s.queue[i]
	limit := min(cmp.Or(c.destination.mostEvents, math.MaxInt), cmp.Or(b.limit, math.MaxInt))
	// Batches that fit one by one are bounded together by what the runner reads ahead.
	if !c.worked && len(b.origins) > s.affordable(b) {
		limit = min(limit, s.affordable(b))
	}
	if s.retrying {
		for _, d := range c.unanswered {
			limit = min(limit, cmp.Or(d.batch.limit, math.MaxInt))
		}
	}
	switch {
	case c.unansweredEvents+len(b.origins) <= limit:
		s.queue = slices.Delete(s.queue, i, i+1)
		return b
	case len(c.unanswered) > 0:
		return nil
	}
	return b.cut(0, limit)
}

// affordable returns how many of b's events fit the output's share of memory. It
// bounds the sends on a connection that has delivered nothing yet, since many
// outputs may be waiting in vain for an answer at once.
func (s *scheduler) affordable(b *sendBatch) int {
	const copies = 3 // decoded, formatted, and in the sender's request
	return max(s.journal.ReadAhead()/copies/max(b.eventSize, 1), 1)
}

// takeEvent takes out the event at this place in the queue.
func (s *scheduler) takeEvent(place int) *sendBatch {
	i := 0
	for ; place >= len(s.queue[i].origins); i++ {
		place -= len(s.queue[i].origins)
	}
	b := s.queue[i]
	if len(b.origins) > 1 {
		return b.cut(place, place+1)
	}
	s.queue = slices.Delete(s.queue, i, i+1)
	return b
}
