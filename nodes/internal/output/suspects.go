package output

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
)

// This file keeps one event from blocking an output, without blaming events for
// an outage.
//
// An event that keeps failing alone is a suspect. At first the destination may
// just as well be down, so the suspect blocks the queue, which keeps the order.
// Right after some of its tries, one other waiting event is sent as a probe. If
// the suspect succeeds, there was an outage. If a probe does, the queue moves
// again, and the suspect is tried between the other sends. Each failure then
// counts against it, provided that events of its own partition have succeeded at
// the same destination. With enough of those it becomes a dead letter.

const (
	// mostSuspects bounds the events that are set aside. Past it, the next one
	// that fails holds up the queue as in an outage.
	mostSuspects = 1024
	// mostBlamed is how many events a minute may be blamed for failures in which
	// the destination did not itself blame them.
	mostBlamed = 60
	// mostPartitions bounds the memory of successes.
	mostPartitions = 4096
	// nearProbes is how many of the events after a suspect are probed one by one. The
	// first good one is then still in its turn, so a short run of bad events keeps the order.
	nearProbes = 8
	// farthestProbe is how far past a suspect probes look for a good event, unless
	// the destination is rejecting events, as it may a long run of old ones.
	farthestProbe = 4096
	// quickRetry is the longest pause for a suspect whose destination clearly works.
	quickRetry = 250 * time.Millisecond
	// clearRounds is how many rounds show that.
	clearRounds = 3
	// closingTries is how many tries in a row a suspect gets last, at a destination that also
	// fails other sends. One that works on every nth request, as a balancer with dead
	// servers does, can otherwise fall into step with the suspect's turns.
	closingTries = 16
)

// evidence is what the tries of one suspect have shown.
type evidence struct {
	partition uint64
	sending   bool
	// counted is how many of its failures count against it. rounds is how many of
	// those came after a new success of another event.
	counted, rounds int
	closing         int    // how many of the closingTries it has had
	lastFailure     uint64 // on the scheduler's clock
	// othersFailed says that other sends have failed since it became a suspect.
	othersFailed bool
}

// suspicion is a scheduler's suspects, and the state of its search for a good event.
type suspicion struct {
	suspects []*sendBatch // in order
	// blocker is the suspect that holds up the queue, if there is one.
	blocker *sendBatch
	// probeWanted says that the next send is a probe.
	probeWanted bool
	// failedProbes is how many have failed since the blocker became one, and
	// unprobed how many of its tries have had none since the last.
	failedProbes, unprobed int
	// reach is how far into the queue the next probe may lie. Past nearProbes it doubles,
	// so that a long run of bad events is passed in a few tries. farthest is its peak.
	reach, farthest int
	// suspectsResume keeps slow failures from taking over half of a connection's time.
	suspectsResume time.Time
	// blamed holds the times at which events were blamed in the last minute.
	blamed []time.Time
	// rejectionsHold says that many tries have borne out one of the rejections.
	rejectionsHold bool
}

// noteSuccesses records that the delivery's accepted events succeeded, in a send
// that began at this time on the scheduler's clock. An earlier send's success would
// not show that the destination still works.
func (s *scheduler) noteSuccesses(d *delivery, began uint64) {
	to := d.connection.destination
	to.lastSuccess, s.lastSuccess = max(to.lastSuccess, began), max(s.lastSuccess, began)
	if to.successes == nil || len(to.successes) > mostPartitions {
		to.successes = map[uint64]uint64{}
	}
	if s.partition == nil {
		to.successes[0] = to.lastSuccess
	}
	for i, partition := range d.partitions {
		if d.outcomes == nil || d.outcomes[i] == accepted {
			to.successes[partition] = max(to.successes[partition], began)
		}
	}
	// The probe may have met the end of an outage. If a try costs little, the blocker has the next.
	if s.blocker != nil && time.Until(s.suspectsResume) < quickRetry {
		s.suspectsResume = time.Time{}
	}
	s.blocker, s.probeWanted = nil, false
	for _, b := range s.suspects {
		if e := b.evidence; e.rounds < clearRounds && to.successes[e.partition] > e.lastFailure {
			b.due = time.Time{} // while there are still other events to compare it with
		}
	}
}

// addSuspect sets aside the one event of a delivery that has failed again.
func (s *scheduler) addSuspect(d *delivery, f failure) reaction {
	b := d.batch
	if len(s.suspects) >= mostSuspects {
		s.requeue(b)
		return backOff
	}
	b.evidence, b.limit = &evidence{partition: d.partitionOfUnsettled()}, 1
	b.backoff.Reset()
	at, _ := slices.BinarySearchFunc(s.suspects, b, compareBatches)
	s.suspects = slices.Insert(s.suspects, at, b)
	s.window.opened.Raise()
	if s.blocker == nil && (!b.rejected || d.connection.destination.lastSuccess <= b.firstFailure) {
		s.blocker, s.failedProbes, s.unprobed, s.reach, s.farthest = b, 0, 0, 1, 1
	}
	return s.suspectFailed(d, f)
}

