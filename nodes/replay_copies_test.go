package nodes_test

import (
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

func TestEachReplayOfARetainedEventSendsOneCopy(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		outputs.out = { type = "capture", journal.retain = "1h" }
		routes.main.path = "in => out"`)
	ids := n.Feed("in", `{"n":1}`, `{"n":2}`)
	n.AwaitDrained("out")
	afterOriginals, sent := time.Now(), 2
	replay := func(s store.Selection, want int) {
		t.Helper()
		count, err := n.Replay(t.Context(), s, nil)
		testkit.Must(t, err)
		n.AwaitDrained("out")
		sent += want
		if got := n.Capture("out").Len(); count != int64(want) || got != sent {
			t.Fatalf("%+v replayed %d, want %d; %d have been sent, want %d", s, count, want, got, sent)
		}
	}
	for range 3 {
		replay(store.Selection{Query: "@id:" + ids[0].String()}, 1)
	}
	replay(store.Selection{}, 2)
	replay(store.Selection{Since: afterOriginals}, 2) // as when only the copies are still retained
	for range 3 {
		replay(store.Selection{Query: "n:2", NewIDs: true}, 1)
	}
}
