package tail

import (
	"math"
	"slices"
	"time"
)

// deadlineGrain is the least time between two looks at the deadlines.
const deadlineGrain = 25 * time.Millisecond

// A deadline gathers the earliest of the times that have not come yet.
type deadline struct{ now, earliest time.Time }

// passed reports whether at has come, and otherwise notes it.
func (d *deadline) passed(at time.Time) bool {
	if !d.now.Before(at) {
		return true
	}
	if d.earliest.IsZero() || at.Before(d.earliest) {
		d.earliest = at
	}
	return false
}

// setDeadline has t woken at a time, or never if that is zero.
func (f *follower) setDeadline(t *tail, at time.Time) {
	if at.IsZero() {
		delete(f.deadlines, t)
		return
	}
	if len(f.deadlines) == 0 || at.Before(f.deadlinesDue) {
		f.deadlinesDue = at
	}
	f.deadlines[t] = at
}

// wakeDue wakes the tails whose deadline has come.
func (f *follower) wakeDue() {
	if len(f.deadlines) == 0 || f.now.Before(f.deadlinesDue) {
		return
	}
	next := deadline{now: f.now}
	for t, at := range f.deadlines {
		if next.passed(at) {
			delete(f.deadlines, t)
			f.wake(t)
		}
	}
	f.deadlinesDue = slices.MaxFunc([]time.Time{next.earliest, f.now.Add(deadlineGrain)}, time.Time.Compare)
}

// wake gives a tail a turn.
func (f *follower) wake(t *tail) {
	if t.Role.unwanted() || t.Forgotten {
		return
	}
	t.unread = true
	if !t.queued {
		t.queued, f.queue = true, append(f.queue, t)
	}
}

// nextTurn reads for the first tail in the queue, and reports whether there was one.
func (f *follower) nextTurn() bool {
	if len(f.queue) == 0 {
		return false
	}
	t := f.queue[0]
	f.queue = f.queue[1:]
	if t.unread && !f.serve(t) {
		f.parked = append(f.parked, t)
		return true
	}
	t.queued = false
	if t.unread {
		f.wake(t)
	}
	return true
}

// serve gives a turn to t, or to the tail that must be read before it. It
// reports false if that has to wait for a scan.
func (f *follower) serve(t *tail) bool {
	for !t.blocked() && f.waitsForPrevious(t) {
		t = t.previous
	}
	if t.blocked() || f.undecided[t.Series] {
		return false
	}
	if t.Packed && f.unpacking != nil && !f.unpacking.blocked() {
		t = f.unpacking
	}
	f.turn(t)
	return true
}

func (t *tail) blocked() bool { return t.awaitsScan || t.Role.onTrial() && !t.gone() }

// busy reports whether t has lines to send before those of a later tail.
func (t *tail) busy() bool { return t.unread || t.blocked() }

func (t *tail) hasLinesWaiting() bool { return t.hasText() && t.busy() && !t.Role.unwanted() }

// waitsForPrevious keeps a log's lines in order across a rotation. Once the new
// file has text its writer is done with the old, so the old one's size then is
// all there is to wait for, however much other writers add.
func (f *follower) waitsForPrevious(t *tail) bool {
	if !t.hasText() {
		return false
	}
	for !t.begun {
		if t.previous == nil {
			f.choosePrevious(t)
		}
		previous := t.previous
		if previous == nil {
			break
		}
		if previous.blocked() || previous.unread && (!previous.begun || previous.position() < t.previousEnd) {
			return true
		}
		t.previous = nil
		if !previous.begun && !previous.Forgotten && slices.ContainsFunc(f.earlier(previous), (*tail).hasLinesWaiting) {
			continue // it was lost while it waited for an older one
		}
		if !previous.Role.unwanted() && previous.hasText() && !previous.Forgotten { // else there is another to choose
			f.succeed(f.predecessor(t), t)
			break
		}
	}
	t.begun = true
	return false
}

// choosePrevious finds the nearest tail before t that has lines to send, or else
// the one just before it.
func (f *follower) choosePrevious(t *tail) {
	var nearest *tail
	for _, other := range slices.Backward(f.earlier(t)) {
		if other.Role.unwanted() || !other.hasText() && !other.blocked() {
			continue
		}
		if nearest == nil {
			nearest = other
			if !other.gone() && !other.Packed && !other.blocked() {
				f.refresh(other, false)
			}
			if !other.gone() && other.Finished && other.Offset < other.sentUpTo() && t.Continues {
				other.Finished = false // its unfinished line was sent, and is needed again
				f.wake(other)
			}
		}
		if other.busy() {
			nearest = other
			break
		}
	}
	t.previous, t.previousEnd = nearest, math.MaxInt64
	if nearest != nil && nearest.checked && !nearest.Packed && !nearest.blocked() {
		t.previousEnd = nearest.Size
	}
}

// earlier returns the tails before t in its series.
func (f *follower) earlier(t *tail) []*tail {
	series := f.series[t.Series]
	return series[:slices.Index(series, t)]
}

// predecessor returns the last tail before t that has text to be read. There must be one.
func (f *follower) predecessor(t *tail) *tail {
	for _, other := range slices.Backward(f.earlier(t)) {
		if other.hasText() && !other.Role.unwanted() {
			return other
		}
	}
	return nil
}

// later returns the tails after t in its series.
func (f *follower) later(t *tail) []*tail {
	series := f.series[t.Series]
	return series[slices.Index(series, t)+1:]
}

// successor returns the next tail of t's log that has text, or else the empty
// file where the log is written now. It is nil if t is the last.
func (f *follower) successor(t *tail) (next *tail) {
	for _, later := range f.later(t) {
		switch {
		case later.Role.unwanted() || later.Home != t.Home && later.Source != t.Source:
		case later.hasText():
			return later
		case later.Path == later.Home:
			next = later
		}
	}
	return next
}

// superseded reports whether t's writer has gone on to another file.
func (f *follower) superseded(t *tail) bool {
	next := f.successor(t)
	return next != nil && !next.blank()
}

// wasSuperseded reports whether that was known before the present scan.
func (f *follower) wasSuperseded(t *tail) bool {
	next := f.successor(t)
	return next != nil && next.hasText() && next.ranked && next.Rank < f.rankBeforeScan
}
