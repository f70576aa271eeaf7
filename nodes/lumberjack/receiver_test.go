package lumberjack_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/elastic/go-lumber/server"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

// A receiver is one connection from an output, answered as the test says.
type receiver struct {
	net.Conn
	t *testing.T
}

// scripted starts an output, and returns it and the way to its next connection.
func scripted(t *testing.T, settings ...string) (*nodetest.Node, func() receiver) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { l.Close() })
	deadline := time.Now().Add(testkit.Patience)
	_ = l.(*net.TCPListener).SetDeadline(deadline)
	return startOutput(t, keys(l.Addr().String(), append(settings, `compression = "none"`)...)), func() receiver {
		conn, err := l.Accept()
		testkit.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(deadline)
		return receiver{conn, t}
	}
}

func (r receiver) read(size int) []byte {
	r.t.Helper()
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	testkit.Must(r.t, err)
	return data
}

// number reads size bytes and returns the number that ends them.
func (r receiver) number(size int) int { return int(binary.BigEndian.Uint32(r.read(size)[size-4:])) }

// window returns the events of the next window that has any.
func (r receiver) window() (events []string) {
	for len(events) == 0 {
		for range r.number(6) {
			events = append(events, string(r.read(r.number(10))))
		}
	}
	return events
}

func (r receiver) ack(sequence uint32) {
	_, _ = r.Write(binary.BigEndian.AppendUint32([]byte("2A"), sequence))
}

func (r receiver) awaitHangUp() {
	r.t.Helper()
	_, err := io.Copy(io.Discard, r)
	testkit.Must(r.t, err)
}

func TestOnlyWhatFollowsAPartialAckIsSentAgain(t *testing.T) {
	n, accept := scripted(t)
	n.Feed("in", nodetest.Numbered(0, 5)...)
	r := accept()
	r.window()
	r.ack(3)
	r.ack(0)
	r.ack(6) // more than was sent, which confirms nothing
	r.awaitHangUp()

	r = accept()
	if again := r.window(); fmt.Sprint(again) != fmt.Sprint(nodetest.Numbered(3, 5)) {
		t.Errorf("sent again: %s", again)
	}
	r.ack(2)
	n.AwaitDrained("out")
}

func TestWindowsArePipelined(t *testing.T) {
	n, accept := scripted(t, "batch_size = 2")
	n.Feed("in", nodetest.Numbered(0, 5)...)
	r := accept()
	for _, window := range [][]string{r.window(), r.window(), r.window()} {
		r.ack(uint32(len(window)))
	}
	n.AwaitDrained("out")
}

func TestSilentReceiverIsDropped(t *testing.T) {
	n, accept := scripted(t, `keep_alive_timeout = "50ms"`)
	n.Feed("in", nodetest.Numbered(0, 1)...)
	accept().awaitHangUp()
	testkit.Eventually(t, "the cause", func() bool { return strings.Contains(n.Log.String(), "no acknowledgement or keep-alive") })
}

func TestReceiverThatStopsAnsweringProbesIsDropped(t *testing.T) {
	t.Parallel()
	n, accept := scripted(t, `keep_alive_interval = "5ms"`, `keep_alive_timeout = "2s"`)
	n.Feed("in", nodetest.Numbered(0, 1)...)
	r := accept()
	r.ack(uint32(len(r.window())))
	n.AwaitDrained("out")
	for range 3 {
		if size := r.number(6); size != 0 {
			t.Fatalf("a probe announced %d events", size)
		}
		r.ack(0)
	}
	r.awaitHangUp()
}

// go-lumber sends keep-alives while it holds a window, and never answers a probe.
func TestBusyOrIdleGoLumberServerKeepsItsConnection(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	var arrivals atomic.Int32
	address := serve(t, func(string) {
		if arrivals.Add(1) == 1 {
			time.Sleep(timeout + timeout/4)
		}
	}, server.Keepalive(10*time.Millisecond))
	n := startOutput(t, keys(address, `ack_timeout = "100ms"`, `keep_alive_interval = "10ms"`, fmt.Sprintf("keep_alive_timeout = %q", timeout)))
	n.Feed("in", nodetest.Numbered(0, 1)...)
	n.AwaitDrained("out")
	time.Sleep(timeout + timeout/4)
	n.Feed("in", nodetest.Numbered(1, 2)...)
	n.AwaitDrained("out")
	if arrivals.Load() != 2 || strings.Contains(n.Log.String(), "failing") {
		t.Errorf("%d arrivals of 2 events; log: %s", arrivals.Load(), n.Log)
	}
}
