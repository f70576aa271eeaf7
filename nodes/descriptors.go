package nodes

import (
	"cmp"
	"slices"

	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/internal/output"
	"github.com/skidway/skidway/nodes/store"
)

const (
	// inputDescriptors covers an input's listeners, or its offsets and the files
	// that it opens for a moment. It also covers a broker's two listeners.
	inputDescriptors = 6
	// filterDescriptors covers a filter's sockets and the pipes to its program.
	filterDescriptors = 8
	// fleetDescriptors covers the connections to one fleet broker.
	fleetDescriptors = 4
	// clusterConnections is the allowance for a sender that finds its own peers.
	clusterConnections = 8
)

// descriptorsFor returns how many descriptors a plan needs in order to store and
// deliver events. Accepted connections and files share what the limit leaves.
func descriptorsFor(plan *config.Plan) int {
	total := (len(plan.Inputs) + len(plan.Brokers)) * inputDescriptors
	total += min(len(plan.Inputs)+len(plan.Routes)+2*len(plan.Outputs), store.MostOpenAccounts)
	if plan.Reporting != nil {
		total += fleetDescriptors * len(plan.Reporting.Brokers)
	}
	for _, step := range plan.Steps {
		if step.Filter != nil {
			total += filterDescriptors + journal.Descriptors*(1+len(step.OtherDeadLetters))
		}
	}
	if slices.ContainsFunc(byName(plan.Steps), (*config.Step).Ticks) {
		total += journal.Descriptors // for what their rules save
	}
	for _, out := range plan.Outputs {
		connections := max(len(out.Destinations), 1)
		if out.Traits.Unordered {
			connections *= cmp.Or(out.Senders, output.UnorderedSenders)
		}
		if out.Traits.SingleConn {
			connections = max(connections, clusterConnections)
		}
		// The second journal is for dead letters. Few connections look up a name at once.
		total += 2*journal.Descriptors + connections + 1
	}
	return total
}
