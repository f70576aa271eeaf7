package output

import "time"

const (
	// shrinkFactor is how much smaller a send is after a failure. It is large
	// because a failure can take a whole ack_timeout, and a success costs little.
	shrinkFactor = 8
	// longestTimeout is as far as the wait for a single event is extended, unless
	// ack_timeout is itself a good part of that.
	longestTimeout = 2 * time.Minute
	// deadlineMemory is how long a gateway's own time limit is remembered.
	deadlineMemory = 10 * time.Minute
)

// sendLimits fit sends to the speed of one destination, so that one that works at
// all answers them in time.
//
// A time-out shrinks mostEvents, which is how many events a connection may
// have unanswered. Each answer grows it again, as long as a send of twice the
// size would still be well within the time limit. If even single events time
// out, the limit itself is extended.
type sendLimits struct {
	ackTimeout time.Duration
	// timeout is the present wait for an answer.
	timeout time.Duration
	// mostEvents is 0 while there is no limit.
	mostEvents int
	// quick is the largest send known to be answered well within the timeout.
	quick int
	// fastest is the shortest answer since mostEvents shrank. It stands for the
	// part of an answer's time that does not depend on the size of the send.
	fastest time.Duration
	// deadline is how long the last send took to time out, which is less than
	// timeout if a gateway gave up first. shrunk is when that was.
	deadline time.Duration
	shrunk   time.Time
}

// answered notes that a send of so many events succeeded. A limit that reaches
// ceiling is removed.
func (l *sendLimits) answered(events int, took time.Duration, ceiling int) {
	if took < l.ackTimeout/2 {
		l.timeout = l.ackTimeout
	}
	if took < l.timeout/4 {
		l.quick = max(l.quick, events)
	}
	if l.mostEvents == 0 {
		return
	}
	deadline := l.timeout
	if l.timeout == l.ackTimeout && time.Since(l.shrunk) < deadlineMemory {
		deadline = min(deadline, l.deadline)
	}
	l.fastest = min(l.fastest, took)
	if took-l.fastest < (deadline-l.fastest)/4 {
		l.mostEvents = max(l.mostEvents, min(l.mostEvents+events, 2*events), l.mostEvents+min(events, l.mostEvents/shrinkFactor))
	}
	if l.mostEvents >= ceiling {
		l.mostEvents = 0
	}
}

// knownToFit reports whether sends of this size have been answered in good time,
// so that a time-out may have had nothing to do with size.
func (l *sendLimits) knownToFit(events int) bool { return events <= 2*l.quick }

// shrink notes that so many events together timed out, after took.
func (l *sendLimits) shrink(events int, took time.Duration) {
	l.mostEvents, l.quick = max(events/shrinkFactor, 1), 0
	l.fastest, l.deadline, l.shrunk = l.timeout, max(took, time.Second), time.Now()
}

// extend notes that single events time out, and so need a longer wait.
func (l *sendLimits) extend() {
	l.timeout = min(2*l.timeout, max(longestTimeout, 4*l.ackTimeout))
	l.fastest = l.timeout
}
