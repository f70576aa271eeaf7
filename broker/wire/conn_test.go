package wire

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func echo(_ context.Context, c *Conn) error {
	for {
		m, err := c.Receive()
		if err != nil {
			return err
		}
		if m.Command == "" {
			_ = c.Send(m.Frames...)
		} else {
			_ = c.Command(m.Command, m.Frames[0])
		}
		_ = c.Flush()
	}
}

func TestMessagesAndCommandsArriveWhole(t *testing.T) {
	c := listen(t, Router, echo).dial(t, Dealer)
	if !c.Skidway || c.PeerType != Router {
		t.Errorf("the peer is a %s, Skidway %v", c.PeerType, c.Skidway)
	}
	for _, size := range []int{0, 1, 255, 256, 1024, 70000, 3 << 20} {
		frames := [][]byte{{}, bytes.Repeat([]byte{'x'}, size), []byte("end")}
		testkit.Must(t, c.Send(frames...))
		testkit.Must(t, c.Flush())
		m, err := c.Receive()
		testkit.Must(t, err)
		if !slices.EqualFunc(m.Frames, frames, bytes.Equal) {
			t.Errorf("a message of %d bytes changed", size)
		}
	}
	testkit.Must(t, c.sendRaw(Messages(appendCommand([]byte{flagMore, 1, 'a'}, Pong, nil)).Append([]byte("b"))))
	testkit.Must(t, c.Flush())
	if m, err := c.Receive(); err != nil || string(bytes.Join(m.Frames, []byte(","))) != "a,b" {
		t.Errorf("a message with a heartbeat inside came as %q, %v", m.Frames, err)
	}
	c.Post("HELLO", []byte("body"))
	c.Post(Ping, []byte("\x00\x00context"))
	got := map[string]string{}
	for range 2 {
		m, err := c.Receive()
		testkit.Must(t, err)
		got[m.Command] = string(m.Frames[0])
	}
	if got["HELLO"] != "body" || got[Pong] != "context" {
		t.Errorf("got %q", got)
	}
}

func TestBadPeerIsClosedWithOneLine(t *testing.T) {
	stock, skidway := hello("Socket-Type", "PUSH"), hello("Socket-Type", "PUSH", "X-Skidway", "1")
	absurd := appendHeader(nil, 0, 1<<62)
	for _, c := range []struct {
		data []byte
		want string
	}{
		{[]byte("hello\n"), "does not speak ZeroMQ"},
		{bytes.Repeat([]byte{0xFF}, 64), "invalid ZMTP signature"},
		{appendHeader(greeting(), flagCommand, 1<<62), "in place of its ZeroMQ handshake"},
		{appendCommand(greeting(), "READY", []byte{1, 'x'}), "handshake is malformed"},
		{hello("Socket-Type", "TOASTER"), "handshake is malformed"},
		{hello("Socket-Type", "PUB"), "not compatible"},
		{slices.Concat(stock, absurd), "claims 4611686018427387904 bytes"},
		{slices.Concat(skidway, absurd), "claims 4611686018427387904 bytes"},
		{slices.Concat(stock, []byte("plain text")), "not a ZeroMQ frame"},
		{slices.Concat(stock, []byte{flagCommand, 1, 9}), "without a name"},
		{slices.Concat(stock, bytes.Repeat([]byte{flagMore, 0}, 70000)), "more than 65536 frames"},
		{Messages(slices.Clone(skidway)).Append(record(t, 1)), "with credit for 0"},
		{Messages(slices.Clone(skidway)).Append(nil, nil), "wrong frames"},
		{appendCommand(slices.Clone(skidway), cmdWant, numbers(5, 5)), "credit that it did not have"},
		{appendCommand(slices.Clone(skidway), cmdWant, numbers(0, 1<<62)), "asks to send"},
	} {
		t.Run(c.want, func(t *testing.T) {
			in := newInbox(1 << 20)
			s := listen(t, Pull, in.Serve)
			good := s.dialStock(t, Push)
			_, _ = io.Copy(io.Discard, s.dialRaw(t, c.data))
			testkit.Eventually(t, "a log line", func() bool { return len(s.log.Lines()) > 0 })
			if lines := s.log.Lines(); len(lines) != 1 || !strings.Contains(lines[0], c.want) {
				t.Errorf("the log is %q", lines)
			}
			if used := in.used(); used != 0 {
				t.Errorf("%d bytes are still counted", used)
			}
			_, _ = good.Send([]byte("fine")), good.Flush()
			if p := next(t, in.transfers); string(p.Messages) != "\x00\x04fine" {
				t.Errorf("the other connection gave %q", p.Messages)
			}
		})
	}
}

