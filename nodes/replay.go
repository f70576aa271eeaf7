package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// Purge removes the events that s picks, and returns how many. It tells
// progress, which may be nil, the count so far.
func (n *Node) Purge(ctx context.Context, s Selection, progress func(int64)) (int64, error) {
	ctx, end, err := n.beginEdit(ctx)
	if err != nil {
		return 0, err
	}
	defer end()
	if !s.DryRun && !s.Dead {
		defer n.pauseStages(s.Name)()
	}
	return n.edit(ctx, s, purging, progress, func(f *Found) error {
		err := f.remove()
		if err == nil && f.State == Waiting {
			n.reporter("output", f.Name).Counter("dropped_purged").Add(int64(f.Events.Len()))
		}
		return err
	})
}

// Replay sends again the dead letters, or the delivered events, that s picks.
// They go through today's pipelines. A dead letter is removed once its new copy
// is synced.
func (n *Node) Replay(ctx context.Context, s Selection, progress func(int64)) (int64, error) {
	ctx, end, err := n.beginEdit(ctx)
	if err != nil {
		return 0, err
	}
	defer end()
	var ids event.Minter
	return n.edit(ctx, s, replaying, progress, func(f *Found) error {
		if s.NewIDs {
			for _, e := range f.Events.All() {
				e.SetID(ids.Next())
			}
		}
		for {
			r := n.graph.Load().newRouting(ctx)
			err := n.openFiltersOffline(f)
			if err == nil {
				err = r.resume(f)
			}
			if err == nil {
				err = r.commitReplay()
			}
			r.release()
			switch {
			case err == nil && f.State == Dead:
				return f.remove()
			case err == nil || n.graph.Load() == r.graph: // else a reload came between
				return err
			}
		}
	})
}

// beginEdit waits for the edit under way. Its context also ends with the node.
func (n *Node) beginEdit(ctx context.Context) (_ context.Context, end func(), err error) {
	if err := n.editing.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.halted, cancel)
	return ctx, func() { stop(); cancel(); n.editing.Release(1) }, nil
}

func (n *Node) edit(ctx context.Context, s Selection, purpose purpose, progress func(int64), change func(*Found) error) (count int64, err error) {
	var stranded error // these hold up no others
	err = n.search(ctx, s, purpose, func(f *Found) error {
		if !s.DryRun {
			if err := change(f); errors.As(err, new(strandedError)) {
				stranded = err
				return nil
			} else if err != nil {
				return err
			}
		}
		if count += int64(f.Events.Len()); progress != nil {
			progress(count)
		}
		return nil
	})
	return count, cmp.Or(err, stranded)
}

// resume takes events up where they stopped: at their output's journal, or at
// the filter that failed on them.
func (r *routing) resume(f *Found) error {
	g := r.graph
	if out := g.outputs[f.Name]; out != nil {
		l := &load{batch: f.Events, journals: []*journal.Journal{out.journal}, priority: f.record.Priority}
		if f.State == Dead {
			l.note = noteReplayed
		}
		r.loads = append(r.loads, l)
		return nil
	}
	b := r.hold(f.Events.Clone())
	r.pass.Resume(b)
	if in := g.plan.Inputs[f.epitaph.Input]; in != nil {
		if rest := f.stepsLeft(in.Pipeline); rest != nil {
			return r.throughInput(in.Name, rest, b, nil)
		}
	}
	for _, routes := range g.routes {
		for _, route := range routes {
			if rest := f.stepsLeft(route.Steps); rest != nil && route.Name == f.epitaph.Route {
				return r.throughRoute(route, rest, b, nil)
			}
		}
	}
	return strandedError(f.epitaph.Input + f.epitaph.Route)
}

// A strandedError names the place of dead letters that have no way back.
type strandedError string

func (e strandedError) Error() string {
	return fmt.Sprintf("some dead letters came from `%s`, which does not use the filter on this node; put it back there to replay them", string(e))
}

// stepsLeft returns the steps from the filter that failed on, or nil.
func (f *Found) stepsLeft(steps []string) []string {
	places := placesOf(f.Name, steps)
	if len(places) == 0 {
		return nil
	}
	return steps[places[max(len(places)-cmp.Or(f.epitaph.Uses, len(places)), 0)]:]
}

func placesOf(name string, steps []string) (places []int) {
	for i, step := range steps {
		if step == name {
			places = append(places, i)
		}
	}
	return places
}

// openFiltersOffline starts the filters of an offline node, which only the
// replay of a filter's dead letters needs.
func (n *Node) openFiltersOffline(f *Found) error {
	plan := n.Plan()
	if !n.config.Offline || n.filtersOpen || plan.Outputs[f.Name] != nil {
		return nil
	}
	n.filtersOpen = true
	for name, step := range plan.Steps {
		if step.Filter != nil {
			if err := step.Filter.Open(); err != nil {
				return fmt.Errorf("filter %s: %w", name, err)
			}
		}
	}
	return nil
}

// pauseStages stops an output, or all of them, so that no purged event is sent
// from memory. It returns the function that starts them again.
func (n *Node) pauseStages(name string) (resume func()) {
	n.mu.Lock()
	g, held := n.graph.Load(), make(chan struct{})
	var paused []*stage
	for own, out := range g.outputs {
		if out.stage != nil && !n.stopping && (name == "" || name == own) {
			paused, out.held = append(paused, out.stage), held
			n.replaceStage(out, g.plan.Outputs[own])
		}
	}
	n.mu.Unlock()
	for _, s := range paused {
		<-s.done
	}
	return func() { close(held) }
}
