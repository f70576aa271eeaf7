package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

const oneRoute = `inputs.in.type = "feed"
	routes.main.path = "in => out"
	[outputs.out]
	type = "capture"
	retry_interval = "20ms"
	`

func TestFormats(t *testing.T) {
	events := []string{`{"message":"m","full_message":"f","pipeline_output":"p"}`, `{"n":1}`}
	for keys, want := range map[string][]string{
		``:                               events,
		`format = "message"`:             {"m", `{"n":1}`},
		`format = "full_message"`:        {"f"},
		`format = "pipeline_output"`:     {"p"},
		`template = "{message|none}{n}"`: {"m-", "none1"},
	} {
		n := nodetest.Start(t, oneRoute+keys)
		n.Feed("in", events...)
		n.AwaitDrained("out")
		wantEqual(t, n.Capture("out").Payloads(), want...)
		if skipped := n.Count("out", "dropped_no_payload"); int(skipped) != len(events)-len(want) {
			t.Errorf("%s: %d counted as skipped", keys, skipped)
		}
	}
}

func TestIDFieldShowsInOneOutputOnly(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs = { a = { type = "capture", id_field = "id" }, b = { type = "capture" } }
		routes.main.path = "in => a, b"`)
	id := n.Feed("in", `{"n":1}`)[0]
	wantEqual(t, n.Await("a", 1), fmt.Sprintf(`{"n":1,"id":"%s"}`, id))
	wantEqual(t, n.Await("b", 1), `{"n":1}`)
}

func TestBatchSizeAndInterval(t *testing.T) {
	s := new(script)
	n := s.start(t, "address = 'a:1'\nbatch_size = 10\nbatch_interval = '1h'")
	for i := range 10 {
		n.Feed("in", nodetest.Numbered(2*i, 2*i+2)...)
	}
	n.Feed("in", nodetest.Numbered(20, 45)...)
	n.AwaitDrained("out")
	wantEqual(t, s.at("a").sizes, 10, 10, 10, 10, 5)
}

func TestWorkersKeepOrder(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		pipelines.p = { workers = 4, rules = [{ type = "remove", fields = "pad" }] }
		routes.main.path = "in => p => out"
		[outputs.out]
		type = "capture"
		pipeline = "p"
		pipelines = 4
		formatters = 4
		batch_size = 700
		journal.encoders = 4`)
	const batches, size = 20, 2000
	for i := range batches {
		testkit.Must(t, n.Intake("in").Submit(t.Context(), testkit.Batch(t, nodetest.Numbered(i*size, (i+1)*size)...), nil))
	}
	wantEqual(t, n.Await("out", batches*size), nodetest.Numbered(0, batches*size)...)
}

