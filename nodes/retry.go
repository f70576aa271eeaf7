package nodes

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/durable"
)

// This file decides what follows a failed send, for every sender alike.
//
// The send is first tried again as it was. If it keeps failing it is cut into
// smaller ones, which helps a destination that is slow or limits sizes, and
// narrows down an event that it cannot take. An event that keeps failing alone
// becomes a suspect, and suspect.go takes over. Everything here runs with the
// stage's lock held.

// someEvents is the subject of the fault that a working destination keeps
// failing a few events.
const someEvents = "sending some events"

// A retry is what a parcel's failures have shown so far.
type retry struct {
	// failures is how many tries in a row have failed.
	failures int
	// firstFailure is when these events first failed, on the stage's clock. The
	// parts of a parcel inherit it. It is 0 if they never have.
	firstFailure uint64
	// unchanged says that the parcel last failed as it is now, with nothing else
	// on its connection. If it now succeeds, the fault was not in its events.
	unchanged bool
	// rejected says that its last failure was a rejection.
	rejected bool
	// limit, unless 0, is the most events that may be unanswered on a connection
	// that carries any of these.
	limit int
	// due is the earliest time for its next try.
	due     time.Time
	backoff transport.Backoff
	// probe says that it is being sent ahead of its turn.
	probe bool
	// trial is set while it is a suspect.
	trial *trial
}

// A flakiness measures how often a destination fails sends that it later takes
// as they are. The flakier it is, the less a failure says about the events.
type flakiness struct {
	// mean is the moving average of such failures before each success.
	mean float64
	last time.Time
}

func (f *flakiness) observe(failures int) {
	const (
		weight = 1.0 / 8
		// longest keeps one long outage from counting as lasting flakiness.
		longest = 16
	)
	f.mean += (float64(min(failures, longest)) - f.mean) * weight
	if failures > 0 {
		f.last = time.Now()
	}
}

// chanceFailures is how many failures in a row may well be bad luck.
func (f *flakiness) chanceFailures() int { return int(6 * f.mean) }

// recent reports whether such a failure has happened lately.
func (f *flakiness) recent() bool { return time.Since(f.last) < 10*time.Minute }

// flakinessOf keeps rejections apart, since an outage says nothing about how
// far a destination's rejections can be believed.
func (s *stage) flakinessOf(rejected bool) *flakiness {
	if rejected {
		return &s.flakyRejections
	}
	return &s.flakyFailures
}

// A failure is a failed send, as the node sees it.
type failure struct {
	component.Failure
	// unsent says that the events never reached the destination, or were only
	// taken back to go to a better one. It then says nothing about them.
	unsent bool
	// took is how long the send had waited for an answer.
	took time.Duration
}

func (s *stage) classify(err error) (f failure) {
	f.Failure, _ = errors.AsType[component.Failure](err)
	f.Err = err
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case op != nil && op.Op == "dial", durable.NoSpace(err), errors.Is(err, errLate) && s.Traits.Patient,
		errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		f.unsent = true
	case errors.Is(err, errLate), errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		f.Kind = component.TimedOut
	}
	return f
}

// A reaction is what a link does after a failed send.
type reaction int

const (
	// pause reports an outage, and waits before the next try.
	pause reaction = iota
	// hurry reports an outage, but sends a probe without waiting.
	hurry
	// carryOn does neither: the fault seems to lie with certain events.
	carryOn
)

// retryAll takes back a link's unanswered deliveries, which failed with err.
func (s *stage) retryAll(l *link, err error) (next reaction) {
	f, failed, events := s.classify(err), l.open, 0
	l.open, l.openEvents = nil, 0
	if len(failed) == 0 {
		return pause
	}
	f.took = time.Since(l.waitingSince)
	s.retrying = true
	s.clock++
	for _, d := range failed {
		d.takeBack()
		events += len(d.parcel.origins)
	}
	for _, d := range failed {
		p := d.parcel
		switch {
		case len(p.origins) == 0:
			s.removeSuspect(p)
		case f.unsent || s.feeding.Err() != nil:
			s.putBack(p)
		default:
			p.unchanged = len(failed) == 1
			next = s.retryOne(d, f, events)
		}
	}
	if f.Wait > 0 {
		return pause
	}
	return next
}

