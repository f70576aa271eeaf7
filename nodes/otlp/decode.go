package otlp

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/component"
	"github.com/skidway/skidway/nodes/internal/web"
)

// The fields that stand for the parts of a log record.
var (
	observedName       = event.NameOf("observed_timestamp")
	severityName       = event.NameOf("severity")
	severityNumberName = event.NameOf("severity_number")
	bodyName           = event.NameOf("body")
	attributesName     = event.NameOf("attributes")
	droppedName        = event.NameOf("dropped_attributes_count")
	flagsName          = event.NameOf("trace_flags")
	traceIDName        = event.NameOf("trace_id")
	spanIDName         = event.NameOf("span_id")
	eventNameName      = event.NameOf("event_name")
	resourceName       = event.NameOf("resource")
	resourceInfoName   = event.NameOf("resource_info")
	scopeName          = event.NameOf("scope")
)

var errBroken = fmt.Errorf("the body is not an ExportLogsServiceRequest, or %w", errDeep)

// A decoder turns one request into events.
type decoder struct {
	reader
	events *web.Events
	batch  *event.Batch
	// The values that the records being read share; empty if absent.
	resource, resourceInfo, scope event.Value
}

func decode(request []byte, events *web.Events) error {
	d := decoder{events: events, batch: events.Batch()}
	for f := (field{}); d.next(&request, &f); {
		if f.tag == resourceLogsTag {
			if err := d.resourceLogs(f.data); err != nil {
				return err
			}
		}
	}
	if d.broken {
		return errBroken
	}
	return nil
}

func (d *decoder) resourceLogs(message []byte) error {
	d.resource = d.object(d.appendObject(d.batch.Arena(), d.last(message, originTag).data, resourceAttributesTag, 0))
	d.resourceInfo = d.origin(message, resourceInfoSchema)
	for f := (field{}); d.next(&message, &f); {
		if f.tag == childTag {
			if err := d.scopeLogs(f.data); err != nil {
				return err
			}
		}
	}
	return d.events.Weigh()
}

func (d *decoder) scopeLogs(message []byte) error {
	d.scope = d.origin(message, scopeSchema)
	for f := (field{}); d.next(&message, &f); {
		if f.tag == childTag {
			d.record(f.data)
			if err := d.events.Weigh(); err != nil {
				return err
			}
		}
	}
	return nil
}

// origin describes the resource or scope of a message, with its schema's URL.
func (d *decoder) origin(message []byte, s schema) event.Value {
	arena := d.appendMembers(append(d.batch.Arena(), '{'), d.last(message, originTag).data, s)
	return d.object(event.CloseJSON(d.appendMembers(arena, message, schema{schemaURL}), '}'))
}

// object is parse for an object that is left out if it is empty.
func (d *decoder) object(arena []byte) event.Value {
	if len(arena)-d.batch.DataSize() == len("{}") {
		return event.Value{}
	}
	return d.parse(arena)
}

// parse commits JSON, with each key once and its depth checked.
func (d *decoder) parse(arena []byte) event.Value {
	v, ok := d.batch.ParseJSONValue(d.batch.Commit(event.String, arena))
	d.broken = d.broken || !ok
	return v
}

func (d *decoder) record(message []byte) {
	var parts [eventNameTag>>3 + 1]field
	for rest, f := message, (field{}); d.next(&rest, &f); {
		if int(f.tag>>3) < len(parts) {
			parts[f.tag>>3] = f
		}
	}
	part := func(t tag) *field { return &parts[t>>3] }

	var text []byte
	body := d.choice(part(bodyTag).data)
	if body.tag == stringTag {
		text = body.data
	}
	e, line := d.events.Begin(d.events.NewID(), text)
	if body.tag == stringTag {
		e.AppendName(event.Message, line)
	} else if part(bodyTag).tag == bodyTag {
		d.add(e, bodyName, d.parse(d.appendJSON(d.batch.Arena(), body, 0)))
	}
	d.addTime(e, event.Timestamp, cmp.Or(part(timeTag).number, part(observedTag).number))
	d.addTime(e, observedName, part(observedTag).number)
	d.add(e, severityName, d.batch.Put(event.String, part(severityTextTag).data))
	d.addNumber(e, severityNumberName, part(severityNumberTag).number)
	d.add(e, eventNameName, d.batch.Put(event.String, part(eventNameTag).data))
	d.add(e, traceIDName, d.batch.Commit(event.String, hex.AppendEncode(d.batch.Arena(), part(traceIDTag).data)))
	d.add(e, spanIDName, d.batch.Commit(event.String, hex.AppendEncode(d.batch.Arena(), part(spanIDTag).data)))
	d.addNumber(e, flagsName, part(flagsTag).number)
	d.add(e, attributesName, d.object(d.appendObject(d.batch.Arena(), message, attributesTag, 0)))
	d.addNumber(e, droppedName, part(droppedTag).number)
	d.add(e, resourceName, d.resource)
	d.add(e, resourceInfoName, d.resourceInfo)
	d.add(e, scopeName, d.scope)
	d.events.ParseMessage(e)
	d.events.Finish(e)
}

// add skips an empty value, and keeps the start of one that is too long as text.
func (d *decoder) add(e event.Event, name event.Name, v event.Value) {
	if limit := d.events.MaxEventSize; int(v.Len) > limit {
		v = v.Slice(0, len(component.Cut(d.batch.Bytes(v), limit)))
		e.Tag(event.TagTruncated)
		d.events.Report.Counter("truncated").Add(1)
	}
	if v.Len > 0 {
		e.AppendName(name, v)
	}
}

func (d *decoder) addNumber(e event.Event, name event.Name, n uint64) {
	if n != 0 {
		e.AppendName(name, d.batch.Commit(event.Number, strconv.AppendUint(d.batch.Arena(), n, 10)))
	}
}

func (d *decoder) addTime(e event.Event, name event.Name, nanos uint64) {
	if nanos != 0 {
		t := time.Unix(int64(nanos/1e9), int64(nanos%1e9)).UTC()
		e.AppendName(name, d.batch.Commit(event.String, t.AppendFormat(d.batch.Arena(), time.RFC3339Nano)))
	}
}
