package wire

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A crew is a Hub that receivers join.
type crew struct {
	outbox
	server
	t *testing.T
}

func newCrew(t *testing.T, h *Hub) crew {
	kind, out := Push, newOutbox(h)
	if h.Fanout {
		kind = Pub
	}
	return crew{out, listen(t, kind, out.serve), t}
}

func (c crew) join() (inbox, *Conn) {
	c.mu.Lock()
	before := len(c.peers)
	c.mu.Unlock()
	in, conn := newInbox(8<<20), c.dial(c.t, map[bool]Type{false: Pull, true: Sub}[c.Fanout])
	if c.Fanout {
		conn.Subscribe("", true)
	}
	go func() { _ = in.Serve(c.t.Context(), conn) }()
	c.until(c.t, "a peer", func() bool { return len(c.peers) > before && (!c.Fanout || len(c.peers[before].topics) > 0) })
	return in, conn
}

func records(t testing.TB, count int) (all [][]byte) {
	for i := range count {
		all = append(all, record(t, i))
	}
	return all
}

// take answers the next transfers, which must be these.
func (in inbox) take(t *testing.T, want ...[]byte) {
	t.Helper()
	for i := range want {
		p := next(t, in.transfers)
		if !bytes.Equal(p.Record, want[i]) {
			t.Fatalf("record %d is not the one expected", i)
		}
		p.Done(nil)
	}
}

func TestDeadPeersRecordsGoToAnotherInOrder(t *testing.T) {
	c, all := newCrew(t, new(Hub)), records(t, 8)
	first, conn := c.join()
	c.send(all[:5]...)
	for i := range 5 {
		if p := next(t, first.transfers); i == 2 {
			p.Done(nil)
		}
	}
	c.awaitAnswers(t, 1)
	conn.Close()
	c.until(t, "the peer to go", func() bool { return len(c.peers) == 0 })
	c.send(all[5:]...)
	second, _ := c.join()
	second.take(t, slices.Concat(all[:2], all[3:])...)
	c.awaitAnswers(t, 7)
	if count := c.Hub.Report.Counts()["redelivered"]; count != 4 {
		t.Errorf("counted %d redeliveries", count)
	}
}

func TestSlowPeerHoldsUpNoOther(t *testing.T) {
	c := newCrew(t, &Hub{AckTimeout: time.Hour})
	slow, _ := c.join()
	c.send(record(t, -1))
	late := next(t, slow.transfers)
	a, _ := c.join()
	b, _ := c.join()
	for i, r := range records(t, 100) {
		c.send(r)
		[]inbox{a, b}[i%2].take(t, r)
		c.awaitAnswers(t, 1)
	}
	c.until(t, "an hour to pass", func() bool {
		c.recallLate(c.peers[0], time.Now().Add(time.Hour))
		return true
	})
	a.take(t, late.Record)
	c.awaitAnswers(t, 1)

	late.Done(nil) // a second answer does no harm, and earns it work again
	c.until(t, "the slow peer to catch up", func() bool { return !c.peers[0].late })
	again := record(t, 100)
	c.send(again)
	slow.take(t, again)
	c.awaitAnswers(t, 1)
	if len(c.answers) > 0 {
		t.Error("a transfer was answered twice")
	}
}

func TestAckTimeoutWaitsForAnotherPeer(t *testing.T) {
	c, all := newCrew(t, &Hub{AckTimeout: 20 * time.Millisecond}), records(t, 3)
	only, _ := c.join()
	c.send(all...)
	for range all {
		next(t, only.transfers)
	}
	time.Sleep(100 * time.Millisecond)
	if count := c.Hub.Report.Counts()["redelivered"]; count != 0 || len(only.transfers) > 0 {
		t.Errorf("%d redeliveries with nowhere to go", count)
	}
	other, _ := c.join()
	other.take(t, all...)
	c.awaitAnswers(t, 3)
}

