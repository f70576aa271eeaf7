package output

import (
	"cmp"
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
// becomes a suspect, and suspects.go takes over.

// someEvents is the subject of the fault that a working destination keeps
// failing a few events.
const someEvents = "sending some events"

// A retry is what a batch's failures have shown so far.
type retry struct {
	// failures is how many tries in a row have failed.
	failures int
	// firstFailure is when these events first failed, on the scheduler's clock. The
	// parts of a batch inherit it. It is 0 if they never have.
	firstFailure uint64
	// unchanged says that the batch last failed as it is now, with nothing else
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
	// evidence is set while it is a suspect.
	evidence *evidence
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
func (s *scheduler) flakinessOf(rejected bool) *flakiness {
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

// classify says what an error from a sender means for the events.
func (s *scheduler) classify(err error) (f failure) {
	f.Failure, _ = errors.AsType[component.Failure](err)
	f.Err = err
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case op != nil && op.Op == "dial", durable.NoSpace(err), errors.Is(err, errLate) && s.Traits.DetectsDeadPeers,
		errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		f.unsent = true
	case errors.Is(err, errLate), errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		f.Kind = component.TimedOut
	}
	return f
}

// A reaction is what a connection does after a failed send.
type reaction int

const (
	// backOff reports an outage, and waits before the next try.
	backOff reaction = iota
	// probeNow reports an outage, but sends a probe without waiting.
	probeNow
	// reconnect does neither: the fault seems to lie with certain events.
	reconnect
)

// retryAll takes back a connection's unanswered deliveries, which failed with err.
func (s *scheduler) retryAll(c *connection, err error) (next reaction) {
	f, failed, events := s.classify(err), c.unanswered, 0
	c.unanswered, c.unansweredEvents = nil, 0
	if len(failed) == 0 {
		return backOff
	}
	f.took = time.Since(c.waitingSince)
	s.retrying = true
	s.clock++
	for _, d := range failed {
		d.takeBack()
		events += len(d.batch.origins)
	}
	for _, d := range failed {
		b := d.batch
		switch {
		case len(b.origins) == 0:
			s.removeSuspect(b)
		case f.unsent || s.reading.Err() != nil:
			s.putBack(b)
		default:
			b.unchanged = len(failed) == 1
			next = s.retryOne(d, f, events)
		}
	}
	if f.Wait > 0 {
		return backOff
	}
	return next
}

// retryOne deals with one of the deliveries, of so many events in all, that
// failed together.
func (s *scheduler) retryOne(d *delivery, f failure, events int) reaction {
	b, to := d.batch, d.connection.destination
	b.firstFailure = cmp.Or(b.firstFailure, s.clock)
	b.failures, b.rejected = b.failures+1, f.Kind.IsRejection()
	for _, suspect := range s.suspects {
		suspect.evidence.othersFailed = suspect.evidence.othersFailed || suspect != b
	}
	if d.accepted > 0 { // the destination works, so the count starts again
		s.clock++
		s.noteSuccesses(d, s.clock)
		b.failures, d.connection.worked = 1, true
	}
	switch {
	case f.Kind == component.TooLarge && d.count == 1:
		s.refuse(b, f.Reason)
		return reconnect
	case b.evidence != nil:
		return s.suspectFailed(d, f)
	case b.probe:
		return s.probeFailed(d, f)
	case b.failures <= s.plainRetries(f, to, events):
	case events == 1:
		return s.addSuspect(d, f)
	case f.Kind == component.PartlyRejected:
		b.limit = 1
	default:
		b.limit = max(events/shrinkFactor, 1)
		if f.Kind == component.TimedOut {
			to.shrink(events, f.took)
		}
	}
	if s.Traits.Unordered && !b.rejected { // other batches need not wait for it
		s.postpone(b, s.RetryInterval)
		if b.failures > 2 && f.Kind == component.Unavailable && to.lastSuccess > b.firstFailure {
			s.reportSomeEvents(f.Err)
		}
	}
	s.requeue(b)
	if b.rejected {
		return reconnect
	}
	return backOff
}

// plainRetries is how many times a failed send is tried again before it is cut up.
func (s *scheduler) plainRetries(f failure, to *destination, events int) int {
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

// postpone sets the batch's next try, later each time, up to longest from now.
func (s *scheduler) postpone(b *sendBatch, longest time.Duration) {
	b.backoff.Max = longest
	b.due = time.Now().Add(b.backoff.Next())
}

// putBack returns a batch to where it waited.
func (s *scheduler) putBack(b *sendBatch) {
	if b.evidence != nil {
		b.evidence.sending = false
	} else {
		s.requeue(b)
	}
}

// refuse makes dead letters of a batch's events.
func (s *scheduler) refuse(b *sendBatch, reason string) {
	s.removeSuspect(b)
	s.deadLetters.add(refusal{b.group, reason, slices.Clone(b.origins)})
}

func (s *scheduler) reportSomeEvents(err error) {
	s.Report.Broken(someEvents, err, "they wait in the journal while other events pass them; look for the cause at the destination")
}

// succeeded learns from a delivery that ended well. It reports whether that has
// ended the retrying.
func (s *scheduler) succeeded(d *delivery) bool {
	b := d.batch
	if b.failures == 0 {
		s.flakyFailures.observe(0)
		s.flakyRejections.observe(0)
	} else if b.unchanged {
		s.flakinessOf(b.rejected).observe(b.failures)
	}
	if !s.retrying {
		return false
	}
	if b.evidence != nil {
		s.clearSuspect(b)
	}
	s.noteSuccesses(d, d.sentAt)
	failed := func(b *sendBatch) bool { return !b.untried() }
	s.retrying = len(s.suspects) > 0 || slices.ContainsFunc(s.queue, failed) || s.balancer.any(func(c *connection) bool {
		return slices.ContainsFunc(c.unanswered, func(d *delivery) bool { return failed(d.batch) })
	})
	if !s.retrying {
		s.Report.Healed(someEvents)
		for _, c := range s.balancer.connections {
			c.destination.successes = nil
		}
	}
	return !s.retrying
}
