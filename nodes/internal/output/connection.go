package output

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

type connectionState int

const (
	connecting connectionState = iota // and not yet known to be failing
	up
	down
)

// A connection keeps one component.Conn to one destination, on its own goroutine.
//
// It goes from connecting to up, and stays so until a send fails. It then closes the
// Conn and returns what was unanswered to the scheduler. If that says the destination
// is at fault, it is down until it has connected again, and otherwise connecting.
type connection struct {
	dispatcher  *dispatcher
	to          *component.Destination // nil if the sender has its own idea of where
	name        string
	wake        async.Signal
	destination *destination // shared with the other connections to it

	// The dispatcher's lock guards the rest.
	state            connectionState
	failing          bool // it is in an outage, so being connected proves little
	lastFailed       bool // its last send failed, whoever was at fault
	worked           bool // the present Conn has delivered something
	cancel           context.CancelCauseFunc
	reluctant        component.Reluctant // the present Conn, if it is one
	next             *delivery           // given, and not yet passed to Send
	busy             bool                // from give until Send returns
	unanswered       []*delivery         // oldest first
	unansweredEvents int
	// waitingSince is when the destination last answered, or was given something to
	// answer. Sends that wait behind others are not late while those progress.
	waitingSince time.Time
	flush        bool // the Conn is to be asked for its answers
	lastGiven    time.Time
	load         float64 // events sent, over weight
}

func (c *connection) run(sender component.Sender) {
	d := c.dispatcher
	backoff := transport.Backoff{Max: d.RetryInterval}
	for d.reading.Err() == nil {
		err := c.serve(sender)
		asked, _ := errors.AsType[component.Failure](err)
		next, worked := c.closed(err, asked.Wait > 0)
		if worked {
			backoff.Reset()
		}
		if next != reconnect && d.reading.Err() == nil {
			d.Report.Broken(c.name, err, remedyOutage)
		}
		if next == backOff {
			async.Sleep(d.reading, max(backoff.Next(), asked.Wait))
		}
	}
}

const remedyOutage = "events wait in the journal; check that the destination is up and the settings are right"

// serve connects, and sends until that fails.
func (c *connection) serve(sender component.Sender) error {
	d := c.dispatcher
	dial, cancelDial := context.WithTimeout(d.reading, d.ConnectTimeout)
	conn, err := sender.Connect(dial, c.to)
	cancelDial()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(d.ctx)
	defer cancel(nil)
	c.connected(conn, cancel)
	for c.wake.Wait(ctx) {
		d.mu.Lock()
		next, flush, retrying, worked := c.next, c.flush, d.scheduler.retrying, c.worked
		c.next, c.flush = nil, false
		d.mu.Unlock()
		if next != nil && ctx.Err() == nil {
			bytes, err := c.send(ctx, conn, next, retrying, worked)
			c.sent(bytes, err)
		} else if flusher, ok := conn.(component.Flusher); ok && flush {
			flusher.Flush()
		}
	}
	return context.Cause(ctx)
}

func (c *connection) connected(conn component.Conn, cancel context.CancelCauseFunc) {
	d := c.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	c.reluctant, _ = conn.(component.Reluctant)
	c.state, c.cancel = up, cancel
	c.destination.Connects++
	if !c.failing {
		d.Report.Healed(c.name)
	}
	d.assign()
	d.window.opened.Raise()
}

// send calls the sender, and then frees what it can of the batch. It returns the size
// of what was sent.
func (c *connection) send(ctx context.Context, conn component.Conn, next *delivery, retrying, worked bool) (int, error) {
	d, b := c.dispatcher, next.batch
	err := b.unpack(&d.lastDecoded)
	if !worked {
		d.lastDecoded.dropIfOver(d.journal.ReadAhead())
	}
	if err != nil {
		return 0, err
	}
	if retrying {
		next.findPartitions()
	}
	err = conn.Send(ctx, next)
	if err != nil {
		next.findPartitions()
	}
	bytes := b.sentBytes()
	b.pack(!next.isOver())
	return bytes, err
}

