package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/internal/async"
)

const (
	// refusalTime is how long a peer gets to object: to a datagram, or to a new
	// connection, which it may take only to close.
	refusalTime = 250 * time.Millisecond
	// stallTime without an acknowledgement means that the peer is not reading.
	stallTime = 250 * time.Millisecond
	// resetTime is the wait for a reset that follows a close.
	resetTime = 50 * time.Millisecond

	firstPoll, lastPoll = time.Millisecond, 100 * time.Millisecond
)

// A trackedSocket is the socket under a tracker.
type trackedSocket interface {
	net.Conn
	// write transmits d, and returns where in the stream it ends.
	write(d component.Delivery) (int64, error)
	// progress returns how far in the stream the peer's kernel has got.
	progress() (int64, error)
	// isStale reports whether the socket should make way for a new one.
	isStale(context.Context) bool
	// end closes the socket without waiting.
	end()
}

// A tracker follows what becomes of the deliveries written to one socket.
type tracker struct {
	socket trackedSocket
	// hold is how long an acknowledged delivery waits, and leastHold how long
	// even after Flush.
	hold, leastHold time.Duration
	// ended is closed once all the deliveries are answered and the socket closed.
	ended chan struct{}

	mu     sync.Mutex
	window window
	timer  *time.Timer
	// Each is zero if it has not happened.
	opened, writingSince, stalledAt, closingSince time.Time
	flushing, over                                bool
	// err is why the tracker is over: nil after an orderly close.
	err error
}

func (s *Sender) newTracker(w trackedSocket, hold, leastHold time.Duration) *tracker {
	l := &tracker{socket: w, hold: hold, leastHold: leastHold, ended: make(chan struct{}), opened: time.Now()}
	l.window.mostEvents = windowEvents(s.env)
	l.timer = time.AfterFunc(time.Hour, func() { l.update(func() {}) })
	l.timer.Stop()
	go func() { // reading is the way to hear of a close, a reset or a refusal
		if _, err := io.Copy(io.Discard, struct{ io.Reader }{w}); err != nil {
			l.fail(err)
		} else {
			l.retire()
		}
	}()
	return l
}

// update makes a change, and answers the deliveries that can be answered.
func (l *tracker) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.over {
		return
	}
	if next, err := l.review(time.Now()); err != nil {
		l.finish(err)
	} else if next > 0 {
		l.timer.Reset(next)
	}
}

// review returns how soon to look again, or 0 if nothing is outstanding.
func (l *tracker) review(now time.Time) (time.Duration, error) {
	writing, closing := !l.writingSince.IsZero(), !l.closingSince.IsZero()
	if len(l.window.held) == 0 && !writing {
		if closing {
			l.finish(nil)
		}
		return 0, nil
	}
	position, err := l.socket.progress()
	if err != nil {
		return 0, err
	}
	l.window.acknowledge(position, now)
	since, waiting := l.window.waitingSince()
	if !waiting && writing {
		since, waiting = l.writingSince, true
	}
	if waiting && now.Sub(since) > stallTime {
		l.stalledAt = now
	}

	hold, from := l.hold, l.stalledAt.Add(l.hold)
	switch {
	case closing:
		hold, from = l.leastHold, l.closingSince.Add(resetTime)
	case l.flushing:
		hold, from = l.leastHold, l.opened.Add(min(refusalTime, l.hold))
	}
	// Holding ends for many deliveries at once, since each answer is written to the journal.
	step := hold / 8
	var cutoff time.Time
	if !now.Before(from) && (!closing || !waiting) {
		cutoff = l.opened.Add(now.Sub(l.opened).Truncate(step) - hold)
	}
	l.window.release(cutoff)

	switch {
	case waiting:
		return min(max(now.Sub(since)/2, firstPoll), lastPoll), nil
	case len(l.window.held) > 0:
		due := l.opened.Add((l.window.held[0].since.Sub(l.opened) + hold).Truncate(step) + step)
		return max(due.Sub(now), from.Sub(now), firstPoll), nil
	case closing:
		l.finish(nil)
	}
	return 0, nil
}

func (l *tracker) finish(err error) {
	if !l.over {
		l.over, l.err = true, err
		l.timer.Stop()
		l.socket.end()
		l.window.end(err)
		close(l.ended)
	}
}

func (l *tracker) fail(err error) { l.update(func() { l.finish(err) }) }

// retire ends the tracker once what was written is delivered.
func (l *tracker) retire() {
	l.update(func() {
		if l.closingSince.IsZero() {
			l.closingSince = time.Now()
		}
	})
}

// errRetired means that a tracker delivered all it was given, and takes no more.
var errRetired = errors.New("the peer closed the connection")

// send writes d, which stays in the window until it can be answered.
func (l *tracker) send(ctx context.Context, d component.Delivery) error {
	if l.socket.isStale(ctx) {
		l.retire()
	}
	l.mu.Lock()
	usable := !l.over && l.closingSince.IsZero()
	if usable {
		l.writingSince, l.flushing = time.Now(), false
		l.timer.Reset(lastPoll)
	}
	l.mu.Unlock()
	if !usable {
		return l.wait(ctx)
	}

	stop := context.AfterFunc(ctx, func() { _ = l.socket.SetWriteDeadline(past) })
	end, err := l.socket.write(d)
	stop()
	l.update(func() {
		l.writingSince = time.Time{}
		switch {
		case l.over:
			err = l.err
		case err == nil:
			l.window.add(d, end, time.Now())
		default:
			if ctx.Err() != nil {
				err = fmt.Errorf("stopped while writing: %w", ctx.Err())
			}
			l.finish(err)
		}
	})
	return err
}

func (l *tracker) wait(ctx context.Context) error {
	if !async.Wait(ctx, l.ended) {
		return ctx.Err()
	}
	return cmp.Or(l.err, errRetired)
}

// A conn is a component.Conn over one tracker after another: a peer that closes an
// idle connection, or a name that moves, is no outage.
type conn struct {
	to      *component.Destination
	dial    func(context.Context, *component.Destination) (*tracker, error)
	tracker atomic.Pointer[tracker] // Flush may run beside Send
}

func (c *conn) connect(ctx context.Context) error {
	l, err := c.dial(ctx, c.to)
	if err == nil {
		c.tracker.Store(l)
	}
	return err
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	for fresh := false; ; fresh = true {
		err := c.tracker.Load().send(ctx, d)
		if fresh || !errors.Is(err, errRetired) {
			return err
		}
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
}

// Flush skips the holding time until the next Send.
func (c *conn) Flush() {
	l := c.tracker.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushing = true
	if !l.over {
		l.timer.Reset(0)
	}
}

func (c *conn) Close() error {
	l := c.tracker.Load()
	l.update(func() {
		l.window.forget() // the node has taken them back
		l.finish(net.ErrClosed)
	})
	return nil
}