func TestHandshakeHasATimeLimit(t *testing.T) {
	s := listen(t, Pull, echo)
	mute := *s.Wanted[0]
	mute.Port = strings.Split(testkit.FreeAddress(t), ":")[1]
	l, err := mute.Listen() // it never accepts
	testkit.Must(t, err)
	defer l.Close()
	if _, err := Dial(t.Context(), &mute, Config{Type: Push, Timeout: time.Millisecond}); err == nil || !strings.Contains(err.Error(), "no ZeroMQ handshake") {
		t.Errorf("got %v", err)
	}
}

func TestClaimedSizeIsNotAllocated(t *testing.T) {
	for _, handle := range []func(context.Context, *Conn) error{echo, newInbox(1 << 20).Serve} {
		ended := make(chan error, 1)
		s := listen(t, Pull, func(ctx context.Context, c *Conn) error {
			ended <- handle(ctx, c)
			return nil
		})
		c := s.dialStock(t, Push)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = c.sendRaw(append(appendHeader(nil, 0, 30<<20), "a few bytes"...))
		c.Finish(time.Minute)
		err := next(t, ended)
		runtime.ReadMemStats(&after)
		if !Left(err) || after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("allocated %d bytes, and ended with %v", after.TotalAlloc-before.TotalAlloc, err)
		}
	}
}

func TestBufferClasses(t *testing.T) {
	for size := 0; size <= maxBufferSize; size++ {
		class, capacity := bufferClass(size)
		if again, _ := bufferClass(capacity); capacity < size || capacity > max(128, size+size/4) || again != class || class < 0 || class >= len(buffers) {
			t.Fatalf("%d bytes get class %d, of %d", size, class, capacity)
		}
	}
}

// FuzzStream gives any bytes to each kind of reader, as a stock and as a
// Skidway peer. It must end, and leave nothing counted.
func FuzzStream(f *testing.F) {
	f.Add([]byte(Messages(nil).Append([]byte("topic"), []byte("{}")).Append(nil)), byte(0))
	f.Add([]byte(Messages(appendCommand(nil, cmdWant, numbers(0, 1000))).Append(record(f, 1))), byte(3))
	f.Add(appendCommand(appendCommand(nil, cmdCredit, numbers(1000)), cmdAck, numbers(1)), byte(5))
	f.Add(appendCommand([]byte("\x00\x02\x01a"), Pong, nil), byte(4))
	var in inbox
	in.Receiver = NewReceiver(1<<20, newOutbox(new(Hub)).Report, func(p *Transfer) {
		for range p.Payloads() {
		}
		p.Done(nil)
	})
	ended := make(chan error, 1)
	serve := func(kind Type, handle func(context.Context, *Conn) error) server {
		return listen(f, kind, func(ctx context.Context, c *Conn) error {
			ended <- handle(ctx, c)
			return nil
		})
	}
	servers := []server{serve(Sub, in.Serve), serve(Pull, in.Serve), serve(Pub, newOutbox(&Hub{Fanout: true}).serve)}
	f.Fuzz(func(t *testing.T, data []byte, choice byte) {
		which := int(choice/2) % len(servers)
		properties := []string{"Socket-Type", []string{"PUB", "PUSH", "SUB"}[which], "X-Skidway", "1"}[:2+2*(choice%2)]
		c := servers[which].dialRaw(t, append(hello(properties...), data...))
		_ = c.(interface{ CloseWrite() error }).CloseWrite()
		if next(t, ended) == nil || in.used() != 0 {
			t.Errorf("%d bytes are still counted, or the stream ended without an error", in.used())
		}
	})
}

// FuzzHandshake gives any bytes in place of a READY. The connection must end.
func FuzzHandshake(f *testing.F) {
	f.Add([]byte(Messages(hello("Socket-Type", "DEALER", "Identity", "a")[greetingSize:]).Append(nil, []byte("{}"))))
	s := listen(f, Router, echo)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := s.dialRaw(t, append(greeting(), data...))
		_ = c.(interface{ CloseWrite() error }).CloseWrite()
		_, _ = io.Copy(io.Discard, c)
	})
}