// removeSuspect does nothing if b is no suspect.
func (s *scheduler) removeSuspect(b *sendBatch) {
	if b.evidence == nil {
		return
	}
	b.evidence = nil
	s.suspects = slices.DeleteFunc(s.suspects, func(other *sendBatch) bool { return other == b })
	if s.blocker == b {
		s.blocker, s.probeWanted = nil, false
	}
	if len(s.suspects) == 0 {
		s.Report.Healed(someEvents)
	}
}

// suspectFailed weighs a suspect's failure. It blames the event if there is enough
// evidence now, and otherwise sets the time of its next try.
func (s *scheduler) suspectFailed(d *delivery, f failure) reaction {
	b, e, to := d.batch, d.batch.evidence, d.connection.destination
	success := to.successes[e.partition]
	// A failed probe may mean that an outage has begun since. A rejection is the
	// destination's own word, and bad events often come in runs.
	counts := f.Kind != component.Unavailable && success > b.firstFailure && (b.rejected || success > to.lastFailedProbe)
	if counts {
		e.counted++
	}
	if counts && success > e.lastFailure {
		e.rounds++
	}
	e.sending, e.lastFailure = false, s.clock
	s.suspectsResume = time.Now().Add(f.took)

	proven := counts && e.counted >= s.failuresNeeded(b)
	switch {
	case proven && !b.rejected && s.mayBeChance(b) && e.closing < closingTries && f.took < quickRetry:
		e.closing++
		s.suspectsResume = time.Time{}
		return reconnect
	case proven, s.isLastRejected(b):
		if s.blame(b, f) {
			d.connection.endOutage()
			return reconnect
		}
	case counts && b.rejected:
		// Tries in a row tell it from a server that rejects every second request.
		s.suspectsResume = time.Time{}
		return reconnect
	case counts && e.rounds >= clearRounds:
		s.postpone(b, min(quickRetry, s.RetryInterval))
	case counts || s.blocker != nil:
		s.postpone(b, s.RetryInterval)
	default: // together, they are tried no more often than one would be
		s.postpone(b, s.RetryInterval*time.Duration(len(s.suspects)))
		s.reportSomeEvents(f.Err)
	}
	if s.blocker == nil {
		return reconnect
	}
	if s.blocker == b && s.wantProbe() {
		return probeNow
	}
	if !counts && len(s.queue) == 0 {
		s.rotateBlocker(d)
		if f.Kind == component.TimedOut {
			to.extend()
		}
	}
	return backOff
}

// rotateBlocker lets the next suspect be tried in the place of the one that failed in d.
// With no event left to probe with, a good suspect would otherwise wait behind a bad
// one. As with a failed probe, no failure counts until something has succeeded.
func (s *scheduler) rotateBlocker(d *delivery) {
	next := s.suspects[(slices.Index(s.suspects, s.blocker)+1)%len(s.suspects)]
	if s.blocker == d.batch && next != s.blocker && !next.evidence.sending {
		s.blocker = next
		d.connection.destination.noteFailedProbe(d)
	}
}

// noteFailedProbe dates the failure, like a success, by the start of its send. The
// blocker's next try, which starts later, can then outweigh it.
func (to *destination) noteFailedProbe(d *delivery) {
	to.lastFailedProbe = max(to.lastFailedProbe, d.sentAt)
}

// isLastRejected reports whether b is all that is left of a run whose inputs have
// ended, and the destination keeps blaming it. No other event will come to
// compare it with, and the run would never end.
func (s *scheduler) isLastRejected(b *sendBatch) bool {
	const tries = 5
	events, _ := s.window.size()
	return b.rejected && b.failures >= tries && s.draining.finishing && s.draining.exhausted && events == 1
}

// failuresNeeded returns how many counted failures make a suspect a dead letter. It is
// high at any sign that a destination fails at random. With one that fails half its
// sends, a good event is then blamed less than once in a trillion.
func (s *scheduler) failuresNeeded(b *sendBatch) int {
	switch {
	case s.mayBeChance(b):
		return 40 + int(24*s.flakinessOf(b.rejected).mean)
	case b.rejected && s.rejectionsHold:
		return 4
	case b.rejected: // its tries have no pauses, so many cost little
		return 64
	case b.evidence.rounds >= clearRounds:
		return 8
	}
	return 12
}

// mayBeChance reports whether the destination fails other sends as it fails b.
func (s *scheduler) mayBeChance(b *sendBatch) bool {
	return s.flakinessOf(b.rejected).recent() || b.evidence.othersFailed && !b.rejected
}

