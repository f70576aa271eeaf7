package socket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

type delivery struct {
	component.Delivery
	payloads []string
	refused  []int
	done     chan error
}

func (d *delivery) Len() int               { return len(d.payloads) }
func (d *delivery) Payload(i int) []byte   { return []byte(d.payloads[i]) }
func (d *delivery) Lines() []byte          { return []byte(strings.Join(d.payloads, "\n") + "\n") }
func (d *delivery) Refuse(i int, _ string) { d.refused = append(d.refused, i) }
func (d *delivery) Done(err error)         { d.done <- err }

func (d *delivery) result(t *testing.T) error {
	t.Helper()
	testkit.Eventually(t, "the delivery to be done", func() bool { return len(d.done) > 0 })
	return <-d.done
}

func send(ctx context.Context, c component.Conn, payloads ...string) *delivery {
	d := &delivery{payloads: payloads, done: make(chan error, 2)}
	if err := c.Send(ctx, d); err != nil {
		d.Done(err)
	}
	return d
}

func newTestSender() *Sender {
	return NewSender(Protocol{Datagrams: Message(Payload).Datagrams("")}, component.OutputEnv{
		SendBuffer: 100,
		Timeouts:   component.Timeouts{AckTimeout: time.Hour, KeepAliveTimeout: 300 * time.Millisecond},
	})
}

func connect(t *testing.T, s *Sender, to *transport.Endpoint) *conn {
	t.Helper()
	c, err := s.Connect(t.Context(), &component.Destination{Endpoint: to})
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	return c.(*conn)
}

// connectToPeer returns a connection that holds deliveries for as long as a
// test runs, and the peer's end of it and of any that follow.
func connectToPeer(t *testing.T, scheme string) (*conn, <-chan *transport.Conn) {
	to := sockettest.NewPlace(t, scheme).Endpoint
	l, err := to.Listen()
	testkit.Must(t, err)
	peers := make(chan *transport.Conn, 9)
	go l.Serve(t.Context(), 9, observe.Discard(), func(c *transport.Conn) {
		peers <- c
		<-t.Context().Done()
		c.Abort()
	})
	c := connect(t, newTestSender(), to)
	c.tracker.Load().update(func() { c.tracker.Load().hold = time.Hour })
	return c, peers
}

func expectLine(t *testing.T, r io.Reader, want string) {
	t.Helper()
	if got, err := bufio.NewReader(r).ReadString('\n'); got != want+"\n" {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func waitForAcknowledgement(t *testing.T, l *tracker) {
	testkit.Eventually(t, "the acknowledgement", func() (done bool) {
		l.update(func() { done = l.window.acknowledged == len(l.window.held) })
		return done
	})
}

func TestAnIdleCloseIsNoticedBeforeWriting(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		c, peers := connectToPeer(t, scheme)
		first, peer := send(t.Context(), c, "first"), <-peers
		expectLine(t, peer, "first")
		peer.Close()
		testkit.Must(t, first.result(t)) // an orderly close repeats nothing
		second := send(t.Context(), c, "second")
		expectLine(t, <-peers, "second")
		testkit.Must(t, second.result(t))
	})
}

func TestAResetRepeatsWhatThePeerHadNotRead(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		c, peers := connectToPeer(t, scheme)
		peer := <-peers
		d := send(t.Context(), c, "unread")
		if scheme != "unix" { // where only a read acknowledges
			waitForAcknowledgement(t, c.tracker.Load())
		}
		peer.Abort()
		if d.result(t) == nil {
			t.Fatal("delivered, though never read")
		}
	})
}

func TestFlushSkipsTheHoldingTime(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		c, peers := connectToPeer(t, scheme)
		d := send(t.Context(), c, "last")
		expectLine(t, <-peers, "last")
		waitForAcknowledgement(t, c.tracker.Load())
		if len(d.done) > 0 {
			t.Fatal("not held")
		}
		c.Flush()
		testkit.Must(t, d.result(t))
	})
}