func TestNoPipelineWorkersSkipsThePipeline(t *testing.T) {
	n := nodetest.Start(t, oneRoute+`pipeline = "p"
		pipelines = 0
		[[pipelines.p.rules]]
		type = "add"
		fields.x = 1`)
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1}`)
}

func TestEveryEventIsDeliveredOrDeadWhateverTheAnswers(t *testing.T) {
	for seed, keys := range []string{"", "batch_size = 7", "id_field = 'id'", "format = 'message'\nsend_buffer = 30"} {
		s, r := new(script), rand.New(rand.NewPCG(uint64(seed), 1))
		s.setAnswer("a", func(d component.Delivery) {
			s.mu.Lock()
			defer s.mu.Unlock()
			var failure error
			for i := range d.Len() {
				switch payload := string(d.Payload(i)); {
				case r.IntN(4) == 0:
					failure = errors.New("try later")
				case strings.Contains(payload, "evt-00000") && strings.Contains(payload, "13"):
					d.Refuse(i, "unlucky")
				default:
					s.tally.Add(payload)
					d.Accept(i, i+1)
				}
			}
			d.Done(failure)
		})
		n := s.start(t, "address = 'a:1'\n"+keys)
		for i := range 6 {
			n.Feed("in", nodetest.Numbered(i*50, i*50+50)...)
			if i%2 == 1 {
				n.Restart()
			}
		}
		n.AwaitDrained("out")
		for _, letter := range n.Dead("out") {
			s.tally.Add(letter.JSON)
			if strings.Contains(letter.JSON, `"id"`) || letter.Reason != "unlucky" {
				t.Errorf("%s: not as journaled: %v", keys, letter)
			}
		}
		s.tally.WantNoRepeats(t)
		if s.tally.Distinct() != 300 || len(n.Dead("out")) == 0 {
			t.Errorf("%s: %d of 300 are accounted for", keys, s.tally.Distinct())
		}
	}
}

func TestDeadLetterIsFixedByThePipelineAndReplayed(t *testing.T) {
	s := new(script)
	s.setAnswer("a", func(d component.Delivery) {
		for i := range d.Len() {
			if strings.Contains(string(d.Payload(i)), `"bad"`) { // an id may have these letters too
				d.Refuse(i, "no such column")
			}
		}
		d.Done(nil)
	})
	n := s.start(t, "address = 'a:1'")
	ids := n.Feed("in", `{"n":1}`, `{"bad":2}`, `{"bad":3}`)
	n.AwaitDrained("out")
	n.Restart()
	wantEqual(t, n.Dead("out"), nodetest.Letter{ID: ids[1], JSON: `{"bad":2}`, Reason: "no such column"}, nodetest.Letter{ID: ids[2], JSON: `{"bad":3}`, Reason: "no such column"})

	testkit.Must(t, n.Rewrite(scriptedTopology(`address = "a:1"
		id_field = "id"
		pipeline = "fix"
		[[pipelines.fix.rules]]
		type = "rename"
		from = "bad"
		to = "n"`)))
	count, err := n.Replay(t.Context(), store.Selection{Dead: true, Query: "bad:3"}, nil)
	testkit.Must(t, err)
	n.AwaitDrained("out")
	wantEqual(t, s.at("a").got[3:], fmt.Sprintf(`{"n":3,"id":"%s"}`, ids[2]))
	if dead := n.Dead("out"); count != 1 || len(dead) != 1 || dead[0].ID != ids[1] {
		t.Errorf("replayed %d and left %v", count, dead)
	}
}

func TestRetainedEventsAreSearchedAndReplayed(t *testing.T) {
	n := nodetest.Start(t, oneRoute+`journal.retain = "1h"`)
	ids := n.Feed("in", `{"n":1}`, `{"n":2}`, `{"n":3}`)
	n.AwaitDrained("out")
	wantEqual(t, n.Stored(store.Selection{Query: "n:>1", Limit: 1}), nodetest.Letter{ID: ids[1], JSON: `{"n":2}`})
	for _, fresh := range []bool{false, true} {
		_, err := n.Replay(t.Context(), store.Selection{Query: "n:3", Limit: 1, NewIDs: fresh}, nil)
		testkit.Must(t, err)
	}
	wantEqual(t, n.Await("out", 5)[3:], `{"n":3}`, `{"n":3}`)
	if got := n.Capture("out").IDs(); got[3] != ids[2] || slices.Contains(ids, got[4]) {
		t.Errorf("ids: %v", got)
	}
}

func TestPurgedEventsAreNotSentFromMemory(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"n":1}`, `{"n":2}`)
	testkit.Eventually(t, "a failed send", func() bool { return n.Count("out", "resent") > 0 })
	count, err := n.Purge(t.Context(), store.Selection{Query: "n:1"}, nil)
	testkit.Must(t, err)
	n.Capture("out").SetDown(false)
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), `{"n":2}`)
	if count != 1 || n.Count("out", "dropped_purged") != 1 {
		t.Errorf("purged %d", count)
	}
}

