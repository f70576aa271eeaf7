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
	"github.com/skidway/skidway/nodes/config"
)

// A service is one run of an input or a broker. It is built without I/O, opened
// while a reload can still be refused, and run once its predecessors have ended.
type service struct {
	title       string // "input web"
	kind        string // an input's type, or a broker's topology
	fingerprint string
	report      *observe.Reporter
	intake      *intake // nil for a broker
	endpoints   []*transport.Endpoint
	// build makes the runner. A runner is opened only once.
	build  func() (runner, error)
	runner runner
	opened bool
	// predecessors are the services whose work it carries on.
	predecessors []*service

	stop context.CancelFunc
	done chan struct{}
	// ended says, once done, that its source ran out.
	ended      bool
	forgetting sync.Once
	forgotten  atomic.Bool
}

// A runner is what inputs and brokers have in common.
type runner interface {
	Open() error
	Close() error
}

// planServices builds a plan's inputs and brokers, and returns them by title.
func planServices(plan *config.Plan, intakes map[string]*intake) (map[string]*service, error) {
	var all []*service
	for name, in := range plan.Inputs {
		all = append(all, &service{
			title: inputTitle(name), kind: in.Type, fingerprint: in.Fingerprint, report: in.Report, intake: intakes[name],
			build: func() (runner, error) { return in.New() },
		})
	}
	for name, b := range plan.Brokers {
		all = append(all, &service{
			title: "broker " + name, kind: b.Topology, fingerprint: b.Fingerprint, report: b.Report,
			build: func() (runner, error) { return b.New() },
		})
	}
	byTitle := map[string]*service{}
	for _, s := range all {
		var err error
		if s.runner, err = s.build(); err != nil {
			return nil, s.blame(err)
		}
		if listener, ok := s.runner.(component.Listener); ok {
			s.endpoints = listener.Endpoints()
		}
		byTitle[s.title] = s
	}
	return byTitle, nil
}

func inputTitle(name string) string { return "input " + name }

func (s *service) blame(err error) error {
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
	if stateful, ok := s.runner.(component.Stateful); ok && len(s.predecessors) > 0 {
		return s.blame(stateful.Check())
	}
	return s.open()
}

func (s *service) open() (err error) {
	if s.runner == nil {
		s.runner, err = s.build()
	}
	if err == nil {
		err = s.runner.Open()
	}
	s.opened = err == nil
	if !s.opened {
		s.runner = nil
	}
	return s.blame(err)
}

// discard undoes prepare.
func (s *service) discard() {
	if s.opened {
		s.runner.Close()
		s.opened = false
	}
}

func (s *service) isRunning() bool { return !isClosed(s.done) }

func (s *service) await(ctx context.Context) {
	select {
	case <-s.done:
	case <-ctx.Done():
	}
}

// leave tells s to stop, and lets what it cannot read again use the journals'
// reserve.
func (s *service) leave() {
	s.stop()
	if s.intake != nil {
		s.intake.patience.inputLeaving()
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
		defer n.serviceEnded.raise()
		defer close(s.done)
		s.awaitTurn(ctx)
		if s.intake != nil {
			s.intake.resume(ctx)
		}
		if !s.keepOpening(ctx) {
			return
		}
		err := s.run(ctx)
		switch {
		case err != nil && ctx.Err() == nil:
			n.fail(s.blame(err))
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
		old.await(ctx)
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

// awaitAndForget waits for a service that a reload has taken away, and ends its
// faults. The reporter lives on, and would show them under the next of its name.
func (s *service) awaitAndForget() {
	<-s.done
	s.forgetting.Do(func() { forgetFaults(s.report) })
	s.forgotten.Store(true)
}

func (s *service) isForgotten() bool { return s.forgotten.Load() }

func forgetFaults(report *observe.Reporter) {
	for subject := range report.Troubles() {
		report.Forget(subject)
	}
}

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
	switch r := s.runner.(type) {
	case component.Input:
		err = r.Run(ctx, s.intake)
	case *broker.Broker:
		err = r.Run(ctx)
	}
	return cmp.Or(err, s.runner.Close())
}
