package socket

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

func TestAPeerGoneWithoutAWordIsNoticed(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"tcp", "tls"} {
		c, peers := connectToPeer(t, scheme)
		ignorePackets(t, <-peers)
		d := send(t.Context(), c, "unacknowledged")
		c.Flush()
		expectSilence(t, d)
	}
}

func TestAFullPeerThatGoesIsNoticed(t *testing.T) {
	t.Parallel()
	c, peers := connectToPeer(t, "tcp")
	d := send(t.Context(), c, strings.Repeat("x", 1<<20))
	time.Sleep(100 * time.Millisecond) // for its window to close
	ignorePackets(t, <-peers)
	expectSilence(t, d)
}

func ignorePackets(t *testing.T, peer *transport.Conn) {
	testkit.Must(t, peer.Control(func(fd int) {
		dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		testkit.Must(t, unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
	}))
}

func expectSilence(t *testing.T, d *delivery) {
	t.Helper()
	if err := d.result(t); err == nil || !strings.Contains(err.Error(), "has not answered") {
		t.Fatal(err)
	}
}

func TestARefusalInTheMiddleOfABurstIsSeen(t *testing.T) {
	to := sockettest.NewPlace(t, "udp").Endpoint
	testkit.Eventually(t, "a refusal to stop a burst", func() bool {
		p, err := newTestSender().dialPackets(t.Context(), "udp", to.Target())
		testkit.Must(t, err)
		defer p.end()
		n, err := p.send([][]byte{{1}, {2}, {3}})
		if n < 3 && (err == nil || !strings.Contains(err.Error(), "refused")) {
			t.Fatalf("sent %d of 3, with the error %v", n, err)
		}
		return n < 3
	})
}