// retryOne deals with one of the deliveries, of so many events in all, that
// failed together.
func (s *stage) retryOne(d *delivery, f failure, events int) reaction {
	p, to := d.parcel, d.link.destination
	if p.firstFailure == 0 {
		p.firstFailure = s.clock
	}
	p.failures, p.rejected = p.failures+1, f.Kind.IsRejection()
	for _, suspect := range s.suspects {
		suspect.trial.othersFailed = suspect.trial.othersFailed || suspect != p
	}
	if d.accepted > 0 { // the destination works, so the count starts again
		s.clock++
		s.noteSuccesses(d, s.clock)
		p.failures, d.link.worked = 1, true
	}
	switch {
	case f.Kind == component.TooLarge && d.count == 1:
		s.refuse(p, f.Reason)
		return carryOn
	case p.trial != nil:
		return s.suspectFailed(d, f)
	case p.probe:
		return s.probeFailed(d, f)
	case p.failures <= s.plainRetries(f, to, events):
	case events == 1:
		return s.addSuspect(d, f)
	case f.Kind == component.PartlyRejected:
		p.limit = 1
	default:
		p.limit = max(events/shrinkFactor, 1)
		if f.Kind == component.TimedOut {
			to.shrink(events, f.took)
		}
	}
	if s.Traits.Unordered && !p.rejected { // other parcels need not wait for it
		s.postpone(p, s.RetryInterval)
		if p.failures > 2 && f.Kind == component.Unavailable && to.lastSuccess > p.firstFailure {
			s.reportSomeEvents(f.Err)
		}
	}
	s.requeue(p)
	if p.rejected {
		return carryOn
	}
	return pause
}

// plainRetries is how many times a failed send is tried again before it is cut up.
func (s *stage) plainRetries(f failure, to *destination, events int) int {
	switch {
	case f.Kind.IsRejection():
		return 0
	case f.Kind != component.TimedOut:
		return 1 + s.flakyFailures.chanceFailures()
	case to.knownToFit(events):
		return s.flakyFailures.chanceFailures()
	}
	return 0
}

// postpone sets the parcel's next try, later each time, up to longest from now.
func (s *stage) postpone(p *parcel, longest time.Duration) {
	p.backoff.Max = longest
	p.due = time.Now().Add(p.backoff.Next())
}

// putBack returns a parcel to where it waited.
func (s *stage) putBack(p *parcel) {
	if p.trial != nil {
		p.trial.sending = false
	} else {
		s.requeue(p)
	}
}

// refuse makes dead letters of a parcel's events.
func (s *stage) refuse(p *parcel, reason string) {
	s.removeSuspect(p)
	s.queueBurial(burial{p.group, reason, slices.Clone(p.origins)})
}

func (s *stage) reportSomeEvents(err error) {
	s.Report.Broken(someEvents, err, "they wait in the journal while other events pass them; look for the cause at the destination")
}

// succeeded learns from a delivery that ended well.
func (s *stage) succeeded(d *delivery) {
	p := d.parcel
	if p.failures == 0 {
		s.flakyFailures.observe(0)
		s.flakyRejections.observe(0)
	} else if p.unchanged {
		s.flakinessOf(p.rejected).observe(p.failures)
	}
	if !s.retrying {
		return
	}
	if p.trial != nil {
		s.acquit(d)
	}
	s.noteSuccesses(d, d.sentAt)
	failing := func(p *parcel) bool { return p.firstFailure != 0 }
	s.retrying = len(s.suspects) > 0 || slices.ContainsFunc(s.queue, failing) || slices.ContainsFunc(s.links, func(l *link) bool {
		return slices.ContainsFunc(l.open, func(d *delivery) bool { return failing(d.parcel) })
	})
	if !s.retrying {
		s.Report.Healed(someEvents)
		s.lastDecoded.drop()
		for _, l := range s.links {
			l.destination.successes = nil
		}
	}
}
