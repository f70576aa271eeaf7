package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// bulky returns a record of about size bytes.
func bulky(random *rand.ChaCha8, size int) []byte {
	noise := make([]byte, size)
	_, _ = random.Read(noise)
	b := event.NewBatch()
	b.Add(event.NewID()).Set(event.Message, b.Put(event.String, noise))
	return b.Encode()
}

func (s server) sender(t testing.TB) outbox {
	out, c := newOutbox(new(Hub)), s.dial(t, Push)
	go func() { _ = out.Serve(c) }()
	return out
}

// Many senders of both kinds, with some messages larger than the whole budget.
func TestBudgetHoldsAndStarvesNobody(t *testing.T) {
	const limit, largest, senders, each = 1 << 20, 3 << 19, 24, 20
	in := newInbox(limit)
	s := listen(t, Pull, in.Serve)
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var outboxes []outbox
	for i := range senders {
		var records [][]byte
		for range each {
			records = append(records, bulky(source, []int{10, 10, 3000, 3000, 60000, 60000, 200000, largest}[random.IntN(8)]/(1+random.IntN(4))))
		}
		if i%2 == 0 {
			outboxes = append(outboxes, s.sender(t))
			outboxes[i/2].send(records...)
			continue
		}
		c := s.dialStock(t, Push)
		go func() {
			for _, r := range records {
				_ = c.Send(r)
			}
			_ = c.Flush()
		}()
	}
	for events := 0; events < senders*each; {
		p := next(t, in.transfers)
		// One grant and one growing message may each pass the limit.
		if used := in.used(); used > limit+2*(largest+largest/4+gatherSize) {
			t.Fatalf("%d bytes are in use", used)
		}
		events += p.Events
		p.Done(nil)
	}
	for _, out := range outboxes {
		out.awaitAnswers(t, each)
	}
}

func TestIdleCreditIsTakenBack(t *testing.T) {
	const limit = 1 << 20
	in := newInbox(limit)
	s := listen(t, Pull, in.Serve)
	idle := s.dial(t, Push)
	idle.Post(cmdWant, numbers(0, limit))
	credit := int(binary.BigEndian.Uint64(expect(t, idle, cmdCredit)))
	out := s.sender(t)
	out.send(record(t, 1))
	expect(t, idle, cmdReclaim)
	idle.Post(cmdWant, numbers(credit, 0))
	next(t, in.transfers).Done(nil)
	out.awaitAnswers(t, 1)
}

func TestStockStreamIsKeptHoweverItIsCut(t *testing.T) {
	in := newInbox(1 << 20)
	c := listen(t, Sub, in.Serve).dialStock(t, Pub)
	random := rand.New(rand.NewPCG(1, 2))
	var stream, want Messages
	const count = 3000
	for i := range count {
		frames := [][]byte{[]byte("topic"), bytes.Repeat([]byte{byte(i)}, random.IntN(600))}[random.IntN(2):]
		want = want.Append(frames...)
		for j, frame := range frames {
			stream = append(appendHeader(stream, moreFlag(j, frames), len(frame)), frame...)
			if i%7 == 0 {
				stream = appendCommand(stream, Ping, []byte{0, 0})
			}
		}
	}
	go func() {
		for len(stream) > 0 {
			n := min(len(stream), 1+random.IntN(1<<random.IntN(19)))
			_, _ = c.socket.Write(stream[:n])
			stream = stream[n:]
		}
	}()
	var got Messages
	ids := map[event.ID]bool{}
	for events := 0; events < count; {
		p := next(t, in.transfers)
		got, events = append(got, p.Messages...), events+p.Events
		for id := range p.Payloads() {
			ids[id] = true
		}
		p.Done(nil)
	}
	if !bytes.Equal(got, want) || len(ids) != count {
		t.Errorf("%d of %d bytes came, with %d ids", len(got), len(want), len(ids))
	}
	expect(t, c, Pong)
}

func TestMalformedRecordIsRefusedAndTheLinkLives(t *testing.T) {
	in := newInbox(1 << 20)
	out := listen(t, Pull, in.Serve).sender(t)
	out.send([]byte("not a record"), record(t, 1))
	if answer := next(t, out.answers); answer != Refusal(event.ErrMalformed.Error()) { //nolint:errorlint // it is not wrapped
		t.Errorf("the answer is %v", answer)
	}
	next(t, in.transfers).Done(nil)
	out.awaitAnswers(t, 1)
}

func TestStoppingReceiverAnswersWhatItTook(t *testing.T) {
	in := newInbox(1 << 20)
	ctx, stop := context.WithCancel(t.Context())
	out := listen(t, Pull, func(_ context.Context, c *Conn) error { return in.Serve(ctx, c) }).sender(t)
	out.send(record(t, 1))
	taken := next(t, in.transfers)
	stop()
	testkit.Eventually(t, "the link to stop", taken.from.stopping.Load)
	out.send(record(t, 2))
	taken.Done(nil)
	out.awaitAnswers(t, 1)
	out.until(t, "the second record to be kept", func() bool { return len(out.peers) == 0 && len(out.queue) == 1 })
	if len(in.transfers) > 0 {
		t.Error("a record was taken after the stop")
	}
}

func TestStoppingReceiverTakesWhatAStockPeerHadSent(t *testing.T) {
	in := newInbox(1 << 20)
	ctx, stop := context.WithCancel(t.Context())
	c := listen(t, Pull, func(_ context.Context, c *Conn) error { return in.Serve(ctx, c) }).dialStock(t, Push)
	const count = 1500 // more than the budget
	go func() {
		for range count {
			_ = c.Send(make([]byte, 1000))
		}
		_ = c.Flush()
	}()
	testkit.Eventually(t, "the budget to fill", func() bool { return in.used() >= 1<<20 })
	stop()
	if _, err := c.receive(); !errors.Is(err, io.EOF) {
		t.Fatalf("the peer saw %v", err)
	}
	time.Sleep(linger + 100*time.Millisecond)
	for events := 0; events < count; {
		p := next(t, in.transfers)
		events += p.Events
		p.Done(nil)
	}
}

func TestPublishersHearOfATopicsFirstAndLastSubscription(t *testing.T) {
	in := newInbox(1 << 20)
	in.Subscribe("early", true)
	c := listen(t, XSub, in.Serve).dialStock(t, Pub)
	hear := func(want string) {
		t.Helper()
		if got := string(expect(t, c, "")); got != want {
			t.Fatalf("the publisher heard %q, want %q", got, want)
		}
	}
	hear("\x01early")
	in.Subscribe("shared", true)
	in.Subscribe("shared", true)
	in.Subscribe("shared", false)
	in.Subscribe("early", false)
	in.Subscribe("shared", false)
	hear("\x01shared")
	hear("\x00early")
	hear("\x00shared")
}

func TestOnlySkidwaySendersHearThatOutputsFail(t *testing.T) {
	in := newInbox(1 << 20)
	in.SetFailing(true)
	s := listen(t, Pull, in.Serve)
	out := s.sender(t)
	testkit.Eventually(t, "the sender to hear of the failure", out.PeerIsFailing)

	stock := s.dialStock(t, Push)
	stock.Post(Ping, []byte{0, 0})
	if m, err := stock.Receive(); err != nil || m.Command != Pong {
		t.Errorf("a stock peer was sent %q, %v", m.Command, err)
	}

	in.SetFailing(false)
	testkit.Eventually(t, "the sender to hear of its end", func() bool { return !out.PeerIsFailing() })
}
