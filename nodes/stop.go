package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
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

func (n *Node) inputsEnded() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	for name := range n.intakes {
		if s := n.services[inputTitle(name)]; s == nil || s.isRunning() || !s.ended {
			return false
		}
	}
	return len(n.intakes) > 0
}

// deliverAll returns when the journals are empty, or ctx ends.
func (n *Node) deliverAll(ctx context.Context) {
	n.mu.Lock()
	intakes := n.intakes
	n.mu.Unlock()
	for _, in := range intakes {
		in.flush(ctx)
	}
	n.awaitOverflow(ctx)
	// One output's pipeline can feed another, so go round until none has written.
	for before := int64(-1); ctx.Err() == nil; {
		// A reload that adds an input after this check ends g, and so the round.
		g := n.graph.Load()
		if !n.inputsEnded() {
			return
		}
		// A purge or replay under way is let finish, and what it wrote is sent.
		if n.editing.Acquire(ctx, 1) != nil {
			return
		}
		written, waiting := g.journalTotals()
		n.editing.Release(1)
		if written == before && waiting == 0 {
			return
		}
		before = written
		round, cancel := untilEither(ctx, g.ctx)
		each(n.stages(), func(s *stage) { s.drain(round, true) })
		cancel()
	}
}

func (n *Node) stages() (all []*stage) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, out := range n.outputs {
		if out.stage != nil && out.stage.feeding.Err() == nil {
			all = append(all, out.stage)
		}
	}
	return all
}

// each runs f on all the items at once.
func each[T any](items []T, f func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { f(item) })
	}
	all.Wait()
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
	if !n.beginStop() {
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
	each(early, func(s *service) { s.finish(reading) })
	stages := n.stages()
	each(stages, func(s *stage) { s.drain(sending, false) })
	each(stages, func(s *stage) { s.stop(answers) })
	n.retiring.Wait()

	g := n.graph.Load()
	g.retire()
	closeFilters(g.plan, nil)
	for _, s := range late {
		s.leave()
	}
	for _, in := range n.intakes {
		<-in.done
	}
	n.reportBacklogs(g)
	var errs []error
	for _, out := range n.outputs {
		errs = append(errs, out.journal.Close())
	}
	for _, v := range n.vaults {
		errs = append(errs, v.close())
	}
	// Every receipt has now been called, and inputs need only save their place.
	last, cancelLast := context.WithTimeout(context.Background(), inputGrace)
	defer cancelLast()
	for _, s := range slices.Concat(early, late, n.removed) {
		s.await(last)
	}
	n.descriptors.Shrink(0)
	return errors.Join(errs...)
}

// beginStop waits for a reload under way, and reports whether the node was
// still running. No reload follows it.
func (n *Node) beginStop() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	wasRunning := !n.stopping
	n.stopping = true
	n.halt()
	return wasRunning
}

// Stopping reports whether the node has begun to stop. It never waits.
func (n *Node) Stopping() bool { return n.halted.Err() != nil }

// splitByFilters divides services into those that stop before the node's
// filters do, and those that stop after them.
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

// finish waits for a service that has left for good, and closes its intake.
// What its source cannot give again is waited for past the end of grace: then
// past filters and full journals, and for as long as some of it is being stored.
func (s *service) finish(grace context.Context) {
	in := s.intake
	if in == nil {
		s.await(grace)
		return
	}
	defer in.abort()
	settle := func(ctx context.Context) bool {
		s.await(ctx)
		return !s.isRunning() && in.flush(ctx)
	}
	if settle(grace) || !in.patience.onlyCopy.Load() {
		return
	}
	in.patience.runOut()
	for stored := s.report.Counter("events"); ; {
		before := stored.Load()
		more, cancel := context.WithTimeout(context.Background(), inputGrace)
		settled := settle(more)
		cancel()
		if settled || stored.Load() == before {
			return
		}
	}
}

func (n *Node) reportBacklogs(g *graph) {
	for name, out := range g.outputs {
		if waiting := out.journal.Stats().Events; waiting > 0 && !n.config.Offline {
			n.reporter("output", name).Log.Info("events stay in the journal until the next start", "events", waiting)
		}
	}
}
