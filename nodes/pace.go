package nodes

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

// A pace fits sends to the speed of one destination, so that one that works at
// all answers them in time.
//
// A time-out shrinks the window, which is the most events that a connection may
// have unanswered. Each answer grows it again, as long as a send of twice the
// size would still be well within the time limit. If even single events time
// out, the limit itself is extended.
type pace struct {
	ackTimeout time.Duration
	// timeout is the present wait for an answer.
	timeout time.Duration
	// window is 0 while there is no limit.
	window int
	// quick is the largest send known to be answered well within the timeout.
	quick int
	// fastest is the shortest answer since the window shrank. It stands for the
	// part of an answer's time that does not depend on the size of the send.
	fastest time.Duration
	// deadline is how long the last send took to time out, which is less than
	// timeout if a gateway gave up first. shrunk is when that was.
	deadline time.Duration
	shrunk   time.Time
}

func newPace(ackTimeout time.Duration) pace { return pace{ackTimeout: ackTimeout, timeout: ackTimeout} }

// answered notes that a send of so many events succeeded. A window that reaches
// ceiling is removed.
func (p *pace) answered(events int, took time.Duration, ceiling int) {
	if took < p.ackTimeout/2 {
		p.timeout = p.ackTimeout
	}
	if took < p.timeout/4 {
		p.quick = max(p.quick, events)
	}
	if p.window == 0 {
		return
	}
	deadline := p.timeout
	if p.timeout == p.ackTimeout && time.Since(p.shrunk) < deadlineMemory {
		deadline = min(deadline, p.deadline)
	}
	p.fastest = min(p.fastest, took)
	if took-p.fastest < (deadline-p.fastest)/4 {
		p.window = max(p.window, min(p.window+events, 2*events), p.window+min(events, p.window/shrinkFactor))
	}
	if p.window >= ceiling {
		p.window = 0
	}
}

// knownToFit reports whether sends of this size have been answered in good time,
// so that a time-out may have had nothing to do with size.
func (p *pace) knownToFit(events int) bool { return events <= 2*p.quick }

// shrink notes that so many events together timed out, after took.
func (p *pace) shrink(events int, took time.Duration) {
	p.window, p.quick = max(events/shrinkFactor, 1), 0
	p.fastest, p.deadline, p.shrunk = p.timeout, max(took, time.Second), time.Now()
}

// extend notes that single events time out, and so need a longer wait.
func (p *pace) extend() {
	p.timeout = min(2*p.timeout, max(longestTimeout, 4*p.ackTimeout))
	p.fastest = p.timeout
}
