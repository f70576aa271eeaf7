package nodes

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/nodes/component"
)

type linkState int

const (
	connecting linkState = iota // and not yet known to be failing
	up
	down
)

// A link keeps one connection to one destination.
type link struct {
	stage *stage
	to    *component.Destination // nil if the sender has its own idea of where
	name  string
	wake  signal
	tally *DestinationStatus // shared by the destination's links

	// These are guarded by the stage's lock.
	state      linkState
	suspect    bool // its last delivery failed, so a connection proves little
	worked     bool // this connection has delivered something
	cancel     context.CancelCauseFunc
	next       *delivery   // assigned, and not yet passed to Send
	busy       bool        // from assignment until Send returns
	open       []*delivery // unanswered, oldest first
	openEvents int
	flush      bool
	lastReady  time.Time
	served     float64 // events sent, over weight
}

// A flusher holds answers back for a while, and can be told not to.
type flusher interface{ Flush() }

func (l *link) run(sender component.Sender) {
	s := l.stage
	backoff := transport.Backoff{Max: s.RetryInterval}
	for s.feeding.Err() == nil {
		err := l.serve(sender)
		s.mu.Lock()
		asked, _ := errors.AsType[component.RetryAfter](err)
		// A peer may close a connection that worked, as when it is idle. That is
		// no outage unless the next one fails too.
		quiet := l.worked && asked.Wait == 0 && !errors.Is(err, errLate)
		if l.worked {
			backoff.Reset()
		}
		if l.state, l.worked = down, false; quiet {
			l.state = connecting
		} else if len(l.open) > 0 {
			l.suspect = true
		}
		for _, d := range l.open {
			d.takeBack()
		}
		l.open, l.openEvents, l.next, l.busy = nil, 0, nil, false
		s.assign()
		s.mu.Unlock()
		if !quiet && s.feeding.Err() == nil {
			s.Report.Broken(l.name, err, "events wait in the journal; check that the destination is up and the settings are right")
			transport.Sleep(s.feeding, max(backoff.Next(), asked.Wait))
		}
	}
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
	l.tally.Connects++
	if !l.suspect {
		s.Report.Healed(l.name)
	}
	s.assign()
	s.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.wake:
		}
		s.mu.Lock()
		d, flush := l.next, l.flush
		l.next, l.flush = nil, false
		s.mu.Unlock()
		if d != nil && ctx.Err() == nil {
			l.send(ctx, conn, d)
		} else if f, ok := conn.(flusher); ok && flush {
			f.Flush()
		}
	}
}

func (l *link) send(ctx context.Context, conn component.Conn, d *delivery) {
	s, p := l.stage, d.parcel
	err := p.unpack()
	bytes := 0
	if err == nil {
		err = conn.Send(ctx, d)
		if bytes = len(p.record); p.payloads != nil {
			bytes = len(p.payloads.lines)
		}
		s.mu.Lock()
		keep := !d.over
		s.mu.Unlock()
		p.pack(keep)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.tally.Bytes += int64(bytes)
	if l.busy = false; err != nil {
		l.fail(err)
	}
	s.assign()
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
	l.open = slices.DeleteFunc(l.open, func(other *delivery) bool { return other == d })
	l.openEvents -= d.count
	l.tally.observeAnswer(time.Since(d.sent))
	if l.worked = true; l.suspect {
		l.suspect = false
		l.stage.Report.Healed(l.name)
	}
	l.stage.assign()
}
