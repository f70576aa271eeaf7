package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/skidway/skidway/internal/config"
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
	n.mu.Lock()
	defer n.mu.Unlock()
	for name := range n.intakes {
		if s := n.services[inputTitle(name)]; s == nil || !isClosed(s.done) || !s.ended {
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
	// One output's pipeline can feed another, so go round until none has written.
	for before := int64(-1); ctx.Err() == nil && n.inputsEnded(); {
		g := n.graph.Load()
		// A purge or replay under way is let finish, and what it wrote is sent.
		if n.editing.Acquire(ctx, 1) != nil {
			return
		}
		written, waiting := g.journalTotals()
		if n.editing.Release(1); written == before && waiting == 0 {
			return
		}
		before = written
		round, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(g.ctx, cancel)
		each(n.stages(), func(s *stage) { s.drain(round, true) })
		stop()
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
	n.mu.Lock()
	if n.stopping {
		n.mu.Unlock()
		return nil
	}
	n.stopping = true
	n.mu.Unlock()
	n.halt()
	sending, answers, cancel := n.deadlines()
	defer cancel()

	for _, s := range n.services {
		s.stop()
	}
	// What inputs have read is in no journal yet, so however short the timeout,
	// they get the time that a healthy disk needs.
	reading, cancelReading := context.WithTimeout(context.Background(), max(n.Plan().DrainTimeout*7/10, inputGrace))
	defer cancelReading()
	n.awaitServices(reading)
	n.finishInputs(reading, n.intakes)
	for _, in := range n.intakes {
		in.abort()
	}
	stages := n.stages()
	each(stages, func(s *stage) { s.drain(sending, false) })
	each(stages, func(s *stage) { s.stop(answers) })
	n.retiring.Wait()

	g := n.graph.Load()
	g.retire()
	closeFilters(g.plan, nil)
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
	n.awaitServices(last)
	return errors.Join(errs...)
}

// finishInputs waits for what stopped inputs have read. When grace ends, what
// filters still hold up becomes dead letters, unless its source can give it again.
func (n *Node) finishInputs(grace context.Context, intakes map[string]*intake) {
	for _, in := range intakes {
		in.flush(grace)
	}
	if !slices.ContainsFunc(byName(n.Plan().Steps), func(s *config.Step) bool { return s.Filter != nil }) {
		return
	}
	last, cancel := context.WithTimeout(context.Background(), inputGrace)
	defer cancel()
	each(byName(intakes), func(in *intake) {
		if p := in.patience.Load(); p != nil {
			p.end()
			n.services[inputTitle(in.name)].await(last)
			in.flush(last)
			in.patience.Store(newPatience()) // the reload may yet fail
		}
	})
}

// A patience ends when filters are no longer waited for.
type patience struct {
	context.Context
	end context.CancelFunc
}

func newPatience() *patience {
	ctx, end := context.WithCancel(context.Background())
	return &patience{ctx, end}
}

func (n *Node) awaitServices(ctx context.Context) {
	for _, s := range n.services {
		s.await(ctx)
	}
}

func (n *Node) reportBacklogs(g *graph) {
	for name, out := range g.outputs {
		if waiting := out.journal.Stats().Events; waiting > 0 && !n.config.Offline {
			n.reporter("output", name).Log.Info("events stay in the journal until the next start", "events", waiting)
		}
	}
}
