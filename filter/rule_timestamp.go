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
	Target   fieldName      `key:"target" default:"@timestamp" help:"The field to write the time into."`
	Formats  []string       `key:"formats" help:"Formats to try in turn: strftime layouts, or names such as rfc3339 and unix_ms. By default, the common unambiguous ones."`
	Timezone timestamp.Zone `key:"timezone" help:"The zone of a time without an offset; by default the machine's."`
}

func newTimestamp(o *timestampOptions, _ RuleEnv) (r Rule, _ error) {
	reader, err := timestamp.NewReader(o.Formats, o.Timezone.Location)
	field, failure := o.Field.ref(), "`"+string(o.Field)+"` is in none of the formats"
	target := o.Target.ref()
	setsTime := isEventTime(target)
	r.Writes, r.revealsNothing, r.keepsTime = []event.Ref{target}, true, true
	rereads := field.Paths()[0] == event.Timestamp.String()
	r.Apply = func(run *Run, e event.Event) Outcome {
		kind, text, exists := field.Get(e)
		if written, ok := wellknown.WrittenTime(e); ok && rereads { // the input knew neither the formats nor the zone
			kind, text, exists = event.String, written, true
		}
		if !exists || kind == event.Null {
			return Unchanged
		}
		arena, ok := reader.Append(run.batch.Arena(), text)
		if !ok {
			return run.Fail(failure)
		}
		if utc := run.batch.Commit(event.String, arena); setsTime {
			e.Set(event.Timestamp, utc)
			wellknown.ForgetWrittenTime(e)
		} else {
			target.Set(e, utc)
		}
		return Changed
	}
	return r, option.At("formats", err)
}

// keepTime follows a rule that may write or remove @timestamp, so that the event
// has a time after it too. What the rule writes without an offset is in zone, or
// else the machine's.
func (r *Rule) keepTime(zone *time.Location) {
	apply := r.Apply
	r.Apply = func(run *Run, e event.Event) Outcome {
		before := wellknown.TimeValue(e)
		did := apply(run, e)
		if did == Changed {
			wellknown.KeepTime(e, before, zone)
		}
		return did
	}
}
