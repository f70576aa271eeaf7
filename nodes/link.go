package nodes

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

type linkState int

const (
	connecting linkState = iota // and not yet known to be failing
	up
	down
)

// A destination is what a stage knows of one place that it sends to. The stage's
// lock guards it.
type destination struct {
	DestinationStatus
	pace
	// These are times on the stage's clock, kept only while sends are failing.
	// successes has the latest success of each partition.
	successes                    map[uint64]uint64
	lastSuccess, lastFailedProbe uint64
}

// A link keeps one connection to one destination.
type link struct {
	stage       *stage
	to          *component.Destination // nil if the sender has its own idea of where
	name        string
	wake        signal
	destination *destination // shared with the other links to it

	// These are guarded by the stage's lock.
	state      linkState
	failing    bool // it is in an outage, so a connection proves little
	lastFailed bool // its last send failed, whoever was at fault
	worked     bool // this connection has delivered something
	cancel     context.CancelCauseFunc
	next       *delivery   // assigned, and not yet passed to Send
	busy       bool        // from assignment until Send returns
	open       []*delivery // unanswered, oldest first
	openEvents int
	// waitingSince is when the destination last answered, or was given something
	// to answer. Sends that wait behind others are not late while those progress.
	waitingSince time.Time
	flush        bool
	lastReady    time.Time
	served       float64 // events sent, over weight
}

// A flusher holds answers back for a while, and can be told not to.
type flusher interface{ Flush() }

func (l *link) run(sender component.Sender) {
	s := l.stage
	backoff := transport.Backoff{Max: s.RetryInterval}
	for s.feeding.Err() == nil {
		err := l.serve(sender)
		asked, _ := errors.AsType[component.Failure](err)
		s.mu.Lock()
		next, worked := l.closed(err, asked.Wait > 0)
		s.mu.Unlock()
		if worked {
			backoff.Reset()
		}
		if next != carryOn && s.feeding.Err() == nil {
			s.Report.Broken(l.name, err, "events wait in the journal; check that the destination is up and the settings are right")
		}
		if next == pause {
			transport.Sleep(s.feeding, max(backoff.Next(), asked.Wait))
		}
	}
}

// closed deals with the end of a connection. The lock is held.
func (l *link) closed(err error, askedToWait bool) (next reaction, worked bool) {
	s, hadSends := l.stage, len(l.open) > 0
	next = s.retryAll(l, err)
	// A peer may close a connection that worked, as when it is idle. That is
	// no outage unless the next one fails too.
	rejected := s.classify(err).Kind.IsRejection()
	if l.worked && !askedToWait && !rejected && !errors.Is(err, errLate) && s.blocker == nil {
		next = carryOn
	}
	worked = l.worked
	l.state, l.worked, l.next, l.busy, l.lastFailed = connecting, false, nil, false, l.lastFailed || hadSends
	if next != carryOn {
		l.state, l.failing = down, l.failing || hadSends || rejected
	}
	if next == pause {
		s.delayProbe()
	}
	s.assign()
	if !s.anyLink((*link).trusted) {
		s.packQueue()
		s.lastDecoded.drop()
	}
	s.queueOpen.raise()
	return next, worked
}

// serve connects, and sends until that fails.
func (l *link) serve(sender component.Sender) error {
	s := l.stage
	dial, cancelDial := context.WithTimeout(s.feeding, s.ConnectTimeout)
	conn, err := sender.Connect(dial, l.to)
	cancelDial()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)

	s.mu.Lock()
	l.state, l.cancel = up, cancel
	l.destination.Connects++
	if !l.failing {
		s.Report.Healed(l.name)
	}
	s.assign()
	s.windowOpen.raise()
	s.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.wake:
		}
		s.mu.Lock()
		d, flush, retrying, worked := l.next, l.flush, s.retrying, l.worked
		l.next, l.flush = nil, false
		s.mu.Unlock()
		if d != nil && ctx.Err() == nil {
			l.send(ctx, conn, d, retrying, worked)
		} else if f, ok := conn.(flusher); ok && flush {
			f.Flush()
		}
	}
}

func (l *link) send(ctx context.Context, conn component.Conn, d *delivery, retrying, worked bool) {
	s, p := l.stage, d.parcel
	err := p.unpack()
	if !worked {
		s.lastDecoded.dropIfOver(s.journal.ReadAhead())
	}
	bytes := 0
	if err == nil {
		if retrying {
			d.findPartitions()
		}
		err = conn.Send(ctx, d)
		if err != nil {
			d.findPartitions()
		}
		if p.payloads != nil {
			bytes = len(p.payloads.lines)
		} else if p.places == nil {
			bytes = len(p.record)
		}
		s.mu.Lock()
		keep := !d.over
		s.mu.Unlock()
		p.pack(keep)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.destination.Bytes += int64(bytes)
	l.busy = false
	if err != nil && !l.survives(err) {
		l.fail(err)
	}
	s.assign()
}

// survives deals with a rejection that leaves no reason to close the connection,
// and reports whether err was one. The lock is held.
func (l *link) survives(err error) bool {
	s := l.stage
	return l.state == up && len(l.open) == 1 && s.classify(err).Kind.IsRejection() && s.retryAll(l, err) != pause
}

// fail ends the connection. The lock is held.
func (l *link) fail(err error) {
	if l.state == up {
		l.state = connecting // run decides, once the connection is closed
		l.cancel(err)
	}
}

// answered notes that a delivery went well. The lock is held.
func (l *link) answered(d *delivery) {
	s, now := l.stage, time.Now()
	l.open = slices.DeleteFunc(l.open, func(other *delivery) bool { return other == d })
	l.openEvents -= d.count
	l.destination.observeAnswer(now.Sub(d.sent))
	l.destination.answered(d.count, now.Sub(d.sent), s.SendBuffer)
	l.worked, l.lastFailed, l.waitingSince = true, false, now
	l.works()
	s.succeeded(d)
	s.assign()
}

// works ends the link's outage, if it has one. The lock is held.
func (l *link) works() {
	if l.failing {
		l.failing = false
		l.stage.Report.Healed(l.name)
		l.stage.windowOpen.raise()
	}
}

func (l *link) isUp() bool    { return l.state == up }
func (l *link) trusted() bool { return l.state == up && !l.failing }
