package zeromq

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// A conn turns deliveries into transfers for a hub.
type conn struct {
	*sender
	hub                *wire.Hub
	toStock, toSkidway bool // what its peers may be
	close              func()
}

// A run is neighbouring events of a delivery that have the same topic.
type run struct {
	from, to int
	topic    []byte
}

func (c *conn) Close() error {
	c.close()
	return nil
}

// IsReluctant makes the conn a component.Reluctant.
func (c *conn) IsReluctant() bool { return c.hub.PeerIsFailing() }

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	if err := c.hub.AwaitRoom(ctx, c.subject); err != nil {
		return err
	}
	runs := c.split(d)
	var unanswered atomic.Int64
	unanswered.Store(int64(len(runs)))
	for _, r := range runs {
		p := c.pack(d, r)
		p.Answer = func(err error) {
			err = c.mark(d, r, err)
			if err != nil || unanswered.Add(-1) == 0 {
				d.Done(err)
			}
		}
		c.hub.Push(p)
	}
	return nil
}

// mark notes a run's fate, and returns an error if it must be sent again.
func (c *conn) mark(d component.Delivery, r run, err error) error {
	if refusal, ok := errors.AsType[wire.Refusal](err); ok {
		component.RefuseRange(d, r.from, r.to, refusal.Error())
		return nil
	}
	// Waiting for a subscriber to each value of a template would hold up the rest.
	if errors.Is(err, wire.ErrUnwanted) && c.topic != nil {
		c.Report.Counter("dropped_no_subscriber").Add(int64(r.to - r.from))
		err = nil
	}
	if err == nil && c.topic != nil {
		d.Accept(r.from, r.to)
	}
	return err
}

func (c *conn) split(d component.Delivery) (runs []run) {
	if c.topic == nil || d.Len() == 0 {
		return []run{{0, d.Len(), c.subject.Prefix}}
	}
	var topic []byte
	for i, e := range d.Batch().All() {
		topic = component.Cut(c.topic.Append(topic[:0], e, nil), wire.MaxTopicSize)
		if i == 0 || !bytes.Equal(topic, runs[len(runs)-1].topic) {
			runs = append(runs, run{from: i, topic: bytes.Clone(topic)})
		}
		runs[len(runs)-1].to = i + 1
	}
	return runs
}

func (c *conn) pack(d component.Delivery, r run) *wire.Transfer {
	p := &wire.Transfer{Topic: r.topic, Events: r.to - r.from}
	if c.toSkidway {
		p.Record = c.record(d, r)
	}
	// The hub makes JSON from a record itself, without @metadata, if a stock peer does turn up.
	if c.toStock && (!c.toSkidway || c.Format != format.JSON || c.Metadata) {
		p.Messages = c.messages(d, r)
	}
	return p
}

func (c *conn) messages(d component.Delivery, r run) wire.Messages {
	const headers = 2 * 9
	size := 0
	for i := r.from; i < r.to; i++ {
		size += headers + len(r.topic) + len(d.Payload(i))
	}
	messages := make(wire.Messages, 0, size)
	for i := r.from; i < r.to; i++ {
		if c.hub.Fanout {
			messages = messages.Append(r.topic, d.Payload(i))
		} else {
			messages = messages.Append(d.Payload(i))
		}
	}
	return messages
}

// record holds the events, or with a format that is not JSON their payloads as
// messages, so that no field leaves that the format leaves out.
func (c *conn) record(d component.Delivery, r run) []byte {
	whole := c.Format == format.JSON || c.Format == format.Pretty
	if whole && r.to-r.from == d.Len() {
		return d.Record()
	}
	b := event.NewBatch()
	defer b.Release()
	for i := r.from; i < r.to; i++ {
		original := d.Batch().At(i)
		if whole {
			b.AddCopy(original)
			continue
		}
		e := b.Add(original.ID())
		e.Set(event.Message, b.Put(event.String, d.Payload(i)))
		if text := wellknown.TimeText(original); text != nil {
			e.Set(event.Timestamp, b.Put(event.String, text))
		}
		if v, ok := original.Get(event.Source); ok {
			e.Set(event.Source, b.Put(v.Kind, original.Batch().Bytes(v)))
		}
	}
	return b.Encode()
}
