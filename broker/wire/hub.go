package wire

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
)

// The most that one peer is given to hold. It is well under a sender's window,
// so that a stuck peer leaves room for the others. A stock peer gets less,
// because what it is sent twice has no id to tell that by.
const (
	skidwayShare = 2 << 20
	stockShare   = 512 << 10
)

var errPeersLeave = errors.New("peers keep closing the connection before they answer")

// A Hub delivers parcels to its peers: each to one of them, or with Fanout to
// every subscriber. Its functions are called with its lock held, except Encode.
type Hub struct {
	Fanout bool
	// AckTimeout is how long a peer may hold a parcel while another is at work.
	// 0 is for ever.
	AckTimeout time.Duration
	// FailRepeated fails a parcel once two peers have left while holding it, in
	// case it is the cause. Otherwise it goes to one peer after another.
	FailRepeated bool
	Report       *observe.Reporter
	// Encode makes the record for a parcel that has none, from these payloads.
	Encode func(*Parcel, iter.Seq2[event.ID, Payload]) []byte
	// Settled, if set, is told each parcel's fate.
	Settled func(*Parcel, error)
	// Subscribed, if set, is told when a subscription begins or ends.
	Subscribed func(topic string, on bool)

	mu        sync.Mutex
	peers     []*peer
	queue     []*Parcel // given to no peer, oldest first
	turn      uint64    // counts parcels and handovers
	unsettled int       // their cost
	closed    error
	changed   chan struct{} // nil unless someone waits
}

// A route is what a Hub knows of a parcel.
type route struct {
	order   uint64
	cost    int
	settled bool
	losses  int   // peers that left after it was sent to them
	holders int   // subscribers that are waited for
	outcome error // the best answer of a subscriber so far
}

// Push takes over p, and does not block.
func (h *Hub) Push(p *Parcel) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn++
	p.route = route{order: h.turn, cost: p.Size() + recordOverhead}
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

// Close ends every connection, and fails all parcels, now and later, with cause.
func (h *Hub) Close(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = cmp.Or(h.closed, cause)
	for len(h.peers) > 0 {
		h.remove(h.peers[0])
	}
	h.withdraw(h.closed)
}

// Withdraw fails every unsettled parcel with cause, and keeps the peers.
func (h *Hub) Withdraw(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.withdraw(cause)
}

func (h *Hub) withdraw(cause error) {
	for _, p := range h.peers {
		for _, t := range slices.Concat(p.sent, p.unsent) {
			h.settle(t.parcel, cause)
		}
	}
	for _, p := range h.queue {
		h.settle(p, cause)
	}
	h.queue = nil
	h.dispatch()
}

func (h *Hub) settle(p *Parcel, err error) {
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
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// choose returns the peer with room that holds least, and among equals the one
// that has gone longest without. So a peer that is slow or gives no credit gets
// little, and a new one its turn at any volume.
func (h *Hub) choose() (best *peer) {
	for _, p := range h.peers {
		if p.late || p.held >= p.share {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(p.held, best.held), cmp.Compare(p.turn, best.turn)) < 0 {
			best = p
		}
	}
	return best
}

// recall stops waiting for a peer's answer to a parcel, though one that comes
// still counts.
func (h *Hub) recall(t *task) {
	p := t.parcel
	if t.recalled || p.settled {
		return
	}
	t.recalled = true
	if h.Fanout {
		h.leave(p)
		return
	}
	at, _ := slices.BinarySearchFunc(h.queue, p.order, func(q *Parcel, order uint64) int { return cmp.Compare(q.order, order) })
	h.queue = slices.Insert(h.queue, at, p)
	if t.number > 0 && h.closed == nil {
		h.Report.Counter("redelivered").Add(int64(p.Events))
	}
}

// finish takes a peer's answer to a task that is no longer on its lists.
func (h *Hub) finish(from *peer, t *task, err error) {
	from.held -= t.parcel.cost
	if !h.Fanout {
		h.settle(t.parcel, err)
	} else if !t.recalled {
		if t.parcel.outcome != nil {
			t.parcel.outcome = err
		}
		h.leave(t.parcel)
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
		t.parcel.losses++
		if h.FailRepeated && t.parcel.losses > 1 && !t.recalled {
			h.settle(t.parcel, errPeersLeave)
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

// chase recalls what p has held for too long, if another peer does better.
func (h *Hub) chase(p *peer, now time.Time) {
	tasks := slices.DeleteFunc(slices.Concat(p.sent, p.unsent), func(t *task) bool {
		return t.recalled || t.parcel.settled || h.Fanout && t.parcel.outcome != nil
	})
	if len(tasks) == 0 || now.Sub(tasks[0].given) < h.AckTimeout {
		return
	}
	// Where all are stuck, moving parcels would only repeat them.
	atWork := func(q *peer) bool {
		return q != p && !q.late && (q.held == 0 && !q.wanting || now.Sub(q.answered) < h.AckTimeout/2)
	}
	if !h.Fanout && !slices.ContainsFunc(h.peers, atWork) {
		return
	}
	h.Report.Warn("a receiver is late, and is passed over until it catches up", "peer", p.conn.Peer(), "ack_timeout", h.AckTimeout.String())
	p.late = len(p.sent) > 0 || p.wanting
	for _, t := range tasks {
		if t.number == 0 {
			p.held -= t.parcel.cost
			h.countSkipped(t.parcel)
		}
		h.recall(t)
	}
	p.unsent = slices.DeleteFunc(p.unsent, func(t *task) bool { return t.recalled })
	p.wake.Signal()
	h.dispatch()
}
