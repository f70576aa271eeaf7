package broker

import (
	"iter"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

type jsonParser struct{}

func (jsonParser) Parse(e event.Event, text event.Value) bool { return e.ParseJSON(text) }

// newTranslator returns what turns a stock peer's messages into a record. A
// parcel gives the same events each time, so that a store can tell a repeat.
func (b *Broker) newTranslator() func(*wire.Parcel, iter.Seq2[event.ID, wire.Payload]) []byte {
	records := &component.Records{Parser: jsonParser{}, MaxEventSize: int(b.options.MaxEventSize), Report: b.report}
	return func(p *wire.Parcel, payloads iter.Seq2[event.ID, wire.Payload]) []byte {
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
