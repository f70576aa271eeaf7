package lumberjack

import (
	"time"

	"github.com/skidway/skidway/component/transport"
)

// mostSteps bounds how far a connection is read ahead of its acknowledgements.
const mostSteps = 64

// A step is the opening of a window, or some of its events being submitted.
type step struct {
	// version is set when a window opens.
	version  byte
	sequence int
	// closes says that the window is complete; an empty one is as it opens.
	closes bool
	stored <-chan error
}

// An acknowledger writes everything that an input says to one sender.
//
// A v1 sender takes any acknowledgement, whatever its number, to mean its whole
// window. So only v2 senders get partial ones and keep-alives.
type acknowledger struct {
	steps             chan step
	conn              *transport.Conn
	interval, timeout time.Duration

	version byte
	// keepAlive runs while a v2 window is open.
	keepAlive *time.Timer
	failed    bool
}

func newAcknowledger(conn *transport.Conn, interval, timeout time.Duration) *acknowledger {
	a := &acknowledger{steps: make(chan step, mostSteps), conn: conn, interval: interval, timeout: timeout}
	a.keepAlive = time.NewTimer(interval)
	a.keepAlive.Stop()
	return a
}

// run returns when steps is closed and every receipt has come.
func (a *acknowledger) run() {
	defer a.keepAlive.Stop()
	for {
		next, ok := await(a, a.steps)
		switch {
		case !ok:
			return
		case next.stored == nil:
			a.version = next.version
			if a.version == version2 && next.closes { // a probe
				a.write(0)
			}
		default:
			if err, _ := await(a, next.stored); err != nil {
				a.fail()
			} else if next.closes || a.version == version2 {
				a.write(next.sequence)
			}
		}
		if a.version == version2 && !next.closes {
			a.keepAlive.Reset(a.interval)
		} else {
			a.keepAlive.Stop()
		}
	}
}

// await receives from c, sending keep-alives meanwhile.
func await[T any](a *acknowledger, c <-chan T) (T, bool) {
	for {
		select {
		case value, ok := <-c:
			return value, ok
		case <-a.keepAlive.C:
			a.write(0)
			a.keepAlive.Reset(a.interval)
		}
	}
}

func (a *acknowledger) write(sequence int) {
	if a.failed {
		return
	}
	if err := a.conn.WriteWithin(appendHeader(make([]byte, 0, headerSize), a.version, frameAck, sequence), a.timeout); err != nil {
		a.fail()
	}
}

// fail ends the connection: acknowledgements are cumulative, so none may follow
// one that was left out.
func (a *acknowledger) fail() {
	a.failed = true
	a.conn.Abort()
}
