package wire

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

// The most that one peer is given to hold. It is well under a sender's window,
// so that a stuck peer leaves room for the others. A stock peer gets less,
// because what it is sent twice has no id to tell that by.
const (
	skidwayShare = 2 << 20
	stockShare   = 512 << 10
)

var errPeersLeave = errors.New("peers keep closing the connection before they answer")

// A Hub delivers transfers to its peers: each to one of them, or with Fanout to
// every subscriber. Its functions are called with its lock held, except Encode.
type Hub struct {
	Fanout bool
	// AckTimeout is how long a peer may hold a transfer while another is at work.
	// 0 is for ever.
	AckTimeout time.Duration
	// FailRepeated fails a transfer once two peers have left while holding it, in
	// case it is the cause. Otherwise it goes to one peer after another.
	FailRepeated bool
	Report       *observe.Reporter
	// Encode makes the record for a transfer that has none, from these payloads.
	Encode func(*Transfer, iter.Seq2[event.ID, Payload]) []byte
	// Settled, if set, is told each transfer's fate.
	Settled func(*Transfer, error)
	// Subscribed, if set, is told when a subscription begins or ends.
	Subscribed func(topic string, on bool)

	peerIsFailing atomic.Bool

	mu        sync.Mutex
	peers     []*peer
	queue     []*Transfer // given to no peer, oldest first
	turn      uint64      // counts transfers and handovers
	unsettled int         // their cost
	closed    error
	changed   async.Broadcast
}

// A tracking is what a Hub knows of a transfer.
type tracking struct {
	order   uint64
	cost    int
	settled bool
	losses  int   // peers that left after it was sent to them
	holders int   // subscribers that are waited for
	outcome error // the best answer of a subscriber so far
}

// Push takes over p, and does not block.
func (h *Hub) Push(p *Transfer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn++
	p.tracking = tracking{order: h.turn, cost: p.Size() + recordOverhead}
	h.unsettled += p.cost
	switch {
	case h.closed != nil:
		h.settle(p, h.closed)
	case h.Fanout:
		h.publish(p)
	default:
		h.queue = append(h.queue, p)
		h.dispatch()
	}
}

// Close ends every connection, and fails all transfers, now and later, with cause.
func (h *Hub) Close(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = cmp.Or(h.closed, cause)
	for len(h.peers) > 0 {
		h.remove(h.peers[0])
	}
	h.withdraw(h.closed)
}

// Withdraw fails every unsettled transfer with cause, and keeps the peers.
func (h *Hub) Withdraw(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.withdraw(cause)
}

func (h *Hub) withdraw(cause error) {
	for _, p := range h.peers {
		for _, t := range slices.Concat(p.sent, p.unsent) {
			h.settle(t.transfer, cause)
		}
	}
	for _, p := range h.queue {
		h.settle(p, cause)
	}
	h.queue = nil
	h.dispatch()
}

func (h *Hub) settle(p *Transfer, err error) {
	if p.settled {
		return
	}
	p.settled = true
	h.unsettled -= p.cost
	if h.Settled != nil {
		h.Settled(p, err)
	}
	p.Done(err)
}

// dispatch follows every change: it hands out the queue and wakes the waiting.
func (h *Hub) dispatch() {
	for len(h.queue) > 0 {
		to := h.choose()
		if to == nil {
			break
		}
		to.give(h.queue[0])
		h.queue[0], h.queue = nil, h.queue[1:]
	}
	h.changed.Notify()
}

// choose returns the peer with room that holds least, and among equals the one
// that has gone longest without. So a peer that is slow or gives no credit gets
// little, and a new one its turn at any volume. One whose outputs are failing comes last.
func (h *Hub) choose() (best *peer) {
	for _, p := range h.peers {
		if p.late || p.held >= p.share {
			continue
		}
		holdsLess := best != nil && cmp.Or(cmp.Compare(p.held, best.held), cmp.Compare(p.turn, best.turn)) < 0
		if best == nil || best.failing && !p.failing || best.failing == p.failing && holdsLess {
			best = p
		}
	}
	return best
}

// PeerIsFailing reports whether the hub's one peer has asked to be chosen last.
func (h *Hub) PeerIsFailing() bool { return h.peerIsFailing.Load() }

// recall stops waiting for a peer's answer to a transfer, though one that comes
// still counts.
func (h *Hub) recall(t *assignment) {
	p := t.transfer
	if t.recalled || p.settled {
		return
	}
	t.recalled = true
	if h.Fanout {
		h.leave(p)
		return
	}
	at, _ := slices.BinarySearchFunc(h.queue, p.order, func(q *Transfer, order uint64) int { return cmp.Compare(q.order, order) })
	h.queue = slices.Insert(h.queue, at, p)
	if t.number > 0 && h.closed == nil {
		h.Report.Counter("redelivered").Add(int64(p.Events))
	}
}

