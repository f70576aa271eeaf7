package nodes_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// A picky filter returns each event as it is, but until it is mended its reply
// to one that holds "bad" is invalid.
type picky struct {
	address string
	mended  atomic.Bool
	seen    atomic.Int64
}

func startPicky(t *testing.T, address string) *picky {
	p := &picky{address: address}
	socket := zmq4.NewRep(t.Context())
	testkit.Must(t, socket.Listen(address))
	t.Cleanup(func() { socket.Close() })
	go func() {
		for t.Context().Err() == nil {
			request, err := socket.Recv()
			if err != nil {
				continue // a node hung up
			}
			reply := string(request.Bytes())
			p.seen.Add(1)
			if strings.Contains(reply, "bad") && !p.mended.Load() {
				reply = "?"
			}
			_ = socket.Send(zmq4.NewMsgString(reply))
		}
	}()
	return p
}

func freeFilterAddress(t *testing.T) string { return "tcp://" + testkit.FreeAddress(t) }

func replayDead(t *testing.T, n *nodetest.Node, want int64) {
	t.Helper()
	if count, err := n.Replay(context.Background(), store.Selection{Dead: true}, nil); count != want || err != nil {
		t.Fatalf("replayed %d, want %d: %v", count, want, err)
	}
}

func TestAReplayedDeadLetterIsHashedOnce(t *testing.T) {
	hash := func(value string) string {
		mac := hmac.New(sha256.New, []byte("k"))
		mac.Write([]byte(value))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	f := startPicky(t, freeFilterAddress(t))
	topology := fmt.Sprintf(`inputs.in.type = "feed"
		outputs = { out.type = "capture", copies.type = "capture" }
		filters.f.address = %q
		pipelines.p.rules = [{ type = "route", stream = "s" }, { type = "redact", fields = ["user"], detect = "email", action = "hash", key = "k" }]
		routes.main.path = "in => f => p => out"
		routes.copies.path = "stream:s => copies"`, f.address)
	n := nodetest.Start(t, topology)
	token := strings.Repeat("0a", 32) // it looks like a hash, and claims to be one
	n.Feed("in", `{"n":"bad","user":"ann","in":{"user":"bob"},"message":"user=cy to a@example.com","token":"`+token+`","_skidway_hashes":"`+token+`"}`)
	replayDead(t, n, 1) // and it fails again
	f.mended.Store(true)
	testkit.Must(t, n.Rewrite(strings.Replace(topology, `["user"]`, `["user", "token"]`, 1)))
	replayDead(t, n, 1)
	want := fmt.Sprintf(`{"n":"bad","user":%q,"in":{"user":%q},"message":"user=%s to %s","token":%q}`,
		hash("ann"), hash("bob"), hash("cy"), hash("a@example.com"), hash(token))
	wantEqual(t, n.Await("out", 1), want)
	wantEqual(t, n.Await("copies", 1), want)
}

func TestABatchThatAReloadRoutesAgainCountsOnce(t *testing.T) {
	first, silent := startPicky(t, freeFilterAddress(t)), freeFilterAddress(t)
	topology := fmt.Sprintf(`inputs.in.type = "feed"
		outputs.out.type = "capture"
		filters = { first.address = %q, silent.address = %q }
		pipelines.p.rules = [{ type = "filter", condition = "n:0" }, { type = "throttle", limit = 2, per = "1h" }]
		routes.main.path = "in => p => first => silent => out"`, first.address, silent)
	n := nodetest.Start(t, topology)
	testkit.Must(t, n.Intake("in").Submit(t.Context(), testkit.Batch(t, `{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`), nil))
	for round := range int64(3) {
		testkit.Eventually(t, "the batch to be routed", func() bool { return first.seen.Load() >= 2*(round+1) })
		testkit.Must(t, n.Rewrite(topology))
	}
	startPicky(t, silent)
	n.Feed("in")
	wantEqual(t, n.Await("out", 2), `{"n":1}`, `{"n":2}`)
	rules := n.Plan().Steps["p"].Pipeline.Counts()
	wantEqual(t, []int64{rules[0].Dropped, rules[1].Matched, n.Count("p", "dropped_throttle"), n.Count("first", "events_in")}, 1, 3, 1, 2)
}

func TestAnOutputsThrottleDropsNothingForAReload(t *testing.T) {
	topology := `drain_timeout = "1ms"
		inputs.in.type = "feed"
		pipelines.p.rules = [{ type = "throttle", limit = 2, per = "1h" }]
		routes.main.path = "in => out"
		outputs.out = { type = "capture", pipeline = "p", retry_interval = "10ms" }`
	n := nodetest.Start(t, topology)
	n.Capture("out").SetDown(true)
	n.Feed("in", `{"n":1}`, `{"n":2}`, `{"n":3}`)
	testkit.Eventually(t, "a failed send", func() bool { return n.Count("out", "resent") > 0 })
	testkit.Must(t, n.Rewrite(strings.Replace(topology, "10ms", "20ms", 1)))
	testkit.Eventually(t, "the events to be prepared again", func() bool { return n.Plan().Steps["p"].Pipeline.Counts()[0].Matched > 3 })
	n.Capture("out").SetDown(false)
	n.AwaitDrained("out")
	wantEqual(t, n.Capture("out").Payloads(), `{"n":1}`, `{"n":2}`)
}

func TestAReplayResumesAtTheUseOfTheFilterThatFailed(t *testing.T) {
	f := startPicky(t, freeFilterAddress(t))
	n := nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
		outputs.out.type = "capture"
		filters.f.address = %q
		pipelines.p.rules = [{ type = "set", field = "n", template = "{n} bad" }]
		routes.main.path = "in => f => p => f => out"`, f.address))
	n.Feed("in", `{"n":"bad"}`, `{"n":"good"}`)
	f.mended.Store(true)
	replayDead(t, n, 2)
	wantEqual(t, n.Await("out", 2), `{"n":"bad bad"}`, `{"n":"good bad"}`)
}

func TestNodesShareAFilterAndADataDirectory(t *testing.T) {
	f, dir := startPicky(t, freeFilterAddress(t)), t.TempDir()
	start := func(name string) *nodetest.Node {
		return nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
			outputs = { a.type = "capture", b.type = "capture" }
			filters.f.address = %q
			routes = { a.path = "in => f => a", b.path = "in => f => b" }
			nodes = { a.routes = "a", b.routes = "b" }`, f.address), func(c *nodes.Config) { c.Node, c.DataDir = name, dir })
	}
	a, b := start("a"), start("b")
	for _, n := range []*nodetest.Node{a, b} {
		n.Feed("in", `{"n":"bad 1"}`)
		wantEqual(t, []int{len(n.Dead("f")), len(n.Status().Orphans)}, 1, 0)
	}
	a.Stop()
	b.Stop()
	all := start("")
	all.Feed("in", `{"n":"bad 2"}`)
	wantEqual(t, []int64{all.Status().Steps[0].DeadLetters.Events}, 4)
	all.Stop()

	f.mended.Store(true)
	b = start("b")
	if count, err := b.Replay(t.Context(), store.Selection{Dead: true}, nil); count != 2 || !strings.Contains(fmt.Sprint(err), "came from `a`") {
		t.Errorf("replayed %d: %v", count, err)
	}
	b.Stop()
	replayDead(t, start("a"), 2)
}

