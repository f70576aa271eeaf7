package external_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/external"
)

func TestReplaceDropAndSplit(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		for _, settings := range []string{"", "batch = 4"} {
			r := start(settings)
			in := []string{
				`{"order":18446744073709551615,"z":1.50,"a":{"b":[null]}}`,
				`{"reply":""}`,
				`{"reply":" [{\"part\": 1}, {\"part\": 2}, {}]\n"}`,
				`{"reply":"[]"}`,
				`{"reply":"{\"new\": true}\r\n"}`,
			}
			b := testkit.Batch(t, in...)
			for i, e := range b.All() {
				e.SetOrigin(10 + i)
			}
			out := r.begin(b).expect([]string{
				`{"order":18446744073709551615,"z":1.50,"a":{"b":[null]},"seen":true}`,
				`{"part":1}`, `{"part":2}`, `{}`, `{"new":true}`,
			}).out
			parent := b.At(2).ID()
			ids := []event.ID{b.At(0).ID(), parent.Derive("0"), parent.Derive("1"), parent.Derive("2"), b.At(4).ID()}
			for i, origin := range []int{10, 12, 12, 12, 14} {
				if e := out.At(i); e.ID() != ids[i] || e.Origin() != origin {
					t.Errorf("event %d has id %s and origin %d, want %s and %d", i, e.ID(), e.Origin(), ids[i], origin)
				}
			}
			if !slices.Equal(testkit.JSON(b), in) {
				t.Errorf("the input changed: %s", testkit.JSON(b))
			}
			r.expectCounts(map[string]int64{"events_in": 5, "events_out": 5, "dropped_by_filter": 2, "split_added": 2})
		}
	})
}

func TestOneField(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		r := start("field = 'a.b'\nbatch = 3", "mode=text")
		r.send(`{"a.b":"say \"hi\"\n","c":1}`, `{"c":2}`, `{"a":{"b":"[deep]"}}`, `{"a.b":"drop"}`, `{"a.b":""}`, `{"a.b":12}`).
			expect([]string{`{"a.b":"SAY \"HI\"\n","c":1}`, `{"c":2}`, `{"a":{"b":"[DEEP]"}}`, `{"a.b":""}`, `{"a.b":12}`})
		r.expectCounts(map[string]int64{"bypassed": 2, "dropped_by_filter": 1})
	})
}

func TestConditionLimitsWhichEventsGo(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	r := open(t, "address = %q\ncondition = 'n:>=2'", address)
	r.send(`{"n":0}`).expect([]string{`{"n":0}`}) // with no worker yet
	startWorker(t, "bind="+address)
	r.send(`{"n":2}`, `{"n":1}`, `{"n":3}`).expect([]string{`{"n":2,"seen":true}`, `{"n":1}`, `{"n":3,"seen":true}`})
	r.expectCounts(map[string]int64{"bypassed": 2})
}

func TestBatchSetsTheFramesInARequest(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	w := startWorker(t, "bind="+address)
	open(t, "address = %q\nbatch = 4", address).passes(10)
	testkit.Eventually(t, "requests of 4, 4 and 2", func() bool {
		return slices.Equal(w.Stdout.Lines(), []string{`4 {"n":0}`, `4 {"n":4}`, `2 {"n":8}`})
	})
}

func TestRoutesShareAPoolAndKeepTheirOrder(t *testing.T) {
	t.Parallel()
	one, two := freeAddress(t), "ipc://"+t.TempDir()+"/s"
	workers := []*testkit.Process{startWorker(t, "bind="+one), startWorker(t, "bind="+two)}
	r := open(t, "address = [%q, %q]", one, two)
	awaitCount(t, r.report, "peers", 2)
	in, out := numbered(4000)
	var calls []pending
	for part := range slices.Chunk(in, 1000) {
		calls = append(calls, r.send(part...))
	}
	for i, call := range calls {
		call.expect(out[1000*i:][:1000])
	}
	testkit.Eventually(t, "each event to have gone once, to either worker", func() bool {
		a, b := len(workers[0].Stdout.Lines()), len(workers[1].Stdout.Lines())
		return a > 0 && b > 0 && a+b == len(in)
	})
}

func TestTLSToABroker(t *testing.T) {
	t.Parallel()
	tls := testkit.NewCerts(t).TOML()
	h := startBrokerAt(t, "tls://"+testkit.FreeAddress(t), freeAddress(t), tls)
	startWorker(t, "connect="+h.backend)
	open(t, "address = %q\n%s", h.frontend, tls).passes(100)
}

func TestAStockProxyServesAsABroker(t *testing.T) {
	t.Parallel()
	const proxy = `import sys, zmq
front, back = zmq.Context.instance().socket(zmq.ROUTER), zmq.Context.instance().socket(zmq.DEALER)
front.bind(sys.argv[1]); back.bind(sys.argv[2]); zmq.proxy(front, back)`
	frontend, backend := freeAddress(t), freeAddress(t)
	startWorker(t, "connect="+backend)
	startWorker(t, "connect="+backend)
	testkit.Start(t, python, "-c", proxy, frontend, backend)
	open(t, "address = %q", frontend).passes(1000)
}

func TestDuplicateRepliesAreIgnored(t *testing.T) {
	eachPath(t, func(t *testing.T, start func(string, ...string) rig) {
		r := start("", "socket=ROUTER")
		r.passes(200)
		r.passes(200)
		r.expectCounts(map[string]int64{"events_out": 400, "retries": 0})
	})
}

func TestCancelAndCloseEndAWait(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	r := open(t, "address = %q", address)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if _, _, err := r.Process(ctx, nil, testkit.Batch(t, `{"do":"crash"}`)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	w := startWorker(t, "bind="+address)
	r.passes(3) // which it could not, had the cancelled event gone
	p := r.send(`{"do":"hang"}`)
	testkit.Eventually(t, "the worker to hang", func() bool { return len(w.Stdout.Lines()) == 4 })
	testkit.Must(t, r.Close())
	if err := (<-p.done).err; !errors.Is(err, external.ErrClosed) {
		t.Fatalf("got %v", err)
	}
}

func TestMistakenOptionsAreRefused(t *testing.T) {
	t.Parallel()
	for toml, want := range map[string]string{
		"address = []":                      "is empty",
		"address = 'udp://127.0.0.1:1'":     "udp:// does not work here",
		"address = 'tcp://*:1'":             "* is for listening",
		"address = ['a:1', 'tcp://a:1']":    "tcp://a:1 twice",
		"command = ['']":                    "names no program",
		"tls = { server_name = 'example' }": "nothing would be encrypted",
	} {
		_, err := external.New(decode[external.Options](t, toml), ".", observe.Discard())
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", toml, err, want)
		}
	}
}

func TestABrokersBackendIsNoFilter(t *testing.T) {
	t.Parallel()
	open(t, "address = %q", startBroker(t).backend).awaitTrouble("backend, which is for workers")
}
