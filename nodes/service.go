package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/route"
)

// A service is one run of an input or a broker. It is built without I/O, opened
// while a reload can still be refused, and run once its predecessors have ended.
type service struct {
	title       string // "input web"
	kind        string // an input's type, or a broker's topology
	fingerprint string
	report      *observe.Reporter
	intake      *route.Intake // nil for a broker
	endpoints   []*transport.Endpoint
	// build makes the component, which can be opened only once.
	build     func() (opener, error)
	component opener
	opened    bool
	// predecessors are the services whose work it carries on.
	predecessors []*service

	stop context.CancelFunc
	done chan struct{}
	// ended says, once done, that its source ran out.
	ended      bool
	forgetting sync.Once
	forgotten  atomic.Bool
}

// An opener is what inputs and brokers have in common.
type opener interface {
	Open() error
	Close() error
}

// planServices builds a plan's brokers and those of its inputs that have an intake, and
// returns them by title. A rescue needs only the brokers that filters may depend on.
func planServices(plan *config.Plan, intakes map[string]*route.Intake, rescue bool) (map[string]*service, error) {
	var all []*service
	for name := range intakes {
		in := plan.Inputs[name]
		all = append(all, &service{
			title: inputTitle(name), kind: in.Type, fingerprint: in.Fingerprint, report: in.Report, intake: intakes[name],
			build: func() (opener, error) { return in.New() },
		})
	}
	for name, b := range plan.Brokers {
		if rescue && b.Topology != "reqrep" {
			continue
		}
		all = append(all, &service{
			title: "broker " + name, kind: b.Topology, fingerprint: b.Fingerprint, report: b.Report,
			build: func() (opener, error) { return b.New() },
		})
	}
	byTitle := map[string]*service{}
	for _, s := range all {
		built, err := s.build()
		if err != nil {
			return nil, s.named(err)
		}
		s.component = built
		if listener, ok := s.component.(component.Listener); ok {
			s.endpoints = listener.Endpoints()
		}
		byTitle[s.title] = s
	}
	return byTitle, nil
}

func inputTitle(name string) string { return "input " + name }

// named puts the service's title before an error.
func (s *service) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.title, err)
}

// servesFilters reports whether s is a broker that the node's own filters may
// depend on, and which must therefore outlast them.
func (s *service) servesFilters() bool { return s.intake == nil && s.kind == "reqrep" }

// mayFollow reports whether s may be a removed service come back: under the same
// name, or as an input of the same type under a new one.
func (s *service) mayFollow(removed *service) bool {
	return s.title == removed.title || s.intake != nil && removed.intake != nil && s.kind == removed.kind
}

// prepare does all that can fail without disturbing a predecessor.
func (s *service) prepare() error {
	if stateful, ok := s.component.(component.Stateful); ok && len(s.predecessors) > 0 {
		return s.named(stateful.Check())
	}
	return s.open()
}

func (s *service) open() (err error) {
	if s.component == nil {
		s.component, err = s.build()
	}
	if err == nil {
		err = s.component.Open()
	}
	s.opened = err == nil
	if !s.opened {
		s.component = nil
	}
	return s.named(err)
}

// discard undoes prepare.
func (s *service) discard() {
	if s.opened {
		s.component.Close()
		s.opened = false
	}
}

func (s *service) isRunning() bool { return !async.IsClosed(s.done) }

// leave tells s to stop, and lets what it cannot read again use the journals'
// reserve.
func (s *service) leave() {
	s.stop()
	if s.intake != nil {
		s.intake.InputStopping()
	}
}

// startService runs s once its predecessors have settled their last batches.
func (n *Node) startService(s *service) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.done = stop, make(chan struct{})
	if !s.opened && !slices.ContainsFunc(s.predecessors, (*service).isRunning) {
		s.awaitPredecessors()
		_ = s.open() // so that it is open when the reload returns; keepOpening reports a failure
	}
	go func() {
		defer n.serviceEnded.Raise()
		defer close(s.done)
		s.awaitTurn(ctx)
		if s.intake != nil {
			s.intake.InputStarting(ctx)
		}
		if !s.keepOpening(ctx) {
			return
		}
		err := s.run(ctx)
		switch {
		case err != nil && ctx.Err() == nil:
			n.fail(s.named(err))
		case err != nil:
			s.report.Warn("did not stop cleanly", "cause", err.Error())
		}
		s.ended = err == nil && ctx.Err() == nil
	}()
}

// awaitTurn waits for the predecessors. One that is held back may take long, so
// if s is told to leave meanwhile, it gives up its sockets at once.
func (s *service) awaitTurn(ctx context.Context) {
	for _, old := range s.predecessors {
		async.Wait(ctx, old.done)
	}
	if slices.ContainsFunc(s.predecessors, (*service).isRunning) {
		s.discard()
	}
	s.awaitPredecessors()
}

func (s *service) awaitPredecessors() {
	for _, old := range s.predecessors {
		old.awaitAndForget()
	}
	s.predecessors = nil
}

// awaitAndForget waits for a service that a reload has taken away, and ends its faults.
func (s *service) awaitAndForget() {
	<-s.done
	s.forgetting.Do(s.report.ForgetAll)
	s.forgotten.Store(true)
}

func (s *service) isForgotten() bool { return s.forgotten.Load() }

// keepOpening reports whether s was opened before ctx ended. Only a Stateful
// input is still closed here, and its Check has passed.
func (s *service) keepOpening(ctx context.Context) bool {
	defer s.report.Forget("start")
	for backoff := (transport.Backoff{Max: 2 * time.Second}); !s.opened && ctx.Err() == nil; {
		if err := s.open(); err != nil {
			s.report.Broken("start", err, "correct the topology file")
			backoff.Wait(ctx)
		}
	}
	if s.opened {
		s.report.Healed("start")
	}
	return s.opened
}

func (s *service) run(ctx context.Context) (err error) {
	switch r := s.component.(type) {
	case component.Input:
		err = r.Run(ctx, s.intake)
	case *broker.Broker:
		err = r.Run(ctx)
	}
	return cmp.Or(err, s.component.Close())
}