// sent deals with the return of Send.
func (c *connection) sent(bytes int, err error) {
	d := c.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	c.destination.Bytes += int64(bytes)
	c.busy = false
	if err != nil {
		// The rejection of the only unanswered send may leave no reason to close the Conn.
		alone := c.state == up && len(c.unanswered) == 1 && d.scheduler.classify(err).Kind.IsRejection()
		if !alone || d.scheduler.retryAll(c, err) == backOff {
			c.fail(err)
		}
	}
	d.assign()
}

// closed deals with the end of a Conn, and reports whether that had ever worked.
func (c *connection) closed(err error, askedToWait bool) (next reaction, worked bool) {
	d, s := c.dispatcher, &c.dispatcher.scheduler
	d.mu.Lock()
	defer d.mu.Unlock()
	hadSends, rejected := len(c.unanswered) > 0, s.classify(err).Kind.IsRejection()
	next = s.retryAll(c, err)
	// A peer may close a connection that worked, as when it is idle. That is no outage
	// unless the next one fails too.
	worked = c.worked
	if worked && !askedToWait && !rejected && !errors.Is(err, errLate) && s.blocker == nil {
		next = reconnect
	}
	c.state, c.worked, c.next, c.busy, c.lastFailed = connecting, false, nil, false, c.lastFailed || hadSends
	if next != reconnect {
		c.state, c.failing = down, c.failing || hadSends || rejected
	}
	if next == backOff {
		s.delayProbe()
	}
	d.assign()
	if !d.balancer.any((*connection).healthy) {
		s.packQueue()
		d.lastDecoded.drop()
	}
	d.queueOpen.Raise()
	return next, worked
}

// The methods below are called with the dispatcher's lock held.

// give has the connection send a delivery.
func (c *connection) give(next *delivery) {
	if len(c.unanswered) == 0 {
		c.waitingSince = next.sent
	}
	c.next, c.busy, c.lastGiven = next, true, next.sent
	c.unanswered, c.unansweredEvents = append(c.unanswered, next), c.unansweredEvents+next.count
	c.wake.Raise()
}

// askForAnswers has a component.Flusher flushed, if it has sent all that it was given.
func (c *connection) askForAnswers() {
	if len(c.unanswered) > 0 && !c.busy {
		c.flush = true
		c.wake.Raise()
	}
}

// fail has the Conn closed.
func (c *connection) fail(err error) {
	if c.state == up {
		c.state = connecting // closed decides whether it is down
		c.cancel(err)
	}
}

// answered notes that a delivery went well.
func (c *connection) answered(done *delivery) {
	d, now := c.dispatcher, time.Now()
	c.unanswered = slices.DeleteFunc(c.unanswered, func(other *delivery) bool { return other == done })
	c.unansweredEvents -= done.count
	c.destination.CountAnswer(now.Sub(done.sent))
	c.destination.answered(done.count, now.Sub(done.sent), d.SendBuffer)
	c.worked, c.lastFailed, c.waitingSince = true, false, now
	c.endOutage()
	if d.scheduler.succeeded(done) {
		d.lastDecoded.drop()
	}
	d.assign()
}

func (c *connection) endOutage() {
	if c.failing {
		c.failing = false
		c.dispatcher.Report.Healed(c.name)
		c.dispatcher.window.opened.Raise()
	}
}

func (c *connection) isUp() bool    { return c.state == up }
func (c *connection) healthy() bool { return c.state == up && !c.failing }

func (c *connection) isReluctant() bool {
	return c.state == up && c.reluctant != nil && c.reluctant.IsReluctant()
}

// reachable reports whether the destination may be taking events.
func (c *connection) reachable() bool {
	return c.state != down && !c.failing || c.state == up && len(c.unanswered) > 0
}
