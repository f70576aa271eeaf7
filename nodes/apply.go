package nodes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
)

// inputGrace is how long a stopping input is waited for. One that takes longer
// is held back by a full journal or a silent filter.
const inputGrace = 2 * time.Second

// Reload reads the topology file again and runs what it says. If it fails, the
// node runs on as it was.
func (n *Node) Reload() error {
	if around := n.config.AroundReload; around != nil {
		return around(n.reload)
	}
	return n.reload()
}

func (n *Node) reload() error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.stopping {
		return errStopped
	}
	plan, err := n.loadPlan()
	if err == nil && plan.DataDir != n.Plan().DataDir {
		err = errors.New("the data directory changes only with a restart")
	}
	if err == nil {
		err = n.apply(plan)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reloads.note(err)
	return err
}

// A change is a plan being applied, in two parts. First everything that can fail
// is done beside the running components, none of which is touched, and is undone
// if something does fail. Then commit, which cannot fail, stops what leaves,
// swaps the graph and starts what is new.
type change struct {
	node     *Node
	old, new *graph
	intakes  map[string]*intake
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
	defer n.settleDescriptors()
	if err := n.reserveDescriptors(plan); err != nil {
		return err
	}
	c := &change{node: n, old: n.graph.Load(), new: n.newGraph(plan), intakes: map[string]*intake{}}
	steps := []func() error{c.openJournals, c.planServices, c.bindPorts, c.prepareServices, c.openSteps}
	if n.config.Offline {
		steps = steps[:1]
	}
	for _, step := range steps {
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

func (c *change) openJournals() error {
	n, plan := c.node, c.new.plan
	for _, out := range byName(plan.Outputs) { // in one order, or two starters would hold each other up
		name := out.Name
		if err := durable.MkdirAll(string(plan.DataDir), 0o700); err != nil && !durable.NoSpace(err) {
			return fmt.Errorf("%w; choose another data directory with --data-dir", err)
		}
		out.Queue.FS = n.config.FS
		c.new.outputs[name] = n.outputs[out.Queue.Dir]
		if c.new.outputs[name] == nil {
			j, err := n.openJournal(plan, out)
			if errors.Is(err, journal.ErrLocked) {
				return fmt.Errorf("output %s: %w; give each process its own --data-dir", name, err)
			} else if err != nil {
				return fmt.Errorf("output %s: %w", name, err)
			}
			c.new.outputs[name] = &output{journal: j}
			c.undo = append(c.undo, func() { j.Close() })
		}
	}
	return nil
}

// openSteps keeps the steps that have not changed, with their connections and
// counts, and opens the new filters.
func (c *change) openSteps() error {
	steps := c.new.plan.Steps
	for name, step := range steps {
		if old := c.old.plan.Steps[name]; old != nil && old.Fingerprint == step.Fingerprint {
			step.Pipeline, step.Filter = old.Pipeline, old.Filter
		} else if step.Filter != nil {
			if err := step.Filter.Open(); err != nil {
				return fmt.Errorf("filter %s: %w", name, err)
			}
			c.undo = append(c.undo, func() { step.Filter.Close() })
		}
	}
	return nil
}

// planServices builds the new plan's inputs and brokers, and works out which of
// the running ones leave.
func (c *change) planServices() (err error) {
	n := c.node
	for name, in := range c.new.plan.Inputs {
		c.intakes[name] = n.intakes[name]
		if c.intakes[name] == nil {
			c.intakes[name] = n.startIntake(name, in.Report)
			c.undo = append(c.undo, c.intakes[name].abort)
		}
	}
	c.services, err = planServices(c.new.plan, c.intakes)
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

// commit makes the change. It waits only for the inputs that leave.
func (c *change) commit() {
	n, plan := c.node, c.new.plan
	c.commitPorts()
	early, late := splitByFilters(slices.Concat(c.replaced, c.removed))
	c.stopServices(early)
	for _, out := range plan.Outputs {
		noteJournalDir(plan, out)
	}
	c.swap()
	n.retiring.Go(func() {
		closeFilters(c.old.plan, plan)
		for _, s := range late {
			s.leave()
		}
	})
	for _, s := range c.removed {
		go s.awaitAndForget()
	}
	for _, s := range c.starting {
		n.startService(s)
	}
	n.services, n.removed = c.services, append(n.removed, c.removed...)
	n.findOrphans()
	if !n.config.Offline {
		n.startOverflowReturn(c.new)
	}
	n.serviceEnded.raise()
}

// stopServices lets what they have read pass through the old graph, since the
// new one may have no route for it.
func (c *change) stopServices(leaving []*service) {
	for _, s := range leaving {
		s.leave()
	}
	grace, cancel := context.WithTimeout(context.Background(), inputGrace)
	defer cancel()
	each(leaving, func(s *service) {
		if !slices.Contains(c.removed, s) {
			s.await(grace) // its intake stays, and carries on through the new graph
			return
		}
		s.finish(grace)
	})
}

// swap puts the new graph in the place of the old.
func (c *change) swap() {
	n, plan := c.node, c.new.plan
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, out := range plan.Outputs {
		c.new.dead[name] = n.deadLettersIn(out.DeadQueue, nil)
	}
	for name, step := range plan.Steps {
		if step.Filter != nil {
			c.new.dead[name] = n.deadLettersIn(step.DeadLetters, step.OtherDeadLetters)
		}
	}
	n.intakes = c.intakes
	n.graph.Store(c.new)
	c.swapStages()
	c.old.retire()
}

// closeFilters closes the filters of old that next, which may be nil, lacks.
func closeFilters(old, next *config.Plan) {
	for name, step := range old.Steps {
		if step.Filter != nil && (next == nil || next.Steps[name] == nil || next.Steps[name].Filter != step.Filter) {
			step.Filter.Close()
		}
	}
}

func (c *change) swapStages() {
	n := c.node
	kept := map[*output]bool{}
	for name, plan := range c.new.plan.Outputs {
		out := c.new.outputs[name]
		kept[out], n.outputs[plan.Queue.Dir] = true, out
		out.journal.Configure(plan.Queue)
		previous := out.stage
		if n.config.Offline {
			continue
		}
		if previous != nil && !out.leaving && previous.fingerprint == stageFingerprint(c.new.plan, plan) {
			previous.graph.Store(c.new)
			continue
		}
		n.replaceStage(out, plan)
	}
	for name, out := range c.old.outputs {
		if !kept[out] {
			n.retireOutput(c.old, c.old.plan.Outputs[name].Queue.Dir, out)
		}
	}
}

// replaceStage gives an output a new stage, which starts when the old one has
// its answers. The lock is held.
func (n *Node) replaceStage(out *output, plan *config.Output) {
	previous := out.stage
	if previous != nil {
		previous.stopFeeding()
		n.retiring.Go(func() {
			_, answers, cancel := n.deadlines()
			defer cancel()
			previous.stop(answers)
		})
	}
	out.stage, out.leaving = newStage(n.graph.Load(), plan), false
	go out.stage.run(previous, out.held)
}

// retireOutput lets an output that has left the file deliver what it can, and
// then closes its journal, unless it has come back.
func (n *Node) retireOutput(old *graph, dir string, out *output) {
	s, last := out.stage, *old
	last.ctx, out.leaving = s.ctx, true
	s.graph.Store(&last)
	n.retiring.Go(func() {
		sending, answers, cancel := n.deadlines()
		defer cancel()
		s.drain(sending, false)
		s.stop(answers)
		_ = out.journal.Synced(n.halted) // a failed write would fail all that its input reads later
		n.closeOutput(dir, out, s)
	})
}

// closeOutput closes an output whose last stage has stopped, unless a reload has
// given it another.
func (n *Node) closeOutput(dir string, out *output, last *stage) {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.mu.Lock()
	back := out.stage != last
	if !back {
		delete(n.outputs, dir)
	}
	n.mu.Unlock()
	if back {
		return
	}
	if err := out.journal.Close(); err != nil {
		last.Report.Warn("cannot close the journal", "cause", err.Error())
	}
	// An output of the same name with another journal shares the reporter.
	if n.Plan().Outputs[last.Name] == nil {
		forgetFaults(last.Report)
	}
	n.findOrphans()
}
