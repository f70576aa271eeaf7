package tcp_test

import (
	"bufio"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/tcp"
)

func TestInputContract(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
			return sockettest.NewPlace(t, scheme).Source("tcp", func(message string) string { return message + "\n" })
		}, tcp.Input)
	})
}

func TestSenderContract(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
			return sockettest.NewPlace(t, scheme).Peer("tcp", bufio.ScanLines, stored)
		}, tcp.Output)
	})
}

func TestAValueStaysOneRecordInEveryFraming(t *testing.T) {
	for framing, want := range map[string]string{"line": `a\nb` + "\x00c", "null": "a\nb\\0c", "octet": "a\nb\x00c"} {
		keys := sockettest.NewPlace(t, "tcp").Keys("tcp") + "framing = '" + framing + "'\n"
		receiver := sockettest.Receive(t, keys, "{message}", tcp.Input)
		sockettest.Transmit(t, keys+"format = 'message'", tcp.Output).Feed("in", `{"message":"a\nb\u0000c"}`, `{"message":"next"}`)
		sockettest.Expect(t, receiver, want, "next")
	}
}

func TestAReceiverRestartsUnderLoadWithNothingLostOrRepeated(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		const rounds, size = 30, 500
		keys := sockettest.NewPlace(t, scheme).Keys("tcp")
		receiver := sockettest.Receive(t, keys, "{message}", tcp.Input)
		sender := sockettest.Transmit(t, keys+"retry_interval = '20ms'", tcp.Output)
		for i := range rounds {
			sender.Feed("in", nodetest.Numbered(i*size, (i+1)*size)...)
			if i%10 == 5 {
				receiver.Await("out", (i-3)*size)
				receiver.Restart()
			}
		}
		sender.AwaitDrained("out")
		receiver.AwaitDrained("out")
		var tally nodetest.Tally
		for _, payload := range receiver.Await("out", rounds*size) {
			tally.Add(payload)
		}
		tally.WantNoRepeats(t)
		tally.WantOrder(t)
	})
}

func TestARejectedCertificateLosesNothing(t *testing.T) {
	place := sockettest.NewPlace(t, "tls")
	sockettest.Receive(t, place.Keys("tcp"), "{message}", tcp.Input)
	stranger := testkit.NewCerts(t)
	stranger.CA = place.Certs.CA
	place.Certs = stranger
	sender := sockettest.Transmit(t, place.Keys("tcp"), tcp.Output)
	sender.Feed("in", `{"message":"kept"}`)
	testkit.Eventually(t, "the outage to be reported", func() bool { return strings.Contains(sender.Log.String(), "is failing") })
	sender.Stop()
	if sender.Count("out", "sent") != 0 {
		t.Fatal("counted as delivered")
	}
}

func TestAConnectionPastTheLimitIsClosed(t *testing.T) {
	place := sockettest.NewPlace(t, "tcp")
	n := sockettest.Receive(t, place.Keys("tcp")+"max_connections = 1", "{message}", tcp.Input)
	for range 2 {
		c, err := place.Dial(t.Context())
		testkit.Must(t, err)
		defer c.Close()
	}
	testkit.Eventually(t, "the refusal", func() bool { return n.Count("in", "connections_refused") == 1 })
}
