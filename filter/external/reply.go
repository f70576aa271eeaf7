package external

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/reqrep"
)

const (
	// maxFrame leaves room in a message for the envelope and a probe.
	maxFrame = reqrep.MaxMessage - 1<<20
	// maxReplies keeps the result of one batch within what a record can hold.
	maxReplies = event.MaxSize * 3 / 4
)

// checkReply returns the memory that a reply takes as events, or its fault.
func (f *Filter) checkReply(scratch *event.Batch, reply []byte) (size int, fault string) {
	if f.field != nil || len(reply) == 0 {
		return len(reply), ""
	}
	if scratch.Full() { // not each time, as it parses faster once it knows the keys
		scratch.Reset()
	}
	had := scratch.Size()
	fault = addReply(scratch, event.ID{}, 0, reply)
	return scratch.Size() - had, fault
}

// addReply appends the events of a JSON reply to b, or says what is wrong with it.
func addReply(b *event.Batch, id event.ID, origin int, reply []byte) (fault string) {
	add := func(id event.ID, object []byte) bool {
		e := b.Add(id)
		e.SetOrigin(origin)
		return e.ParseJSON(b.Put(event.String, object))
	}
	if !bytes.HasPrefix(bytes.TrimSpace(reply), []byte("[")) {
		if !add(id, reply) {
			return reasonNotJSON
		}
		return ""
	}
	had := b.Size()
	array, ok := b.ParseJSONValue(b.Put(event.String, reply))
	if !ok {
		return reasonNotJSON
	}
	n := 0
	for part := range event.Elements(b.Bytes(array)) {
		if !add(id.Derive(strconv.Itoa(n)), part.JSON) {
			return reasonNotJSON
		}
		if n++; b.Size()-had > maxReplies {
			return reasonTooMuch
		}
	}
	return ""
}

// assemble builds the result in b's order, once every item is settled.
func (c *call) assemble(b *event.Batch) (out *event.Batch, failed []Failure) {
	f, next := c.filter, 0
	out = event.NewBatch()
	for i, e := range b.All() {
		if next == len(c.items) || c.items[next].index != i {
			out.AddCopy(e)
			continue
		}
		if it := &c.items[next]; it.failure != "" {
			failed = f.fail(e, it.failure, out, failed)
		} else {
			f.replace(e, c.frames[next], c.replies[it.start:it.end], out)
		}
		next++
	}
	f.count.in.Add(int64(b.Len()))
	f.count.bypassed.Add(int64(b.Len() - len(c.items)))
	f.count.out.Add(int64(out.Len()))
	return out, failed
}

// replace appends to out what a checked reply makes of e.
func (f *Filter) replace(e event.Event, request, reply []byte, out *event.Batch) {
	had := out.Len()
	switch {
	case len(reply) == 0:
	case f.field == nil:
		addReply(out, e.ID(), e.Origin(), reply)
	case bytes.Equal(request, reply): // so that a number stays a number
		out.AddCopy(e)
	default:
		f.field.Set(out.AddCopy(e), out.Put(event.String, reply))
	}
	if added := out.Len() - had; added == 0 {
		f.count.dropped.Add(1)
	} else if added > 1 {
		f.count.splitAdded.Add(int64(added - 1))
	}
}

// fail has e follow on_failure.
func (f *Filter) fail(e event.Event, reason string, out *event.Batch, failed []Failure) []Failure {
	f.report.Warn("an event failed in the filter", "cause", reason, "on_failure", f.options.OnFailure, "id", e.ID().String())
	switch f.options.OnFailure {
	case "drop":
		f.count.droppedOnFailure.Add(1)
	case "pass":
		f.count.passedOnFailure.Add(1)
		out.AddCopy(e)
	default:
		f.count.deadLettered.Add(1)
		i := slices.IndexFunc(failed, func(known Failure) bool { return known.Reason == reason })
		if i < 0 {
			i, failed = len(failed), append(failed, Failure{reason, event.NewBatch()})
		}
		failed[i].Events.AddCopy(e)
	}
	return failed
}
