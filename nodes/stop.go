package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/output"
)

// Run returns when ctx ends, an input fails, or every input has ended and all
// is delivered. The node has then stopped.
func (n *Node) Run(ctx context.Context) error {
	var failure error
	for running := true; running && failure == nil; {
		select {
		case <-ctx.Done():
			running = false
		case failure = <-n.failure:
		case <-n.serviceEnded:
			if n.inputsEnded() {
				n.deliverAll(ctx)
				running = !n.inputsEnded() // a reload may have added one
			}
		}
	}
	return cmp.Or(failure, n.Stop())
}

// inputsEnded reports whether the node has inputs, and the source of each has run out.
func (n *Node) inputsEnded() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	for name := range n.intakes {
		if s := n.services[inputTitle(name)]; s == nil || s.isRunning() || !s.ended {
			return false
		}
	}
	return len(n.intakes) > 0 && !n.draining.Load()
}

// deliverAll returns when the journals are empty, or ctx ends.
func (n *Node) deliverAll(ctx context.Context) {
	n.changing.Lock()
	intakes := n.intakes
	n.changing.Unlock()
	for _, in := range intakes {
		in.Flush(ctx)
	}
	async.Wait(ctx, n.overflow.Load().Done)
	// One output's pipeline can feed another, so go round until none has written.
	for before := int64(-1); ctx.Err() == nil; {
		// A reload that adds an input after this check ends g, and so the round.
		g := n.router.Graph()
		if !n.inputsEnded() {
			return
		}
		round, cancel := async.UntilEither(ctx, g.Context())
		g.Recover(round)
		g.Flush(round, nil)
		written, waiting, err := n.store.Totals(ctx)
		if err != nil || written == before && waiting == 0 {
			cancel()
			return
		}
		before = written
		async.Each(n.outputs.runners(), func(r *output.Runner) { r.Drain(round, true) })
		cancel()
	}
}

// deadlines divides drain_timeout: most of it for sending, and the last of it
// for answers to what was sent.
func (n *Node) deadlines() (sending, answers context.Context, cancel func()) {
	timeout := n.Plan().DrainTimeout
	answers, cancelAnswers := context.WithTimeout(context.Background(), timeout)
	sending, cancelSending := context.WithTimeout(answers, timeout*7/10)
	return sending, answers, func() { cancelSending(); cancelAnswers() }
}

// Stop stops reading, delivers what it can within drain_timeout, and closes
// everything. Run calls it.
func (n *Node) Stop() error {
	if !n.markStopping() {
		return nil
	}
	sending, answers, cancel := n.deadlines()
	defer cancel()

	n.ports.Close()
	early, late := splitByFilters(byName(n.services))
	for _, s := range early {
		s.leave()
	}
	// What inputs have read is in no journal yet, so however short the timeout,
	// they get the time that a healthy disk needs.
	reading, cancelReading := context.WithTimeout(context.Background(), max(n.Plan().DrainTimeout*7/10, inputGrace))
	defer cancelReading()
	async.Each(early, func(s *service) { s.finish(reading) })
	g := n.router.Graph()
	flushRules(g, nil)
	runners := n.outputs.runners()
	async.Each(runners, func(r *output.Runner) { r.Drain(sending, false) })
	async.Each(runners, func(r *output.Runner) { r.Stop(answers) })
	n.background.Wait()
	<-n.overflow.Load().Done

	g.Retire()
	flushRules(g, nil) // the outputs' pipelines may have fed them more, through streams
	g.Plan.CloseFilters(new(config.Plan))
	g.Plan.ClosePipelines(new(config.Plan))
	for _, s := range late {
		s.leave()
	}
	for _, in := range n.intakes {
		in.Wait()
	}
	for name, j := range g.Outputs {
		if waiting := j.Stats().Events; waiting > 0 {
			g.Plan.Outputs[name].Report.Log.Info("events stay in the journal until the next start", "events", waiting)
		}
	}
	err := n.store.Close()
	// Every receipt has now been called, and inputs need only save their place.
	last, cancelLast := context.WithTimeout(context.Background(), inputGrace)
	defer cancelLast()
	for _, s := range slices.Concat(early, late, n.removed) {
		async.Wait(last, s.done)
	}
	n.endReporting()
	n.descriptors.Shrink(0)
	return err
}

// markStopping waits for a reload under way, and reports whether the node was still
// running. No reload follows it.
func (n *Node) markStopping() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	defer n.beginStop()
	return !n.Stopping()
}

// splitByFilters returns as late the reqrep brokers, which stop after the node's filters
// because those may use them. All other services are early.
func splitByFilters(services []*service) (early, late []*service) {
	for _, s := range services {
		if s.servesFilters() {
			late = append(late, s)
		} else {
			early = append(early, s)
		}
	}
	return early, late
}

// stallGrace is how long a stop waits for a disk or a rule that has stalled, when giving
// up would lose events. It leaves time before Kubernetes kills a pod, after 30 seconds.
const stallGrace = 20 * time.Second

// finish waits for a service that has left for good, and closes its intake.
// What its source cannot give again is waited for past the end of grace: then
// past filters and full journals, and for as long as some of it is being stored.
func (s *service) finish(grace context.Context) {
	in := s.intake
	if in == nil {
		async.Wait(grace, s.done)
		return
	}
	defer in.Abort()
	settle := func(ctx context.Context) bool {
		async.Wait(ctx, s.done)
		return !s.isRunning() && in.Flush(ctx)
	}
	if settle(grace) || !in.StopWaiting() {
		return
	}
	for stored, progressed := s.report.Counter("events"), time.Now(); ; {
		before := stored.Load()
		more, cancel := context.WithTimeout(context.Background(), inputGrace)
		settled := settle(more)
		cancel()
		switch {
		case settled:
			return
		case stored.Load() != before:
			progressed = time.Now()
		case !in.IsStoring() || time.Since(progressed) >= stallGrace:
			return
		}
	}
}