func TestExpiredEventsAreNotSentFromMemory(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"n":1}`, `{"n":2}`)
	testkit.Eventually(t, "a failed send", func() bool { return n.Count("out", "resent") > 0 })
	testkit.Must(t, n.Rewrite(oneRoute+`journal.max_age = "1ms"`))
	testkit.Eventually(t, "the events to expire", func() bool { return n.Output("out").Journal.DroppedAge == 2 })
	testkit.Must(t, n.Rewrite(oneRoute))
	n.Capture("out").SetDown(false)
	n.Feed("in", `{"n":3}`)
	wantEqual(t, n.Await("out", 1), `{"n":3}`)
}

func TestUndecodableRecordIsSetAside(t *testing.T) {
	n := nodetest.New(t, oneRoute)
	j, err := journal.Open(journal.Options{Dir: filepath.Join(n.Dir, "node.data", "stream_output", "out"), Report: observe.Discard()})
	testkit.Must(t, err)
	for i := range 100 {
		data := testkit.Batch(t, nodetest.Numbered(i, i+1)...).Encode()
		if i == 40 {
			data = []byte("not a batch")
		}
		testkit.Must(t, journal.Write(context.Background(), []journal.Entry{{Journal: j, Record: journal.Record{Count: 1, Data: data}}}, func(error) {}))
	}
	testkit.Must(t, j.Close())
	testkit.Must(t, n.Start())
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), slices.Delete(nodetest.Numbered(0, 100), 40, 41)...)
	if damaged := n.Output("out").Journal.Damaged; damaged != 1 {
		t.Errorf("%d counted as damaged", damaged)
	}
}

func TestJournalOfARenamedOutputIsKeptReportedAndAdopted(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", nodetest.Numbered(0, 500)...)
	n.Stop()
	renamed := strings.NewReplacer("=> out", "=> out2", "outputs.out", "outputs.out2").Replace(oneRoute)
	testkit.WriteFile(t, n.Path, renamed)
	testkit.Must(t, n.Start())
	orphans := n.Status().Orphans
	if len(orphans) != 1 || orphans[0].Name != "out" || orphans[0].Events != 500 || !strings.Contains(n.Log.String(), "events=500 disk=") {
		t.Fatalf("orphans: %+v", orphans)
	}
	n.Feed("in", `{"new":true}`)
	n.AwaitDrained("out2")
	testkit.Must(t, n.Rewrite(renamed+fmt.Sprintf("journal.dir = %q", orphans[0].Dir)))
	wantEqual(t, n.Await("out2", 501)[1:], nodetest.Numbered(0, 500)...)
	wantEqual(t, n.Status().Orphans)
}

// noise returns a batch of events that do not compress, numbered from first.
func noise(first, count, size int) *event.Batch {
	b, text := event.NewBatch(), make([]byte, size/2)
	var ids event.Minter
	for i := range count {
		_, _ = rand.NewChaCha8([32]byte{byte(first + i), byte((first + i) >> 8), byte((first + i) >> 16)}).Read(text)
		b.Add(ids.Next()).Set(event.Message, b.Commit(event.String, fmt.Appendf(b.Arena(), "%s %x", nodetest.Message(first+i), text)))
	}
	return b
}

const twoOutputs = `inputs.in.type = "feed"
	routes.main.path = "in => well, dead"
	outputs.well.type = "capture"
	[outputs.dead]
	type = "capture"
	retry_interval = "20ms"
	journal.max_size = "4MiB"
	`

func submitNoise(n *nodetest.Node, input string, batches int) <-chan error {
	done, intake := make(chan error, 1), n.Intake(input)
	go func() {
		var err error
		for i := 0; i < batches && err == nil; i++ {
			err = intake.Submit(context.Background(), noise(i*100, 100, 1000), nil)
		}
		done <- err
	}()
	return done
}

func TestDeadOutputHoldsUpNoOtherUntilItIsFull(t *testing.T) {
	n := nodetest.Start(t, twoOutputs)
	n.Capture("dead").SetDown(true)
	submitted := submitNoise(n, "in", 100)
	testkit.Eventually(t, "the journal to fill", func() bool { return n.Output("dead").Journal.Full })
	if held := n.Output("dead").Journal.Events; len(n.Await("well", int(held))) == 10000 {
		t.Error("a full journal held nothing back")
	}
	testkit.Eventually(t, "the log to name the output", func() bool {
		return slices.ContainsFunc(n.Log.Lines(), func(line string) bool { return strings.Contains(line, "full") && strings.Contains(line, "output=dead") })
	})
	n.Capture("dead").SetDown(false)
	testkit.Must(t, <-submitted)
	for _, name := range []string{"well", "dead"} {
		var tally nodetest.Tally
		for _, payload := range n.Await(name, 10000) {
			tally.Add(payload)
		}
		tally.WantNoRepeats(t)
		tally.WantOrder(t)
	}
}

func TestFullJournalDropsByPolicyAndCountsIt(t *testing.T) {
	for policy, survivor := range map[string]int{"drop_oldest": 9999, "drop_newest": 0} {
		n := nodetest.Start(t, twoOutputs+fmt.Sprintf("journal.when_full = %q", policy))
		n.Capture("dead").SetDown(true)
		testkit.Must(t, <-submitNoise(n, "in", 100))
		n.Await("well", 10000)
		n.Feed("in")
		n.Capture("dead").SetDown(false)
		n.AwaitDrained("dead")
		got, stats := n.Capture("dead").Payloads(), n.Output("dead").Journal
		if stats.DroppedFull == 0 || stats.Delivered+stats.DroppedFull != 10000 || int64(len(got)) != stats.Delivered || !strings.Contains(strings.Join(got, ""), nodetest.Message(survivor)) {
			t.Errorf("%s: %d arrived; %+v", policy, len(got), stats)
		}
	}
}

func TestBatchLargerThanTheJournalIsSplit(t *testing.T) {
	n := nodetest.Start(t, oneRoute+`journal.max_size = "4MiB"`)
	b := noise(0, 12, 500_000)
	b.AddAll(noise(12, 1, 12<<20))
	testkit.Must(t, n.Intake("in").Submit(t.Context(), b, nil))
	for i, payload := range n.Await("out", 13) {
		if !strings.Contains(payload, nodetest.Message(i)) || strings.Contains(payload, event.TagTruncated) != (i == 12) {
			t.Errorf("event %d is %.60s", i, payload)
		}
	}
}
