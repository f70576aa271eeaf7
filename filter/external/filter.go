// Package external runs events through a program in any language, over
// ZeroMQ REQ/REP.
package external

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

// Options is a table under [filters].
type Options struct {
	Address   []transport.Address `key:"address" help:"Where the filter's REP socket is bound: one worker, a pool of them, or the frontend of a reqrep broker. The default is a private Unix socket with command, and otherwise tcp://localhost:2121."`
	TLS       *transport.TLS      `key:"tls" help:"Certificates for a tls:// address."`
	Curve     *curve.Options      `key:"curve" help:"Keys with which to encrypt and authenticate by CurveZMQ."`
	Command   []string            `key:"command" help:"A program and its arguments, to start and keep running, once for each address. It finds its address in SKIDWAY_FILTER_ADDRESS."`
	Condition *filter.Condition   `key:"condition" help:"Which events go to the filter. The others pass by."`
	Field     string              `key:"field" help:"Send only this field, as plain text, and replace it with the reply. Events without it pass by."`
	Batch     int                 `key:"batch" default:"1" min:"1" max:"1000" help:"The most events in one request, a frame each."`
	InFlight  int                 `key:"in_flight" default:"256" min:"1" max:"1000" help:"The most unanswered requests at each address."`
	Timeout   time.Duration       `key:"timeout" default:"30s" min:"1ms" help:"How long a worker may take over one request. Time spent queued does not count."`
	Attempts  int                 `key:"attempts" default:"3" min:"1" help:"How many times an event may by itself time out, kill the worker or draw an invalid reply."`
	OnFailure string              `key:"on_failure" default:"dead_letter" oneof:"dead_letter,drop,pass" help:"What becomes of an event that has used up its attempts."`
}

// Uses returns the addresses of the workers that the node does not start itself.
func (o *Options) Uses() []transport.Use {
	switch {
	case len(o.Command) > 0:
		return nil
	case len(o.Address) == 0:
		return transport.Dialing.Uses(DefaultAddress)
	}
	return transport.Dialing.Uses(o.Address...)
}

// A Failure holds events for the dead letters, as they came to the filter.
type Failure struct {
	Reason string
	Events *event.Batch
}

// ErrClosed is what Process returns once the filter is closed.
var ErrClosed = errors.New("the filter is closed")

