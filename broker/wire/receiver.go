package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// linger is how long a peer has to notice that this side is closing.
const linger = 2 * time.Second

// A Receiver turns what its connections send into transfers, within one budget.
type Receiver struct {
	take       func(*Transfer)
	report     *observe.Reporter
	creditPool creditPool
	// limiter is for stock peers' half-sent messages, so that those hold up no others.
	limiter *transport.MemoryLimiter

	// mu guards the rest, and sees to it that each peer is told of every change, in order.
	mu      sync.Mutex
	senders map[*Conn]struct{}
	failing bool
	topics  map[string]int // how many subscriptions each has
}

// NewReceiver returns a Receiver whose unsettled transfers come to about limit
// bytes at most. take is given each connection's transfers in order. It must not
// block, and sees to it that Done is called.
func NewReceiver(limit int, report *observe.Reporter, take func(*Transfer)) *Receiver {
	return &Receiver{
		take: take, report: report, creditPool: creditPool{limit: limit, granted: map[*creditAccount]struct{}{}},
		limiter: transport.NewMemoryLimiter(limit / 2), senders: map[*Conn]struct{}{}, topics: map[string]int{},
	}
}

// MaxTransfers returns the most transfers that can be unsettled at once.
func (r *Receiver) MaxTransfers() int { return r.creditPool.limit/recordOverhead + 1 }

// Serve reads c until it fails. When ctx ends it takes no more from a Skidway
// peer but still passes on the answers to what it took; from a stock peer it
// takes what was already on its way.
func (r *Receiver) Serve(ctx context.Context, c *Conn) error {
	defer r.keepTold(c)()
	if !c.Skidway {
		defer context.AfterFunc(ctx, func() { c.Finish(linger) })()
		return r.serveStock(c)
	}
	l := &creditAccount{conn: c, creditPool: &r.creditPool}
	defer l.end()
	defer context.AfterFunc(ctx, func() {
		l.creditPool.mu.Lock()
		defer l.creditPool.mu.Unlock()
		l.stop()
	})()
	for {
		h, err := c.readCheckedHeader(0, 0)
		if err == nil && h.command() {
			err = l.readCommand(h)
		} else if err == nil {
			err = r.readRecord(l, h)
		}
		if err != nil {
			return err
		}
	}
}

// SetFailing tells the Skidway peers whether to prefer other receivers.
func (r *Receiver) SetFailing(failing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failing != r.failing {
		r.failing = failing
		for c := range r.senders {
			r.postFailing(c)
		}
	}
}

func (r *Receiver) postFailing(c *Conn) {
	var number uint64
	if r.failing {
		number = 1
	}
	if c.Skidway {
		c.Post(cmdFailing, binary.BigEndian.AppendUint64(nil, number))
	}
}

// Subscribe adds or takes back one subscription to the topics with a prefix.
// Publishers hear of a prefix's first and of its last, so that a Skidway publisher
// keeps in its journal what nobody would get. It does not block.
func (r *Receiver) Subscribe(prefix string, on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.topics[prefix]
	switch {
	case on:
		r.topics[prefix]++
	case before > 1:
		r.topics[prefix]--
	default:
		delete(r.topics, prefix)
	}
	if before == 0 || r.topics[prefix] == 0 {
		for c := range r.senders {
			c.Subscribe(prefix, on)
		}
	}
}

// keepTold has SetFailing and Subscribe reach c, until the returned function is called.
func (r *Receiver) keepTold(c *Conn) (forget func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.senders[c] = struct{}{}
	for prefix := range r.topics {
		c.Subscribe(prefix, true)
	}
	if r.failing {
		r.postFailing(c)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.senders, c)
	}
}

var errNotRecord = errors.New("a Skidway peer sent a message that has the wrong frames for a batch")

func (l *creditAccount) readCommand(h header) error {
	frame, err := l.conn.readBody(nil, int(h.size))
	if err != nil {
		return err
	}
	name, body, err := l.conn.command(frame)
	if name != cmdWant {
		return err
	}
	if len(body) < 2*numberSize {
		return errors.New("the peer sent a WANT that is too short")
	}
	return l.want(binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[numberSize:]))
}

// readTopic reads the frame that h begins, and the header of the next.
func (c *Conn) readTopic(h header) (topic []byte, next header, err error) {
	if !h.more() || h.size > MaxTopicSize {
		return nil, h, errNotRecord
	}
	topic, err = c.readBody(nil, int(h.size))
	if err == nil {
		next, err = c.readCheckedHeader(0, 1)
	}
	return topic, next, err
}

func (r *Receiver) readRecord(l *creditAccount, h header) (err error) {
	p := &Transfer{from: l}
	if l.conn.topical() {
		p.Topic, h, err = l.conn.readTopic(h)
		if err != nil {
			return err
		}
	}
	if h.more() || h.command() {
		return errNotRecord
	}
	size := int(h.size)
	if err := l.spend(size + recordOverhead); err != nil {
		return err
	}
	if size <= maxBufferSize {
		p.buffer = newBuffer(size)
		p.Record = *p.buffer
	}
	p.Record, err = l.conn.readBody(p.Record, size)
	l.records++
	number := l.records
	p.Answer = func(err error) { l.answer(number, size+recordOverhead, err) }
	if err != nil || l.stopping.Load() {
		p.Done(ErrAbandoned)
		return err
	}
	header, err := event.Peek(p.Record)
	p.Events = header.Count
	if err != nil && !errors.Is(err, event.ErrVersion) { // a broker need not know the version
		r.Refuse(p, err)
	} else {
		r.take(p)
	}
	return nil
}

// Refuse settles a transfer whose record cannot be read.
func (r *Receiver) Refuse(p *Transfer, cause error) {
	r.report.CountAndWarn("refused_batches", "refused a batch; its sender keeps it as dead letters", "peer", p.from.conn.Peer(), "cause", cause.Error())
	p.Done(Refusal(cause.Error()))
}
