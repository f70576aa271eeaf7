package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

func TestBranchesAreSeparateAndHaveTheirOwnIDs(t *testing.T) {
	n := nodetest.Start(t, `inputs.in = { type = "feed", pipeline = "first" }
		outputs.out.type = "capture"
		pipelines.first.rules = [{ type = "add", fields = { first = true } }]
		pipelines.edit.rules = [{ type = "rename", from = "n", to = "m" }]
		routes.edited.path = "in => edit => out"
		routes.plain.path = "in => out"`)
	record := testkit.Batch(t, `{"n":1}`).Encode()
	for range 2 { // as a redelivery would
		testkit.Must(t, n.Intake("in").SubmitRecord(t.Context(), record, nil))
		n.Feed("in")
	}
	const edited, plain = `{"m":1,"first":true}`, `{"n":1,"first":true}`
	wantEqual(t, n.Await("out", 4), edited, plain, edited, plain)
	if ids := n.Capture("out").IDs(); ids[0] == ids[1] || ids[0] != ids[2] || ids[1] != ids[3] {
		t.Errorf("ids: %v", ids)
	}
}

func TestStreamsFromARouteAndFromAnOutput(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.all = { type = "capture", pipeline = "late", format = "pipeline_output" }
		outputs.alerts.type = "capture"
		outputs.slow.type = "capture"
		pipelines.early.rules = [{ type = "route", condition = "level:error", stream = "errors" }]
		pipelines.late.rules = [
			{ type = "route", condition = "took:>100", stream = "slow", move = true },
			{ type = "set", field = "pipeline_output", template = "{level} in {took}" },
		]
		routes.main.path = "in => early => all"
		routes.errors.path = "stream:errors => alerts"
		routes.slow.path = "stream:slow => slow"`)
	ids := n.Feed("in", `{"level":"info","took":1}`, `{"level":"error","took":2}`, `{"level":"info","took":300}`)
	n.AwaitDrained("all")
	wantEqual(t, n.Await("all", 2), "info in 1", "error in 2")
	wantEqual(t, n.Await("alerts", 1), `{"level":"error","took":2}`)
	wantEqual(t, n.Await("slow", 1), `{"level":"info","took":300}`)
	if slices.Contains(ids, n.Capture("alerts").IDs()[0]) {
		t.Error("a copy has its parent's id")
	}
}

func TestEachUseOfAPipelineGivesItsCopiesTheirOwnIDs(t *testing.T) {
	const topology = `inputs.in = { type = "feed", pipeline = "copy" }
		outputs = { a = { type = "capture", pipeline = "copy" }, b = { type = "capture", pipeline = "copy" }, copies.type = "capture" }
		pipelines.copy.rules = [{ type = "route", stream = "s" }]
		routes.main.path = "in => copy => copy => a, b"
		routes.copies.path = "stream:s => copies"`
	n := nodetest.Start(t, topology)
	record := testkit.Batch(t, `{"n":1}`).Encode()
	for round := 1; round <= 2; round++ { // a redelivery, after the file has gained a line
		testkit.Must(t, n.Intake("in").SubmitRecord(t.Context(), record, nil))
		n.Await("copies", 5*round)
		testkit.WriteFile(t, n.Path, "\n"+topology)
		n.Restart()
	}
	arrivals := map[event.ID]int{}
	for _, id := range n.Capture("copies").IDs() {
		arrivals[id]++
	}
	wantEqual(t, slices.Collect(maps.Values(arrivals)), 2, 2, 2, 2, 2)
}

func TestReceiptsComeInOrderAndOnlyAfterTheSync(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.out.type = "capture"
		pipelines.p.rules = [{ type = "filter", condition = "drop:*" }]
		routes.main.path = "in => p => out"`)
	var mu sync.Mutex
	var order []int
	settled := func() []int {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(order)
	}
	n.Disk.Freeze()
	for i, b := range []*event.Batch{noise(0, 1, 200_000), testkit.Batch(t, `{"drop":"`+strings.Repeat("x", 200_000)+`"}`), event.NewBatch()} {
		testkit.Must(t, n.Intake("in").Submit(t.Context(), b, func(error) {
			mu.Lock()
			defer mu.Unlock()
			order = append(order, i)
		}))
	}
	testkit.Eventually(t, "the second batch to be routed", func() bool { return n.Disk.Syncing() && n.Count("in", "events") == 2 })
	wantEqual(t, settled())
	wantEqual(t, n.Capture("out").Payloads())
	n.Disk.Thaw()
	n.Feed("in")
	wantEqual(t, settled(), 0, 1, 2)
}

