// Package route carries events from a node's inputs into its journals.
//
// Each input submits batches to its Intake. The Intake takes one batch at a time
// through the Graph, which is the running plan: the input's pipeline, then each
// route's steps, then the streams that those feed. That work is a routing. It
// gathers what every journal is to get into one store.Write, and when that is
// synced the input's receipt is called.
//
// A reload replaces the Graph. A routing that is caught in between is undone and
// done again with the new one, so no batch is stored under a mixture of both.
//
// Replays, the events that rules emit on a timer, and outputs' own pipelines go
// through routings too.
package route

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// A Router holds a node's present Graph. It is safe for concurrent use.
type Router struct {
	// These answer for the intakes, and are set before the first one starts.
	FeedsFailingOutput func(input string) bool
	Draining           func() bool

	store    *store.Store
	reporter func(kind, name string) *observe.Reporter
	graph    atomic.Pointer[Graph]
	taps     sync.Map // a set of *tap
}

// NewRouter returns a Router for the journals that s has in use.
func NewRouter(s *store.Store, reporter func(kind, name string) *observe.Reporter) *Router {
	r := &Router{store: s, reporter: reporter}
	r.Switch()
	return r
}

// Graph returns the present graph.
func (r *Router) Graph() *Graph { return r.graph.Load() }

// Switch makes a graph of the journals that the store now has in use. The caller
// retires the one before, once nothing else holds it.
func (r *Router) Switch() *Graph {
	g := &Graph{Journals: r.store.Journals(), router: r, encoders: runtime.GOMAXPROCS(0)}
	g.ctx, g.Retire = context.WithCancel(context.Background())
	for _, route := range g.Plan.Routes {
		for _, source := range route.Inputs {
			if strings.HasPrefix(source, config.StreamPrefix) {
				g.streamRoutes++
			}
		}
	}
	for _, out := range g.Plan.Outputs {
		g.encoders = min(g.encoders, out.Journal.Encoders)
	}
	r.graph.Store(g)
	return g
}

// A Graph is a plan joined to its open journals. It never changes.
type Graph struct {
	*store.Journals
	// Retire ends the routings through the graph that have not been written yet.
	Retire context.CancelFunc

	ctx    context.Context
	router *Router
	// streamRoutes is how many routes are fed by streams.
	streamRoutes int
	// encoders is how many of an input's batches may be compressed at once.
	encoders int
}

// Context ends when the graph is retired.
func (g *Graph) Context() context.Context { return g.ctx }

// Detach returns a copy of the graph that lasts until ctx ends. What a reload has
// removed finishes its work through such a copy.
func (g *Graph) Detach(ctx context.Context) *Graph {
	detached := *g
	detached.ctx = ctx
	return &detached
}

// PauseAfter spaces out the tries at storing a batch, unless the last one failed
// only because of a reload or a stop.
func (g *Graph) PauseAfter(ctx context.Context, report *observe.Reporter, err error) {
	if g.ctx.Err() == nil && ctx.Err() == nil {
		report.Warn("cannot store events; trying again", "cause", err.Error())
		async.Sleep(ctx, time.Second)
	}
}
