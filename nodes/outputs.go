package nodes

import (
	"cmp"
	"sync"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/internal/output"
	"github.com/skidway/skidway/nodes/internal/route"
)

// outputs keeps a runner going for each open journal.
//
// Its lock guards the graph and the map, and is never held while waiting. It
// guarantees that each runner knows of the one before it on the same journal, and
// so waits for it: a journal never has two readers.
type outputs struct {
	node *Node
	held bool // no runner ever sends; it is set before the first starts

	mu    sync.Mutex
	graph *route.Graph
	byDir map[string]*runningOutput // by the journal's directory
}

// A runningOutput outlives its runners, and is forgotten when its journal is closed.
type runningOutput struct {
	runner  *output.Runner // the latest
	resume  chan struct{}  // if not nil, a new runner waits until it is closed
	removed bool           // the output is no longer in the file
}

// switchTo gives each output of g a runner, keeping those that have not changed. It
// returns a function for each output that g lacks, which delivers what it can and
// then closes its journal.
func (o *outputs) switchTo(g *route.Graph) (finishRemoved []func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	old, kept := o.graph, map[string]bool{}
	o.graph = g
	for name, plan := range g.Plan.Outputs {
		out := cmp.Or(o.byDir[plan.Queue.Dir], new(runningOutput))
		kept[plan.Queue.Dir], o.byDir[plan.Queue.Dir] = true, out
		if out.runner == nil || out.removed || !out.runner.MoveTo(g, name) {
			o.restart(out, name)
		}
	}
	for name, plan := range old.Plan.Outputs {
		if dir := plan.Queue.Dir; !kept[dir] {
			out, last := o.byDir[dir], o.byDir[dir].runner
			out.removed = true
			last.Detach()
			finishRemoved = append(finishRemoved, func() { o.finish(last, old.Outputs[name]) })
		}
	}
	return finishRemoved
}

// restart gives an output a new runner, which starts when the old one has its
// answers. The lock is held.
func (o *outputs) restart(out *runningOutput, name string) {
	previous := out.runner
	if previous != nil {
		previous.StopReading()
		o.node.background.Go(func() {
			_, answers, cancel := o.node.deadlines()
			defer cancel()
			previous.Stop(answers)
		})
	}
	if o.held {
		out.resume = make(chan struct{})
	}
	out.runner, out.removed = output.Start(o.graph, name, previous, out.resume), false
}

// finish ends the last runner of a removed output, and closes its journal unless a
// reload has brought the output back.
func (o *outputs) finish(last *output.Runner, j *journal.Journal) {
	n := o.node
	sending, answers, cancel := n.deadlines()
	defer cancel()
	last.Drain(sending, false)
	last.Stop(answers)
	_ = j.Synced(n.running) // a failed write would fail all that its input reads later
	n.changing.Lock()
	defer n.changing.Unlock()
	if !o.forget(last) {
		return
	}
	if err := n.store.CloseOutput(last.Queue.Dir); err != nil {
		last.Report.Warn("cannot close the journal", "cause", err.Error())
	}
	// An output of the same name with another journal shares the reporter.
	if n.Plan().Outputs[last.Name] == nil {
		last.Report.ForgetAll()
	}
	n.store.FindOrphans()
}

// forget reports whether last is still its output's runner, and if so forgets the output.
func (o *outputs) forget(last *output.Runner) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	out := o.byDir[last.Queue.Dir]
	if out == nil || out.runner != last {
		return false
	}
	delete(o.byDir, last.Queue.Dir)
	return true
}

// pause stops an output, or all if name is empty, until resume is called.
func (o *outputs) pause(name string) (resume func()) {
	resumed := make(chan struct{})
	var paused []*output.Runner
	o.mu.Lock()
	for own, plan := range o.graph.Plan.Outputs {
		if out := o.byDir[plan.Queue.Dir]; !o.node.Stopping() && (name == "" || name == own) {
			paused, out.resume = append(paused, out.runner), resumed
			o.restart(out, own)
		}
	}
	o.mu.Unlock()
	for _, runner := range paused {
		runner.Wait()
	}
	return func() { close(resumed) }
}

// runners returns those that have not been told to stop.
func (o *outputs) runners() (all []*output.Runner) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, out := range o.byDir {
		if out.runner.IsReading() {
			all = append(all, out.runner)
		}
	}
	return all
}

func (o *outputs) destinations(journalDir string) []observe.Destination {
	o.mu.Lock()
	defer o.mu.Unlock()
	if out := o.byDir[journalDir]; out != nil {
		return out.runner.Destinations()
	}
	return nil
}
