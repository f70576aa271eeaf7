package zeromq_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func serverTable(own, allowed curve.Pair) string {
	return fmt.Sprintf("curve = { secret_key = %q, allow = [%q] }\n", own.Secret, allowed.Public)
}

func clientTable(own, server curve.Pair) string {
	return fmt.Sprintf("curve = { secret_key = %q, server_key = %q }\n", own.Secret, server.Public)
}

func brokerTable(own, frontend, backend curve.Pair) string {
	return fmt.Sprintf("curve = { secret_key = %q, allow = { frontend = [%q], backend = [%q] } }\n", own.Secret, frontend.Public, backend.Public)
}

// A mechanism is a node's `curve` table, and what its peer needs to match it: flags
// for peer.py, or keys for a wire.Socket. It is empty for NULL.
type mechanism struct {
	table string
	flags []string
	keys  *curve.Keys
}

func (m mechanism) args(args ...string) []string { return append(args, m.flags...) }

func clientFlags(own, server curve.Pair) []string {
	return []string{"--secret=" + own.Secret, "--server=" + server.Public}
}

func withCurve(t *testing.T, nodeIsServer bool) mechanism {
	node, peer := curve.NewPair(), curve.NewPair()
	m, options := mechanism{}, &curve.Options{SecretKey: option.Secret(peer.Secret)}
	if nodeIsServer {
		m.table, m.flags, options.ServerKey = serverTable(node, peer), clientFlags(peer, node), node.Public
	} else {
		m.table, m.flags, options.Allow = clientTable(node, peer), []string{"--secret=" + peer.Secret}, []string{node.Public}
	}
	var err error
	m.keys, err = options.Keys()
	testkit.Must(t, err)
	return m
}

func eachMechanism(t *testing.T, test func(*testing.T, mechanism)) {
	t.Parallel()
	for name, m := range map[string]mechanism{"NULL": {}, "CURVE": withCurve(t, true)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, m)
		})
	}
}

// eachCurveLink runs a test with the node in each role. Who listens is a matter apart.
func eachCurveLink(t *testing.T, test func(t *testing.T, topology, settings string, peer []string)) {
	t.Parallel()
	python.need(t)
	for _, c := range []struct {
		topology          string
		listens, isServer bool
	}{{"pushpull", true, true}, {"pushpull", false, false}, {"pubsub", true, true}, {"pubsub", false, false}, {"pair", true, false}, {"pair", false, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			at, m := address(t), withCurve(t, c.isServer)
			mode, side := sides(c.listens, true)
			test(t, c.topology, keys(c.topology, mode, at)+m.table, m.args(side, at))
		})
	}
}

func TestLibzmqSendsOverCurve(t *testing.T) {
	eachCurveLink(t, func(t *testing.T, topology, settings string, peer []string) {
		n := indexer(t, settings)
		long := strings.Repeat("x", 700<<10)
		messages := append(nodetest.Numbered(0, 2000), long, "first\tsecond")
		send := python.send(t, append([]string{stockTypes[topology].sender}, peer...)...)
		testkit.Must(t, send(prefixed(stockTypes[topology].topic, messages)...))
		wants := append(nodetest.Numbered(0, 2000), `{"message":"`+long+`"}`, `{"message":"first"}`, `{"message":"second"}`)
		for i, got := range n.Await("out", len(wants)) {
			if !strings.HasPrefix(got, strings.TrimSuffix(wants[i], "}")) {
				t.Fatalf("%.100s became %.100s", wants[i], got)
			}
		}
	})
}

// The journal drains only if libzmq answers each sealed PING.
func TestLibzmqReceivesOverCurve(t *testing.T) {
	eachCurveLink(t, func(t *testing.T, topology, settings string, peer []string) {
		if topology == "pubsub" {
			settings += "topic = 'logs'"
		}
		n := collector(t, settings)
		feed(n, 0, 2000, 500)
		p := python.receive(t, append(append([]string{stockTypes[topology].receiver}, peer...), "lo")...)
		wantEqual(t, awaitLines(t, p, 2000), prefixed(stockTypes[topology].topic, nodetest.Numbered(0, 2000)))
		n.AwaitDrained("out")
	})
}