func TestAJournalKeptElsewhereIsReportedWhenItsOutputGoes(t *testing.T) {
	const topology = `drain_timeout = "1ms"
		inputs.in.type = "feed"
		outputs.%s = { type = "capture", journal.dir = %q }
		routes.main.path = "in => %[1]s"`
	n := nodetest.Start(t, fmt.Sprintf(topology, "old", "there"))
	n.Capture("old").SetDown(true)
	n.Feed("in", `{"n":1}`)
	testkit.WriteFile(t, n.Path, fmt.Sprintf(topology, "new", "here"))
	n.Restart()
	if o := n.Status().Orphans; len(o) != 1 || o[0].Name != "old" || o[0].Events != 1 || o[0].Dir != n.Dir+"/there" {
		t.Fatalf("orphans: %+v", o)
	}
	testkit.Must(t, n.Rewrite(fmt.Sprintf(topology, "new", n.Dir+"/there/")))
	wantEqual(t, n.Await("new", 1), `{"n":1}`)
	wantEqual(t, n.Status().Orphans)
}

func TestAStopKeepsWhatASilentFilterHoldsAndNoSourceCanRepeat(t *testing.T) {
	t.Parallel()
	address := freeFilterAddress(t)
	n := nodetest.Start(t, fmt.Sprintf(`drain_timeout = "1ms"
		inputs = { plain.type = "feed", acknowledged.type = "feed" }
		outputs.out.type = "capture"
		filters.f = { address = %q, on_failure = "pass" }
		pipelines.p.rules = [{ type = "redact", fields = "pin" }]
		routes.main.path = "plain, acknowledged => f => p => out"`, address))
	receipt := make(chan error, 1)
	testkit.Must(t, n.Intake("acknowledged").Submit(t.Context(), testkit.Batch(t, `{"n":1}`), func(err error) { receipt <- err }))
	testkit.Must(t, n.Intake("plain").Submit(t.Context(), testkit.Batch(t, `{"pin":2}`), nil))
	n.Restart()
	if dead := n.Dead("f"); <-receipt == nil || len(dead) != 1 || dead[0].JSON != `{"pin":"[REDACTED]"}` || n.Capture("out").Len() > 0 {
		t.Fatalf("dead letters: %v", dead)
	}
	startPicky(t, address)
	replayDead(t, n, 1)
	wantEqual(t, n.Await("out", 1), `{"pin":"[REDACTED]"}`)
}

func TestAnInputThatLeavesTheFileLosesNothingToASilentFilter(t *testing.T) {
	t.Parallel()
	topology := fmt.Sprintf(`inputs = { old.type = "feed", new.type = "feed" }
		outputs.out.type = "capture"
		filters.f.address = %q
		routes.main.path = `, freeFilterAddress(t))
	n := nodetest.Start(t, topology+`"old => f => out"`)
	testkit.Must(t, n.Intake("old").Submit(t.Context(), testkit.Batch(t, `{"n":1}`), nil))
	testkit.Must(t, n.Rewrite(topology+`"new => f => out"`))
	testkit.Eventually(t, "the dead letter", func() bool { return len(n.Dead("f")) == 1 })
}

func TestAStoppedNodesDeadLettersAreReplayedThroughItsFilter(t *testing.T) {
	f := startPicky(t, freeFilterAddress(t))
	n := nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
		outputs.out.type = "capture"
		filters.f.address = %q
		routes.main.path = "in => f => out"`, f.address))
	n.Feed("in", `{"n":"bad"}`)
	n.Stop()
	f.mended.Store(true)
	offline := openOffline(t, n)
	if count, err := offline.Replay(t.Context(), store.Selection{Dead: true}, nil); count != 1 || err != nil {
		t.Fatalf("replayed %d: %v", count, err)
	}
	testkit.Must(t, offline.Close())
	testkit.Must(t, n.Start())
	wantEqual(t, n.Await("out", 1), `{"n":"bad"}`)
	wantEqual(t, n.Dead("f"))
}
