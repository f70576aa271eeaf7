package filter

import (
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

type timestampOptions struct {
	Field    fieldName      `key:"field" default:"@timestamp" help:"The field that holds the event's time."`
	Formats  []string       `key:"formats" help:"Formats to try in turn: strftime layouts, or names such as rfc3339 and unix_ms. By default, the common unambiguous ones."`
	Timezone timestamp.Zone `key:"timezone" help:"The zone of a time without an offset; by default the machine's."`
}

func (o timestampOptions) compile(_ *Pipeline, r *rule) error {
	reader, err := timestamp.NewReader(o.Formats, o.Timezone.Location)
	field, failure := o.Field.ref(), "`"+string(o.Field)+"` is in none of the formats"
	r.setsOnly(event.NewRef(event.Timestamp.String()))
	rereads := field.Paths()[0] == event.Timestamp.String()
	r.apply = func(run *run, e event.Event) outcome {
		kind, text, exists := field.Get(e)
		if written, ok := wellknown.WrittenTime(e); ok && rereads { // the input knew neither the formats nor the zone
			kind, text, exists = event.String, written, true
		}
		if !exists || kind == event.Null {
			return unchanged
		}
		arena, ok := reader.Append(run.batch.Arena(), text)
		if !ok {
			return run.fail(failure)
		}
		e.Set(event.Timestamp, run.batch.Commit(event.String, arena))
		wellknown.ForgetWrittenTime(e)
		return changed
	}
	return option.At("formats", err)
}

// keepTime follows a rule that may write or remove @timestamp, so that the event
// has a time after it too. What the rule writes without an offset is in zone, or
// else the machine's.
func (r *rule) keepTime(zone *time.Location) {
	apply := r.apply
	r.apply = func(run *run, e event.Event) outcome {
		before := wellknown.TimeValue(e)
		did := apply(run, e)
		if did == changed {
			wellknown.KeepTime(e, before, zone)
		}
		return did
	}
}
