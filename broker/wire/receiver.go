package wire

import (
	"context"
	"encoding/binary"
	"errors"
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
}

// NewReceiver returns a Receiver whose unsettled transfers come to about limit
// bytes at most. take is given each connection's transfers in order. It must not
// block, and sees to it that Done is called.
func NewReceiver(limit int, report *observe.Reporter, take func(*Transfer)) *Receiver {
	return &Receiver{take, report, creditPool{limit: limit, granted: map[*creditAccount]struct{}{}}, transport.NewMemoryLimiter(limit / 2)}
}

// MaxTransfers returns the most transfers that can be unsettled at once.
func (r *Receiver) MaxTransfers() int { return r.creditPool.limit/recordOverhead + 1 }

// Serve reads c until it fails. When ctx ends it takes no more from a Skidway
// peer but still passes on the answers to what it took; from a stock peer it
// takes what was already on its way.
func (r *Receiver) Serve(ctx context.Context, c *Conn) error {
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
		h, err := c.readHeader()
		if err == nil {
			err = c.check(h, 0, 0)
		}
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
		next, err = c.readHeader()
		if err == nil {
			err = c.check(next, 0, 1)
		}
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
	r.report.Counter("refused_batches").Add(1)
	r.report.Warn("refused a batch; its sender keeps it as dead letters", "peer", p.from.conn.Peer(), "cause", cause.Error())
	p.Done(Refusal(cause.Error()))
}
