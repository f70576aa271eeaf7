package external

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/transport"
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

var linkConfig = wire.Config{
	Type:       wire.Dealer,
	MaxSize:    reqrep.MaxMessage + 1, // a broker adds a byte to a worker's reply
	ReadBuffer: 64 << 10,
	KeepAlive:  wire.KeepAlive{Interval: 5 * time.Second, Timeout: 20 * time.Second},
}

// A link keeps one address in the filter's pool.
type link struct {
	filter   *Filter
	endpoint *transport.Endpoint
	command  *command // or nil
	troubled atomic.Bool
}

// maintain dials, and dials again, until ctx ends.
func (l *link) maintain(ctx context.Context) {
	defer l.forget()
	if l.command != nil {
		l.awaitCommand(ctx)
	}
	socket := wire.Socket{
		Config: linkConfig, Endpoints: []*transport.Endpoint{l.endpoint}, Role: transport.Dialing,
		RetryInterval: redialInterval, Report: l.filter.report,
	}
	socket.Run(ctx, func(c *wire.Conn) error {
		if c.Skidway && c.PeerType != wire.Router {
			c.Close()
			l.trouble("it is a broker's backend, which is for workers", "name the broker's frontend in `address`")
			transport.Sleep(ctx, mistakePause)
			return nil
		}
		l.heal()
		connected := time.Now()
		return l.filter.pool.Serve(ctx, c, func(outcome reqrep.Outcome) {
			if outcome != reqrep.Unserved || time.Since(connected) > workersGrace {
				l.observe(outcome)
			}
		})
	})
}

// awaitCommand keeps the refusals of a program that is starting out of the log.
func (l *link) awaitCommand(ctx context.Context) {
	select {
	case <-l.command.settled:
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(ctx, startupGrace)
	defer cancel()
	for backoff := (transport.Backoff{Max: redialInterval / 5}); backoff.Wait(ctx); {
		if c, err := wire.Dial(ctx, l.endpoint, linkConfig); err == nil {
			c.Close()
			return
		}
	}
	if l.command.private != "" && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		l.trouble("the command has not bound its socket", "have it bind SKIDWAY_FILTER_ADDRESS, or set `address` to where it does bind")
	}
}

func (l *link) observe(outcome reqrep.Outcome) {
	switch {
	case outcome == reqrep.Answered:
		l.heal()
		if l.command != nil {
			l.command.answered.Store(true)
		}
	case outcome == reqrep.Unserved:
		l.trouble("the broker has no worker that answers", "events wait; connect a worker to its backend")
	case outcome.Hung() && l.command != nil:
		l.command.restart()
	case outcome.Hung():
		l.trouble("a request took longer than `timeout`", "restart the worker if it is stuck, or raise `timeout`")
	}
}

func (l *link) subject() string { return "the filter at " + l.endpoint.String() }

func (l *link) trouble(cause, remedy string) {
	l.troubled.Store(true)
	l.filter.report.Broken(l.subject(), errors.New(cause), remedy)
}

func (l *link) heal() {
	if l.troubled.Load() && l.troubled.Swap(false) {
		l.filter.report.Healed(l.subject())
	}
}

// forget ends the link's fault when the link itself ends.
func (l *link) forget() {
	if l.troubled.Load() {
		l.filter.report.Forget(l.subject())
	}
}