func TestCurveBrokerLeavesStockMessagesAsTheyAre(t *testing.T) {
	t.Parallel()
	python.need(t)
	own, sender, receiver := curve.NewPair(), curve.NewPair(), curve.NewPair()
	messages := []string{"keep \xff\xfe", "keep\ttwo\t\tfour", "keep" + strings.Repeat("x", 3<<20), "keep last"}
	for topology, sent := range map[string][]string{"pushpull": messages, "pubsub": append([]string{"other\ttopic"}, messages...)} {
		_, frontend, backend := hub(t, topology, brokerTable(own, sender, receiver))
		peer := python.receive(t, append(clientFlags(receiver, own), stockTypes[topology].receiver, "connect", backend, "keep")...)
		testkit.Must(t, python.send(t, append(clientFlags(sender, own), stockTypes[topology].sender, "connect", frontend)...)(sent...))
		wantEqual(t, awaitLines(t, peer, len(messages)), messages)
	}
}

func TestLibzmqHeartbeatsAreAnsweredOverCurve(t *testing.T) {
	t.Parallel()
	python.need(t)
	at, m := address(t), withCurve(t, true)
	n := indexer(t, keys("pushpull", "server", at)+m.table)
	send := python.send(t, m.args("PUSH", "connect", at, "--heartbeat=1500")...)
	testkit.Must(t, send("before"))
	n.Await("out", 1)
	time.Sleep(2 * time.Second) // without a PONG it would now have left for good
	testkit.Must(t, send("after"))
	n.Await("out", 2)
}

func TestLinksKeepIdsAndAcknowledgementsThroughACurveBroker(t *testing.T) {
	t.Parallel()
	own, sender, receiver := curve.NewPair(), curve.NewPair(), curve.NewPair()
	broker, frontend, backend := hub(t, "pushpull", brokerTable(own, sender, receiver))
	from := collector(t, keys("pushpull", "client", frontend)+clientTable(sender, own))
	ids := from.Feed("in", nodetest.Numbered(0, 1000)...)

	// A sender's key does not open the backend.
	wrong := indexer(t, keys("pushpull", "client", backend)+clientTable(sender, own))
	testkit.Eventually(t, "a refusal", func() bool { return broker.Plan().Brokers["b"].Report.Counts()["handshakes_refused"] > 0 })
	if from.Output("out").Journal.Events != 1000 || len(wrong.Capture("out").IDs()) > 0 {
		t.Fatal("events left the journal with no receiver")
	}

	to := indexer(t, keys("pushpull", "client", backend)+clientTable(receiver, own))
	to.Await("out", 1000)
	wantEqual(t, to.Capture("out").IDs(), ids)
	from.AwaitDrained("out")
}

func TestMismatchWithLibzmqIsCountedAndLoggedOnce(t *testing.T) {
	t.Parallel()
	python.need(t)
	node, peer, other := curve.NewPair(), curve.NewPair(), curve.NewPair()
	for _, c := range []struct {
		mode, table string
		flags       []string
		want        string
		tries       int64 // libzmq does not come back after every refusal
	}{
		{"server", serverTable(node, peer), nil, "does not use CURVE", 1},
		{"server", "", clientFlags(peer, node), "the peer uses CURVE", 1},
		{"server", serverTable(node, peer), clientFlags(peer, other), "wrong server key", 3},
		{"server", serverTable(node, peer), clientFlags(other, node), other.Public + " is not in `allow`", 1},
		{"client", clientTable(node, peer), nil, "does not use CURVE", 3},
		{"client", "", []string{"--secret=" + peer.Secret}, "the peer uses CURVE", 3},
		{"client", clientTable(node, other), []string{"--secret=" + peer.Secret}, "check that `server_key`", 3},
		{"client", clientTable(node, peer), []string{"--secret=" + peer.Secret, "--deny=all"}, "does not allow this side's public key, " + node.Public, 3},
	} {
		t.Run(c.mode+" "+c.want[:15], func(t *testing.T) {
			at := address(t)
			_, side := sides(c.mode == "server", true)
			testkit.Must(t, python.send(t, append(c.flags, "PUSH", side, at)...)("unwanted"))
			if side == "bind" { // or the one line would say that nothing listens
				testkit.Eventually(t, "the peer to listen", func() bool {
					probe, err := net.Dial("tcp", strings.TrimPrefix(at, "tcp://"))
					return err == nil && probe.Close() == nil
				})
			}
			n := indexer(t, keys("pushpull", c.mode, at)+c.table)
			testkit.Eventually(t, "the refusals", func() bool {
				return n.Plan().Inputs["in"].Report.Counts()["handshakes_refused"] >= c.tries && strings.Contains(n.Log.String(), c.want)
			})
			if log := n.Log.String(); strings.Count(log, "cause=") != 1 || strings.Contains(log, node.Secret) || len(n.Capture("out").IDs()) > 0 {
				t.Errorf("an event came, or the log is wrong:\n%s", log)
			}
		})
	}
}
