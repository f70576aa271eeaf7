package store

import (
	"slices"

	"github.com/skidway/skidway/component/observe"
)

// A Flow is what an input's pipeline or a route did with some events.
type Flow struct {
	Received, Added, Delivered, DeadLetters int
}

var (
	missedCounters = []string{"dropped_by_kernel", "dropped_incomplete", "dropped_at_stop"}
	inputCounters  = append([]string{observe.GapCounter}, missedCounters...)
	flowCounts     = slices.Concat([]string{"received", "added", "delivered", "dead_letters"}, inputCounters)
)

// A FlowAccount is the account of an input or a route.
type FlowAccount struct{ account }

// Add counts events that have been synced. It is called before they are acknowledged, so
// an input has counted at least as many as its senders have.
func (a *FlowAccount) Add(f Flow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.counts["received"] += int64(f.Received)
	a.counts["added"] += int64(f.Added)
	a.counts["delivered"] += int64(f.Delivered)
	a.counts["dead_letters"] += int64(f.DeadLetters)
	a.saveLocked(flowCounts, false)
}

// Balance also saves the gaps that were reported since the last batch.
func (a *FlowAccount) Balance() observe.Balance {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.counts
	if a.updateLocked() {
		a.saveLocked(flowCounts, false)
	}
	b := observe.Balance{Received: c["received"], Added: c["added"], Delivered: c["delivered"], DeadLetters: c["dead_letters"], Gaps: c[observe.GapCounter]}
	b.Removed = -b.Surplus()
	for _, name := range missedCounters {
		b.Missed += c[name]
	}
	return b
}

func (a *FlowAccount) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.updateLocked()
	if len(a.counts) > 0 {
		a.saveLocked(flowCounts, true)
	}
}
