package nodes

import (
	"strings"

	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/nodes/config"
)

// countCopies notes how many copies of each input's batch its routes may hold at once.
func (g *graph) countCopies() {
	streams := 0
	for source, routes := range g.routes {
		if strings.HasPrefix(source, config.StreamPrefix) {
			streams += len(routes)
		}
	}
	g.copies = map[string]int{}
	for name := range g.plan.Inputs {
		g.copies[name] = len(g.routes[name]) + streams
	}
}

// divide splits an arrival whose copies, one for each route, would take too much
// memory. The receipts go with the last part, since parts are settled in order.
func (g *graph) divide(input string, a *arrival) (parts []*arrival) {
	events, copies := a.batch.Len(), g.copies[input]
	// A few batches are on their way at once, and a route with steps copies twice.
	most := budget.ProcessMemory().Writing.Size() / 4
	count := min(copies*a.batch.Size()/most+1, events)
	if copies < 2 || count < 2 {
		return []*arrival{a}
	}
	for i := range count {
		parts = append(parts, &arrival{batch: slice(a.batch, i*events/count, (i+1)*events/count)})
	}
	parts[count-1].receipts = a.receipts
	a.batch.Release()
	return parts
}