func TestRecordFromAnotherNodeIsChecked(t *testing.T) {
	n := nodetest.Start(t, strings.Replace(oneRoute, `inputs.in.type = "feed"`, `inputs.in = { type = "feed", fields = { site = "b" } }`, 1))
	forged := event.NewBatch()
	forged.Add(event.ID{}).Set(event.Message, forged.Put(event.Number, []byte("1}\n{")))
	for _, record := range [][]byte{forged.Encode(), []byte("noise")} {
		if err := n.Intake("in").SubmitRecord(t.Context(), record, nil); !errors.Is(err, event.ErrMalformed) {
			t.Errorf("got %v", err)
		}
	}
	testkit.Must(t, n.Intake("in").SubmitRecord(t.Context(), testkit.Batch(t, `{"n":1}`).Encode(), nil))
	wantEqual(t, n.Await("out", 1), `{"n":1,"site":"b"}`)
}

func TestPriorityDecidesWhoASlowOutputServes(t *testing.T) {
	s := new(script)
	turn := make(chan struct{})
	s.setAnswer("a", func(d component.Delivery) {
		<-turn
		d.Done(nil)
	})
	n := nodetest.Start(t, `inputs = { bulk.type = "feed", urgent.type = "feed" }
		outputs.out = { type = "scripted", address = "a:1", batch_size = 10, send_buffer = 10 }
		routes.bulk = { path = "bulk => out", priority = 50 }
		routes.urgent = { path = "urgent => out", priority = 10 }`, s.outputType())
	for _, input := range []string{"bulk", "urgent"} { // the bulk route has a head start
		for range 60 {
			n.Feed(input, slices.Repeat([]string{fmt.Sprintf(`{"from":%q}`, input)}, 10)...)
		}
	}
	close(turn)
	n.AwaitDrained("out")
	if urgent := strings.Count(strings.Join(s.at("a").got[:600], ""), "urgent"); urgent < 450 || urgent > 550 {
		t.Errorf("priority 10 against 50 should get five in six, and got %d of the first 600", urgent)
	}
}

func TestRouteCountsAddUp(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.out.type = "capture"
		pipelines.p.rules = [{ type = "filter", condition = "n:>3" }]
		routes.main.path = "in => p => out"`)
	n.Feed("in", `{"n":1}`, `{"n":4}`, `{"n":5}`)
	testkit.Eventually(t, "the counts", func() bool {
		c := n.Status().Routes[0].Counts
		return c["in"] == 3 && c["out"] == 1 && c["removed"] == 2
	})
}

func TestTapShowsNoMoreThanIsStored(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.out.type = "capture"
		pipelines.shape.rules = [{ type = "rename", from = "pw", to = "pin" }, { type = "parse", field = "line", pattern = "login {password}" }]
		pipelines.scrub.rules = [{ type = "redact", fields = ["password", "pin"] }]
		routes.main.path = "in => shape => scrub => out"`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := make(chan string)
	go func() {
		_ = n.Tap(ctx, store.Selection{Name: "in", Query: "user:ann"}, func(b *event.Batch, _ int64) error {
			seen <- b.At(0).String()
			<-ctx.Done() // a watcher who has stopped reading
			return nil
		})
	}()
	testkit.Eventually(t, "the tap", func() bool {
		n.Feed("in", `{"user":"bob"}`, `{"user":"ann","password":"hunter2","pw":"1234","line":"login swordfish"}`)
		select {
		case got := <-seen:
			wantEqual(t, []string{got}, `{"user":"ann","password":"[REDACTED]","pw":"[REDACTED]","line":"login [REDACTED]"}`)
			return true
		default:
			return false
		}
	})
	for range 50 {
		n.Feed("in", `{"user":"ann"}`)
	}
}
