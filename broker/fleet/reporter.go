package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/version"
)

const (
	// mostCalls is how many calls a node serves at once through one broker.
	mostCalls = 32
	// farewellTimeout is the most that the last report delays a stop.
	farewellTimeout = time.Second
)

// A Reporter keeps a process in touch with its fleet brokers. Nothing else in the process
// ever waits for it.
type Reporter struct {
	Brokers []*transport.Endpoint
	// Name is used where the process has no certificate.
	Name, Instance string
	// Describe returns the process's report. The Reporter adds the host, the version and the rates.
	Describe func() Report
	// Serve answers an operator's call until ctx ends. If it is nil, calls are closed.
	Serve  func(ctx context.Context, conn net.Conn, operator string)
	Report *observe.Reporter
}

// Run reports until ctx ends, and then once more.
func (r *Reporter) Run(ctx context.Context) {
	async.Each(r.Brokers, func(broker *transport.Endpoint) {
		subject := "fleet broker " + broker.String()
		defer r.Report.Forget(subject)
		backoff := transport.Backoff{Max: 2 * time.Second}
		for more := true; more; more = backoff.Wait(ctx) {
			conn, _, err := ask(ctx, broker, request{Verb: verbReport, Caller: r.Name, Instance: r.Instance})
			if err == nil {
				r.Report.Healed(subject)
				began := time.Now()
				err = r.report(ctx, broker, conn)
				if time.Since(began) > silentAfter {
					backoff.Reset()
				}
			}
			if ctx.Err() == nil {
				r.Report.Broken(subject, err, "events flow as before; it is dialed again until it answers")
			}
		}
	})
}

func (r *Reporter) report(ctx context.Context, broker *transport.Endpoint, conn *transport.Conn) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	connected, disconnect := context.WithCancelCause(ctx)
	defer disconnect(nil)
	defer conn.Abort()
	calls.Go(func() { disconnect(r.takeCalls(connected, broker, conn, &calls)) })
	defer context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Now().Add(farewellTimeout)) })()
	host, _ := os.Hostname() // without it, the member goes by its name alone
	addresses, ownVersion := sync.OnceValue(hostAddresses), version.Number()
	var rates rates
	write := func(timeout time.Duration) error {
		report := r.Describe()
		report.Host, report.Version = host, ownVersion
		if slices.ContainsFunc(report.Components, Component.listens) {
			report.Addresses = addresses()
		}
		rates.fill(report.Components)
		_ = conn.SetWriteDeadline(time.Now().Add(timeout)) // the write reports a closed socket
		return send(conn, report)
	}
	for more := true; more; more = async.SleepToTick(connected, ReportInterval) {
		if err := write(answerTimeout); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return cmp.Or(write(farewellTimeout), conn.Close())
	}
	return context.Cause(connected)
}

func (c Component) listens() bool {
	return slices.ContainsFunc(c.Ports, func(p Port) bool { return p.Listens })
}

func hostAddresses() (all []string) {
	networks, _ := net.InterfaceAddrs() // without them, links are found by name and port
	for _, network := range networks {
		if ip, ok := network.(*net.IPNet); ok && ip.IP.IsGlobalUnicast() {
			all = append(all, ip.IP.String())
		}
	}
	return all[:min(len(all), 16)]
}

// takeCalls accepts the broker's invitations until the connection fails.
func (r *Reporter) takeCalls(ctx context.Context, broker *transport.Endpoint, conn *transport.Conn, calls *sync.WaitGroup) error {
	for open := make(chan struct{}, mostCalls); ; {
		var invited invitation
		if err := receive(conn, 2*maxRequest, &invited); errors.Is(err, io.EOF) {
			return errors.New("it closed the connection")
		} else if err != nil {
			return err
		}
		select {
		case open <- struct{}{}:
		default:
			r.Report.Warn("refused an operator's call: too many are open", "operator", invited.Operator, "limit", mostCalls)
			continue
		}
		calls.Go(func() {
			defer func() { <-open }()
			call, _, err := ask(ctx, broker, request{Verb: verbAccept, Caller: r.Name, Token: invited.Token})
			if err != nil {
				return // the operator is told by the broker
			}
			defer call.Close()
			if r.Serve != nil {
				r.Serve(ctx, call, invited.Operator)
			}
		})
	}
}

// rates remembers the components' counts from one report to the next.
type rates struct {
	at     time.Time
	events map[[2]string]int64
}

func (r *rates) fill(components []Component) {
	now, events := time.Now(), make(map[[2]string]int64, len(components))
	for i, c := range components {
		key := [2]string{c.Kind, c.Name}
		events[key] = c.Events
		if before, known := r.events[key]; known {
			components[i].Rate = float64(max(c.Events-before, 0)) / now.Sub(r.at).Seconds()
		}
	}
	r.at, r.events = now, events
}
