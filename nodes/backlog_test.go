package nodes_test

import (
	"fmt"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// withBacklog returns a node whose output is down, and holds numbered events of which
// all but the first are compact.
func withBacklog(t *testing.T, events int) *nodetest.Node {
	n := nodetest.Start(t, "drain_timeout = '1ms'\n"+oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", nodetest.Numbered(0, 1)...)
	n.FeedBacklog("in", "out", nodetest.Numbered(1, events)...)
	return n
}

func TestOnlyTheOutputThatIsDownHasCompactRecords(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.down = { type = "capture", retry_interval = "20ms" }
		outputs.up = { type = "capture", journal.retain = "1h" }
		routes.main.path = "in => down, up"`)
	n.Capture("down").SetDown(true)
	ids := n.Feed("in", nodetest.Numbered(0, 1)...)
	ids = append(ids, n.FeedBacklog("in", "down", nodetest.Numbered(1, 500)...)...)
	if len(n.Stored(store.Selection{Name: "up"})) != 500 || n.IsLastCompact("up") {
		t.Error("the output that keeps up does not retain plain records")
	}
	n.Capture("down").SetDown(false)
	for _, name := range []string{"down", "up"} {
		wantEqual(t, n.Await(name, 500), nodetest.Numbered(0, 500)...)
		wantEqual(t, n.Capture(name).IDs(), ids...)
	}
}

func TestAnOutputThatIsFarBehindHasCompactRecords(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '1ms'\n"+oneRoute+"journal.max_size = '4MiB'\nbatch_interval = '1h'\nbatch_size = 100000\nsend_buffer = 100000")
	for i := 0; !n.IsLastCompact("out"); i++ {
		var objects []string
		for range 1000 {
			objects = append(objects, fmt.Sprintf(`{"a":"%s%s"}`, event.NewID(), event.NewID()))
		}
		n.Feed("in", objects...)
		if out := n.Output("out"); len(out.Troubles) > 0 || i == 0 && n.IsLastCompact("out") {
			t.Fatalf("after %d batches: %+v", i, out)
		}
	}
}

func TestACompactBacklogIsSearchedAndPurged(t *testing.T) {
	n := withBacklog(t, 500)
	last := store.Selection{Query: "message:" + nodetest.Message(499)}
	if count, err := n.Purge(t.Context(), last, nil); count != 1 || err != nil || !n.IsLastCompact("out") {
		t.Errorf("purged %d: %v", count, err)
	}
	n.Restart()
	n.Capture("out").SetDown(false)
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), nodetest.Numbered(0, 499)...)
}

func TestACompactBacklogIsMovedInTheFirstVersion(t *testing.T) {
	from, to := withBacklog(t, 500), withBacklog(t, 500)
	testkit.Must(t, from.Drain(true))
	testkit.Must(t, from.Move(t.Context(), func(chunk *store.Chunk) error {
		for _, r := range chunk.Records {
			if event.IsCompact(r.Data) {
				t.Error("a compact record left the node")
			}
		}
		return to.Put(t.Context(), chunk)
	}))
	if events := to.Output("out").Journal.Events; events != 1000 || !to.IsLastCompact("out") {
		t.Errorf("%d events wait, or not in compact form", events)
	}
}
