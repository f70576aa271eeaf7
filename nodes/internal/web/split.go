package web

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/component"
)

const (
	// mostDoubted is how many lone events one try offers to a server that is
	// accepting nothing. The next try goes on from there.
	mostDoubted = 16
	// holdTime is how long later deliveries may pass one whose events were all
	// rejected, to show whether the server accepts anything.
	holdTime   = time.Second
	mostDoubts = 1024
	// loneTries is how often an event is offered when no other comes to compare.
	loneTries = 5
)

// Evidence is what a sender has learnt of its destinations, and outlives
// connections. The zero value is ready.
type Evidence struct {
	mu       sync.Mutex
	accepted map[*component.Destination]int // requests
	rejected map[*component.Destination]int // deliveries, since the last accepted request
	doubts   map[doubtKey]doubt
}

type doubtKey struct {
	to    *component.Destination
	first event.ID
}

// A doubt is about a rejected delivery, whose events may or may not be at fault.
type doubt struct {
	accepted int // the destination's count at the first rejection
	rejected int // how many events, from the first on, were each rejected alone
	tries    int
	// alone says that the destination has been offered nothing else since it last
	// accepted a request.
	alone bool
}

// Splitter returns the Splitter for a new connection.
func (e *Evidence) Splitter(to *component.Destination) *Splitter {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accepted == nil {
		e.accepted, e.rejected = map[*component.Destination]int{}, map[*component.Destination]int{}
	}
	return &Splitter{evidence: e, to: to}
}

// accept adds to a destination's count of accepted requests, and returns it.
func (e *Evidence) accept(to *component.Destination, requests int) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if requests > 0 {
		delete(e.rejected, to)
	}
	e.accepted[to] += requests
	return e.accepted[to]
}

func (e *Evidence) take(key doubtKey) doubt {
	e.mu.Lock()
	defer e.mu.Unlock()
	d, ok := e.doubts[key]
	if delete(e.doubts, key); !ok {
		d.accepted = e.accepted[key.to]
	}
	e.rejected[key.to]++
	d.tries++
	d.alone = d.tries == e.rejected[key.to]
	return d
}

func (e *Evidence) keep(key doubtKey, d doubt) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.doubts == nil || len(e.doubts) >= mostDoubts {
		e.doubts = map[doubtKey]doubt{}
	}
	e.doubts[key] = d
}

// A Splitter halves rejected requests until the event at fault stands alone.
//
// A server that rejects everything is having an outage. So an event is refused
// only if its delivery was rejected, the server then accepted something else,
// and the event was then rejected by itself. With nothing else to offer, the
// first such event is refused after loneTries: an outage costs one at most.
type Splitter struct {
	evidence *Evidence
	to       *component.Destination
	sending  sync.Mutex
}

// Send is the whole of a Conn's Send, d.Done included. try sends the events from
// up to but not including to in one request, and may mark some itself. It
// returns nil if the others were delivered, a *Rejection, or an outage.
func (s *Splitter) Send(d component.Delivery, try func(from, to int) error) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if d.Len() == 0 {
		d.Done(nil)
		return nil
	}
	err := try(0, d.Len())
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		key := doubtKey{s.to, d.Batch().At(0).ID()}
		h := hunt{Splitter: s, d: d, try: try, doubt: s.evidence.take(key)}
		if err = h.run(rejection); err != nil {
			s.evidence.keep(key, h.doubt)
		}
		if errors.Is(err, errRejectsAll) && h.rejected >= d.Len() {
			time.AfterFunc(holdTime, func() {
				s.sending.Lock() // to cut a request short would repeat its events
				defer s.sending.Unlock()
				d.Done(err)
			})
			return nil
		}
	} else if err == nil {
		s.evidence.accept(s.to, 1)
	}
	if err == nil {
		d.Done(nil)
	}
	return err
}

var errRejectsAll = errors.New("until it accepts one, the fault may be its own")

func rejectsAll(r *Rejection) error { return fmt.Errorf("%w to every event; %w", r, errRejectsAll) }

// A hunt looks for the events at fault in one delivery.
type hunt struct {
	*Splitter
	doubt
	d       component.Delivery
	try     func(from, to int) error
	doubted int
}

func (h *hunt) proven() bool { return h.evidence.accept(h.to, 0) > h.accepted }

func (h *hunt) isLast() bool { return h.d.Len() == 1 && h.alone && h.tries >= loneTries }

func (h *hunt) run(whole *Rejection) error {
	if h.proven() || h.isLast() {
		h.rejected = 0
	}
	var err error
	if h.rejected == 0 {
		err = h.split(0, h.d.Len(), whole)
	} else {
		err = h.offer(h.rejected, h.d.Len())
	}
	switch {
	case err != nil || h.rejected == 0:
		return err
	case !h.proven():
		return rejectsAll(whole)
	}
	return h.offer(0, min(h.rejected, h.d.Len())) // these may have met the end of an outage
}

func (h *hunt) offer(from, to int) error {
	if from >= to {
		return nil
	}
	err := h.try(from, to)
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		return h.split(from, to, rejection)
	}
	if err == nil {
		h.evidence.accept(h.to, 1)
		h.d.Accept(from, to)
	}
	return err
}

func (h *hunt) split(from, to int, rejection *Rejection) error {
	switch middle := (from + to) / 2; {
	case to-from > 1:
		if err := h.offer(from, middle); err != nil {
			return err
		}
		return h.offer(middle, to)
	case h.proven(), rejection.Certain, h.isLast():
		h.d.Refuse(from, rejection.Reason)
		return nil
	}
	h.rejected = to
	if h.doubted++; h.doubted >= mostDoubted {
		return rejectsAll(rejection)
	}
	return nil
}
