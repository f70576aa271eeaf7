package nodes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// withRenamedOutput returns a node whose output "out" had three events waiting when it
// was renamed "other".
func withRenamedOutput(t *testing.T) *nodetest.Node {
	const topology = "drain_timeout = '1ms'\n" + oneRoute
	n := nodetest.Start(t, topology)
	n.Capture("out").SetDown(true)
	n.Feed("in", nodetest.Numbered(0, 3)...)
	n.Stop()
	testkit.WriteFile(t, n.Path, strings.NewReplacer("=> out", "=> other", "outputs.out", "outputs.other").Replace(topology))
	testkit.Must(t, n.Start())
	return n
}

func wantBalance(t *testing.T, r fleet.Report, kind, name string, want observe.Balance) {
	t.Helper()
	for _, c := range r.Components {
		if c.Kind == kind && c.Name == name {
			if c.Balance != want {
				t.Errorf("%s %s has %+v, want %+v", kind, name, c.Balance, want)
			}
			return
		}
	}
	t.Errorf("there is no %s %s in %+v", kind, name, r.Components)
}

func TestAReportAccountsForEveryEventAlsoOnceTheNodeHasStopped(t *testing.T) {
	n := nodetest.Start(t, `drain_timeout = "1ms"
		inputs.in.type = "feed"
		outputs.up.type = "capture"
		outputs.down = { type = "capture", retry_interval = "20ms" }
		pipelines.quiet.rules = [{ type = "filter", condition = "level:debug" }]
		routes.main.path = "in => quiet => up, down"`)
	n.Capture("down").SetDown(true)
	n.Feed("in", `{"level":"info"}`, `{"level":"debug"}`, `{"level":"error"}`)
	n.AwaitDrained("up")
	running := n.Report()
	n.Stop()
	offline := openOffline(t, n)
	testkit.Must(t, offline.ReadJournals(t.Context()))
	stopped := offline.Report()

	if running.Stopped || !stopped.Stopped {
		t.Errorf("stopped is %v while it runs, and then %v", running.Stopped, stopped.Stopped)
	}
	for _, r := range []fleet.Report{running, stopped} {
		wantBalance(t, r, "input", "in", observe.Balance{Received: 3, Delivered: 3})
		wantBalance(t, r, "route", "main", observe.Balance{Received: 3, Added: 2, Removed: 1, Delivered: 4})
		wantBalance(t, r, "output", "up", observe.Balance{Received: 2, Delivered: 2})
		wantBalance(t, r, "output", "down", observe.Balance{Received: 2, Waiting: 2})
	}
}

func TestARenamedOutputsEventsAreReportedUntilTheyArePurged(t *testing.T) {
	n := withRenamedOutput(t)
	wantBalance(t, n.Report(), "output", "out (removed)", observe.Balance{Received: 3, Waiting: 3})

	one := store.Selection{Query: "message:" + nodetest.Message(1)}
	wantEqual(t, n.Stored(one))
	one.Everywhere = true
	if found := n.Stored(one); len(found) != 1 || found[0].JSON != nodetest.Numbered(1, 2)[0] {
		t.Errorf("found %v", found)
	}
	if count, err := n.Purge(t.Context(), one, nil); count != 1 || err != nil {
		t.Errorf("purged %d: %v", count, err)
	}
	wantBalance(t, n.Report(), "output", "out (removed)", observe.Balance{Received: 3, Waiting: 2, Dropped: 1})
	if orphans := n.Status().Orphans; len(orphans) != 1 || orphans[0].Events != 2 {
		t.Errorf("the orphans are %+v", orphans)
	}
}

func TestARenamedOutputsJournalThatIsDeletedCountsAsLost(t *testing.T) {
	n := withRenamedOutput(t)
	testkit.Must(t, os.RemoveAll(filepath.Join(n.Dir, "node.data", "stream_output", "out")))
	wantBalance(t, n.Report(), "output", "out (removed)", observe.Balance{Received: 3, Lost: 3})
}
