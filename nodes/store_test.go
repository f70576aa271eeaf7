package nodes_test

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

func TestLargeEventIsCutOnlyForTheJournalThatIsTooSmall(t *testing.T) {
	n := nodetest.Start(t, `inputs.in.type = "feed"
		routes.main.path = "in => small, large"
		outputs.large.type = "capture"
		outputs.small = { type = "capture", journal.max_size = "4MiB" }`)
	random := make([]byte, 400_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	big := fmt.Sprintf(`{"blob":%q}`, hex.EncodeToString(random))
	n.Feed("in", `{"n":1}`, big, `{"n":3}`)
	n.AwaitDrained("small")
	n.AwaitDrained("large")
	if whole := n.Capture("large").Payloads(); len(whole) != 3 || whole[1] != big {
		t.Errorf("the large journal's output got %.100q", whole)
	}
	if cut := n.Capture("small").Payloads(); len(cut) != 3 || !strings.Contains(cut[1], "_truncated") || cut[2] != `{"n":3}` {
		t.Errorf("the small journal's output got %.100q", cut)
	}
	testkit.Eventually(t, "the count", func() bool { return n.Count("small", "truncated") == 1 })
	wantEqual(t, []int64{n.Count("large", "truncated")}, 0)
}

func TestEventsStayInOrderWhenTheirRoutesPriorityChanges(t *testing.T) {
	topology := func(route string, priority int) string {
		return fmt.Sprintf("drain_timeout = '10ms'\nroutes.%s.priority = %d\n", route, priority) + strings.Replace(oneRoute, "main", route, 1)
	}
	n := nodetest.Start(t, topology("main", 50))
	n.Capture("out").SetDown(true)
	var want []string
	feed := func() {
		for range 20 {
			want = append(want, fmt.Sprintf(`{"n":%d}`, len(want)))
			n.Feed("in", want[len(want)-1])
		}
	}
	feed()
	testkit.Must(t, n.Rewrite(topology("main", 5)))
	feed()
	n.Stop()
	testkit.WriteFile(t, n.Path, topology("renamed", 1))
	testkit.Must(t, n.Start())
	feed()
	n.Capture("out").SetDown(false)
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), want...)
}

func TestRedactedSearchHidesWhatTheOutputsPipelineWill(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '10ms'\npipelines.hide.rules = [{ type = 'redact', fields = 'password' }]\n"+oneRoute+"pipeline = 'hide'")
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"password":"hunter2"}`)
	for query, found := range map[string]int{"": 1, "hunter2": 0} {
		letters := n.Stored(store.Selection{Query: query, Redacted: true})
		if len(letters) != found || strings.Contains(fmt.Sprint(letters), "hunter2") {
			t.Errorf("query %q found %v", query, letters)
		}
	}
	wantEqual(t, []int{len(n.Stored(store.Selection{Query: "hunter2"}))}, 1)
}
