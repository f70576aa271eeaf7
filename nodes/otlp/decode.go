package otlp

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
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

// A decoder turns one request into events.
type decoder struct {
	reader
	events *web.Events
	batch  *event.Batch
	// unchecked is the whole request, until that has been checked.
	unchecked []byte
	// held are the full batches that wait for that check, or for the request's end.
	held []*event.Batch
	// What the records being read share; empty if absent.
	resource, resourceInfo, scope shared
}

// A shared value outlasts the batch that it was made in.
type shared struct {
	kind event.Kind
	data []byte
}

func decode(request []byte, events *web.Events) error {
	d := decoder{events: events, batch: events.Batch(), unchecked: request}
	if err := d.each(request, resourceLogsTag, d.resourceLogs); err != nil {
		return err
	}
	if d.broken {
		return cmp.Or(check(d.unchecked), errBroken)
	}
	return d.submitHeld()
}

// each reads a message's children until one fails. What they share may already have
// filled the batch.
func (d *decoder) each(message []byte, children tag, read func([]byte) error) error {
	err := d.pass()
	for f := (field{}); err == nil && d.next(&message, &f); {
		if f.tag == children {
			err = read(f.data)
		}
	}
	return err
}

func (d *decoder) resourceLogs(message []byte) error {
	d.share(&d.resource, d.appendObject(d.arena(), d.last(message, originTag).data, resourceAttributesTag))
	d.share(&d.resourceInfo, d.appendOrigin(d.arena(), message, resourceInfoSchema))
	return d.each(message, childTag, d.scopeLogs)
}

func (d *decoder) scopeLogs(message []byte) error {
	d.share(&d.scope, d.appendOrigin(d.arena(), message, scopeSchema))
	return d.each(message, childTag, d.record)
}

// mostHeld is how many batches a request may make before the rest of it is checked.
// Most requests are smaller, and are read only once.
const mostHeld = 3

// pass lets full batches leave, once it is sure that the request will not be refused.
func (d *decoder) pass() error {
	if !d.events.Full() {
		return nil
	}
	d.held, d.batch = append(d.held, d.events.Take()), d.events.Batch()
	if d.unchecked != nil && len(d.held) <= mostHeld && d.held[len(d.held)-1].Size() < 2*event.FullSize {
		return nil
	}
	if err := check(d.unchecked); err != nil {
		return err
	}
	d.unchecked = nil
	return d.submitHeld()
}

func (d *decoder) submitHeld() (err error) {
	for i := 0; i < len(d.held) && err == nil; i++ {
		err = d.events.Submit(d.held[i])
	}
	clear(d.held)
	d.held = d.held[:0]
	return err
}

// appendOrigin describes the resource or scope of a message, with its schema's URL.
func (d *decoder) appendOrigin(dst, message []byte, s schema) []byte {
	dst = d.appendMembers(append(dst, '{'), d.last(message, originTag).data, s)
	return event.CloseJSON(d.appendMembers(dst, message, schema{schemaURL}), '}')
}

func (d *decoder) share(s *shared, arena []byte) {
	v := d.object(arena)
	s.kind, s.data = v.Kind, append(s.data[:0], d.clip(d.batch.Bytes(v))...)
}

// arena returns where to append one value's JSON.
func (d *decoder) arena() []byte {
	d.limit, d.mayRepeat = d.batch.DataSize()+d.events.MaxEventSize, false
	return d.batch.Arena()
}

// clip leaves enough of a long value for add to see that it is too long.
func (d *decoder) clip(data []byte) []byte { return data[:min(len(data), d.events.MaxEventSize+1)] }

// object is parse for an object that is left out if it is empty.
func (d *decoder) object(arena []byte) event.Value {
	if len(arena)-d.batch.DataSize() == len("{}") {
		return event.Value{}
	}
	if len(arena) <= d.limit && !d.mayRepeat && !d.broken && d.deepest < event.MaxDepth/2 {
		return d.batch.Commit(event.Object, arena) // parse would find nothing to change
	}
	return d.parse(arena)
}

// parse commits JSON, with each key once. What is too long or deep stays text.
func (d *decoder) parse(arena []byte) event.Value {
	text := d.batch.Commit(event.String, arena)
	if len(arena) <= d.limit {
		if v, ok := d.batch.ParseJSONValue(text); ok {
			return v
		}
	}
	return text
}

func (d *decoder) record(message []byte) error {
	var parts [eventNameTag>>3 + 1]field
	for rest, f := message, (field{}); d.next(&rest, &f); {
		if int(f.tag>>3) < len(parts) {
			p := &parts[f.tag>>3]
			p.tag, p.number, p.data = f.tag, f.number, f.data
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
		d.add(e, bodyName, d.parse(d.appendJSON(d.arena(), body)))
	}
	d.addTime(e, event.Timestamp, cmp.Or(part(timeTag).number, part(observedTag).number))
	d.addTime(e, observedName, part(observedTag).number)
	d.add(e, severityName, d.batch.Put(event.String, d.clip(part(severityTextTag).data)))
	d.addNumber(e, severityNumberName, part(severityNumberTag).number)
	d.add(e, eventNameName, d.batch.Put(event.String, d.clip(part(eventNameTag).data)))
	d.add(e, traceIDName, d.batch.Commit(event.String, hex.AppendEncode(d.batch.Arena(), d.clip(part(traceIDTag).data))))
	d.add(e, spanIDName, d.batch.Commit(event.String, hex.AppendEncode(d.batch.Arena(), d.clip(part(spanIDTag).data))))
	d.addNumber(e, flagsName, part(flagsTag).number)
	d.add(e, attributesName, d.object(d.appendObject(d.arena(), message, attributesTag)))
	d.addNumber(e, droppedName, part(droppedTag).number)
	d.add(e, resourceName, d.batch.Put(d.resource.kind, d.resource.data))
	d.add(e, resourceInfoName, d.batch.Put(d.resourceInfo.kind, d.resourceInfo.data))
	d.add(e, scopeName, d.batch.Put(d.scope.kind, d.scope.data))
	d.events.ParseMessage(e)
	d.events.Finish(e)
	return d.pass()
}

// add skips an empty value, and keeps the start of one that is too long as text.
func (d *decoder) add(e event.Event, name event.Name, v event.Value) {
	if limit := d.events.MaxEventSize; int(v.Len) > limit {
		v = v.Slice(0, len(component.Cut(d.batch.Bytes(v), limit)))
		d.events.MarkTruncated(e)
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
