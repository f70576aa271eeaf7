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
