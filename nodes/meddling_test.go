package nodes_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// Reloads, replays, purges, searches, taps and outages run all at once.
func TestNoMeddlingLosesRepeatsOrLeaksAnEvent(t *testing.T) {
	t.Parallel()
	f := startPicky(t, freeFilterAddress(t))
	topology := func(r *rand.Rand) string {
		return fmt.Sprintf(`drain_timeout = "1m"
			inputs.in.type = "feed"
			filters.f = { address = %q, in_flight = %d }
			pipelines.scrub.rules = [{ type = "redact", fields = "pin" }, { type = "add", fields.version = %d }]
			pipelines.late.rules = [{ type = "add", fields.late = %d }]
			outputs.out = { type = "capture", pipeline = "late", batch_size = %d, retry_interval = "5ms" }
			outputs.extra.type = "capture"
			routes.main.path = "in => f => scrub => out%s"`, f.address, 1+r.IntN(2), r.IntN(2), r.IntN(2), 3+r.IntN(2), strings.Repeat(", extra", r.IntN(2)))
	}
	n := nodetest.Start(t, topology(rand.New(rand.NewPCG(0, 0))))
	hidden := func(b *event.Batch) error {
		if text := fmt.Sprint(testkit.JSON(b)); strings.Contains(text, "hunter2") {
			t.Errorf("shown: %s", text)
		}
		return nil
	}
	ctx, stop := context.WithCancel(t.Context())
	var meddlers sync.WaitGroup
	for i, meddle := range []func(*rand.Rand) error{
		func(r *rand.Rand) error { return n.Rewrite(topology(r)) },
		func(r *rand.Rand) error { n.Capture("out").SetDown(r.IntN(3) == 0); n.Status(); return nil },
		func(*rand.Rand) error {
			_, err := n.Replay(t.Context(), store.Selection{Name: "f", Dead: true, Limit: 3}, nil)
			return err
		},
		func(*rand.Rand) error {
			_, err := n.Purge(t.Context(), store.Selection{Name: "out", Query: "kind:junk"}, nil)
			return err
		},
		func(*rand.Rand) error {
			return n.Search(ctx, store.Selection{Dead: true}, func(f *store.Found) error { return hidden(f.Events) })
		},
		func(*rand.Rand) error {
			return n.Tap(ctx, store.Selection{Name: "f"}, func(b *event.Batch, _ int64) error { return hidden(b) })
		},
	} {
		meddlers.Go(func() {
			for r := rand.New(rand.NewPCG(1, uint64(i))); ctx.Err() == nil; time.Sleep(time.Duration(r.IntN(100)) * time.Millisecond) {
				if err := meddle(r); err != nil && ctx.Err() == nil {
					t.Errorf("meddler %d: %v", i, err)
				}
			}
		})
	}
	var wanted []event.ID
	for range 60 {
		ids := n.Feed("in", `{"pin":"hunter2"}`, `{"pin":"hunter2","kind":"bad"}`, `{"n":1}`, `{"n":2}`, `{"kind":"junk"}`)
		wanted = append(wanted, ids[:4]...)
		time.Sleep(20 * time.Millisecond)
	}
	stop()
	meddlers.Wait()
	f.mended.Store(true)
	n.Capture("out").SetDown(false)
	_, err := n.Replay(t.Context(), store.Selection{Dead: true}, nil)
	testkit.Must(t, err)
	n.AwaitDrained("out")

	arrivals := map[event.ID]int{}
	for _, id := range n.Capture("out").IDs() {
		arrivals[id]++
	}
	for i, id := range wanted {
		if arrivals[id] != 1 {
			t.Errorf("event %d arrived %d times", i, arrivals[id])
		}
	}
	if counts := n.Status().Routes[0].Counts; counts["out"] != 300 || counts["in"] != n.Count("f", "events_in") {
		t.Errorf("the route counted %v, and the filter %d", counts, n.Count("f", "events_in"))
	}
}
