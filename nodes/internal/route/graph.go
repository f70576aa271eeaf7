package route

import (
	"context"
	"runtime"
	"strings"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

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

func newGraph(r *Router) *Graph {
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
	return g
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
		transport.Sleep(ctx, time.Second)
	}
}