// blame makes a dead letter of a suspect, unless there have been too many. It
// then waits for its turn.
func (s *scheduler) blame(b *sendBatch, f failure) bool {
	if b.rejected {
		s.rejectionsHold = true
		s.refuse(b, cmp.Or(f.Reason, f.Error()))
		return true
	}
	s.blamed = slices.DeleteFunc(s.blamed, func(t time.Time) bool { return time.Since(t) >= time.Minute })
	if len(s.blamed) >= mostBlamed {
		b.due = s.blamed[0].Add(time.Minute)
		s.reportSomeEvents(fmt.Errorf("more than %d a minute fail each time that they are sent: %w", mostBlamed, f.Err))
		return false
	}
	s.blamed = append(s.blamed, time.Now())
	s.refuse(b, "it failed each time that it was sent alone, while other events succeeded: "+cmp.Or(f.Reason, f.Error()))
	return true
}

// clearSuspect deals with a suspect that has succeeded. Those that were only
// waiting for the same fault to end go back to the queue.
func (s *scheduler) clearSuspect(b *sendBatch) {
	partition := b.evidence.partition
	s.removeSuspect(b)
	for _, other := range slices.Clone(s.suspects) {
		if e := other.evidence; e.partition == partition && e.counted == 0 && !e.sending {
			s.removeSuspect(other)
			other.retry = retry{firstFailure: other.firstFailure}
			s.requeue(other)
		}
	}
	if s.lastSuccess > b.firstFailure {
		return
	}
	for _, queued := range s.queue { // it was an outage, so they were cut up for nothing
		if queued.firstFailure > s.lastSuccess {
			queued.retry = retry{}
		}
	}
}

// wantProbe decides whether a probe follows the blocker's failure.
//
// A probe that meets the end of an outage passes the blocker. That is unlikely
// when it follows a failure at once, and in a long outage most tries have none.
func (s *scheduler) wantProbe() bool {
	const triesPerProbe = 4
	s.unprobed++
	eager := s.failedProbes < nearProbes || s.blocker.rejected
	s.probeWanted = len(s.queue) > 0 && (eager || s.unprobed >= triesPerProbe)
	return s.probeWanted
}

// delayProbe has the blocker go first after a pause, since an outage may end
// during it. An event that brings its destination down causes a pause each time,
// so after a few the probe goes first.
func (s *scheduler) delayProbe() {
	const mostDelays = 4
	s.probeWanted = s.probeWanted && s.unprobed > mostDelays
}

// takeProbe takes one event out of the queue, from the end of a short reach or the far
// half of a long one.
func (s *scheduler) takeProbe() *sendBatch {
	s.probeWanted, s.unprobed = false, 0
	place := s.reach - 1
	if s.reach > nearProbes {
		place -= rand.N(s.reach / 2)
	}
	s.reach = nextReach(s.reach)
	s.farthest = max(s.farthest, s.reach)
	if queued := s.queuedEvents(); place >= queued-1 || place >= farthestProbe && !s.blocker.rejected {
		place, s.reach = min(place, queued-1), 1
	}
	s.window.opened.Raise()
	b := s.takeEvent(place)
	b.probe = true
	return b
}

// nextReach goes one event at a time as far as nearProbes, and then doubles.
func nextReach(reach int) int {
	if reach < nearProbes {
		return reach + 1
	}
	return 2 * reach
}

// probing reports whether a probe is unanswered.
func (s *scheduler) probing() bool {
	return s.balancer.any(func(c *connection) bool { return len(c.unanswered) > 0 && c.unanswered[0].batch.probe })
}

// probeFailed puts a probe back. Its failure points to an outage, unless it was
// rejected: then the bad events may be a run, and the next probe looks farther.
func (s *scheduler) probeFailed(d *delivery, f failure) reaction {
	to := d.connection.destination
	to.noteFailedProbe(d)
	s.failedProbes++
	s.requeue(d.batch)
	if f.Kind == component.TimedOut {
		to.extend()
	}
	if s.blocker != nil && f.Kind.IsRejection() && s.reach > 1 && s.wantProbe() {
		return reconnect
	}
	return backOff
}

// dueSuspect returns the suspect to try now, if there is one.
func (s *scheduler) dueSuspect(now time.Time) *sendBatch {
	candidates := s.suspects
	switch {
	case s.blocker != nil && (s.probeWanted || s.probing()):
		return nil
	case s.blocker != nil:
		candidates = []*sendBatch{s.blocker}
	case len(s.queue) > 0 && now.Before(s.suspectsResume):
		s.wakeAt(s.suspectsResume)
		return nil
	}
	for _, b := range candidates {
		if b.evidence.sending {
			continue
		}
		if !now.Before(b.due) {
			return b
		}
		s.wakeAt(b.due)
	}
	return nil
}
