package zeromq_test

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/zeromq"
)

func TestNodesKeepEventsAndIDs(t *testing.T) {
	t.Parallel()
	certs := testkit.NewCerts(t).TOML()
	for topology := range stockTypes {
		for _, modes := range [][2]string{{"client", "server"}, {"server", "client"}} {
			t.Run(topology+" from a "+modes[0], func(t *testing.T) {
				at := "tls://" + testkit.FreeAddress(t)
				sender := collector(t, keys(topology, modes[0], at)+certs)
				ids := sender.Feed("in", nodetest.Numbered(0, 300)...)
				receiver := indexer(t, keys(topology, modes[1], at)+certs)
				wantEqual(t, receiver.Await("out", 300), nodetest.Numbered(0, 300))
				wantEqual(t, receiver.Capture("out").IDs(), ids)
				sender.AwaitDrained("out")
			})
		}
	}
}

func TestResetsLoseNothing(t *testing.T) {
	t.Parallel()
	at := testkit.FreeAddress(t)
	proxy := nodetest.NewProxy(t, at)
	receiver, sender := indexer(t, keys("pushpull", "server", at)), collector(t, keys("pushpull", "client", proxy.Address))
	sent := map[string]event.ID{}
	for from := 0; from < 10000; from += 500 {
		if from%2000 == 1000 {
			awaitAll(t, from, receiver)
			proxy.Stall() // so that the reset finds a batch on its way
		}
		objects := nodetest.Numbered(from, from+500)
		for i, id := range sender.Feed("in", objects...) {
			sent[objects[i]] = id
		}
		if from%1000 == 0 {
			proxy.Reset()
			proxy.Resume()
		}
	}
	awaitAll(t, 10000, receiver)
	payloads, ids := receiver.Capture("out").Payloads(), receiver.Capture("out").IDs()
	for i, payload := range payloads {
		if ids[i] != sent[payload] {
			t.Fatalf("%s came with another id", payload)
		}
	}
}

const quickHeartbeats = "keep_alive_interval = '50ms'\nkeep_alive_timeout = '500ms'\n"

func TestSilentPeerIsClosedAndTrafficResumes(t *testing.T) {
	t.Parallel()
	at := testkit.FreeAddress(t)
	proxy := nodetest.NewProxy(t, at)
	receiver := indexer(t, keys("pushpull", "server", at)+quickHeartbeats)
	sender := collector(t, keys("pushpull", "client", proxy.Address)+quickHeartbeats)
	feed(sender, 0, 100, 100)
	sender.AwaitDrained("out")
	proxy.Stall()
	feed(sender, 100, 200, 100)
	testkit.Eventually(t, "both sides to give up", func() bool {
		return receiver.Count("in", "peers") == 0 && sender.Count("out", "resent") > 0
	})
	testkit.Eventually(t, "the log to say why", func() bool { return strings.Contains(receiver.Log.String(), "silent for 550ms") })
	proxy.Resume()
	awaitAll(t, 200, receiver)
}

func TestPressureIsNotDeath(t *testing.T) {
	t.Parallel()
	const heartbeats = "keep_alive_interval = '50ms'\nkeep_alive_timeout = '2s'\n"
	at := address(t)
	receiver := indexer(t, keys("pushpull", "server", at)+heartbeats+"buffer_size = '1MiB'")
	sender := collector(t, keys("pushpull", "client", at)+heartbeats+"ack_timeout = '100ms'")
	receiver.Disk.Freeze()
	for i := range 40 {
		sender.Feed("in", fmt.Sprintf(`{"message":%q,"noise":%q}`, nodetest.Message(i), noise(100<<10)))
	}
	time.Sleep(2500 * time.Millisecond)
	receiver.Disk.Thaw()
	awaitAll(t, 40, receiver).WantNoRepeats(t)
	if connections := receiver.Count("in", "connections"); connections != 1 {
		t.Errorf("it took %d connections", connections)
	}
}

// noise returns text that does not compress.
func noise(size int) string {
	raw := make([]byte, size/2)
	_, _ = rand.Read(raw)
	return hex.EncodeToString(raw)
}

func TestBacklogStaysInTheJournalWithoutAReceiver(t *testing.T) {
	t.Parallel()
	for _, topology := range []string{"pushpull", "pubsub"} {
		broker, frontend, backend := hub(t, topology, "")
		sender := collector(t, keys(topology, "client", frontend))
		const count = 100
		for i := range count {
			sender.Feed("in", fmt.Sprintf(`{"message":%q,"noise":%q}`, nodetest.Message(i), noise(100<<10)))
		}
		if waiting := sender.Output("out").Journal.Events; waiting != count {
			t.Errorf("%s: the journal has %d of %d events", topology, waiting, count)
		}
		if held := broker.Plan().Brokers["b"].Report.Counts()["bytes_in"]; held > 4<<20 {
			t.Errorf("%s: the broker took %d bytes", topology, held)
		}
		tally := awaitAll(t, count, indexer(t, keys(topology, "client", backend)))
		tally.WantOrder(t)
		tally.WantNoRepeats(t)
	}
}

