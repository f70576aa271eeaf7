package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
)

// A server is a listening Socket and its log.
type server struct {
	*Socket
	log *testkit.Buffer
}

func listen(t testing.TB, kind Type, handle func(context.Context, *Conn) error) server {
	return listenWith(t, Config{Type: kind}, handle)
}

func listenWith(t testing.TB, config Config, handle func(context.Context, *Conn) error) server {
	address, err := transport.ParseAddress(testkit.FreeAddress(t))
	testkit.Must(t, err)
	endpoints, err := transport.Endpoints("address", []transport.Address{address}, nil, transport.Listening, "tcp")
	testkit.Must(t, err)
	report, log := testkit.Reporter(t)
	s := &Socket{Config: config, Listeners: transport.Listeners{Wanted: endpoints}, MaxConnections: 1000, Report: report}
	testkit.Must(t, s.Open())
	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() {
		s.Run(ctx, func(c *Conn) error {
			defer context.AfterFunc(ctx, c.Close)()
			return handle(ctx, c)
		})
	})
	t.Cleanup(running.Wait)
	return server{s, log}
}

func (s server) dial(t testing.TB, kind Type) *Conn {
	c, err := Dial(t.Context(), s.Wanted[0], Config{Type: kind})
	testkit.Must(t, err)
	c.limitSilence(testkit.Patience)
	t.Cleanup(c.Close)
	return c
}

// dialRaw connects and writes bytes.
func (s server) dialRaw(t testing.TB, data []byte) net.Conn {
	c, err := net.Dial("tcp", s.Wanted[0].Target())
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	testkit.Must(t, c.SetDeadline(time.Now().Add(testkit.Patience)))
	_, err = c.Write(data)
	testkit.Must(t, err)
	return c
}

// dialStock is a fake of a stock peer, for timings that libzmq does not offer.
func (s server) dialStock(t testing.TB, kind Type) *Conn {
	socket, err := s.Wanted[0].Dial(t.Context())
	testkit.Must(t, err)
	c := &Conn{socket: socket, sink: socket, kind: kind, maxSize: MaxMessageSize, maxFrames: defaultMaxFrames, silence: testkit.Patience}
	c.alive, c.end = context.WithCancel(context.Background())
	c.in = bufio.NewReader(timedReader{c})
	t.Cleanup(c.Close)
	_, err = socket.Write(hello("Socket-Type", string(kind)))
	testkit.Must(t, err)
	_, err = c.in.Discard(greetingSize)
	testkit.Must(t, err)
	expect(t, c, "READY")
	return c
}

func greeting() []byte {
	g := make([]byte, greetingSize)
	g[0], g[9], g[10] = 0xFF, 0x7F, 3
	copy(g[12:], "NULL")
	return g
}

// hello returns a greeting and a READY with these names and values.
func hello(properties ...string) []byte {
	var body []byte
	for i := 0; i < len(properties); i += 2 {
		body = append(append(body, byte(len(properties[i]))), properties[i]...)
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(properties[i+1]))), properties[i+1]...)
	}
	return appendCommand(greeting(), "READY", body)
}

func numbers(values ...int) (body []byte) {
	for _, v := range values {
		body = binary.BigEndian.AppendUint64(body, uint64(v))
	}
	return body
}

// expect skips to the next command of this name, and returns its body.
func expect(t testing.TB, c *Conn, command string) []byte {
	t.Helper()
	for {
		m, err := c.Receive()
		testkit.Must(t, err)
		if m.Command == command {
			return m.Frames[0]
		}
	}
}

func record(t testing.TB, n int) []byte { return testkit.Batch(t, fmt.Sprintf(`{"n":%d}`, n)).Encode() }

func next[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testkit.Patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

// An inbox is a Receiver whose transfers the test settles.
type inbox struct {
	*Receiver
	transfers chan *Transfer
}

func newInbox(limit int) inbox {
	transfers := make(chan *Transfer, 1<<14)
	return inbox{NewReceiver(limit, observe.Discard(), func(p *Transfer) { transfers <- p }), transfers}
}

func (in inbox) used() int {
	in.creditPool.mu.Lock()
	defer in.creditPool.mu.Unlock()
	return in.creditPool.used
}

// An outbox is a Hub that notes its transfers' answers.
type outbox struct {
	*Hub
	answers chan error
}

func newOutbox(h *Hub) outbox {
	h.Report = observe.Discard()
	return outbox{h, make(chan error, 1<<14)}
}

func (out outbox) send(records ...[]byte) {
	for _, r := range records {
		out.Push(&Transfer{Record: r, Events: 1, Answer: func(err error) { out.answers <- err }})
	}
}

func (out outbox) awaitAnswers(t testing.TB, count int) {
	t.Helper()
	for range count {
		testkit.Must(t, next(t, out.answers))
	}
}

// until waits for something to be true of the Hub.
func (out outbox) until(t testing.TB, what string, done func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		out.mu.Lock()
		defer out.mu.Unlock()
		return done()
	})
}

func (out outbox) serve(_ context.Context, c *Conn) error { return out.Serve(c) }
