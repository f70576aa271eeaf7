package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestGroupIsSharedWithAMemberThatKnowsOneAssignment(t *testing.T) {
	t.Parallel()
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.StickyBalancer()} {
		for _, inputFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(balancer.ProtocolName(), " ", inputFirst), func(t *testing.T) {
				t.Parallel()
				c := newCluster(t, kfake.SeedTopics(2, "logs"))
				var n *nodetest.Node
				var theirs testkit.Buffer
				joinInput := func() { n = startInput(t, c.keys(consuming)) }
				joinOther := func() {
					other := c.client(kgo.ConsumeTopics("logs"), kgo.ConsumerGroup("g"), kgo.Balancers(balancer), kgo.HeartbeatInterval(time.Second/10))
					go func() {
						for t.Context().Err() == nil {
							other.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) { fmt.Fprintf(&theirs, "%s\n", r.Value) })
						}
					}()
				}
				joins := []func(){joinOther, joinInput}
				if inputFirst {
					joins = []func(){joinInput, joinOther}
				}
				for i, join := range joins {
					join()
					testkit.Eventually(t, "the member to join", func() bool {
						group := c.GroupInfo("g")
						return group != nil && group.State == "Stable" && len(group.Members) == i+1
					})
				}
				testkit.Must(t, c.produce(nodetest.Numbered(0, 20)...))
				testkit.Eventually(t, "each member to read half", func() bool { return n.Capture("out").Len() == 10 && len(theirs.Lines()) == 10 })
			})
		}
	}
}

func TestDeniedIdempotenceNamesTheOptionThatHelps(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	n := startOutput(t, c.keys(`topic = "logs"`))
	n.Feed("in", nodetest.Numbered(0, 10)...)
	awaitLog(t, n, "set `idempotent = false`")
	testkit.Must(t, n.Rewrite(outputTopology(c.keys(`topic = "logs"`, "idempotent = false"))))
	n.AwaitDrained("out")
	if got := c.PartitionInfo("logs", 0).HighWatermark; got != 10 {
		t.Errorf("the topic has %d records of 10", got)
	}
}

func TestTransactionMarkersLeaveNoLagAndMakeNoEvents(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	n := startInput(t, c.keys(consuming))
	client := c.client(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("logs"))
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		testkit.Must(t, client.BeginTransaction())
		testkit.Must(t, client.ProduceSync(t.Context(), kgo.StringRecord(nodetest.Numbered(i, i+1)[0])).FirstErr())
		testkit.Must(t, client.EndTransaction(t.Context(), end))
		c.awaitCommitted(2 * (i + 1)) // a record and a marker each time
	}
	n.AwaitDrained("out")
	if got := n.Capture("out").Payloads(); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
