package nodes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/config"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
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
	n.mu.Lock()
	defer n.mu.Unlock()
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
	n.reloads.note(err)
	return err
}

// A change is a plan being applied. Whatever can fail is done first, and undone
// if something does.
type change struct {
	node     *Node
	old, new *graph
	intakes  map[string]*intake
	recipes  map[string]recipe
	opened   map[string]runner
	undo     []func()
}

// apply takes the node from its plan to another. The lock is held.
func (n *Node) apply(plan *config.Plan) error {
	c := &change{node: n, old: n.graph.Load(), new: n.newGraph(plan), intakes: map[string]*intake{}, opened: map[string]runner{}}
	for _, step := range []func() error{c.openJournals, c.openSteps, c.openServices} {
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
		if c.new.outputs[name] = n.outputs[out.Queue.Dir]; c.new.outputs[name] == nil {
			j, err := n.openJournal(plan, out)
			if errors.Is(err, journal.ErrLocked) {
				return fmt.Errorf("output %s: %w; give each process its own --data-dir", name, err)
			} else if err != nil {
				return fmt.Errorf("output %s: %w", name, err)
			}
			c.new.outputs[name] = &output{journal: j}
			c.undo = append(c.undo, func() { j.Close() })
			noteJournalDir(plan, out)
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
		} else if step.Filter != nil && !c.node.config.Offline {
			if err := step.Filter.Open(); err != nil {
				return fmt.Errorf("filter %s: %w", name, err)
			}
			c.undo = append(c.undo, func() { step.Filter.Close() })
		}
	}
	return nil
}

// openServices stops the inputs and brokers that change or go, since they may
// hold an address that a new one needs, and opens the new ones.
func (c *change) openServices() error {
	n := c.node
	if n.config.Offline {
		return nil
	}
	for name, in := range c.new.plan.Inputs {
		if c.intakes[name] = n.intakes[name]; c.intakes[name] == nil {
			c.intakes[name] = n.startIntake(name, in.Report)
			c.undo = append(c.undo, c.intakes[name].abort)
		}
	}
	c.recipes = recipes(c.new.plan, c.intakes)

	var leaving []*service
	for title, s := range n.services {
		if next, stays := c.recipes[title]; stays && next.fingerprint == s.fingerprint {
			delete(c.recipes, title)
			continue
		}
		s.stop()
		leaving = append(leaving, s)
		c.undo = append(c.undo, func() { n.restartService(s) })
	}
	grace, cancel := context.WithTimeout(context.Background(), inputGrace)
	defer cancel()
	for _, s := range leaving {
		s.await(grace)
	}
	gone := maps.Clone(n.intakes)
	maps.DeleteFunc(gone, func(name string, _ *intake) bool { return c.intakes[name] != nil })
	n.finishInputs(grace, gone)

	var errs []error
	for title, r := range c.recipes {
		if previous := n.services[title]; previous != nil && !isClosed(previous.done) {
			continue // opened when that ends
		}
		opened, err := r.open()
		if errs = append(errs, err); err == nil {
			c.opened[title] = opened
			c.undo = append(c.undo, func() { opened.Close() })
		}
	}
	return errors.Join(errs...)
}

// restartService brings back what a failed reload had stopped.
func (n *Node) restartService(s *service) {
	var opened runner
	if isClosed(s.done) {
		if s.ended {
			return
		}
		opened, _ = s.open() // failing that, it is tried again and reported
	}
	n.services[s.title] = n.startService(s.recipe, opened, s)
}

// commit swaps in the new graph. It cannot fail and waits for nothing.
func (c *change) commit() {
	n, plan := c.node, c.new.plan
	for name, out := range plan.Outputs {
		c.new.dead[name] = n.deadLettersIn(out.DeadQueue, nil)
	}
	for name, step := range plan.Steps {
		if step.Filter != nil {
			c.new.dead[name] = n.deadLettersIn(step.DeadLetters, step.OtherDeadLetters)
		}
	}
	for name, in := range n.intakes {
		if c.intakes[name] == nil {
			in.abort()
		}
	}
	n.intakes = c.intakes
	n.graph.Store(c.new)
	c.swapStages()
	c.old.retire()
	n.retiring.Go(func() { closeFilters(c.old.plan, plan) })

	services := map[string]*service{}
	for title := range recipes(plan, c.intakes) {
		if r, changed := c.recipes[title]; changed {
			services[title] = n.startService(r, c.opened[title], n.services[title])
		} else if s := n.services[title]; s != nil {
			services[title] = s
		}
	}
	n.services = services
	n.findOrphans()
	n.serviceEnded.raise()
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
		n.mu.Lock()
		defer n.mu.Unlock()
		if out.stage != s {
			return
		}
		delete(n.outputs, dir)
		if err := out.journal.Close(); err != nil {
			s.Report.Warn("cannot close the journal", "cause", err.Error())
		}
		n.findOrphans()
	})
}
