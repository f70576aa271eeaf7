package nodes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/internal/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/stdio"
)

func TestFiniteRunOutlastsThePurgeOfItsLastEvents(t *testing.T) {
	n := nodetest.New(t, strings.Replace(oneRoute, "feed", "stdin", 1), stdio.Input, strings.NewReader("one\n"))
	n.Capture("out").SetDown(true)
	testkit.Must(t, n.Start())
	testkit.Eventually(t, "a failed send", func() bool { return n.Count("out", "resent") > 0 })
	count, err := n.Purge(t.Context(), nodes.Selection{}, func(int64) {
		time.Sleep(200 * time.Millisecond) // the node's chance to end too soon
	})
	if count != 1 || err != nil {
		t.Errorf("purged %d: %v", count, err)
	}
	testkit.Must(t, n.Wait())
}

func TestPurgeThatAStopCutsShortSaysSo(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '10ms'\n"+oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"n":1}`)
	n.Feed("in", `{"n":2}`)
	count, err := n.Purge(t.Context(), nodes.Selection{}, func(int64) { n.Stop() })
	if count != 1 || err == nil || !strings.Contains(err.Error(), "the node is stopping; run the command again") {
		t.Errorf("purged %d: %v", count, err)
	}
}
