package nodes

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/route"
	"github.com/skidway/skidway/nodes/store"
)

// inputGrace is how long a stopping input is waited for. One that takes longer
// is held back by a full journal or a silent filter.
const inputGrace = 2 * time.Second

// Reload reads the topology again and runs what it says. If it fails, the node runs
// on as it was.
func (n *Node) Reload() error { return n.Apply(nil) }

// Apply is Reload with this topology in place of the file, now and for later reloads.
// Nil stands for the one in use.
func (n *Node) Apply(topology []byte) error {
	if around := n.config.AroundReload; around != nil {
		return around(func() error { return n.reload(topology) })
	}
	return n.reload(topology)
}

func (n *Node) reload(topology []byte) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.Stopping() {
		return store.ErrStopped
	}
	if topology == nil {
		topology = n.topology
	}
	plan, err := n.loadPlan(topology)
	if err == nil && plan.DataDir != n.Plan().DataDir {
		err = errors.New("the data directory changes only with a restart")
	}
	if err == nil {
		err = n.apply(plan)
	}
	status := *n.reloads.Load()
	if err != nil {
		status.Rejected, status.Error = status.Rejected+1, err.Error()
	} else {
		status.Applied, status.Error, n.topology = status.Applied+1, "", topology
	}
	n.reloads.Store(&status)
	return err
}

// A change is a plan being applied, in two parts. First everything that can fail
// is done beside the running components, none of which is touched, and is undone
// if something does fail. Then commit, which cannot fail, stops what leaves,
// switches the graph and starts what is new.
type change struct {
	node      *Node
	old, next *config.Plan
	journals  *store.Journals
	intakes   map[string]*route.Intake
	// services are all that the new plan has, by title, and starting those of
	// them that are not running yet.
	services map[string]*service
	starting []*service
	// replaced and removed are the running services that leave, with and without
	// a successor of the same name.
	replaced, removed []*service
	ports             *transport.PortChange
	metrics           net.Listener // if they move
	undo              []func()
}

// apply takes the node from its plan to another. The changing lock is held.
func (n *Node) apply(plan *config.Plan) error {
	defer func() { n.descriptors.Shrink(descriptorsFor(n.Plan())) }()
	if err := n.descriptors.Grow(descriptorsFor(plan)); err != nil {
		return err
	}
	c := &change{node: n, old: n.Plan(), next: plan, intakes: map[string]*route.Intake{}}
	openSteps := func() error { return plan.OpenSteps(c.old) }
	for _, step := range []func() error{c.openJournals, c.planServices, c.bindPorts, c.prepareServices, openSteps} {
		if err := step(); err != nil {
			for _, undo := range slices.Backward(c.undo) {
				undo()
			}
			return err
		}
	}
	c.commit()
	return nil
}

func (c *change) openJournals() (err error) {
	c.journals, err = c.node.store.Open(c.next)
	if err == nil {
		c.undo = append(c.undo, func() { c.node.store.Discard(c.journals) })
	}
	return err
}

// planServices builds the new plan's inputs and brokers, and works out which of
// the running ones leave.
func (c *change) planServices() (err error) {
	n := c.node
	for name, in := range c.next.Inputs {
		if n.isStoppedByDrain(in) {
			continue
		}
		c.intakes[name] = n.intakes[name]
		if c.intakes[name] == nil {
			c.intakes[name] = n.router.StartIntake(name, in.Report)
			c.undo = append(c.undo, c.intakes[name].Abort)
		}
	}
	c.services, err = planServices(c.next, c.intakes, n.config.Rescue != nil)
	if err != nil {
		return err
	}
	for title, old := range n.services {
		switch next := c.services[title]; {
		case next == nil:
			c.removed = append(c.removed, old)
		case next.fingerprint == old.fingerprint:
			c.services[title] = old
		default:
			c.replaced = append(c.replaced, old)
			next.predecessors = []*service{old}
		}
	}
	n.removed = slices.DeleteFunc(n.removed, (*service).isForgotten)
	for _, s := range byName(c.services) {
		if s == n.services[s.title] {
			continue
		}
		c.starting = append(c.starting, s)
		for _, old := range slices.Concat(n.removed, c.removed) {
			if s.mayFollow(old) {
				s.predecessors = append(s.predecessors, old)
			}
		}
	}
	return nil
}

func (c *change) prepareServices() error {
	var errs []error
	for _, s := range c.starting {
		errs = append(errs, s.prepare())
		c.undo = append(c.undo, s.discard)
	}
	return errors.Join(errs...)
}

// commit makes the change. It waits only for the inputs and rules that leave.
func (c *change) commit() {
	n := c.node
	c.commitPorts()
	early, late := splitByFilters(slices.Concat(c.replaced, c.removed))
	c.stopServices(early)

	old := n.router.Graph()
	n.store.Use(c.journals)
	next := n.router.Switch()
	finishRemoved := n.outputs.switchTo(next)
	old.Retire()
	flushRules(old, next)
	c.next.ForgetRedactedLabels(c.old)
	n.background.Go(func() { next.Tick(n.running) })
	n.background.Go(func() { next.Recover(n.running) })
	n.background.Go(func() {
		c.old.CloseFilters(c.next)
		for _, s := range late {
			s.leave()
		}
		async.Each(finishRemoved, func(finish func()) { finish() })
		c.old.ClosePipelines(c.next)
	})

	for _, s := range c.removed {
		go s.awaitAndForget()
	}
	for _, s := range c.starting {
		n.startService(s)
	}
	n.intakes, n.services, n.removed = c.intakes, c.services, append(n.removed, c.removed...)
	n.store.FindOrphans()
	n.overflow.Store(next.ReturnOverflow(n.running, n.overflow.Load()))
	n.switchReporting(c.next.Reporting)
	n.serviceEnded.Raise()
}

// flushRules stores the events held by the rules of old that next, which may be nil,
// does not have.
func flushRules(old, next *route.Graph) {
	grace, cancel := context.WithTimeout(context.Background(), inputGrace)
	defer cancel()
	old.Flush(grace, next)
}

// stopServices lets what they have read pass through the old graph, since the
// new one may have no route for it.
func (c *change) stopServices(leaving []*service) {
	for _, s := range leaving {
		s.leave()
	}
	grace, cancel := context.WithTimeout(context.Background(), inputGrace)
	defer cancel()
	async.Each(leaving, func(s *service) {
		if !slices.Contains(c.removed, s) {
			async.Wait(grace, s.done) // its intake stays, and carries on through the new graph
			return
		}
		s.finish(grace)
	})
}
