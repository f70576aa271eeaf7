package zeromq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

// InputOptions are the keys of a zeromq input.
type InputOptions struct {
	Topology       string              `key:"topology" default:"pushpull" oneof:"pushpull,pubsub,pair" help:"The socket pattern; this side is PULL, SUB or PAIR."`
	Mode           string              `key:"mode" default:"server" oneof:"server,client" help:"Whether to listen on the addresses or connect to them."`
	Address        []transport.Address `key:"address" required:"true" help:"Where to listen or connect, as in \"tcp://127.0.0.1:5555\"; one or several."`
	Topic          []string            `key:"topic" help:"With pubsub, the prefixes of the topics to subscribe to. The default is all."`
	TopicField     string              `key:"topic_field" help:"With pubsub, a field to keep each event's topic in."`
	TLS            *transport.TLS      `key:"tls" help:"Certificates for tls:// addresses."`
	Curve          *curve.Options      `key:"curve" help:"Keys with which to encrypt and authenticate by CurveZMQ."`
	BufferSize     option.Size         `key:"buffer_size" default:"8MiB" min:"1MiB" help:"Memory for what was received and is not yet in a journal, shared by all peers."`
	MaxConnections int                 `key:"max_connections" default:"10000" min:"1" help:"Most peers on each address, in server mode."`
	RetryInterval  time.Duration       `key:"retry_interval" default:"1s" min:"1ms" help:"Longest pause between tries to connect, in client mode."`
	wire.KeepAlive
	transport.ProxyProtocol
}

// Uses says where the input listens or connects.
func (o *InputOptions) Uses() []transport.Use { return roleOf(o.Mode).Uses(o.Address...) }

// Input is the zeromq input.
var Input = component.DeclareInput(component.InputType{
	Name: "zeromq", Help: "Receives from other nodes, brokers and ZeroMQ programs.", Parser: "json", Relays: true,
}, newInput)

type input struct {
	component.InputEnv
	wire.Socket
	topics     []string
	topicField *event.Ref // nil if topics are not kept
	bufferSize int
}

func newInput(o *InputOptions, env component.InputEnv) (component.Input, error) {
	pattern, role := patterns[o.Topology], roleOf(o.Mode)
	endpoints, err := transport.Endpoints("address", o.Address, o.TLS, role, transport.Streams...)
	keys, curveErr := o.Curve.Keys()
	in := &input{InputEnv: env, topics: o.Topic, bufferSize: int(o.BufferSize), Socket: wire.Socket{
		Config: wire.Config{Type: pattern.receiver, Curve: keys, KeepAlive: o.KeepAlive}, Listeners: transport.Listeners{Wanted: endpoints},
		MaxConnections: pattern.peers(o.MaxConnections), RetryInterval: o.RetryInterval, Report: env.Report,
	}}
	if err == nil {
		err = o.ApplyTo(endpoints)
	}
	if pattern.hasTopics() && len(in.topics) == 0 {
		in.topics = []string{""}
	}
	if o.TopicField != "" {
		in.topicField = new(event.NewRef(o.TopicField))
		if !pattern.hasTopics() {
			err = errors.Join(err, option.At("topic_field", errNoTopics))
		}
	}
	for _, topic := range in.topics {
		err = errors.Join(err, checkTopic(topic))
	}
	return in, errors.Join(err, curveErr, pattern.check(len(o.Address), len(o.Topic) > 0))
}

func checkTopic(topic string) error {
	if len(topic) > wire.MaxTopicSize {
		return option.At("topic", fmt.Errorf("may have at most %d bytes", wire.MaxTopicSize))
	}
	return nil
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	// The queue has room for all that the budget allows, so that connections go
	// on reading, and answering heartbeats, while the intake is full.
	var queue chan *wire.Transfer
	receiver := wire.NewReceiver(in.bufferSize, in.InputEnv.Report, func(p *wire.Transfer) { queue <- p })
	queue = make(chan *wire.Transfer, receiver.MaxTransfers())
	for _, topic := range in.topics {
		receiver.Subscribe(topic, true)
	}
	if diagnosed, ok := intake.(component.Diagnosed); ok && in.Type == wire.Pull {
		go func() {
			for more := true; more; more = async.SleepToTick(ctx, time.Second) {
				receiver.SetFailing(diagnosed.OutputsFailing())
			}
		}()
	}
	go func() {
		defer close(queue)
		in.Socket.Run(ctx, func(c *wire.Conn) error { return receiver.Serve(ctx, c) })
	}()
	s := &submitter{intake: intake, receiver: receiver, builder: in.Records.NewBuilder(""), topicField: in.topicField}
	for p := range queue {
		if p.Record != nil {
			s.record(ctx, p)
		} else {
			s.messages(context.WithoutCancel(ctx), p)
		}
	}
	s.receipts.Wait()
	return nil
}

// A submitter gives transfers to the node, one at a time.
type submitter struct {
	intake     component.Intake
	receiver   *wire.Receiver
	builder    *component.Builder
	topicField *event.Ref
	receipts   sync.WaitGroup
}

// record leaves to the sender what it will have to send again in any case.
func (s *submitter) record(ctx context.Context, p *wire.Transfer) {
	if ctx.Err() != nil || p.Abandoned() {
		p.Done(wire.ErrAbandoned)
		return
	}
	s.receipts.Add(1)
	err := s.intake.SubmitRecord(ctx, s.recordOf(p), func(err error) {
		p.Done(err)
		s.receipts.Done()
	})
	switch {
	case err == nil:
		return
	case errors.Is(err, event.ErrMalformed), errors.Is(err, event.ErrTooLarge), errors.Is(err, event.ErrVersion):
		s.receiver.Refuse(p, err)
	default:
		p.Done(err)
	}
	s.receipts.Done()
}

// recordOf returns p's record, with its topic in each event if that is wanted. A
// record that is not valid is left for the node to refuse.
func (s *submitter) recordOf(p *wire.Transfer) []byte {
	record := p.KeepRecord()
	if s.topicField == nil {
		return record
	}
	batch, err := event.Decode(record)
	if err != nil {
		return record
	}
	defer batch.Release()
	if !batch.Valid() {
		return record
	}
	shared := batch.Put(event.String, p.Topic)
	for _, e := range batch.All() {
		topic := shared
		if topic.Len == 0 {
			topic, _ = wire.TopicNote.Value(e)
		}
		if topic.Len > 0 {
			s.topicField.Set(e, topic)
		}
	}
	return batch.Encode()
}

func (s *submitter) messages(ctx context.Context, p *wire.Transfer) {
	defer p.Done(nil)
	s.builder.SetSource(p.Source)
	for id, payload := range p.Payloads() {
		if s.topicField == nil {
			s.builder.Add(id, payload.Text)
		} else {
			s.builder.AddWith(id, payload.Text, *s.topicField, payload.Topic)
		}
		if s.builder.Full() {
			s.flush(ctx)
		}
	}
	if !s.builder.Empty() {
		s.flush(ctx)
	}
}

func (s *submitter) flush(ctx context.Context) {
	batch := s.builder.Take()
	events := batch.Len()
	if err := s.intake.Submit(ctx, batch, nil); err != nil {
		s.builder.Report.Counter("dropped_at_stop").Add(int64(events))
		s.builder.Report.Warn("stopped with messages from a stock ZeroMQ peer that no journal had room for")
	}
}
