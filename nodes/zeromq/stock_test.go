package zeromq_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/zeromq"
)

// XPUB is a PUB that can wait for its subscriber.
var stockTypes = map[string]struct{ sender, receiver, topic string }{
	"pushpull": {"PUSH", "PULL", ""}, "pubsub": {"XPUB", "SUB", "logs\t"}, "pair": {"PAIR", "PAIR", ""},
}

// eachLink runs a test for every way that a node and libzmq can meet. The
// sender dials from; the receiver dials to, unless either listens.
func eachLink(t *testing.T, test func(t *testing.T, l language, topology string, listens bool, from, to string)) {
	for name, l := range map[string]language{"python": python, "ruby": ruby} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l.need(t)
			for topology := range stockTypes {
				for _, listens := range []bool{false, true} {
					t.Run(fmt.Sprint(topology, " listens=", listens), func(t *testing.T) {
						at := address(t)
						test(t, l, topology, listens, at, at)
					})
				}
				if topology != "pair" {
					t.Run(topology+" through a broker", func(t *testing.T) {
						_, frontend, backend := hub(t, topology, "")
						test(t, l, topology, false, frontend, backend)
					})
				}
			}
		})
	}
}

func sides(nodeListens, direct bool) (mode, side string) {
	switch {
	case nodeListens:
		return "server", "connect"
	case direct:
		return "client", "bind"
	}
	return "client", "connect"
}

func TestLibzmqSends(t *testing.T) {
	t.Parallel()
	eachLink(t, func(t *testing.T, l language, topology string, listens bool, from, to string) {
		mode, side := sides(listens, from == to)
		n := indexer(t, keys(topology, mode, to))
		messages := append(nodetest.Numbered(0, 500), "not JSON")
		testkit.Must(t, l.send(t, stockTypes[topology].sender, side, from)(prefixed(stockTypes[topology].topic, messages)...))
		got := n.Await("out", len(messages))
		for i, want := range messages[:500] {
			if !strings.HasPrefix(got[i], strings.TrimSuffix(want, "}")+`,"@source":"tcp://127.0.0.1:`) {
				t.Fatalf("%s became %s", want, got[i])
			}
		}
		if !strings.HasPrefix(got[500], `{"message":"not JSON","tags":["_parse_failure"],"@timestamp":"`) {
			t.Errorf("text became %s", got[500])
		}
	})
}

func TestAStopKeepsStockMessagesThatASilentFilterHolds(t *testing.T) {
	t.Parallel()
	python.need(t)
	at := address(t)
	n := nodetest.Start(t, fmt.Sprintf(`drain_timeout = "1ms"
		inputs.in = { type = "zeromq", address = %q }
		filters.f.address = %q
		outputs.out.type = "capture"
		routes.main.path = "in => f => out"`, at, address(t)), zeromq.Input)
	testkit.Must(t, python.send(t, "PUSH", "connect", at)("not JSON"))
	testkit.Eventually(t, "the message to be read", func() bool { return n.Plan().Inputs["in"].Report.Counts()["parse_failures"] == 1 })
	n.Restart()
	if dead := n.Dead("f"); len(dead) != 1 || !strings.Contains(dead[0].JSON, "not JSON") {
		t.Fatalf("dead letters: %v", dead)
	}
}

func TestLibzmqReceives(t *testing.T) {
	t.Parallel()
	eachLink(t, func(t *testing.T, l language, topology string, listens bool, from, to string) {
		mode, side := sides(listens, from == to)
		output := keys(topology, mode, from)
		if topology == "pubsub" {
			output += "topic = 'logs'"
		}
		n := collector(t, output)
		feed(n, 0, 500, 100) // before there is anyone to send to
		peer := l.receive(t, stockTypes[topology].receiver, side, to, "lo")
		wantEqual(t, awaitLines(t, peer, 500), prefixed(stockTypes[topology].topic, nodetest.Numbered(0, 500)))
		n.AwaitDrained("out")
	})
}

func TestBrokerLeavesStockMessagesAsTheyAre(t *testing.T) {
	t.Parallel()
	python.need(t)
	ruby.need(t)
	messages := []string{`keep { "a" : 1.0 }`, "keep \xff\xfe", "keep\ttwo\t\tfour", "keep" + strings.Repeat("x", 3<<20), "keep last"}
	for topology, sent := range map[string][]string{"pushpull": messages, "pubsub": append([]string{"other\ttopic"}, messages...)} {
		_, frontend, backend := hub(t, topology, "")
		peer := ruby.receive(t, stockTypes[topology].receiver, "connect", backend, "keep")
		testkit.Must(t, python.send(t, stockTypes[topology].sender, "connect", frontend)(sent...))
		wantEqual(t, awaitLines(t, peer, len(messages)), messages)
	}
}

