package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func (c *cluster) recreate(partitions int32) {
	testkit.Must(c.t, c.DeleteTopic("logs"))
	testkit.Must(c.t, c.CreateTopic("logs", partitions, nil))
}

// wantOnce waits until the node has the numbered events from 0 up to count.
func wantOnce(t *testing.T, n *nodetest.Node, count int) {
	t.Helper()
	var tally nodetest.Tally
	for _, payload := range n.Await("out", count) {
		tally.Add(payload)
	}
	tally.Await(t, count)
	tally.WantNoRepeats(t)
}

func TestInputReadsAllOfATopicThatIsMadeAgain(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"latest": kversion.Stable(), "offsets by name": kversion.V3_5_0()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(2, "logs", "other"), kfake.MaxVersions(versions))
			n := startInput(t, c.keys(`topics = ["logs", "other"]`, `group = "g"`))
			testkit.Must(t, c.produce(nodetest.Numbered(0, 9)...))
			testkit.Must(t, c.client().ProduceSync(t.Context(), &kgo.Record{Topic: "other", Value: []byte(nodetest.Numbered(9, 10)[0])}).FirstErr())
			n.Await("out", 10)
			c.recreate(3)
			testkit.Must(t, c.produce(nodetest.Numbered(10, 100)...))
			c.awaitCommitted(90)
			wantOnce(t, n, 100)
			awaitLog(t, n, "deleted and made again")
		})
	}
}

func TestStartAtEndSkipsNothingOfATopicMadeLater(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	n := startInput(t, c.keys(consuming, `start = "end"`))
	awaitLog(t, n, "topic logs does not exist")
	testkit.Must(t, c.CreateTopic("logs", 1, nil))
	testkit.Must(t, c.produce(nodetest.Numbered(0, 10)...))
	c.awaitCommitted(10)
	c.recreate(1)
	testkit.Must(t, c.produce(nodetest.Numbered(10, 30)...))
	wantOnce(t, n, 30)
}

func TestOffsetLeftFromADeletedTopicSkipsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.MaxVersions(kversion.V3_5_0()))
	n := startInput(t, c.keys(consuming))
	testkit.Must(t, c.produce(nodetest.Numbered(0, 10)...))
	c.awaitCommitted(10)
	n.Stop()
	client := c.client()
	fetch := kmsg.NewPtrOffsetFetchRequest()
	fetch.Group = "g"
	old, err := fetch.RequestWith(t.Context(), client)
	testkit.Must(t, err)

	c.recreate(1)
	testkit.Must(t, c.produce(nodetest.Numbered(0, 30)...))
	late := kmsg.NewPtrOffsetCommitRequest()
	late.Group, late.Topics = "g", []kmsg.OffsetCommitRequestTopic{{Topic: "logs", Partitions: []kmsg.OffsetCommitRequestTopicPartition{
		{Offset: 10, LeaderEpoch: -1, Metadata: old.Topics[0].Partitions[0].Metadata},
	}}}
	_, err = late.RequestWith(t.Context(), client)
	testkit.Must(t, err)
	c.awaitCommitted(10)
	wantOnce(t, startInput(t, c.keys(consuming)), 30)
}

func TestOutputWritesToATopicThatIsMadeAgain(t *testing.T) {
	t.Parallel()
	for _, topic := range []string{`topic = "logs"`, `topic = "{nothing|logs}"`} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(3, "logs"))
			n := startOutput(t, c.keys(topic, `key = "{message}"`))
			n.Feed("in", nodetest.Numbered(0, 50)...)
			n.AwaitDrained("out")
			c.recreate(1)
			n.Feed("in", nodetest.Numbered(0, 20)...)
			n.AwaitDrained("out")
			if got := c.PartitionInfo("logs", 0).HighWatermark; got != 20 || len(n.Dead("out")) > 0 {
				t.Errorf("the new topic has %d records of 20, and %d are dead letters", got, len(n.Dead("out")))
			}
		})
	}
}
