package external

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

const (
	redialInterval = 250 * time.Millisecond
	// startupGrace is how long a command may take to bind before that is news.
	startupGrace = 10 * time.Second
	// workersGrace is how long a broker that was just reached may have no worker
	// before that is news. It may have started a moment ago.
	workersGrace = 3 * time.Second
	// mistakePause spaces out the complaints about an address that cannot work.
	mistakePause = time.Minute
)

func linkConfig(keys *curve.Keys) wire.Config {
	return wire.Config{
		Type:       wire.Dealer,
		Curve:      keys,
		MaxSize:    reqrep.MaxMessage + 1, // a broker adds a byte to a worker's reply
		ReadBuffer: 64 << 10,
		KeepAlive:  wire.KeepAlive{Interval: 5 * time.Second, Timeout: 20 * time.Second},
	}
}

// A workerConn keeps one address in the filter's pool.
type workerConn struct {
	filter   *Filter
	endpoint *transport.Endpoint
	command  *command // or nil
	faulty   atomic.Bool
}

// maintain dials, and dials again, until ctx ends.
func (l *workerConn) maintain(ctx context.Context) {
	defer l.forget()
	if l.command != nil {
		l.awaitCommand(ctx)
	}
	socket := wire.Socket{
		Config: l.filter.link, Listeners: transport.Listeners{Wanted: []*transport.Endpoint{l.endpoint}},
		RetryInterval: redialInterval, Report: l.filter.report,
	}
	socket.Run(ctx, func(c *wire.Conn) error {
		if c.Skidway && c.PeerType != wire.Router {
			c.Close()
			l.reportFault("it is a broker's backend, which is for workers", "name the broker's frontend in `address`")
			async.Sleep(ctx, mistakePause)
			return nil
		}
		l.clearFault()
		connected := time.Now()
		return l.filter.pool.Serve(ctx, c, func(outcome reqrep.Outcome) {
			if outcome != reqrep.Unserved || time.Since(connected) > workersGrace {
				l.observe(outcome)
			}
		})
	})
}

// awaitCommand keeps the refusals of a program that is starting out of the log.
func (l *workerConn) awaitCommand(ctx context.Context) {
	async.Wait(ctx, l.command.settled)
	ctx, cancel := context.WithTimeout(ctx, startupGrace)
	defer cancel()
	for backoff := (transport.Backoff{Max: redialInterval / 5}); backoff.Wait(ctx); {
		if c, err := wire.Dial(ctx, l.endpoint, l.filter.link); err == nil {
			c.Close()
			return
		}
	}
	if l.command.private != "" && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		l.reportFault("the command has not bound its socket", "have it bind SKIDWAY_FILTER_ADDRESS, or set `address` to where it does bind")
	}
}

func (l *workerConn) observe(outcome reqrep.Outcome) {
	switch {
	case outcome == reqrep.Answered:
		l.clearFault()
		if l.command != nil {
			l.command.answered.Store(true)
		}
	case outcome == reqrep.Unserved:
		l.reportFault("the broker has no worker that answers", "events wait; connect a worker to its backend")
	case outcome.Hung() && l.command != nil:
		l.command.hung.Raise()
	case outcome.Hung():
		l.reportFault("a request took longer than `timeout`", "restart the worker if it is stuck, or raise `timeout`")
	}
}

func (l *workerConn) subject() string { return "the filter at " + l.endpoint.String() }

func (l *workerConn) reportFault(cause, remedy string) {
	l.faulty.Store(true)
	l.filter.report.Broken(l.subject(), errors.New(cause), remedy)
}

func (l *workerConn) clearFault() {
	if l.faulty.Load() && l.faulty.Swap(false) {
		l.filter.report.Healed(l.subject())
	}
}

// forget ends the link's fault when the link itself ends.
func (l *workerConn) forget() {
	if l.faulty.Load() {
		l.filter.report.Forget(l.subject())
	}
}
