package route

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
	"github.com/skidway/skidway/nodes/store"
)

// taps are those who watch a node's events. The list is replaced and never changed,
// so that routing reads it without the lock, which only keeps two changes apart.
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

// Show gives a copy of b to the taps on name, if they are ready for it. The events
// have these steps ahead of them, and then the routes of source.
func (g *Graph) Show(name string, b *event.Batch, steps []string, source string) {
	all := g.router.taps.all.Load()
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

func (g *Graph) redactionsAhead(name string, steps []string, source string) []*filter.Pipeline {
	pipelines := g.Plan.LaterPipelines(steps, source)
	for _, p := range g.Plan.OutputRedactionsAfter(name) {
		if !slices.Contains(pipelines, p) {
			pipelines = append(pipelines, p)
		}
	}
	return pipelines
}

// Tap is nodes.Node.Tap.
func (r *Router) Tap(ctx context.Context, s store.Selection, show func(b *event.Batch, missed int64) error) error {
	condition, err := s.Condition()
	if err != nil {
		return err
	}
	plan := r.Graph().Plan
	known := slices.Concat(slices.Sorted(maps.Keys(plan.Inputs)), slices.Sorted(maps.Keys(plan.Steps)), slices.Sorted(maps.Keys(plan.Outputs)))
	for _, route := range plan.Routes {
		known = append(known, route.Name)
	}
	if !slices.Contains(known, s.Name) {
		return store.SelectionError(fmt.Sprintf("this node has no input, step, route or output `%s`; %s", s.Name, option.Suggest(s.Name, known)))
	}
	t := &tap{name: s.Name, samples: make(chan sample, 8)}
	r.taps.change(func(all []*tap) []*tap { return append(all, t) })
	defer r.taps.change(func(all []*tap) []*tap { return slices.DeleteFunc(all, func(other *tap) bool { return other == t }) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-t.samples:
			filter.Redact(next.batch, next.later...)
			// After redacting, or a query could guess at what is hidden.
			next.batch.Keep(condition.Match)
			if next.batch.Len() > 0 {
				err = show(next.batch, t.missed.Swap(0))
			}
			next.batch.Release()
			if err != nil {
				return err
			}
		}
	}
}
