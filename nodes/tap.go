package nodes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

// taps are the people watching a node's events.
type taps struct {
	mu  sync.Mutex
	all atomic.Pointer[[]*tap]
}

type tap struct {
	name    string
	samples chan sample
	missed  atomic.Int64
}

type sample struct {
	batch *event.Batch
	later []*filter.Pipeline
}

func (t *taps) change(edit func([]*tap) []*tap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []*tap
	if old := t.all.Load(); old != nil {
		all = slices.Clone(*old)
	}
	all = edit(all)
	t.all.Store(&all)
}

// tap shows b to those who watch name, if they are ready for it. The events
// have these steps ahead of them, and then the routes of source.
func (g *graph) tap(name string, b *event.Batch, steps []string, source string) {
	all := g.taps.all.Load()
	if all == nil || b.Len() == 0 {
		return
	}
	for _, t := range *all {
		if t.name != name {
			continue
		}
		if len(t.samples) < cap(t.samples) {
			select {
			case t.samples <- sample{b.Clone(), g.redactionsAhead(name, steps, source)}:
				continue
			default:
			}
		}
		t.missed.Add(int64(b.Len()))
	}
}

func (g *graph) redactionsAhead(name string, steps []string, source string) []*filter.Pipeline {
	pipelines := g.plan.LaterPipelines(steps, source)
	for _, p := range g.plan.OutputRedactionsAfter(name) {
		if !slices.Contains(pipelines, p) {
			pipelines = append(pipelines, p)
		}
	}
	return pipelines
}

// Tap calls show with the events that leave an input, step or route, or an
// output's pipeline, and match s's query, until ctx ends or show fails.
// They have been through every redact rule that lies between there and the
// senders. The node never waits for show; missed is how many events went by
// since the last call.
func (n *Node) Tap(ctx context.Context, s Selection, show func(b *event.Batch, missed int64) error) error {
	condition, err := s.condition()
	if err != nil {
		return err
	}
	plan := n.Plan()
	known := slices.Concat(slices.Sorted(maps.Keys(plan.Inputs)), slices.Sorted(maps.Keys(plan.Steps)), slices.Sorted(maps.Keys(plan.Outputs)))
	for _, r := range plan.Routes {
		known = append(known, r.Name)
	}
	if !slices.Contains(known, s.Name) {
		return SelectionError{fmt.Errorf("this node has no input, step, route or output `%s`; %s", s.Name, option.Suggest(s.Name, known))}
	}
	t := &tap{name: s.Name, samples: make(chan sample, 8)}
	n.taps.change(func(all []*tap) []*tap { return append(all, t) })
	defer n.taps.change(func(all []*tap) []*tap { return slices.DeleteFunc(all, func(other *tap) bool { return other == t }) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-t.samples:
			filter.Redact(next.batch, next.later...)
			// After redacting, or a query could guess at what is hidden.
			if next.batch.Keep(condition.Match); next.batch.Len() > 0 {
				err = show(next.batch, t.missed.Swap(0))
			}
			if next.batch.Release(); err != nil {
				return err
			}
		}
	}
}
