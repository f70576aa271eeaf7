package wire

import (
	"encoding/binary"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// write sends the peer its assignments until it has gone. It holds the Hub's lock
// except while it works or waits. Errors in writing are left for the reader,
// which first takes the answers that came before them.
func (p *peer) write() {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	for !p.gone {
		switch {
		case len(p.unsent) > 0:
			p.writeAssignment(p.unsent[0])
		case p.reclaimed && p.credit > 0:
			p.want(0)
		default:
			p.unlocked(func() { _ = p.conn.Flush() })
			if !p.gone && len(p.unsent) == 0 && (!p.reclaimed || p.credit == 0) {
				p.wake.Wait()
			}
		}
	}
}

func (p *peer) unlocked(work func()) {
	p.hub.mu.Unlock()
	defer p.hub.mu.Lock()
	work()
}

// want gives back all credit, and asks for what the next record needs.
func (p *peer) want(need int) {
	body := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(p.credit)), uint64(need))
	p.credit, p.wanting = 0, need > 0
	p.unlocked(func() {
		_ = p.conn.Command(cmdWant, body)
		_ = p.conn.Flush()
	})
}

// isNext reports whether t is still to be sent, after the lock was let go.
func (p *peer) isNext(t *assignment) bool { return len(p.unsent) > 0 && p.unsent[0] == t }

func (p *peer) markSent(t *assignment) {
	p.numbered++
	t.number = p.numbered
	p.unsent[0], p.unsent, p.sent = nil, p.unsent[1:], append(p.sent, t)
}

func (p *peer) skip(t *assignment, why error) {
	p.unsent[0], p.unsent = nil, p.unsent[1:]
	p.hub.finish(p, t, why)
	p.hub.dispatch()
}

func (p *peer) writeAssignment(t *assignment) {
	transfer := t.transfer
	if transfer.settled || transfer.Abandoned() {
		p.skip(t, ErrAbandoned)
		return
	}
	transfer.readers.Add(1) // another peer may settle it meanwhile
	defer transfer.release()
	wanted := everything
	if p.hub.Fanout {
		wanted = p.topics
	}
	switch {
	case p.conn.Skidway:
		p.writeRecord(t, wanted)
	case transfer.Messages != nil:
		p.writeStock(t, func() { p.conn.sendMessages(transfer.Messages, wanted) })
	default:
		p.writeEvents(t)
	}
}

func (p *peer) writeRecord(t *assignment, wanted topics) {
	record := t.transfer.Record
	if record == nil {
		p.unlocked(func() { record = p.hub.Encode(t.transfer, t.transfer.payloads(wanted)) })
	}
	if len(record) > MaxMessageSize && p.isNext(t) {
		p.skip(t, Refusal(event.ErrTooLarge.Error()))
	}
	cost := len(record) + recordOverhead
	for p.isNext(t) && p.credit < cost {
		if p.wanting {
			p.wake.Wait()
		} else {
			p.want(cost)
		}
	}
	if p.isNext(t) {
		p.credit -= cost
		p.markSent(t)
		p.unlocked(func() { p.conn.sendPayload(t.transfer.Topic, record) })
	}
}

// writeEvents translates a record for a stock peer.
func (p *peer) writeEvents(t *assignment) {
	var batch *event.Batch
	var err error
	p.unlocked(func() {
		batch, err = event.Decode(t.transfer.Record)
		if err == nil && !batch.Valid() {
			err = event.ErrMalformed
		}
	})
	if batch != nil {
		defer batch.Release()
	}
	switch {
	case !p.isNext(t):
	case err != nil:
		p.skip(t, Refusal(err.Error()))
	default:
		p.writeStock(t, func() {
			var text []byte
			for _, e := range batch.All() {
				text = wellknown.AppendJSON(text[:0], e)
				p.conn.sendPayload(t.transfer.Topic, text)
			}
		})
	}
}

// writeStock follows the messages with a PING, whose PONG is their answer.
func (p *peer) writeStock(t *assignment, send func()) {
	p.markSent(t)
	ping := binary.BigEndian.AppendUint64(make([]byte, pingTTLSize, pingTTLSize+numberSize), t.number)
	p.unlocked(func() {
		send()
		_ = p.conn.Command(Ping, ping)
	})
}

func (c *Conn) sendPayload(topic, payload []byte) {
	if c.topical() {
		_ = c.Send(topic, payload)
	} else {
		_ = c.Send(payload)
	}
}

func (c *Conn) sendMessages(all Messages, wanted topics) {
	if wanted.match(nil) {
		_ = c.sendRaw(all)
		return
	}
	for first, message := range all.each() {
		if wanted.match(first) {
			_ = c.sendRaw(message)
		}
	}
}
