package kafka_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/kafka"
	"github.com/skidway/skidway/nodes/kafka/kafkatest"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestSenderContract(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 20000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		c, peer := newClusterBehindProxy(t, `topic = "logs"`)
		// So low that batches of innocent records are refused too.
		const largestBatch = 2000
		testkit.Must(t, c.CreateTopic("logs", 1, map[string]string{"max.message.bytes": fmt.Sprint(largestBatch)}))
		c.beforeAnswer(func(batch []byte) {
			if len(batch) <= largestBatch {
				eachValue(batch, stored)
			}
		})
		peer.Refused = fmt.Sprintf(`{"message":%q}`, hex.EncodeToString(noise))
		return peer
	}, kafka.Output)
}

// beforeAnswer shows each batch that is produced to see, before the broker has it.
func (c *cluster) beforeAnswer(see func(batch []byte)) {
	c.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			for _, partition := range topic.Partitions {
				see(partition.Records)
			}
		}
		return nil, nil, false
	})
}

func eachValue(batch []byte, take func(string)) {
	fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: batch}
	partition, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, fetched, kgo.DefaultDecompressor(), nil)
	for _, r := range partition.Records {
		take(string(r.Value))
	}
}

func TestTopicAndKeyAreTemplates(t *testing.T) {
	topics := []string{"logs-web", "logs-.._a_b__", "logs--"}
	c := newCluster(t, kfake.SeedTopics(1, topics...))
	var acks atomic.Int32
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		acks.Store(int32(r.(*kmsg.ProduceRequest).Acks))
		return true
	}})
	var got testkit.Buffer
	c.follow(func(r *kgo.Record) { fmt.Fprintf(&got, "%s %#v %s\n", r.Topic, r.Key, r.Value) }, topics...)
	n := startOutput(t, c.keys(`topic = "logs-{app}"`, `key = "{host|}"`, `format = "message"`))
	tooLong := fmt.Sprintf(`{"app":%q}`, strings.Repeat("a", 250))
	n.Feed("in", `{"app":"web","host":"h","message":"1"}`, tooLong, `{"app":"../a b\né","message":"2"}`, `{"message":"3"}`)
	n.AwaitDrained("out")
	want := []string{"logs-- []byte(nil) 3", "logs-.._a_b__ []byte(nil) 2", "logs-web []byte{0x68} 1"}
	testkit.Eventually(t, "the records", func() bool { return len(got.Lines()) >= len(want) })
	if !slices.Equal(slices.Sorted(slices.Values(got.Lines())), want) {
		t.Errorf("got %q", got.Lines())
	}
	if dead := n.Dead("out"); len(dead) != 1 || dead[0].JSON != tooLong {
		t.Errorf("dead letters: %.80v", dead)
	}
	if acks.Load() != -1 {
		t.Errorf("asked for %d acknowledgements, not all", acks.Load())
	}
}

func TestMissingTopicIsAnOutage(t *testing.T) {
	t.Parallel()
	for _, topic := range []string{"web1", "{host}"} {
		c := newCluster(t, kfake.AllowAutoTopicCreation())
		n := startOutput(t, c.keys(fmt.Sprintf("topic = %q", topic)))
		n.Feed("in", nodetest.Numbered(0, 10)...)
		awaitLog(t, n, "topic "+topic+" does not exist")
		testkit.Must(t, c.CreateTopic("web1", 1, nil))
		n.AwaitDrained("out")
		if c.PartitionInfo("web1", 0).HighWatermark != 10 {
			t.Errorf("%s: the topic has %+v", topic, c.PartitionInfo("web1", 0))
		}
	}
}

func TestTopicIsCreatedOnRequest(t *testing.T) {
	c := newCluster(t, kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1))
	n := startOutput(t, c.keys(`topic = "new"`, "create_topics = true"))
	n.Feed("in", nodetest.Numbered(0, 10)...)
	n.AwaitDrained("out")
	if c.PartitionInfo("new", 0).HighWatermark != 10 {
		t.Errorf("the topic has %+v", c.PartitionInfo("new", 0))
	}
}

func TestPartitionThatIsDownCausesNoRepeatsInOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(2, "logs"))
	fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{1}, Err: kerr.NotEnoughReplicas, Count: -1})
	n := startOutput(t, c.keys(`topic = "logs"`, `key = "{message}"`, `ack_timeout = "2s"`))
	n.Feed("in", nodetest.Numbered(0, 100)...)
	awaitLog(t, n, "failing")
	fault.Remove()
	n.AwaitDrained("out")
	if first, second := c.PartitionInfo("logs", 0).HighWatermark, c.PartitionInfo("logs", 1).HighWatermark; first+second != 100 || second == 0 {
		t.Errorf("the partitions have %d and %d records of 100", first, second)
	}
}

// The client gives up on a missing right by itself, but waits for a missing
// leader until ack_timeout.
func TestFaultOfOneTopicOrPartitionMakesNoDeadLetters(t *testing.T) {
	for name, test := range map[string]struct {
		keys  string
		fault kfake.Fault
	}{
		"topic":     {`topic = "{app}"`, kfake.Fault{Topic: "a", Err: kerr.TopicAuthorizationFailed}},
		"partition": {"topic = 'a'\nkey = '{app}'", kfake.Fault{Partitions: []int32{0}, Err: kerr.LeaderNotAvailable}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(2, "a", "d"))
			test.fault.Keys, test.fault.Count = []kmsg.Key{kmsg.Produce}, -1
			fault := c.Fault(test.fault)
			n := startOutput(t, c.keys(test.keys, `ack_timeout = "100ms"`))
			n.Feed("in", `{"app":"a"}`) // the keys a and d belong to partitions 0 and 1
			// Events that are read together stay in the journal's count together.
			testkit.Eventually(t, "the first failure", func() bool { return fault.Hits() > 0 })
			const rounds = 16 // more than it takes to blame an event
			for range rounds {
				n.Feed("in", `{"app":"d"}`)
				hits := fault.Hits()
				testkit.Eventually(t, "the good event to pass, and the other to fail again", func() bool {
					return n.Output("out").Journal.Events <= 1 && fault.Hits() > hits || len(n.Dead("out")) > 0
				})
			}
			fault.Remove()
			n.AwaitDrained("out")
			if dead := n.Dead("out"); len(dead) > 0 {
				t.Errorf("dead letters: %v", dead)
			}
		})
	}
}

func TestSinkCountsWhatIsSent(t *testing.T) {
	sink, err := kafkatest.NewSink()
	testkit.Must(t, err)
	defer sink.Close()
	n := startOutput(t, keys(sink.Address(), fmt.Sprintf("topic = %q", kafkatest.Topic)))
	n.Feed("in", nodetest.Numbered(0, 5000)...)
	n.AwaitDrained("out")
	if sink.Count() != 5000 {
		t.Errorf("counted %d", sink.Count())
	}
}
