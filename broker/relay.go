package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skidway/skidway/broker/wire"
)

var errStopped = errors.New("the broker stopped")

// runRelay serves the pushpull and pubsub topologies: a parcel from the
// frontend is answered with whatever the backend makes of it.
func (b *Broker) runRelay(ctx context.Context) {
	subscriptions := newSubscriptions()
	hub := &wire.Hub{
		Fanout:     b.options.Topology == "pubsub",
		AckTimeout: b.options.AckTimeout,
		Report:     b.report,
		Encode:     b.newTranslator(),
		Settled:    b.newOutcomeCounter(),
		Subscribed: subscriptions.change,
	}
	eventsIn, bytesIn := b.report.Counter("events_in"), b.report.Counter("bytes_in")
	b.report.Counter("redelivered")
	b.report.Counter("peers")
	receiver := wire.NewReceiver(int(b.options.BufferSize), b.report, func(p *wire.Parcel) {
		eventsIn.Add(int64(p.Events))
		bytesIn.Add(int64(p.Size()))
		hub.Push(p)
	})

	// The backend outlives ctx, to answer what the frontend has taken.
	draining, drained := context.WithCancel(context.WithoutCancel(ctx))
	var backend sync.WaitGroup
	backend.Go(func() { b.backend.Run(draining, hub.Serve) })
	backend.Go(func() {
		<-ctx.Done()
		defer time.AfterFunc(b.options.DrainTimeout, drained).Stop()
		hub.AwaitNoPeers(draining)
		hub.Close(errStopped)
	})
	b.frontend.Run(ctx, func(c *wire.Conn) error {
		defer subscriptions.follow(c)()
		return receiver.Serve(ctx, c)
	})
	hub.Drain(draining)
	drained()
	backend.Wait()
}

// newOutcomeCounter returns what counts a parcel on its way out. A Skidway
// sender keeps what was not delivered; a stock one does not.
func (b *Broker) newOutcomeCounter() func(*wire.Parcel, error) {
	eventsOut, bytesOut := b.report.Counter("events_out"), b.report.Counter("bytes_out")
	return func(p *wire.Parcel, err error) {
		events := int64(p.Events)
		_, refused := errors.AsType[wire.Refusal](err)
		switch {
		case err == nil:
			eventsOut.Add(events)
			bytesOut.Add(int64(p.Size()))
		case p.Record != nil && refused:
			b.report.Counter("refused_batches").Add(1)
			b.report.Warn("a batch was refused; its sender keeps it as dead letters", "cause", err.Error())
		case p.Record != nil:
		case errors.Is(err, wire.ErrUnwanted) || errors.Is(err, wire.ErrNoSubscriber):
			b.report.Counter("dropped_no_subscriber").Add(events)
		default:
			b.report.Counter("dropped_undelivered").Add(events)
			b.report.Warn("messages from a stock ZeroMQ peer were not delivered", "cause", err.Error())
		}
	}
}
