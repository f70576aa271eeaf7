package nodes_test

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/tcp"
)

func TestInvalidFileLeavesTheOldOneRunning(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	err := n.Rewrite(strings.Replace(oneRoute, "in =>", "inn =>", 1))
	if err == nil || !strings.Contains(err.Error(), "there is no input `inn`; did you mean `in`?") || n.Status().Reloads.Error == "" {
		t.Errorf("got %v", err)
	}
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1}`)
}

func TestReloadAndStopDoNotWaitForADownOutput(t *testing.T) {
	const patient = "drain_timeout = '1h'\n" + oneRoute
	n := nodetest.Start(t, patient)
	n.Capture("out").SetDown(true)
	n.Feed("in", nodetest.Numbered(0, 100)...)
	testkit.Must(t, n.Rewrite(patient+"batch_size = 10"))
	n.Stop()
	n.Capture("out").SetDown(false)
	testkit.Must(t, n.Start())
	wantEqual(t, n.Await("out", 100), nodetest.Numbered(0, 100)...)
}

func tcpTopology(listen, send string) string {
	return fmt.Sprintf(`inputs.in = { type = "tcp", address = %q }
		outputs.out = { type = "scripted", address = %q, format = "message" }
		routes.main.path = "in => out"`, listen, send)
}

func dial(t *testing.T, address string) net.Conn {
	c, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestChangedOutputKeepsSendersConnected(t *testing.T) {
	s, address := new(script), testkit.FreeAddress(t)
	n := nodetest.Start(t, tcpTopology(address, "old:1"), tcp.Input, s.outputType())
	c := dial(t, address)
	fmt.Fprintln(c, nodetest.Message(0))
	s.tally.Await(t, 1)
	testkit.Must(t, n.Rewrite(tcpTopology(address, "new:1")))
	fmt.Fprintln(c, nodetest.Message(1))
	s.tally.Await(t, 2)
	wantEqual(t, s.at("new").got, nodetest.Message(1))

	testkit.Must(t, n.Rewrite(tcpTopology(address, "new:1")+"\nroutes.main.priority = 5"))
	fmt.Fprintln(c, nodetest.Message(2))
	s.tally.Await(t, 3)
	if s.at("new").connects != 1 {
		t.Error("an unchanged output connected again")
	}
}

func TestFailedBindRollsBack(t *testing.T) {
	s, address := new(script), testkit.FreeAddress(t)
	n := nodetest.Start(t, tcpTopology(address, "old:1"), tcp.Input, s.outputType())
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer taken.Close()
	if err := n.Rewrite(tcpTopology(taken.Addr().String(), "new:1")); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("got %v", err)
	}
	fmt.Fprintln(dial(t, address), nodetest.Message(0))
	s.tally.Await(t, 1)
	wantEqual(t, s.at("old").got, nodetest.Message(0))
}

func TestBatchHeldByASilentFilterFollowsTheReload(t *testing.T) {
	silent := zmq4.NewRep(t.Context())
	defer silent.Close()
	testkit.Must(t, silent.Listen("tcp://127.0.0.1:0"))
	topology := fmt.Sprintf(`inputs.in.type = "feed"
		outputs.out.type = "capture"
		filters.silent.address = %q
		pipelines.mark.rules = [{ type = "rename", from = "n", to = "m" }]
		routes.main.path = `, silent.Addr())
	n := nodetest.Start(t, topology+`"in => mark => silent => out"`)
	testkit.Must(t, n.Intake("in").Submit(t.Context(), testkit.Batch(t, `{"n":1}`), nil))
	_, err := silent.Recv()
	testkit.Must(t, err)
	testkit.Must(t, n.Rewrite(topology+`"in => out"`))
	wantEqual(t, n.Await("out", 1), `{"n":1}`)
}

func TestHundredReloadsUnderLoad(t *testing.T) {
	s := new(script)
	topology := func(i int) string {
		return fmt.Sprintf(`drain_timeout = "1m"
			inputs.in.type = "feed"
			pipelines.p.rules = [{ type = "add", fields = { version = %d } }]
			outputs.out%d = { type = "scripted", address = "host%d:1", pipeline = %s }
			routes.main.path = "in => p => out%[2]d"`, i/2, i/7%3, i/3, []string{`[]`, `"p"`}[i/5%2])
	}
	n := nodetest.Start(t, topology(0), s.outputType())
	n.Feed("in", nodetest.Numbered(0, 10)...)
	s.tally.Await(t, 10)
	before := runtime.NumGoroutine()

	var stop atomic.Bool
	fed, intake := make(chan int), n.Intake("in")
	go func() {
		count := 10
		for ; !stop.Load() && count < 1_000_000; count += 10 {
			if intake.Submit(context.Background(), testkit.Batch(t, nodetest.Numbered(count, count+10)...), nil) != nil {
				break
			}
		}
		fed <- count
	}()
	for i := range 100 {
		testkit.Must(t, n.Rewrite(topology(i+1)))
	}
	stop.Store(true)
	s.tally.Await(t, <-fed)
	testkit.Eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before+2 })
	s.tally.WantNoRepeats(t)
}
