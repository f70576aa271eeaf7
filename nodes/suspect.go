package nodes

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
//
// Everything here runs with the stage's lock held.

const (
	// mostSuspects bounds the events that are set aside. Past it, the next one
	// that fails holds up the queue as in an outage.
	mostSuspects = 1024
	// mostVerdicts is how many events a minute may be blamed for failures in which
	// the destination did not itself blame them.
	mostVerdicts = 60
	// mostPartitions bounds the memory of successes.
	mostPartitions = 4096
	// farthestProbe is how far past a suspect probes look for a good event, unless
	// the destination is rejecting events, as it may a long run of old ones.
	farthestProbe = 4096
	// quickRetry is the longest pause for a suspect whose destination clearly works.
	quickRetry = 250 * time.Millisecond
	// clearRounds is how many rounds show that.
	clearRounds = 3
	// closingTries is how many tries in a row end a trial at a destination that also
	// fails other sends. One that works on every nth request, as a balancer with dead
	// servers does, can otherwise fall into step with the suspect's turns.
	closingTries = 16
)

// A trial is the evidence against one suspect.
type trial struct {
	partition uint64
	sending   bool
	// strikes is how many of its failures count against it. rounds is how many of
	// those came after a new success of another event.
	strikes, rounds int
	closing         int    // how many of the closingTries it has had
	lastFailure     uint64 // on the stage's clock
	// othersFailed says that other sends have failed since it became a suspect.
	othersFailed bool
}

// suspicion is a stage's suspects, and the state of its search for a good event.
type suspicion struct {
	suspects []*parcel // in order
	// blocker is the suspect that holds up the queue, if there is one.
	blocker *parcel
	// probeWanted says that the next send is a probe.
	probeWanted bool
	// failedProbes is how many have failed since the blocker became one, and
	// unprobed how many of its tries have had none since the last.
	failedProbes, unprobed int
	// reach is how far into the queue the next probe may lie. It doubles, so that
	// a long run of bad events is passed in a few tries. farthest is its peak.
	reach, farthest int
	// suspectsResume keeps slow failures from taking over half of a connection's time.
	suspectsResume time.Time
	// verdicts holds the times of the last minute's verdicts.
	verdicts []time.Time
	// rejectionsHold says that a full trial has borne out one of the rejections.
	rejectionsHold bool
}

// noteSuccesses records that the delivery's accepted events succeeded, in a send
// that began at this time on the stage's clock. An earlier send's success would
// not show that the destination still works.
func (s *stage) noteSuccesses(d *delivery, began uint64) {
	to := d.link.destination
	to.lastSuccess, s.lastSuccess = max(to.lastSuccess, began), max(s.lastSuccess, began)
	if to.successes == nil || len(to.successes) > mostPartitions {
		to.successes = map[uint64]uint64{}
	}
	if s.partitioner == nil {
		to.successes[0] = to.lastSuccess
	}
	for i, partition := range d.partitions {
		if d.fates == nil || d.fates[i] == accepted {
			to.successes[partition] = max(to.successes[partition], began)
		}
	}
	s.blocker, s.probeWanted = nil, false
	for _, p := range s.suspects {
		if t := p.trial; t.rounds < clearRounds && to.successes[t.partition] > t.lastFailure {
			p.due = time.Time{} // while there are still other events to compare it with
		}
	}
}

// addSuspect sets aside the one event of a delivery that has failed again.
func (s *stage) addSuspect(d *delivery, f failure) reaction {
	p := d.parcel
	if len(s.suspects) >= mostSuspects {
		s.requeue(p)
		return pause
	}
	p.trial, p.limit = &trial{partition: d.partitionOfUnsettled()}, 1
	p.backoff.Reset()
	at, _ := slices.BinarySearchFunc(s.suspects, p, compareParcels)
	s.suspects = slices.Insert(s.suspects, at, p)
	s.windowOpen.raise()
	if s.blocker == nil && (!p.rejected || d.link.destination.lastSuccess <= p.firstFailure) {
		s.blocker, s.failedProbes, s.unprobed, s.reach, s.farthest = p, 0, 0, 1, 1
	}
	return s.suspectFailed(d, f)
}

func (s *stage) removeSuspect(p *parcel) {
	if p.trial == nil {
		return
	}
	p.trial = nil
	s.suspects = slices.DeleteFunc(s.suspects, func(other *parcel) bool { return other == p })
	if s.blocker == p {
		s.blocker, s.probeWanted = nil, false
	}
	if len(s.suspects) == 0 {
		s.Report.Healed(someEvents)
	}
}

func (s *stage) suspectFailed(d *delivery, f failure) reaction {
	p, t, to := d.parcel, d.parcel.trial, d.link.destination
	success := to.successes[t.partition]
	// A failed probe may mean that an outage has begun since. A rejection is the
	// destination's own word, and bad events often come in runs.
	counts := f.Kind != component.Unavailable && success > p.firstFailure && (p.rejected || success > to.lastFailedProbe)
	if counts {
		t.strikes++
	}
	if counts && success > t.lastFailure {
		t.rounds++
	}
	t.sending, t.lastFailure = false, s.clock
	s.suspectsResume = time.Now().Add(f.took)

	proven := counts && t.strikes >= s.strikesNeeded(p)
	switch {
	case proven && !p.rejected && s.mayBeChance(p) && t.closing < closingTries && f.took < quickRetry:
		t.closing++
		s.suspectsResume = time.Time{}
		return carryOn
	case proven, s.isLastRejected(p):
		if s.convict(p, f) {
			d.link.works()
			return carryOn
		}
	case counts && p.rejected:
		// Tries in a row tell it from a server that rejects every second request.
		s.suspectsResume = time.Time{}
		return carryOn
	case counts && t.rounds >= clearRounds:
		s.postpone(p, min(quickRetry, s.RetryInterval))
	case counts || s.blocker != nil:
		s.postpone(p, s.RetryInterval)
	default: // together, they are tried no more often than one would be
		s.postpone(p, s.RetryInterval*time.Duration(len(s.suspects)))
		s.reportSomeEvents(f.Err)
	}
	if s.blocker == nil {
		return carryOn
	}
	if s.blocker == p && s.wantProbe() {
		return hurry
	}
	if f.Kind == component.TimedOut && !counts && len(s.queue) == 0 {
		to.extend()
	}
	return pause
}

