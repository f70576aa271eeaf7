package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/store"
)

// mostAtOnce is how many nodes are searched at a time.
const mostAtOnce = 16

// A Group makes the same call to several nodes. One that fails holds up no other.
type Group struct {
	Members []Member
	// LeftOut is why some nodes that should be among the members are not. Each call that
	// otherwise succeeds ends with it, since its result is not whole.
	LeftOut error
}

// A Member is one node of a Group.
type Member struct {
	Name string
	*Client
}

// each calls do for every member, so many at a time. Only the callers of alone overlap.
func (g *Group) each(ctx context.Context, atOnce int, do func(m Member, alone func(func() error) error) error) error {
	var mu sync.Mutex
	var callersFailure error // ends the calls to all nodes
	alone := func(f func() error) error {
		mu.Lock()
		defer mu.Unlock()
		if callersFailure == nil {
			callersFailure = f()
		}
		return callersFailure
	}
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	errs := make([]error, len(g.Members))
	for i, m := range g.Members {
		calls.Go(func() error {
			defer m.Close()
			if err := do(m, alone); err != nil && ctx.Err() == nil {
				errs[i] = fmt.Errorf("%s: %w", m.Name, err)
			}
			return nil
		})
	}
	_ = calls.Wait() // none fails
	if err := cmp.Or(callersFailure, context.Cause(ctx)); err != nil {
		return err
	}
	return errors.Join(append(errs, g.LeftOut)...)
}

// Search searches all the nodes. With a limit it asks one after another.
func (g *Group) Search(ctx context.Context, s store.Selection, visit func(*store.Found) error) error {
	atOnce, limited := mostAtOnce, s.Limit > 0
	if limited {
		atOnce = 1
	}
	left := s.Limit
	return g.each(ctx, atOnce, func(m Member, alone func(func() error) error) error {
		own := s
		if limited {
			own.Limit = left
		}
		if limited && own.Limit == 0 {
			return nil
		}
		return m.Search(ctx, own, func(f *store.Found) error {
			return alone(func() error {
				f.Node, left = m.Name, left-int64(f.Events.Len())
				return visit(f)
			})
		})
	})
}

// Edit edits one node after another.
func (g *Group) Edit(ctx context.Context, edit Edit, s store.Selection, progress func(int64)) (total int64, err error) {
	err = g.each(ctx, 1, func(m Member, _ func(func() error) error) error {
		own := s
		if s.Limit > 0 {
			own.Limit -= total
		}
		if s.Limit > 0 && own.Limit == 0 {
			return nil
		}
		count, err := m.Edit(ctx, edit, own, func(count int64) { progress(total + count) })
		total += count
		return err
	})
	return total, err
}

// Tap taps all the nodes at once. It leaves out those that lack the name,
// unless all do.
func (g *Group) Tap(ctx context.Context, s store.Selection, show func(b *event.Batch, missed int64) error) error {
	tapping, end := context.WithCancel(ctx)
	defer end()
	lacking := 0
	return g.each(tapping, len(g.Members), func(m Member, alone func(func() error) error) error {
		err := m.Tap(tapping, s, func(b *event.Batch, missed int64) error {
			err := alone(func() error { return show(b, missed) })
			if err != nil {
				end()
			}
			return err
		})
		if errors.Is(err, ErrBadRequest) {
			return alone(func() error {
				lacking++
				if lacking < len(g.Members) {
					return nil
				}
				return err
			})
		}
		return err
	})
}

// Offline is false, since only running nodes are reached.
func (*Group) Offline() bool { return false }

// Close does nothing, since each call lets go of the nodes.
func (*Group) Close() error { return nil }
