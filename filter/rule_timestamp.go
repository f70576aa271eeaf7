package filter

import (
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/internal/timestamp"
)

type timestampOptions struct {
	Field    fieldName      `key:"field" default:"@timestamp" help:"The field that holds the event's time."`
	Formats  []string       `key:"formats" help:"Formats to try in turn: strftime layouts, or names such as rfc3339 and unix_ms. By default, the common unambiguous ones."`
	Timezone timestamp.Zone `key:"timezone" help:"The zone of a time without an offset; by default the machine's."`
}

func (o timestampOptions) compile(_ *Pipeline, r *rule) error {
	reader, err := timestamp.NewReader(o.Formats, o.Timezone.Location)
	field, failure := o.Field.ref(), "`"+string(o.Field)+"` is in none of the formats"
	r.sets = func(name event.Name) bool { return name == event.Timestamp }
	r.apply = func(run *run, e event.Event) outcome {
		kind, text, exists := field.Get(e)
		if !exists || kind == event.Null {
			return unchanged
		}
		arena, ok := reader.Append(run.batch.Arena(), text)
		if !ok {
			return run.fail(failure)
		}
		e.Set(event.Timestamp, run.batch.Commit(event.String, arena))
		return changed
	}
	return option.At("formats", err)
}