func TestCleanStopsRepeatNothing(t *testing.T) {
	t.Parallel()
	broker, frontend, backend := hub(t, "pushpull", "drain_timeout = '60s'")
	receiver, sender := indexer(t, keys("pushpull", "client", backend)), collector(t, keys("pushpull", "client", frontend))
	for round, stopping := range []*nodetest.Node{broker, receiver} {
		receiver.AwaitDrained("out")
		receiver.Disk.Freeze()
		feed(sender, 1000*round, 1000*round+500, 100)
		testkit.Eventually(t, "a batch to wait for its fsync", receiver.Disk.Syncing)
		time.AfterFunc(200*time.Millisecond, receiver.Disk.Thaw)
		stopping.Restart()
		feed(sender, 1000*round+500, 1000*round+1000, 100)
		sender.AwaitDrained("out")
	}
	receiver.AwaitDrained("out")
	tally := awaitAll(t, 2000, receiver)
	tally.WantNoRepeats(t)
	tally.WantOrder(t)
}

func TestEverySubscriberGetsItsTopics(t *testing.T) {
	t.Parallel()
	broker, frontend, backend := hub(t, "pubsub", "")
	all, web := indexer(t, keys("pubsub", "client", backend)), indexer(t, keys("pubsub", "client", backend)+"topic = ['web', 'mail']")
	sender := collector(t, keys("pubsub", "client", frontend)+"topic = '{app}'")
	awaitPeers(t, broker, 3)
	testkit.Eventually(t, "both subscriptions", func() bool {
		sender.Feed("in", `{"app":"mail"}`)
		return all.Capture("out").Len() > 0 && web.Capture("out").Len() > 0
	})
	sender.Feed("in", `{"app":"db","n":1}`, `{"app":"web","n":2}`)
	for n, want := range map[*nodetest.Node]bool{all: true, web: false} {
		got := func() string { return strings.Join(n.Capture("out").Payloads(), "") }
		testkit.Eventually(t, "the last event", func() bool { return strings.Contains(got(), `"n":2`) })
		if strings.Contains(got(), `"n":1`) != want {
			t.Errorf("a subscriber got %s", got())
		}
	}
}

func TestACompactBacklogLeavesInTheFirstVersion(t *testing.T) {
	t.Parallel()
	at := "tcp://" + testkit.FreeAddress(t)
	sender := collector(t, keys("pushpull", "client", at))
	sender.FeedBacklog("in", "out", nodetest.Numbered(0, 300)...)
	receiver := wire.NewReceiver(1<<20, observe.Discard(), func(p *wire.Transfer) {
		if h, err := event.Peek(p.Record); h.Version != event.FormatVersion {
			t.Errorf("got %+v, %v", h, err)
		}
		p.Done(nil)
	})
	runSocket(t, wire.Config{Type: wire.Pull}, transport.Listening, at, receiver.Serve)
	sender.AwaitDrained("out")
}

func TestRefusedBatchBecomesDeadLetters(t *testing.T) {
	t.Parallel()
	_, frontend, backend := hub(t, "pushpull", "")
	receiver := wire.NewReceiver(1<<20, observe.Discard(), func(p *wire.Transfer) {
		if p.Events == 2 {
			p.Done(wire.Refusal("not a valid batch"))
		} else {
			p.Done(nil)
		}
	})
	runSocket(t, wire.Config{Type: wire.Pull}, transport.Dialing, backend, receiver.Serve)
	sender := collector(t, keys("pushpull", "client", frontend))
	for _, batch := range [][]string{nodetest.Numbered(0, 2), nodetest.Numbered(2, 3)} {
		sender.Feed("in", batch...)
		sender.AwaitDrained("out")
	}
	if dead := sender.Dead("out"); len(dead) != 2 || !strings.Contains(dead[1].Reason, "not a valid batch") {
		t.Errorf("dead letters: %v", dead)
	}
}

func TestInputRefusesMalformedBatchAndGoesOn(t *testing.T) {
	t.Parallel()
	broker, frontend, backend := hub(t, "pushpull", "")
	receiver := indexer(t, keys("pushpull", "client", backend))
	sender := &wire.Hub{Report: observe.Discard()}
	runSocket(t, wire.Config{Type: wire.Push}, transport.Dialing, frontend, func(_ context.Context, c *wire.Conn) error { return sender.Serve(c) })
	bad := testkit.Batch(t, `{}`)
	bad.At(0).Set(event.Message, bad.Put(event.Number, []byte("1,2")))
	answers := make(chan error, 2)
	for _, b := range []*event.Batch{bad, testkit.Batch(t, nodetest.Numbered(0, 1)...)} {
		sender.Push(&wire.Transfer{Record: b.Encode(), Answer: func(err error) { answers <- err }})
	}
	wantEqual(t, []error{<-answers, <-answers}, []error{wire.Refusal("not a valid batch"), nil})
	wantEqual(t, receiver.Await("out", 1), nodetest.Numbered(0, 1))
	if connections := broker.Plan().Brokers["b"].Report.Counts()["connections"]; connections != 2 {
		t.Errorf("it took %d connections", connections)
	}
}

func TestMistakenSettings(t *testing.T) {
	t.Parallel()
	const a, b = "tcp://127.0.0.1:1", "tcp://127.0.0.1:2"
	for output, want := range map[string]string{
		keys("pair", "client", a, b):                  "a pair has one address",
		keys("pushpull", "client", a) + "topic = 'x'": `only with topology = "pubsub"`,
		keys("pushpull", "client", "tcp://*:1"):       "* is for listening",
		"type = 'zeromq'\ntopology = 'pubsub'\ndestinations = [{ address = '" + a + "', weight = 2 }]": "groups and weights",
	} {
		err := nodetest.New(t, "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\n"+output, zeromq.Output).Start()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v", output, err)
		}
	}
}
