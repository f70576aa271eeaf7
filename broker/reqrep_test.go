package broker_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

// These tests are of stock libzmq clients. Skidway's own client is tested
// through the broker in filter/external.

const stockWorker = `
s = connect(zmq.REP)
while True:
    frames = s.recv_multipart()
    print(frames[0][:20].decode(), flush=True)
    if frames[0] == b"poison": os._exit(1)
    if frames[0] == b"slow": time.sleep(1)
    s.send_multipart([f.upper() for f in frames])
`

type reqRepRig struct {
	t                 *testing.T
	frontend, backend string
	report            *observe.Reporter
	log               *testkit.Buffer
	stop              func()
}

func startReqRep(t *testing.T, settings string) reqRepRig {
	t.Parallel()
	testkit.Need(t, "apt-get install python3-zmq", "/usr/bin/python3", "-c", "import zmq")
	r := reqRepRig{t: t, frontend: "tcp://" + testkit.FreeAddress(t), backend: "tcp://" + testkit.FreeAddress(t)}
	r.report, r.log = testkit.Reporter(t)
	table, err := option.ParseTOML("test.toml", fmt.Appendf(nil, "topology = 'reqrep'\nfrontend = %q\nbackend = %q\n%s", r.frontend, r.backend, settings))
	testkit.Must(t, err)
	var options broker.Options
	testkit.Must(t, option.Decode(table, &options))
	b, err := broker.New(&options, r.report)
	testkit.Must(t, err)
	testkit.Must(t, b.Open())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- b.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		testkit.Must(t, <-done)
		testkit.Must(t, b.Close())
	})
	t.Cleanup(r.stop)
	return r
}

func (r reqRepRig) python(address, script string) *testkit.Process {
	const prelude = `import os, sys, time, zmq
context = zmq.Context()
def connect(kind):
    s = context.socket(kind)
    s.connect(sys.argv[1])
    return s
`
	return testkit.Start(r.t, "/usr/bin/python3", "-c", prelude+script, address)
}

func (r reqRepRig) succeeds(client *testkit.Process) {
	r.t.Helper()
	if code := client.Wait(r.t); code != 0 {
		r.t.Fatalf("the client exited with %d", code)
	}
}

func (r reqRepRig) await(counter string, n int64) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprint(counter, " to be ", n), func() bool { return r.report.Counts()[counter] == n })
}

func TestReqRepServesStockClients(t *testing.T) {
	r := startReqRep(t, "")
	client := r.python(r.frontend, `
req = connect(zmq.REQ)
for frames in [b"a"], [b""], [b"a", b"", b"b" * 100000]:
    req.send_multipart(frames)
    assert req.recv_multipart() == [f.upper() for f in frames]
dealer = connect(zmq.DEALER)
for envelope in [], [b""], [b"hop1", b"hop2", b""]:
    for n in range(1500): dealer.send_multipart(envelope + [b"n%d" % n])
    got = [dealer.recv_multipart() for _ in range(1500)]
    assert sorted(got) == sorted(envelope + [b"N%d" % n] for n in range(1500))
`)
	r.await("requests", 1) // it waits for a worker
	r.python(r.backend, stockWorker)
	r.python(r.backend, stockWorker)
	r.succeeds(client)
	r.await("replies", 4503)
}

func TestReqRepBoundsWhatAllClientsLeaveUnread(t *testing.T) {
	r := startReqRep(t, "")
	r.python(r.backend, `
s = connect(zmq.REP)
while True: s.send(b"x" * int(s.recv()))
`)
	// Each stays under the limit by itself.
	r.python(r.frontend, `
context.setsockopt(zmq.RCVHWM, 1)
context.setsockopt(zmq.RECONNECT_IVL, -1)
deaf = [connect(zmq.DEALER) for _ in range(3)]
for s in deaf:
    for _ in range(50): s.send_multipart([b"", b"1000000"])
time.sleep(600)
`)
	testkit.Eventually(t, "a client to be closed", func() bool { return strings.Contains(r.log.String(), "does not read its replies") })
	r.succeeds(r.python(r.frontend, `
s = connect(zmq.REQ)
s.send(b"2")
assert s.recv() == b"xx"
`))
}

func TestReqRepGivesUpOnAStockClientsPoisonRequest(t *testing.T) {
	r := startReqRep(t, "")
	for range 5 {
		r.python(r.backend, stockWorker)
	}
	r.await("workers", 5)
	client := r.python(r.frontend, `
s = connect(zmq.DEALER)
for n in range(100): s.send_multipart([b"", b"poison" if n == 50 else b"n%d" % n])
assert {s.recv_multipart()[1] for _ in range(99)} == {b"N%d" % n for n in range(100) if n != 50}
print("answered", flush=True)
time.sleep(3600)
`)
	r.await("dropped_on_failure", 1)
	testkit.Eventually(t, "the other replies", func() bool { return strings.Contains(client.Stdout.String(), "answered") })
	r.succeeds(r.python(r.frontend, `s = connect(zmq.REQ); s.send(b"a"); assert s.recv() == b"A"`))
}

// K4
func TestReqRepHoldsClientsBackWhileThereIsNoWorker(t *testing.T) {
	r := startReqRep(t, "buffer_size = '1MiB'")
	client := r.python(r.frontend, `
s = connect(zmq.DEALER)
for n in range(200): s.send_multipart([b"", b"x" * 100000])
print("queued", flush=True)
for n in range(200): assert s.recv_multipart() == [b"", b"X" * 100000]
`)
	testkit.Eventually(t, "the client to send", func() bool { return client.Stdout.String() != "" })
	r.await("requests", 10)
	r.python(r.backend, stockWorker)
	r.succeeds(client)
}

func TestReqRepForgetsTheRequestsOfAClientThatLeft(t *testing.T) {
	r := startReqRep(t, "")
	gone := r.python(r.frontend, `s = connect(zmq.REQ); s.send(b"poison"); s.recv()`)
	r.await("requests", 1)
	gone.Kill()
	r.await("peers", 0)
	r.python(r.backend, stockWorker)
	r.succeeds(r.python(r.frontend, `s = connect(zmq.REQ); s.send(b"a"); assert s.recv() == b"A"`))
}

func TestReqRepDeliversRepliesUnderWayWhenItStops(t *testing.T) {
	r := startReqRep(t, "drain_timeout = '1m'")
	worker := r.python(r.backend, stockWorker)
	client := r.python(r.frontend, `s = connect(zmq.REQ); s.send(b"slow"); assert s.recv() == b"SLOW"`)
	testkit.Eventually(t, "the worker to begin", func() bool { return worker.Stdout.String() != "" })
	r.stop()
	r.succeeds(client)
}