// isLastRejected reports whether p is all that is left of a run whose inputs have
// ended, and the destination keeps blaming it. No other event will come to
// compare it with, and the run would never end.
func (s *stage) isLastRejected(p *parcel) bool {
	const tries = 5
	return p.rejected && p.failures >= tries && s.finishing && s.starved && s.events == 1
}

// strikesNeeded is high at any sign that a destination fails at random. One that
// fails half its sends then condemns a good event less than once in a trillion.
func (s *stage) strikesNeeded(p *parcel) int {
	switch {
	case s.mayBeChance(p):
		return 40 + int(24*s.flakinessOf(p.rejected).mean)
	case p.rejected && s.rejectionsHold:
		return 4
	case p.rejected: // its tries have no pauses, so many cost little
		return 64
	case p.trial.rounds >= clearRounds:
		return 8
	}
	return 12
}

// mayBeChance reports whether the destination fails other sends as it fails p.
func (s *stage) mayBeChance(p *parcel) bool {
	return s.flakinessOf(p.rejected).recent() || p.trial.othersFailed && !p.rejected
}

// convict makes a dead letter of a suspect, unless there have been too many. It
// then waits for its turn.
func (s *stage) convict(p *parcel, f failure) bool {
	if p.rejected {
		s.rejectionsHold = true
		s.refuse(p, cmp.Or(f.Reason, f.Error()))
		return true
	}
	s.verdicts = slices.DeleteFunc(s.verdicts, func(t time.Time) bool { return time.Since(t) >= time.Minute })
	if len(s.verdicts) >= mostVerdicts {
		p.due = s.verdicts[0].Add(time.Minute)
		s.reportSomeEvents(fmt.Errorf("more than %d a minute fail each time that they are sent: %w", mostVerdicts, f.Err))
		return false
	}
	s.verdicts = append(s.verdicts, time.Now())
	s.refuse(p, "it failed each time that it was sent alone, while other events succeeded: "+cmp.Or(f.Reason, f.Error()))
	return true
}

// acquit ends the trial of a suspect that has succeeded. Those who were only
// waiting for the same fault to end go back to the queue.
func (s *stage) acquit(d *delivery) {
	p, partition := d.parcel, d.parcel.trial.partition
	s.removeSuspect(p)
	for _, other := range slices.Clone(s.suspects) {
		if t := other.trial; t.partition == partition && t.strikes == 0 && !t.sending {
			s.removeSuspect(other)
			other.retry = retry{firstFailure: other.firstFailure}
			s.requeue(other)
		}
	}
	if s.lastSuccess > p.firstFailure {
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
func (s *stage) wantProbe() bool {
	const eagerProbes, triesPerProbe = 4, 4
	s.unprobed++
	eager := s.failedProbes < eagerProbes || s.blocker.rejected
	s.probeWanted = len(s.queue) > 0 && (eager || s.unprobed >= triesPerProbe)
	return s.probeWanted
}

// delayProbe has the blocker go first after a pause, since an outage may end
// during it. An event that brings its destination down causes a pause each time,
// so after a few the probe goes first.
func (s *stage) delayProbe() {
	const mostDelays = 4
	s.probeWanted = s.probeWanted && s.unprobed > mostDelays
}

// takeProbe takes one event out of the queue, from the far half of the reach.
func (s *stage) takeProbe() *parcel {
	s.probeWanted, s.unprobed = false, 0
	place := s.reach/2 + rand.N(s.reach-s.reach/2)
	s.reach *= 2
	s.farthest = max(s.farthest, s.reach)
	if queued := s.queuedEvents(); place >= queued-1 || place >= farthestProbe && !s.blocker.rejected {
		place, s.reach = min(place, queued-1), 1
	}
	s.windowOpen.raise()
	p := s.takeEvent(place)
	p.probe = true
	return p
}

func (s *stage) probing() bool {
	return slices.ContainsFunc(s.links, func(l *link) bool { return len(l.open) > 0 && l.open[0].parcel.probe })
}

func (s *stage) probeFailed(d *delivery, f failure) reaction {
	to := d.link.destination
	to.lastFailedProbe = s.clock
	s.failedProbes++
	s.requeue(d.parcel)
	if f.Kind == component.TimedOut {
		to.extend()
	}
	if s.blocker != nil && f.Kind.IsRejection() && s.reach > 1 && s.wantProbe() {
		return carryOn
	}
	return pause
}

// dueSuspect returns the suspect to try now, if there is one.
func (s *stage) dueSuspect(now time.Time) *parcel {
	candidates := s.suspects
	switch {
	case s.blocker != nil && (s.probeWanted || s.probing()):
		return nil
	case s.blocker != nil:
		candidates = []*parcel{s.blocker}
	case len(s.queue) > 0 && now.Before(s.suspectsResume):
		s.assignAt(s.suspectsResume)
		return nil
	}
	for _, p := range candidates {
		if p.trial.sending {
			continue
		}
		if !now.Before(p.due) {
			return p
		}
		s.assignAt(p.due)
	}
	return nil
}