func TestTheTailIsBoundedInBytesAndEvents(t *testing.T) {
	for _, following := range [][]string{{strings.Repeat("x", windowBytes)}, make([]string, 100)} {
		c, peers := connectToPeer(t, "tcp")
		go func() { _, _ = io.Copy(io.Discard, <-peers) }()
		first := send(t.Context(), c, "first")
		send(t.Context(), c, following...)
		testkit.Must(t, first.result(t))
	}
}

func TestAPeerThatDoesNotReadIsPressure(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		c, peers := connectToPeer(t, scheme)
		sent := make(chan *delivery, 1)
		go func() { sent <- send(t.Context(), c, strings.Repeat("x", 12<<20)) }()
		c.Flush()
		time.Sleep(2 * time.Second)
		if len(sent) > 0 { // several keep-alive timeouts
			t.Fatal("Send returned: ", (<-sent).result(t))
		}
		go func() { _, _ = io.Copy(io.Discard, <-peers) }()
		d := <-sent
		c.Flush()
		testkit.Must(t, d.result(t))
	})
}

func TestABlockedSendEndsWithItsContext(t *testing.T) {
	sockettest.Each(t, transport.Streams, func(t *testing.T, scheme string) {
		c, _ := connectToPeer(t, scheme)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := send(ctx, c, strings.Repeat("x", 12<<20)).result(t); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
}

func listenUDP(t *testing.T, address string) net.PacketConn {
	t.Helper()
	peer, err := net.ListenPacket("udp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { peer.Close() })
	return peer
}

func expectDatagram(t *testing.T, peer net.PacketConn, want string) {
	t.Helper()
	buffer := make([]byte, 100)
	testkit.Must(t, peer.SetReadDeadline(time.Now().Add(testkit.Patience)))
	if n, _, err := peer.ReadFrom(buffer); string(buffer[:n]) != want {
		t.Fatalf("got %q, %v; want %q", buffer[:n], err, want)
	}
}

func TestARefusedPortIsAnOutageAndALargeEventIsRefused(t *testing.T) {
	to := sockettest.NewPlace(t, "udp").Endpoint
	s := newTestSender()
	if err := send(t.Context(), connect(t, s, to), "lost").result(t); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatal(err)
	}
	peer := listenUDP(t, to.Target())
	d := send(t.Context(), connect(t, s, to), "before", strings.Repeat("x", 70000), "after")
	expectDatagram(t, peer, "before")
	expectDatagram(t, peer, "after")
	if err := d.result(t); err != nil || len(d.refused) != 1 || d.refused[0] != 1 {
		t.Fatal(err, d.refused)
	}
}

func TestAUDPNameIsResolvedAgain(t *testing.T) {
	t.Parallel()
	to := sockettest.NewPlace(t, "udp").Endpoint
	moved, err := net.ListenPacket("udp", "127.0.0.2:"+to.Port)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skip("loopback has only one address")
	}
	testkit.Must(t, err)
	defer moved.Close()
	old, s := listenUDP(t, to.Target()), newTestSender()
	var answer atomic.Value
	s.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		address, err := netip.ParseAddr(answer.Load().(string))
		if err != nil {
			return nil, os.ErrNotExist
		}
		return []netip.Addr{address}, nil
	}
	answer.Store("127.0.0.1")
	c, now := connect(t, s, to), time.Now()
	s.now = func() time.Time { return now }
	for _, step := range []struct {
		answer string
		peer   net.PacketConn
	}{{"127.0.0.1", old}, {"no answer", old}, {"127.0.0.2", moved}} {
		answer.Store(step.answer)
		now = now.Add(2 * resolveInterval)
		d := send(t.Context(), c, step.answer)
		expectDatagram(t, step.peer, step.answer)
		testkit.Must(t, d.result(t))
	}
}

func TestValuesCannotStartARecord(t *testing.T) {
	for framing, want := range map[frame.Framing]string{
		frame.Null: "kept a\nb\\0c\x00", frame.Octet: "kept 5 a\nb\x00c", frame.Syslog: `kept a\nb\0c` + "\n",
	} {
		if got := string(Frame([]byte("kept a\nb\x00c"), 5, framing)); got != want {
			t.Errorf("%s: got %q, want %q", framing, got, want)
		}
	}
}
