package component

import (
	"time"

	"github.com/skidway/skidway/event"
)

// SetArrival sets the time that events without a @timestamp get, until Take.
func (b *Builder) SetArrival(t time.Time) {
	batch := b.Batch()
	b.arrival = batch.Commit(event.String, t.UTC().AppendFormat(batch.Arena(), TimeLayout))
}

// arrivalTime reads the clock once for a batch.
func (b *Builder) arrivalTime() event.Value {
	if b.arrival.Len == 0 {
		b.SetArrival(time.Now())
	}
	return b.arrival
}
