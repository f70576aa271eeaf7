package nodes

import (
	"context"
	"runtime"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/config"
)

// A graph is a plan joined to running components. It never changes: a reload
// makes a new one and ends the old one's context, and a batch caught in between
// is routed again from its start.
type graph struct {
	plan    *config.Plan
	ctx     context.Context
	retire  context.CancelFunc
	taps    *taps
	routes  map[string][]*route // by the input or stream that feeds them
	outputs map[string]*output
	dead    map[string]deadLetters // by output or filter
	copies  map[string]int         // by input
	// encoders is how many of an input's batches may be compressed at once.
	encoders int
}

type route struct {
	*config.Route
	report *observe.Reporter
	// source names the route with one of its inputs. A journal keeps each source's
	// events in order, even over a change of the route's priority.
	source string
}

func (n *Node) newGraph(plan *config.Plan) *graph {
	g := &graph{
		plan: plan, taps: &n.taps, routes: map[string][]*route{}, outputs: map[string]*output{}, dead: map[string]deadLetters{},
		encoders: runtime.GOMAXPROCS(0),
	}
	g.ctx, g.retire = context.WithCancel(context.Background())
	for _, r := range plan.Routes {
		for _, source := range r.Inputs {
			route := &route{r, n.reporter("route", r.Name), source + " => " + r.Name}
			g.routes[source] = append(g.routes[source], route)
			for _, name := range r.Outputs {
				queue := &plan.Outputs[name].Queue
				queue.Sources = append(queue.Sources, route.source)
			}
		}
	}
	g.countCopies()
	for _, out := range plan.Outputs {
		g.encoders = min(g.encoders, out.Journal.Encoders)
	}
	return g
}

// pauseAfter spaces out tries at routing a batch, unless the last one failed
// only because of a reload or a stop.
func (g *graph) pauseAfter(ctx context.Context, report *observe.Reporter, err error) {
	if g.ctx.Err() == nil && ctx.Err() == nil {
		report.Warn("cannot store events; trying again", "cause", err.Error())
		transport.Sleep(ctx, time.Second)
	}
}

// journalTotals returns the events ever written, and those waiting.
func (g *graph) journalTotals() (written, waiting int64) {
	for _, out := range g.outputs {
		stats := out.journal.Stats()
		written, waiting = written+stats.Written, waiting+stats.Events
	}
	return written, waiting
}
