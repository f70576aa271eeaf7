package external

import (
	"bytes"
	"errors"
	"slices"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// maxFrame leaves room in a message for the envelope and a probe.
const maxFrame = reqrep.MaxMessage - 1<<20

// checkReply returns the memory that a reply takes as events, or its fault.
func (f *Filter) checkReply(scratch *event.Batch, reply []byte) (size int, fault string) {
	if f.field != nil || len(reply) == 0 {
		return len(reply), ""
	}
	if scratch.Full() { // not each time, as it parses faster once it knows the keys
		scratch.Reset()
	}
	had := scratch.Size()
	switch err := reqrep.AddReply(scratch, event.ID{}, 0, reply); {
	case errors.Is(err, event.ErrTooLarge):
		return 0, reasonTooMuch
	case err != nil:
		return 0, reasonNotJSON
	}
	return scratch.Size() - had, ""
}

// assemble builds the result in b's order, once every item is settled.
func (c *call) assemble(b *event.Batch) (out *event.Batch, failed []Failure) {
	out, next := event.NewBatch(), 0
	for i, e := range b.All() {
		if next == len(c.items) || c.items[next].index != i {
			out.AddCopy(e)
			continue
		}
		if it := &c.items[next]; it.failure != "" {
			failed = c.fail(e, it.failure, out, failed)
		} else {
			c.replace(e, c.frames[next], c.replies[it.start:it.end], out)
		}
		next++
	}
	c.count.in, c.count.bypassed, c.count.out = b.Len(), b.Len()-len(c.items), out.Len()
	return out, failed
}

// replace appends to out what a checked reply makes of e.
func (c *call) replace(e event.Event, request, reply []byte, out *event.Batch) {
	f, had := c.filter, out.Len()
	switch {
	case len(reply) == 0:
	case f.field == nil:
		_ = reqrep.AddReply(out, e.ID(), e.Origin(), reply)
	case bytes.Equal(request, reply): // so that a number stays a number
		out.AddCopy(e)
	default:
		f.field.Set(out.AddCopy(e), out.Put(event.String, reply))
	}
	for i := had; i < out.Len(); i++ {
		keepTime(e, out.At(i))
	}
	if added := out.Len() - had; added == 0 {
		c.count.dropped++
	} else {
		c.count.splitAdded += added - 1
	}
}

// keepTime gives a reply the time of its request, if the program spoilt or dropped it.
func keepTime(request, reply event.Event) {
	if before := wellknown.TimeText(request); !bytes.Equal(before, wellknown.TimeText(reply)) {
		wellknown.KeepTime(reply, reply.Batch().Put(event.String, before), nil)
	}
}

// fail has e follow on_failure.
func (c *call) fail(e event.Event, reason string, out *event.Batch, failed []Failure) []Failure {
	f := c.filter
	f.report.Warn("an event failed in the filter", "cause", reason, "on_failure", f.options.OnFailure, "id", e.ID().String())
	switch f.options.OnFailure {
	case "drop":
		c.count.droppedOnFailure++
	case "pass":
		c.count.passedOnFailure++
		out.AddCopy(e)
	default:
		c.count.deadLettered++
		i := slices.IndexFunc(failed, func(known Failure) bool { return known.Reason == reason })
		if i < 0 {
			i, failed = len(failed), append(failed, Failure{reason, event.NewBatch()})
		}
		failed[i].Events.AddCopy(e)
	}
	return failed
}
