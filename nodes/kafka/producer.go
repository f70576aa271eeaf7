package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

// A producer is an output's client. It finishes one delivery before it takes
// the next, so that records sent again are not overtaken.
type producer struct {
	*outputOptions
	client *kgo.Client
	abort  context.CancelFunc
	lost   *lostAnswers

	// topics holds each name once, as a string.
	topics map[string]string
	// text holds the records' bytes, which the client may read after a Send that
	// was cut short has returned.
	text     []byte
	slots    []*slot
	ready    []*slot
	delivery component.Delivery
}

// A slot is the reusable record for one position in a delivery.
type slot struct {
	kgo.Record
	headers [2]kgo.RecordHeader
	index   int
	promise func(*kgo.Record, error)
	err     error
	// written is set from the broker's answer until the node is told.
	written atomic.Bool
}

// progressInterval is how often a slow delivery tells the node what was written.
const progressInterval = 250 * time.Millisecond

func (p *producer) Send(ctx context.Context, d component.Delivery) error {
	p.delivery, p.text, p.ready = d, p.text[:0], p.ready[:0]
	p.lost.brokers.Clear()
	p.lost.failure.Store(nil)
	now := time.Now()
	for i, e := range d.Batch().All() {
		topic, err := p.topicOf(e)
		if err != nil {
			d.Refuse(i, err.Error())
			continue
		}
		s := p.slot(i)
		// Not the event's own time: retention would delete an old backlog at once.
		s.Record = kgo.Record{Topic: topic, Timestamp: now, Headers: s.headers[:]}
		s.Value = p.keep(append(p.text, d.Payload(i)...))
		s.headers[0] = kgo.RecordHeader{Key: idHeader, Value: p.keep(e.ID().Append(p.text))}
		s.headers[1] = kgo.RecordHeader{Key: sumHeader, Value: p.keep(appendSum(p.text, s.Value))}
		if p.Key != nil {
			if key := p.keep(p.Key.Append(p.text, e, nil)); len(key) > 0 {
				s.Key = key
			}
		}
		p.ready = append(p.ready, s)
	}
	err := p.produce(ctx, p.ready)
	if err == nil {
		d.Done(nil)
	}
	return err
}

// keep returns what was appended to text.
func (p *producer) keep(text []byte) []byte {
	added := text[len(p.text):len(text):len(text)]
	p.text = text
	return added
}

func (p *producer) slot(i int) *slot {
	for len(p.slots) <= i {
		s := &slot{index: len(p.slots)}
		s.promise = func(_ *kgo.Record, err error) {
			s.err = err
			s.written.Store(err == nil)
		}
		p.slots = append(p.slots, s)
	}
	return p.slots[i]
}

func (p *producer) topicOf(e event.Event) (string, error) {
	if topic, fixed := p.Topic.Prefix(); fixed {
		return topic, nil
	}
	name := p.Topic.Append(p.text, e, escapeTopic)[len(p.text):]
	if topic, known := p.topics[string(name)]; known {
		return topic, nil
	}
	if err := checkTopic(name); err != nil {
		return "", err
	}
	topic := string(name)
	p.topics[topic] = topic
	return topic, nil
}

// produce sends the records and waits for their outcome. A broker refuses whole
// batches, so those refused go again by halves, until one is refused alone.
func (p *producer) produce(ctx context.Context, slots []*slot) error {
	if len(slots) == 0 {
		return nil
	}
	for _, s := range slots {
		p.client.Produce(context.Background(), &s.Record, s.promise)
	}
	if err := p.flush(ctx, slots); err != nil {
		return err
	}
	var refused []*slot
	for _, s := range slots {
		if s.err == nil {
			continue
		}
		if !isRefusal(s.err) {
			return sendFailure(p.Topic.String(), s.err) // the name itself may quote an event
		}
		refused = append(refused, s)
	}
	if len(slots) == 1 && len(refused) == 1 {
		p.delivery.Refuse(refused[0].index, refused[0].err.Error())
		return nil
	}
	if err := p.produce(ctx, refused[:len(refused)/2]); err != nil {
		return err
	}
	return p.produce(ctx, refused[len(refused)/2:])
}

// flush waits for the records. It accepts those written as it goes, so that a
// partition that is down causes no repeats in the others.
func (p *producer) flush(ctx context.Context, slots []*slot) error {
	for {
		lap, cancel := context.WithTimeout(ctx, progressInterval)
		err := p.client.Flush(lap)
		cancel()
		var from, to int
		for _, s := range slots {
			if !s.written.Swap(false) {
				continue
			}
			if s.index != to {
				p.delivery.Accept(from, to)
				from = s.index
			}
			to = s.index + 1
		}
		p.delivery.Accept(from, to)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if failure := p.lost.failure.Load(); failure != nil {
			return *failure
		}
	}
}

func (p *producer) Close() error {
	p.abort()
	p.client.Close()
	return nil
}

// isRefusal reports whether err is about the records rather than the cluster.
func isRefusal(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) ||
		errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTopicException)
}

// sendFailure describes an error that is no refusal. A broker's error code names
// a fault of the cluster, except for the two that one record can also cause.
func sendFailure(topic string, err error) error {
	f := component.Failure{Err: topicError(topic, err)}
	if code, ok := errors.AsType[*kerr.Error](err); ok && code != kerr.UnknownServerError && code != kerr.CorruptMessage {
		f.Kind = component.Unavailable
	}
	return f
}

// lostAnswers notices a broker that keeps closing the connection instead of
// answering a send. An idempotent client would repeat that send for ever, and
// the node would learn of it only at ack_timeout.
//
// The first repeat is left to the client, because the broker recognises it and
// does not store it twice.
type lostAnswers struct {
	brokers sync.Map // the ids of those that have lost one in this send
	failure atomic.Pointer[error]
}

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (l *lostAnswers) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, request kgo.BrokerE2E) {
	if key != kmsg.Produce.Int16() || request.Err() == nil {
		return
	}
	if _, again := l.brokers.Swap(broker.NodeID, true); again {
		l.failure.Store(new(fmt.Errorf("broker %d did not answer: %w", broker.NodeID, request.Err())))
	}
}
