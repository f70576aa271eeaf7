package kafka_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/kafka"
	"github.com/skidway/skidway/nodes/nodetest"
)

// committed returns the sum of the group's offsets.
func (c *cluster) committed() (sum int) {
	if group := c.GroupInfo("g"); group != nil {
		for _, commit := range group.Commits["logs"] {
			sum += int(commit.Offset)
		}
	}
	return sum
}

func (c *cluster) awaitCommitted(count int) {
	c.t.Helper()
	testkit.Eventually(c.t, fmt.Sprint(count, " records to be committed"), func() bool { return c.committed() == count })
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		c := newCluster(t, kfake.SeedTopics(1, "logs"))
		return nodetest.Source{
			Input: c.keys(consuming), Stored: true,
			Send: func(messages []string) error {
				var values []string
				for _, message := range messages {
					values = append(values, `{"message":"`+message+`"}`)
				}
				return c.produce(values...)
			},
			Garbage: func() { testkit.Must(t, c.produce("{\xff", "")) },
		}
	}, kafka.Input)
}

func TestOffsetsAreCommittedOnlyAfterTheJournal(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(3, "logs"))
	n := startInput(t, c.keys(consuming))
	n.Disk.Freeze()
	testkit.Must(t, c.produce(append(nodetest.Numbered(0, 99), "")...))
	testkit.Eventually(t, "an fsync", n.Disk.Syncing)
	time.Sleep(1500 * time.Millisecond) // past a round of commits
	if early := c.committed(); early > 0 {
		t.Errorf("%d records were committed before the journal had them", early)
	}
	n.Disk.Thaw()
	c.awaitCommitted(100)
}

func TestRebalancesLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.NumBrokers(2), kfake.SeedTopics(6, "logs"))
	sent := 0
	produceUntil := func(what string, done func() bool) {
		testkit.Eventually(t, what, func() bool {
			testkit.Must(t, c.produce(nodetest.Numbered(sent, sent+30)...))
			sent += 30
			return done()
		})
	}
	first := startInput(t, c.keys(consuming))
	produceUntil("the first member to read", func() bool { return first.Capture("out").Len() > 0 })
	second := startInput(t, c.keys(consuming))
	produceUntil("the second to join", func() bool { return second.Capture("out").Len() > 0 })
	first.Stop()
	produceUntil("the second to take over", func() bool { return first.Capture("out").Len()+second.Capture("out").Len() > sent-60 })
	c.awaitCommitted(sent)
	second.AwaitDrained("out")
	var tally nodetest.Tally
	for _, payload := range append(first.Capture("out").Payloads(), second.Capture("out").Payloads()...) {
		tally.Add(payload)
	}
	tally.Await(t, sent)
	tally.WantNoRepeats(t)
}

func TestIDsRepeatForARecordButNotForARecreatedTopic(t *testing.T) {
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	read := func(group string) string {
		n := startInput(t, c.keys(`topics = "logs"`, fmt.Sprintf("group = %q", group)))
		defer n.Stop()
		n.Await("out", 1)
		return n.Capture("out").IDs()[0].String()
	}
	write := func() {
		record := &kgo.Record{Topic: "logs", Value: []byte("{}"), Timestamp: time.UnixMilli(1700000000000)}
		testkit.Must(t, c.client().ProduceSync(t.Context(), record).FirstErr())
	}
	write()
	first, again := read("a"), read("b")
	testkit.Must(t, c.DeleteTopic("logs"))
	testkit.Must(t, c.CreateTopic("logs", 1, nil))
	write()
	if other := read("c"); first != again || other == first {
		t.Errorf("got %s, then %s, and %s from the new topic", first, again, other)
	}
}

func TestMissingTopicIsReportedAndWaitedFor(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	n := startInput(t, c.keys(consuming))
	awaitLog(t, n, "topic logs does not exist")
	testkit.Must(t, c.CreateTopic("logs", 1, nil))
	testkit.Must(t, c.produce("{}"))
	n.Await("out", 1)
	awaitLog(t, n, "works again")
}

func TestBatchPastItsLimitStopsItsPartitionUntilThatIsRaised(t *testing.T) {
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	client := c.client(kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	testkit.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Value: slices.Repeat([]byte("a"), 4<<20)}).FirstErr())
	n := startInput(t, c.keys(consuming, `max_batch_size = "1MiB"`))
	awaitLog(t, n, "raise `max_batch_size`")
	testkit.Must(t, n.Rewrite(inputTopology(c.keys(consuming))))
	if got := n.Await("out", 1)[0]; !strings.Contains(got, "_truncated") {
		t.Errorf("got %.80s", got)
	}
}

func TestWhatIsUnpackedAtOnceIsBounded(t *testing.T) {
	const partitions, records = 100, 600
	c := newCluster(t, kfake.NumBrokers(3), kfake.SeedTopics(partitions, "logs"))
	client := c.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	padding := strings.Repeat(" ", 900<<10) // all of them fit one fetch
	for i := range records {
		testkit.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Value: []byte(nodetest.Numbered(i, i+1)[0] + padding)}).FirstErr())
	}
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	n := startInput(t, c.keys(consuming))
	testkit.Eventually(t, "every record", func() bool {
		if now := heap(); now > before+150<<20 {
			t.Fatalf("%d MiB are held", (now-before)>>20)
		}
		return n.Capture("out").Len() >= records
	})
	var tally nodetest.Tally
	for _, payload := range n.Capture("out").Payloads() {
		tally.Add(payload)
	}
	tally.Await(t, records)
	tally.WantNoRepeats(t)
	if n.Count("in", "fetch_failures") > 0 {
		t.Error(n.Log)
	}
}

func TestInputRidesOutAnOutageAndStopsDuringOne(t *testing.T) {
	t.Parallel()
	c, peer := newClusterBehindProxy(t, consuming, kfake.SeedTopics(1, "logs"))
	n := startInput(t, peer.Output)
	testkit.Must(t, c.produce(nodetest.Numbered(0, 10)...))
	n.Await("out", 10)
	peer.Down()
	testkit.Must(t, c.produce(nodetest.Numbered(10, 20)...))
	peer.Up()
	c.awaitCommitted(20)
	peer.Stall()
	n.Stop()
}
