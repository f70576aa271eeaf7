package socket

import (
	"cmp"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
)

// What a peer's kernel has taken, its program may not have read. So an
// acknowledged delivery stays unanswered, to be repeated after a reset, for
// holdTime or until windowBytes have followed it.
const (
	holdTime    = time.Second
	windowBytes = 6 << 20
)

// windowEvents leaves room in a destination's share of the node's window, so that
// holding back small events does not slow the next ones.
func windowEvents(env component.OutputEnv) int {
	const usualSendBuffer = 65536
	return cmp.Or(env.SendBuffer, usualSendBuffer) / max(len(env.Destinations), 1) * 3 / 4
}

// A window is the deliveries that were written and are not yet done, oldest first.
type window struct {
	held               []written
	events, mostEvents int
	// acknowledged is how many of them, and position how much of the stream, the
	// peer's kernel has.
	acknowledged int
	position     int64
}

type written struct {
	delivery component.Delivery
	events   int
	end      int64
	// since is when it was written, and then when it was seen to be acknowledged.
	since time.Time
}

func (t *window) add(d component.Delivery, end int64, now time.Time) {
	t.held = append(t.held, written{d, d.Len(), end, now})
	t.events += d.Len()
}

func (t *window) acknowledge(position int64, now time.Time) {
	t.position = max(t.position, position)
	for ; t.acknowledged < len(t.held) && t.held[t.acknowledged].end <= t.position; t.acknowledged++ {
		t.held[t.acknowledged].since = now
	}
}

// waitingSince returns when the oldest unacknowledged delivery was written.
func (t *window) waitingSince() (time.Time, bool) {
	if t.acknowledged == len(t.held) {
		return time.Time{}, false
	}
	return t.held[t.acknowledged].since, true
}

// release delivers what was acknowledged by cutoff, or is too far back to keep.
func (t *window) release(cutoff time.Time) {
	n := 0
	for ; n < t.acknowledged; n++ {
		w := t.held[n]
		if w.since.After(cutoff) && t.position-w.end < windowBytes && t.events <= t.mostEvents {
			break
		}
		t.events -= w.events
		w.delivery.Done(nil)
	}
	t.held, t.acknowledged = slices.Delete(t.held, 0, n), t.acknowledged-n
}

// end answers all the deliveries with err.
func (t *window) end(err error) {
	for _, w := range t.held {
		w.delivery.Done(err)
	}
	t.forget()
}

func (t *window) forget() {
	*t = window{mostEvents: t.mostEvents}
}