// finish takes a peer's answer to an assignment that is no longer on its lists.
func (h *Hub) finish(from *peer, t *assignment, err error) {
	from.held -= t.transfer.cost
	if !h.Fanout {
		h.settle(t.transfer, err)
	} else if !t.recalled {
		if t.transfer.outcome != nil {
			t.transfer.outcome = err
		}
		h.leave(t.transfer)
	}
}

func (h *Hub) remove(p *peer) {
	if p.gone {
		return
	}
	p.gone = true
	p.conn.Close()
	p.wake.Signal()
	h.peers = slices.DeleteFunc(h.peers, func(q *peer) bool { return q == p })
	for _, t := range p.sent {
		t.transfer.losses++
		if h.FailRepeated && t.transfer.losses > 1 && !t.recalled {
			h.settle(t.transfer, errPeersLeave)
		}
	}
	for _, t := range slices.Concat(p.sent, p.unsent) {
		h.recall(t)
	}
	p.sent, p.unsent = nil, nil
	for len(p.topics) > 0 {
		p.subscribe(p.topics[0], false)
	}
}

// recallLate recalls what p has held for too long, if another peer does better.
func (h *Hub) recallLate(p *peer, now time.Time) {
	assignments := slices.DeleteFunc(slices.Concat(p.sent, p.unsent), func(t *assignment) bool {
		return t.recalled || t.transfer.settled || h.Fanout && t.transfer.outcome != nil
	})
	if len(assignments) == 0 || now.Sub(assignments[0].given) < h.AckTimeout {
		return
	}
	// Where all are stuck, moving transfers would only repeat them.
	atWork := func(q *peer) bool {
		return q != p && !q.late && (q.held == 0 && !q.wanting || now.Sub(q.answered) < h.AckTimeout/2)
	}
	if !h.Fanout && !slices.ContainsFunc(h.peers, atWork) {
		return
	}
	h.Report.Warn("a receiver is late, and is passed over until it catches up", "peer", p.conn.Peer(), "ack_timeout", h.AckTimeout.String())
	p.late = len(p.sent) > 0 || p.wanting
	for _, t := range assignments {
		if t.number == 0 {
			p.held -= t.transfer.cost
			h.countSkipped(t.transfer)
		}
		h.recall(t)
	}
	p.unsent = slices.DeleteFunc(p.unsent, func(t *assignment) bool { return t.recalled })
	p.wake.Signal()
	h.dispatch()
}

// ErrNoPeer says that no connected peer would take a transfer.
var ErrNoPeer = errors.New("no peer is connected, or none subscribes to the topic")

// A Subject is what is known ahead of the topics that will be published.
type Subject struct {
	Prefix []byte
	// Whole says that Prefix is the one topic.
	Whole bool
}

func (h *Hub) hasPeer(s Subject) bool {
	return slices.ContainsFunc(h.peers, func(p *peer) bool {
		return !h.Fanout || p.topics.match(s.Prefix) || !s.Whole && p.topics.extend(s.Prefix)
	})
}

// AwaitPeer waits for a peer; with Fanout, for one that may want the subject.
func (h *Hub) AwaitPeer(ctx context.Context, s Subject) error {
	return h.await(ctx, func() bool { return h.hasPeer(s) })
}

// AwaitRoom waits until a transfer would be sent at once, or gives ErrNoPeer.
func (h *Hub) AwaitRoom(ctx context.Context, s Subject) error {
	var alone bool
	err := h.await(ctx, func() bool {
		alone = !h.hasPeer(s)
		return alone || h.Fanout && h.unsettled < skidwayShare || !h.Fanout && h.choose() != nil
	})
	if err == nil && alone {
		return ErrNoPeer
	}
	return err
}

// Drain waits until every transfer is settled or no peer is left.
func (h *Hub) Drain(ctx context.Context) {
	_ = h.await(ctx, func() bool { return h.unsettled == 0 || len(h.peers) == 0 })
}

// AwaitNoPeers waits until no peer is connected.
func (h *Hub) AwaitNoPeers(ctx context.Context) {
	_ = h.await(ctx, func() bool { return len(h.peers) == 0 })
}

func (h *Hub) await(ctx context.Context, done func() bool) error {
	for {
		h.mu.Lock()
		if closed := h.closed; closed != nil || done() {
			h.mu.Unlock()
			return closed
		}
		changed := h.changed.Next()
		h.mu.Unlock()
		if !async.Wait(ctx, changed) {
			return ctx.Err()
		}
	}
}
