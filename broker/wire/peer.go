package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

// A peer is one receiver of a Hub, under the Hub's lock.
type peer struct {
	hub    *Hub
	conn   *Conn
	topics topics
	wake   sync.Cond // for its writer

	unsent, sent []*assignment
	numbered     uint64 // transfers sent so far
	held, share  int
	turn         uint64
	answered     time.Time
	late, gone   bool
	failing      bool // it has asked to be chosen last

	credit    int
	wanting   bool // a WANT is unanswered
	reclaimed bool // unused credit is to be given back
}

// An assignment is a transfer in one peer's hands.
type assignment struct {
	transfer *Transfer
	given    time.Time
	number   uint64 // 0 until it is sent
	recalled bool
}

// Serve delivers to c until it fails or the Hub is closed. What c had not
// answered then goes to other peers.
func (h *Hub) Serve(c *Conn) error {
	c.maxSize, c.maxFrames = maxCommandSize, 16 // a receiver sends only subscriptions
	p := &peer{hub: h, conn: c, share: stockShare}
	p.wake.L = &h.mu
	if c.Skidway {
		p.share = skidwayShare
	}
	h.mu.Lock()
	h.peers = append(h.peers, p)
	if h.closed != nil {
		h.remove(p)
	}
	h.dispatch()
	h.mu.Unlock()
	if h.AckTimeout > 0 {
		p.watch()
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(p.write)
	for {
		m, err := c.Receive()
		h.mu.Lock()
		if p.gone {
			err = net.ErrClosed
		} else if err == nil {
			err = p.take(m)
		}
		if err != nil {
			h.remove(p)
		}
		h.dispatch()
		h.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (p *peer) watch() {
	time.AfterFunc(p.hub.AckTimeout/4, func() {
		p.hub.mu.Lock()
		defer p.hub.mu.Unlock()
		if !p.gone {
			p.hub.recallLate(p, time.Now())
			p.watch()
		}
	})
}

func (p *peer) give(transfer *Transfer) {
	p.hub.turn++
	p.turn = p.hub.turn
	p.held += transfer.cost
	transfer.holders++
	p.unsent = append(p.unsent, &assignment{transfer: transfer, given: time.Now()})
	p.wake.Signal()
}

// take obeys a message from the peer, and ignores what it does not know.
func (p *peer) take(m Message) (err error) {
	body := m.Frames[0]
	switch name := m.Command; {
	case p.hub.Fanout && (name == "" || name == cmdSubscribe || name == cmdCancel):
		err = p.takeSubscription(m)
	case !p.conn.Skidway:
		if name == Pong {
			p.takePong(body)
		}
	case name == cmdReclaim:
		p.reclaimed = true
		p.wake.Signal()
	case name != cmdCredit && name != cmdAck && name != cmdRefuse && name != cmdFailing:
	case len(body) < numberSize:
		err = fmt.Errorf("the peer's %s is too short", name)
	case name == cmdCredit:
		p.credit = int(min(uint64(p.credit)+min(binary.BigEndian.Uint64(body), math.MaxInt32), math.MaxInt32))
		p.wanting, p.reclaimed = false, false
		if len(p.unsent) > 0 {
			p.wake.Signal()
		}
	case name == cmdFailing:
		p.failing = binary.BigEndian.Uint64(body) != 0
		p.hub.peerIsFailing.Store(p.failing && len(p.hub.peers) == 1)
	case name == cmdAck:
		err = p.takeAnswer(binary.BigEndian.Uint64(body), nil)
	default:
		err = p.takeAnswer(binary.BigEndian.Uint64(body), Refusal(body[numberSize:min(len(body), maxShortFrame)]))
	}
	p.late = p.late && (len(p.sent) > 0 || p.wanting)
	return err
}

func (p *peer) takeAnswer(number uint64, answer error) error {
	i, found := slices.BinarySearchFunc(p.sent, number, func(t *assignment, n uint64) int { return cmp.Compare(t.number, n) })
	if !found {
		return errors.New("the peer answered a batch that it does not hold")
	}
	p.finish(i, answer)
	return nil
}

// takePong settles all that came before the PING. A library that does not echo
// the PING's number answers each in turn.
func (p *peer) takePong(context []byte) {
	if len(p.sent) == 0 {
		return
	}
	last := p.sent[0].number
	if len(context) == numberSize {
		last = binary.BigEndian.Uint64(context)
	}
	for len(p.sent) > 0 && p.sent[0].number <= last {
		p.finish(0, nil)
	}
}

func (p *peer) finish(i int, answer error) {
	t := p.sent[i]
	if i == 0 {
		p.sent[0], p.sent = nil, p.sent[1:]
	} else {
		p.sent = slices.Delete(p.sent, i, i+1)
	}
	p.answered = time.Now()
	p.hub.finish(p, t, answer)
}
