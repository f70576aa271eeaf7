package route

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// A routing is one batch's way through a graph. It gathers what each journal is to
// get, so that all of that is written at once or not at all. Until then nothing is
// counted, and release undoes what the rules remember of the batch.
type routing struct {
	store.Write
	graph  *Graph
	owner  context.Context // ends when the batch is given up
	ctx    context.Context // also ends with the graph
	cancel func()
	pass   *filter.Pass
	policy *waitPolicy // nil waits for ever
	saves  bool        // the write has rules' saved state in it
	// flows are for the accounts, once the write is synced.
	flows []accountedFlow
}

type accountedFlow struct {
	account *store.FlowAccount
	store.Flow
}

// routeCounts is what a route, or an output's pipeline, did with a batch.
type routeCounts struct {
	in, added, dead int
	replayed        int // the part of in that had come in before
}

func (g *Graph) newRouting(owner context.Context, policy *waitPolicy) *routing {
	ctx, cancel := async.UntilEither(owner, g.ctx)
	return &routing{graph: g, owner: owner, ctx: ctx, cancel: cancel, pass: new(filter.Pass), policy: policy}
}

// fromInput routes b, which it only reads. If not nil, record is b encoded.
func (r *routing) fromInput(name string, b *event.Batch, record []byte) error {
	in := r.graph.Plan.Inputs[name]
	if in == nil {
		return fmt.Errorf("input %s is no longer in the file", name)
	}
	r.graph.Show(name, b, in.Pipeline, name)
	return r.throughInput(name, in.Pipeline, b, record, routeCounts{in: b.Len()})
}

// throughInput takes b through the last steps of an input's pipeline, and on.
func (r *routing) throughInput(name string, steps []string, b *event.Batch, record []byte, counts routeCounts) (err error) {
	if len(steps) > 0 {
		record = nil
		b, err = r.run(store.Place{Input: name}, steps, b.Clone(), &counts, nil)
	}
	if err != nil {
		return err
	}
	r.account(r.graph.InputAccounts[name], counts, b.Len(), len(r.graph.Plan.RoutesFrom(name)))
	return r.fanOut(name, b, record)
}

// account notes that out events have left some steps, and that each goes on in several copies.
func (r *routing) account(a *store.FlowAccount, counts routeCounts, out, copies int) {
	flow := store.Flow{
		Received: counts.in - counts.replayed, Added: counts.added + counts.replayed + out*(copies-1),
		Delivered: out * copies, DeadLetters: counts.dead,
	}
	if flow != (store.Flow{}) {
		r.flows = append(r.flows, accountedFlow{a, flow})
	}
}

// fanOut sends b, which it only reads, down each route that an input or stream feeds.
func (r *routing) fanOut(source string, b *event.Batch, record []byte) error {
	routes := r.graph.Plan.RoutesFrom(source)
	for _, route := range routes {
		branch := b
		if len(routes) > 1 {
			branch, record = r.Hold(b.Clone()), nil
			branch.Fork("route " + route.Name)
		}
		item := &store.Item{Batch: branch, Record: record, Source: route.Source(source)}
		if err := r.throughRoute(route, route.Steps, item, routeCounts{in: b.Len()}); err != nil {
			return err
		}
	}
	return nil
}

// throughRoute takes an item's batch through the last steps of a route, and adds
// the result to the write, for each of the route's outputs.
func (r *routing) throughRoute(route *config.Route, steps []string, item *store.Item, counts routeCounts) (err error) {
	if len(steps) > 0 {
		item.Record = nil
		item.Batch, err = r.run(store.Place{Route: route.Name}, steps, item.Batch.Clone(), &counts, nil)
	}
	if err != nil {
		return err
	}
	out, report := item.Batch.Len(), r.graph.router.reporter("route", route.Name)
	r.pass.Count(func() {
		report.Counter("in").Add(int64(counts.in))
		report.Counter("added").Add(int64(counts.added))
		report.Counter("dead_letters").Add(int64(counts.dead))
		report.Counter("out").Add(int64(out))
		report.Counter("removed").Add(int64(counts.in + counts.added - counts.dead - out))
	})
	if r.graph.Plan.File.KindOf(route.Name) == "" { // else a tap takes the name to mean the component
		r.graph.Show(route.Name, item.Batch, nil, "")
	}
	r.account(r.graph.RouteAccounts[route.Name], counts, out, len(route.Outputs))
	// A stopping input has little time to read what its peers have sent.
	item.Priority, item.MayCompact = route.Priority, !r.policy.usesReserve()
	for _, name := range route.Outputs {
		item.Journals = append(item.Journals, r.graph.Outputs[name])
	}
	r.Items = append(r.Items, item)
	return nil
}

// encode compresses what is to be written. Like release, it accepts a nil routing.
func (r *routing) encode() {
	if r != nil {
		r.Encode()
	}
}

// start hands the encoded items to their journals. If it returns nil, the routing
// stands, and done is called when they have all synced.
func (r *routing) start(done func(error)) error {
	// The rules of a retired graph may have emitted all that they held already.
	if err := cmp.Or(r.pass.Err(), r.graph.ctx.Err()); err != nil {
		return err
	}
	queue := func(entries []journal.Entry, done func(error)) error { return r.policy.write(r.ctx, entries, done) }

	err := r.Start(r.owner, queue, func(err error) {
		if err == nil {
			r.stateSynced()
			for _, f := range r.flows {
				f.account.Add(f.Flow)
			}
		}
		done(err)
	})
	if err == nil {
		r.pass.Keep()
	}
	return err
}

// commit encodes and writes, and waits for the sync.
func (r *routing) commit() error {
	r.Encode()
	return store.Await(r.owner, r.start)
}

// release ends the routing.
func (r *routing) release() {
	if r != nil {
		r.cancel()
		r.pass.End()
		r.Release()
	}
}