func TestLongStockMessageIsCutAndTheNextIsWhole(t *testing.T) {
	t.Parallel()
	python.need(t)
	at := address(t)
	n := indexer(t, keys("pushpull", "server", at)+"max_event_size = 100\nbuffer_size = '1MiB'")
	testkit.Must(t, python.send(t, "PUSH", "connect", at)(strings.Repeat("x", 5<<20), `{"n":1}`))
	got := n.Await("out", 2)
	if !strings.Contains(got[0], `"_truncated"`) || !strings.Contains(got[0], `"`+strings.Repeat("x", 100)+`"`) || !strings.HasPrefix(got[1], `{"n":1,`) {
		t.Errorf("got %.300q", got)
	}
}

func TestLatePongIsPressure(t *testing.T) {
	t.Parallel()
	python.need(t)
	at := address(t)
	peer := python.receive(t, "PULL", "bind", at)
	n := collector(t, keys("pushpull", "client", at)+"ack_timeout = '50ms'\nkeep_alive_interval = '20ms'\nkeep_alive_timeout = '20ms'")
	feed(n, 0, 10, 10)
	n.AwaitDrained("out")
	peer.Signal(syscall.SIGSTOP)
	feed(n, 10, 1000, 100)
	time.Sleep(400 * time.Millisecond)
	if n.Output("out").Journal.Events == 0 {
		t.Error("events left the journal without a PONG")
	}
	peer.Signal(syscall.SIGCONT)
	n.AwaitDrained("out")
	wantEqual(t, awaitLines(t, peer, 1000), nodetest.Numbered(0, 1000))
}

func TestKilledStockReceiverLosesNothingUnanswered(t *testing.T) {
	t.Parallel()
	python.need(t)
	broker, frontend, backend := hub(t, "pushpull", "")
	first := python.receive(t, "PULL", "connect", backend)
	n := collector(t, keys("pushpull", "client", frontend))
	awaitPeers(t, broker, 2)
	first.Signal(syscall.SIGSTOP)
	time.Sleep(100 * time.Millisecond) // until all its threads have stopped
	feed(n, 0, 300, 100)
	first.Kill()
	wantEqual(t, awaitLines(t, python.receive(t, "PULL", "connect", backend), 300), nodetest.Numbered(0, 300))
}

func TestFormatAppliesToEveryPeer(t *testing.T) {
	t.Parallel()
	python.need(t)
	const settings = "template = '{host} {message}'"
	at := address(t)
	feed(collector(t, keys("pushpull", "server", at)+settings), 0, 1, 1)
	wantEqual(t, awaitLines(t, python.receive(t, "PULL", "connect", at), 1), []string{"web1 evt-0000000"})

	at = address(t)
	ids := collector(t, keys("pushpull", "client", at)+settings).Feed("in", nodetest.Numbered(0, 1)...)
	n := indexer(t, keys("pushpull", "server", at))
	wantEqual(t, n.Await("out", 1), []string{`{"message":"web1 evt-0000000","@timestamp":"2026-03-04T09:10:11.25Z"}`})
	wantEqual(t, n.Capture("out").IDs(), ids)
}

func TestTopicTemplate(t *testing.T) {
	t.Parallel()
	python.need(t)
	at := address(t)
	n := collector(t, keys("pubsub", "server", at)+"topic = 'logs.{app}'")
	n.Feed("in", `{"app":"web","n":1}`, `{"app":"db","n":2}`, `{"app":"web2","n":3}`)
	peer := python.receive(t, "SUB", "connect", at, "logs.web")
	wantEqual(t, awaitLines(t, peer, 2), []string{"logs.web\t" + `{"app":"web","n":1}`, "logs.web2\t" + `{"app":"web2","n":3}`})
	n.AwaitDrained("out")
	if dropped := n.Count("out", "dropped_no_subscriber"); dropped != 1 {
		t.Errorf("counted %d events without a subscriber", dropped)
	}
}

func TestRedeliveredStockMessageIsTheSameEvent(t *testing.T) {
	t.Parallel()
	python.need(t)
	_, frontend, backend := hub(t, "pushpull", "")
	records := make(chan []byte, 2)
	answers := []error{errors.New("the journal failed"), nil}
	receiver := wire.NewReceiver(1<<20, observe.Discard(), func(p *wire.Transfer) {
		answer := answers[0]
		answers = answers[1:]
		records <- p.KeepRecord()
		p.Done(answer)
	})
	runSocket(t, wire.Config{Type: wire.Pull}, transport.Dialing, backend, receiver.Serve)
	testkit.Must(t, python.send(t, "PUSH", "connect", frontend)(`{"n":1}`))
	testkit.Eventually(t, "the repeat", func() bool { return len(records) == 2 })
	if first, second := <-records, <-records; !bytes.Equal(first, second) {
		t.Error("the repeat has another id or time")
	}
}
