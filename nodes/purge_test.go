package nodes_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/stdio"
	"github.com/skidway/skidway/nodes/store"
)

func TestFiniteRunOutlastsThePurgeOfItsLastEvents(t *testing.T) {
	n := nodetest.New(t, strings.Replace(oneRoute, "feed", "stdin", 1), stdio.Input, strings.NewReader("one\n"))
	n.Capture("out").SetDown(true)
	testkit.Must(t, n.Start())
	testkit.Eventually(t, "a failed send", func() bool { return n.Count("out", "resent") > 0 })
	count, err := n.Purge(t.Context(), store.Selection{}, func(int64) {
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
	count, err := n.Purge(t.Context(), store.Selection{}, func(int64) { n.Stop() })
	if count != 1 || err == nil || !strings.Contains(err.Error(), "the node is stopping; run the command again") {
		t.Errorf("purged %d: %v", count, err)
	}
}

func TestAPurgeThatEndsAtItsLimitStillErases(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '10ms'\n"+oneRoute)
	n.Capture("out").SetDown(true)
	const secret = "qZ7xW2vKp9" // too random to be compressed
	n.Feed("in", `{"n":"`+secret+`"}`, `{"n":2}`)
	n.Feed("in", `{"n":3}`)
	if count, err := n.Purge(t.Context(), store.Selection{Limit: 1}, nil); count != 1 || err != nil {
		t.Fatalf("purged %d: %v", count, err)
	}
	testkit.Must(t, filepath.WalkDir(n.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
			t.Errorf("%s still holds it", path)
		}
		return nil
	}))
	wantEqual(t, []int{len(n.Stored(store.Selection{}))}, 2)
}

func TestAStopDoesNotWaitOutBatchInterval(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '1m'\n"+strings.Replace(oneRoute, `"capture"`, `"capture"`+"\nbatch_interval = '1h'", 1))
	n.Feed("in", `{"n":1}`)
	n.Stop()
	wantEqual(t, n.Capture("out").Payloads(), `{"n":1}`)
}