func TestNewPeerGetsTheNextBatch(t *testing.T) {
	c := newCrew(t, new(Hub))
	old, _ := c.join()
	trickle := func(to ...inbox) {
		for i, in := range to {
			r := record(t, i)
			c.send(r)
			in.take(t, r)
			c.awaitAnswers(t, 1)
		}
	}
	trickle(old, old, old)
	joined, _ := c.join()
	trickle(joined, old, joined, old)
}

func TestPongSettlesWhatCameBefore(t *testing.T) {
	c := newCrew(t, new(Hub))
	peer := c.dialStock(t, Pull)
	c.send(records(t, 3)...)
	var got []string
	for len(got) < 3 {
		m, err := peer.receive() // it answers each PING
		testkit.Must(t, err)
		if m.Command == "" {
			got = append(got, string(m.Frames[0]))
		}
	}
	c.awaitAnswers(t, 2)
	if len(c.answers) > 0 || !slices.Equal(got, []string{`{"n":0}`, `{"n":1}`, `{"n":2}`}) {
		t.Errorf("got %q and %d early answers", got, len(c.answers))
	}
	peer.Post(Pong, nil) // as a library that echoes nothing does
	c.awaitAnswers(t, 1)
}

func TestLateSubscriberIsPassedOverAndCounted(t *testing.T) {
	c, all := newCrew(t, &Hub{Fanout: true, AckTimeout: 20 * time.Millisecond}), records(t, 2)
	quick, conn := c.join()
	slow, slowConn := c.join()
	c.send(all[0])
	held := next(t, slow.transfers)
	quick.take(t, all[0])
	c.awaitAnswers(t, 1)
	c.send(all[1])
	quick.take(t, all[1])
	c.awaitAnswers(t, 1)
	if count := c.Hub.Report.Counts()["dropped_late_subscriber"]; count != 1 {
		t.Errorf("counted %d", count)
	}
	held.Done(nil)

	c.send(all[0])
	conn.Close()
	slowConn.Close()
	if answer := next(t, c.answers); !errors.Is(answer, ErrNoSubscriber) {
		t.Errorf("with every subscriber gone the answer is %v", answer)
	}
}

func TestNothingIsAllocatedPerMessage(t *testing.T) {
	c := newCrew(t, new(Hub))
	puller := c.dialStock(t, Pull)
	pusher := listen(t, Pull, NewReceiver(1<<20, c.Hub.Report, c.Push).Serve).dialStock(t, Push)
	const count = 500
	var burst Messages
	for range count {
		burst = burst.Append(make([]byte, 200))
	}
	allocations := testing.AllocsPerRun(20, func() {
		_, _ = pusher.socket.Write(burst)
		for range count {
			expect(t, puller, "")
		}
	})
	if allocations > count/4 {
		t.Errorf("%v allocations for %d messages", allocations, count)
	}
}

func TestBadReceiverIsClosedWithOneLine(t *testing.T) {
	var many Messages
	for range maxSubscriptions + 1 {
		many = many.Append([]byte("\x01topic"))
	}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{appendCommand(nil, cmdCredit, []byte{1}), "CREDIT is too short"},
		{appendCommand(nil, cmdAck, numbers(1)), "a batch that it does not hold"},
		{appendCommand(nil, cmdSubscribe, make([]byte, MaxTopicSize+1)), "of 255 bytes each"},
		{many, "may have 1000 subscriptions"},
	} {
		t.Run(c.want, func(t *testing.T) {
			crew := newCrew(t, &Hub{Fanout: true})
			crew.dialRaw(t, append(hello("Socket-Type", "SUB", "X-Skidway", "1"), c.data...))
			testkit.Eventually(t, "a log line", func() bool { return len(crew.log.Lines()) > 0 })
			if lines := crew.log.Lines(); len(lines) != 1 || !strings.Contains(lines[0], c.want) {
				t.Errorf("the log is %q", lines)
			}
			crew.until(t, "the peer to be gone", func() bool { return len(crew.peers) == 0 })
		})
	}
}
