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
	"sync/atomic"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/nodes/store"
)

// A Router holds a node's present Graph. It is safe for concurrent use.
type Router struct {
	store    *store.Store
	reporter func(kind, name string) *observe.Reporter
	graph    atomic.Pointer[Graph]
	taps     taps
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
	g := newGraph(r)
	r.graph.Store(g)
	return g
}
