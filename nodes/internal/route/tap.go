package route

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/store"
)

// A tap is one who watches the events at a name.
type tap struct {
	name    string
	samples chan sample
	missed  atomic.Int64
}

type sample struct {
	batch *event.Batch
	later []*filter.Pipeline
}

// Show gives a copy of b to the taps on name, if they are ready for it. The events
// have these steps ahead of them, and then the routes of source.
func (g *Graph) Show(name string, b *event.Batch, steps []string, source string) {
	for key := range g.router.taps.Range {
		t := key.(*tap)
		if t.name != name || b.Len() == 0 {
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
	r.taps.Store(t, nil)
	defer r.taps.Delete(t)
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
