package nodes_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// remaining returns each remainder of a drained node as its count and what it is.
func remaining(t *testing.T, n *nodetest.Node) (all []string) {
	t.Helper()
	remainders, err := n.Remaining(t.Context())
	testkit.Must(t, err)
	for _, r := range remainders {
		all = append(all, fmt.Sprint(r.Count, " ", strings.ReplaceAll(r.What, n.Dir, "")))
	}
	return all
}

func TestADrainedNodeListensAgainOnlyWhenTheDrainIsCancelled(t *testing.T) {
	address := testkit.FreeAddress(t)
	n := nodetest.Start(t, fmt.Sprintf(`inputs.net = { type = "tcp", address = "tcp://%s" }
		outputs.out = { type = "capture", format = "message" }
		routes.main.path = "net => out"`, address), catalog.All)
	if _, err := n.Remaining(t.Context()); err == nil {
		t.Error("a node in service says what remains on it")
	}
	wantDrained := func() {
		t.Helper()
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			t.Error("the drained node takes a connection")
		}
		if s := n.Status(); !s.Draining || !s.Inputs[0].Stopped {
			t.Errorf("the status is %+v", s)
		}
	}
	testkit.Must(t, n.Drain(true))
	wantDrained()
	n.Restart()
	wantDrained()

	n.Stop()
	offline := openOffline(t, n)
	testkit.Must(t, offline.Drain(false))
	testkit.Must(t, offline.Close())
	testkit.Must(t, n.Start())
	fmt.Fprintln(dial(t, address), "back")
	wantEqual(t, n.Await("out", 1), "back")
}

func TestADrainEndsOpenWindowsAndNamesWhatIsLeft(t *testing.T) {
	n := nodetest.Start(t, `drain_timeout = "1ms"
		inputs.in.type = "feed"
		outputs.out = { type = "capture", retry_interval = "20ms", template = "{k} {n}" }
		pipelines.sum.rules = [{ type = "aggregate", by = "k", window = "1h", fields = { n = "count" } }]
		routes.main.path = "in => sum => out"`)
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"k":"a"}`, `{"k":"b"}`, `{"k":"a"}`)
	testkit.Must(t, n.Drain(true))
	wantEqual(t, remaining(t, n), "2 waiting for output out")

	n.Capture("out").SetDown(false)
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), "a 2", "b 1")
	wantEqual(t, remaining(t, n))
}

func TestADrainNamesTheJournalOfARenamedOutput(t *testing.T) {
	n := withRenamedOutput(t)
	testkit.Must(t, n.Drain(true))
	wantEqual(t, remaining(t, n), "3 in the orphan journal /node.data/stream_output/out")
}
