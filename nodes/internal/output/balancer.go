package output

import (
	"cmp"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/nodes/config"
)

const (
	// UnorderedSenders is the default `senders` of a store that keeps no order.
	UnorderedSenders = 4
	// weightWait is how long a batch waits for the destination whose turn it is by
	// weight, before it goes to another.
	weightWait = 250 * time.Millisecond
	// destinationPrefix starts the subject of a destination's fault.
	destinationPrefix = "destination "
)

// A balancer chooses the connection for each send. It does no I/O and has no lock of
// its own.
//
// The first group of destinations that has a live connection takes all the traffic.
// Within it, the connection that has been sent least for its weight goes next. A
// connection that has been failing gets one batch at a time until it works again. One
// whose peer says that its own outputs are failing gets what the others have no room for.
type balancer struct {
	plan        *config.Output
	connections []*connection
	groups      [][]*connection // the preferred first
}

// A destination is what is known of one place to send to, over all its connections.
type destination struct {
	observe.Destination
	sendLimits
	// These are times on the scheduler's clock, kept only while sends are failing.
	// successes has the latest success of each partition.
	successes                    map[uint64]uint64
	lastSuccess, lastFailedProbe uint64
}

func newBalancer(plan *config.Output) balancer {
	b, addresses, each := balancer{plan: plan}, plan.Destinations, 1
	if len(addresses) == 0 || plan.Traits.SingleConn {
		addresses = []*component.Destination{nil}
	}
	if plan.Traits.Unordered {
		each = cmp.Or(plan.Senders, UnorderedSenders)
	}
	var groups []string
	for _, to := range addresses {
		d := &destination{Destination: observe.Destination{Name: plan.Type, Weight: 1}, sendLimits: sendLimits{ackTimeout: plan.AckTimeout, timeout: plan.AckTimeout}}
		if to != nil {
			d.Destination = observe.Destination{Name: to.String(), Group: to.Group, Weight: to.Weight}
		}
		if !slices.Contains(groups, d.Group) {
			groups, b.groups = append(groups, d.Group), append(b.groups, nil)
		}
		group := &b.groups[slices.Index(groups, d.Group)]
		for range each {
			c := &connection{to: to, name: destinationPrefix + d.Name, wake: async.NewSignal(), destination: d}
			b.connections, *group = append(b.connections, c), append(*group, c)
		}
	}
	return b
}

func (b *balancer) any(is func(*connection) bool) bool { return slices.ContainsFunc(b.connections, is) }

// choose returns the connection for the next batch, or nil if it must wait.
func (b *balancer) choose() *connection {
	busy, anyHealthy := 0, b.any((*connection).healthy)
	for _, c := range b.connections {
		if c.busy {
			busy++
		}
	}
	if b.plan.Senders > 0 && busy >= b.plan.Senders {
		return nil
	}
	for _, group := range b.groups {
		live := make([]*connection, 0, 8)
		for _, c := range group {
			switch {
			case c.healthy(), c.state == connecting && !c.failing, c.state == up && !anyHealthy:
				live = append(live, c)
			case c.state == up && len(c.unanswered) == 0 && !c.busy:
				return c // one batch, to see whether it has recovered
			}
		}
		if len(live) > 0 {
			return b.chooseAmong(live)
		}
	}
	return nil
}

func (b *balancer) chooseAmong(live []*connection) *connection {
	// A destination that is slow to answer may hold only its share of the window, so
	// that the others keep their speed.
	share := max(b.plan.SendBuffer/len(live), 1)
	ready := func(c *connection) bool { return c.state == up && !c.busy && c.unansweredEvents < share }
	// One that is only busy with a send will have room in a moment.
	if slices.ContainsFunc(live, func(c *connection) bool { return c.state == up && !c.isReluctant() && c.unansweredEvents < share }) {
		live = slices.DeleteFunc(live, (*connection).isReluctant)
	}
	weighted := slices.ContainsFunc(live, func(c *connection) bool { return c.destination.Weight != live[0].destination.Weight })
	var best *connection
	for _, c := range live {
		if (ready(c) || weighted && time.Since(c.lastGiven) < weightWait) && (best == nil || c.load < best.load) {
			best = c
		}
	}
	if best == nil || !ready(best) {
		return nil
	}
	return best
}

// charge counts a send against a connection's weight. Those that had been sent less,
// but were not ready, are brought level first. Otherwise one that comes back after
// an outage would get all the traffic until it had caught up.
func (b *balancer) charge(c *connection, events int) {
	for _, other := range b.connections {
		other.load = max(other.load, c.load)
	}
	c.load += float64(events) / float64(c.destination.Weight)
}

// hasTimedOut reports whether a connection's unanswered sends are to be taken back.
func (b *balancer) hasTimedOut(c *connection) bool {
	if len(c.unanswered) == 0 || time.Since(c.waitingSince) < c.destination.timeout {
		return false
	}
	// If the peer is known to be alive, sending again makes only repeats, unless there
	// is somewhere better to go.
	return !b.plan.Traits.DetectsDeadPeers || b.any(func(other *connection) bool {
		quicker := len(other.unanswered) == 0 || other.waitingSince.After(c.waitingSince.Add(b.plan.AckTimeout/2))
		return other.to != c.to && other.healthy() && quicker
	})
}

func (b *balancer) destinations() (all []observe.Destination) {
	for i, c := range b.connections {
		if i == 0 || c.destination != b.connections[i-1].destination {
			all = append(all, c.destination.Destination)
		}
		last := &all[len(all)-1]
		last.Up = last.Up || c.healthy()
	}
	return all
}