// A Filter is the client of one external filter's workers.
type Filter struct {
	// SpareDir, if set before Open, is where a private socket goes if the
	// system's temporary directory will not take it.
	SpareDir string

	options   Options
	link      wire.Config
	field     *event.Ref
	dir       string
	endpoints []*transport.Endpoint // none until Open, if the socket is private
	private   privateDir
	report    *observe.Reporter
	retries   *atomic.Int64
	pool      *reqrep.Pool

	// answered is a frame that a worker has dealt with, kept for probes.
	answered atomic.Pointer[[]byte]
	failed   atomic.Int64 // events so far
	failing  atomic.Bool  // a probe failed, and nothing was answered since

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// counts is what became of one batch. They add up:
// in + splitAdded = out + dropped + droppedOnFailure + deadLettered.
type counts struct {
	in, out, splitAdded, dropped, droppedOnFailure, deadLettered, bypassed, passedOnFailure int
}

func (c *counts) addTo(report *observe.Reporter) {
	for name, n := range map[string]int{
		"events_in": c.in, "events_out": c.out, "split_added": c.splitAdded, "dropped_by_filter": c.dropped,
		"dropped_on_failure": c.droppedOnFailure, "dead_lettered": c.deadLettered, "bypassed": c.bypassed, "passed_on_failure": c.passedOnFailure,
	} {
		report.Counter(name).Add(int64(n))
	}
}

// DefaultAddress is where a worker that Skidway does not start is looked for.
var DefaultAddress = transport.Address{Scheme: "tcp", Host: "localhost", Port: "2121"}

// New checks the options, and does no I/O. The command will run in dir.
func New(o *Options, dir string, report *observe.Reporter) (*Filter, error) {
	addresses := o.Address
	if addresses == nil && len(o.Command) == 0 {
		addresses = []transport.Address{DefaultAddress}
	}
	endpoints, err := transport.Endpoints("address", addresses, o.TLS, transport.Dialing, transport.Streams...)
	if addresses != nil {
		err = errors.Join(err, checkAddresses(endpoints))
	}
	keys, curveErr := o.Curve.Keys()
	if o.Curve != nil && addresses == nil {
		curveErr = option.At("curve", errors.New("needs an `address`; a command's private socket needs no keys"))
	}
	err = errors.Join(err, curveErr)
	if len(o.Command) > 0 && o.Command[0] == "" {
		err = errors.Join(err, option.At("command", errors.New(`names no program; write a list such as ["python3", "filter.py"]`)))
	}
	if err != nil {
		return nil, err
	}
	f := &Filter{options: *o, link: linkConfig(keys), dir: dir, endpoints: endpoints, report: report, pool: reqrep.NewPool(o.InFlight, report)}
	f.retries = report.Counter("retries")
	new(counts).addTo(report) // so that they show from the start
	if o.Field != "" {
		f.field = new(event.NewRef(o.Field))
	}
	f.life, f.stop = context.WithCancel(context.Background())
	return f, nil
}

func checkAddresses(endpoints []*transport.Endpoint) error {
	if len(endpoints) == 0 {
		return option.At("address", errors.New("is empty; name a worker or a broker"))
	}
	seen := map[string]bool{}
	for _, e := range endpoints {
		if seen[e.String()] {
			return option.At("address", fmt.Errorf("has %s twice; name each worker once", e))
		}
		seen[e.String()] = true
	}
	return nil
}

// Open starts the command, if there is one, and starts dialing. It does not
// wait for a worker.
func (f *Filter) Open() error {
	if len(f.endpoints) == 0 {
		if err := f.makePrivateSocket(); err != nil {
			return option.At("command", err)
		}
	}
	for _, endpoint := range f.endpoints {
		l := &workerConn{filter: f, endpoint: endpoint}
		if len(f.options.Command) > 0 {
			l.command = f.newCommand(endpoint.Address)
			started := make(chan error, 1)
			f.running.Go(func() { l.command.supervise(f.life, started) })
			if err := <-started; err != nil {
				return errors.Join(option.At("command", err), f.Close())
			}
		}
		f.running.Go(func() { l.maintain(f.life) })
	}
	return nil
}

func (f *Filter) makePrivateSocket() (err error) {
	places := []string{os.TempDir(), "/tmp"}
	if f.SpareDir != "" {
		places = append(places, f.SpareDir)
	}
	f.private, err = newPrivateDir(places...)
	if err != nil {
		return err
	}
	f.endpoints, err = transport.Endpoints("address", []transport.Address{f.private.address()}, nil, transport.Dialing, "unix")
	return err
}

// Close ends the connections, the command and every Process call.
func (f *Filter) Close() error {
	f.stop()
	f.running.Wait()
	if f.private != "" {
		f.private.remove()
	}
	// The reporter outlives a reload, and the next filter would never heal this.
	if f.failing.Load() {
		f.report.Forget(everyEventFails)
	}
	return nil
}

// Process returns what the filter makes of b, once every event has an answer.
// It only reads b; the caller releases out and the failures' batches. Order,
// ids and origins are kept, and the parts of a split derive their ids from the
// parent's. It is safe for concurrent use, and fails only when ctx ends or the
// filter is closed.
func (f *Filter) Process(ctx context.Context, pass *filter.Pass, b *event.Batch) (out *event.Batch, failed []Failure, err error) {
	if f.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	c := newCall(f, b)
	defer c.end()
	if len(c.items) > 0 {
		f.pool.Submit(c.firstRequests()...)
		select {
		case <-c.done:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-f.life.Done():
			return nil, nil, ErrClosed
		}
	}
	out, failed = c.assemble(b)
	count := c.count
	pass.Count(func() { count.addTo(f.report) })
	return out, failed, nil
}

// Abandon makes dead letters of all of b, which it only reads, whatever
// on_failure says.
func (f *Filter) Abandon(pass *filter.Pass, b *event.Batch, reason string) Failure {
	count := counts{in: b.Len(), deadLettered: b.Len()}
	pass.Count(func() {
		count.addTo(f.report)
		f.report.Warn("events that were waiting for the filter are now dead letters", "cause", reason, "remedy", "`skidway journal replay --dead`")
	})
	return Failure{reason, b.Clone()}
}
