package broker

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

var errStopped = errors.New("the broker stopped")

// runRelay serves the pushpull and pubsub topologies: a transfer from the
// frontend is answered with whatever the backend makes of it.
func (b *Broker) runRelay(ctx context.Context) {
	hub := &wire.Hub{
		Fanout:     b.options.Topology == "pubsub",
		AckTimeout: b.options.AckTimeout,
		Report:     b.report,
		Encode:     b.newTranslator(),
		Settled:    b.newOutcomeCounter(),
	}
	eventsIn, bytesIn := b.report.Counter("events_in"), b.report.Counter("bytes_in")
	b.report.Counter("redelivered")
	b.report.Counter("peers")
	receiver := wire.NewReceiver(int(b.options.BufferSize), b.report, func(p *wire.Transfer) {
		eventsIn.Add(int64(p.Events))
		bytesIn.Add(int64(p.Size()))
		hub.Push(p)
	})
	hub.Subscribed = receiver.Subscribe

	// The backend outlives ctx, to answer what the frontend has taken.
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	var backend sync.WaitGroup
	backend.Go(func() { b.backend.Run(draining, b.asReceiver(hub.Serve)) })
	backend.Go(func() {
		<-ctx.Done()
		defer time.AfterFunc(b.options.DrainTimeout, drained).Stop()
		hub.AwaitNoPeers(draining)
		hub.Close(errStopped)
	})
	b.frontend.Run(ctx, func(c *wire.Conn) error { return receiver.Serve(ctx, c) })
	hub.Drain(draining)
	drained()
	backend.Wait()
}

// newOutcomeCounter returns what counts a transfer on its way out. A Skidway
// sender keeps what was not delivered; a stock one does not.
func (b *Broker) newOutcomeCounter() func(*wire.Transfer, error) {
	eventsOut, bytesOut := b.report.Counter("events_out"), b.report.Counter("bytes_out")
	return func(p *wire.Transfer, err error) {
		events := int64(p.Events)
		_, refused := errors.AsType[wire.Refusal](err)
		switch {
		case err == nil:
			eventsOut.Add(events)
			bytesOut.Add(int64(p.Size()))
		case p.Record != nil && refused:
			b.report.CountAndWarn("refused_batches", "a batch was refused; its sender keeps it as dead letters", "cause", err.Error())
		case p.Record != nil:
		case errors.Is(err, wire.ErrUnwanted) || errors.Is(err, wire.ErrNoSubscriber):
			b.report.Counter("dropped_no_subscriber").Add(events)
		default:
			b.report.Counter("dropped_undelivered").Add(events)
			b.report.Warn("messages from a stock ZeroMQ peer were not delivered", "cause", err.Error())
		}
	}
}

type jsonParser struct{}

func (jsonParser) Parse(e event.Event, text event.Value) bool { return e.ParseJSON(text) }

// newTranslator returns what turns a stock peer's messages into a record. A
// transfer gives the same events each time, so that a store can tell a repeat.
func (b *Broker) newTranslator() func(*wire.Transfer, iter.Seq2[event.ID, wire.Payload]) []byte {
	records := &component.Records{Parser: jsonParser{}, MaxEventSize: int(b.options.MaxEventSize), Report: b.report}
	return func(p *wire.Transfer, payloads iter.Seq2[event.ID, wire.Payload]) []byte {
		builder := records.NewBuilder(p.Source)
		builder.SetArrival(p.Arrived)
		for id, payload := range payloads {
			builder.AddWith(id, payload.Text, wire.TopicNote, payload.Topic)
		}
		batch := builder.Take()
		defer batch.Release()
		return batch.Encode()
	}
}
