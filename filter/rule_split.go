package filter

import (
	"cmp"
	"encoding/binary"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

type splitOptions struct {
	Field  fieldName `key:"field" required:"true" help:"The list. Each of its elements gets a copy of the rest of the event."`
	Target fieldName `key:"target" help:"The field for the element, in place of the list's own."`
}

// mostSplitGrowth is how many times its own size an event may become by being split.
const mostSplitGrowth = 256

func newSplit(o *splitOptions, env RuleEnv) (r Rule, _ error) {
	field, target := o.Field.ref(), cmp.Or(o.Target, o.Field).ref()
	r.Writes, r.Emits, r.emitsCopies = []event.Ref{target}, true, true
	r.renames = func(hidden *redact.Rule) []string { return hiddenAfterRename(hidden, field, target) }
	if o.Target != "" {
		r.takes = field.Contains
	}
	r.Apply = func(run *Run, e event.Event) Outcome {
		kind, list, _ := field.Get(e)
		if kind != event.Array || len(list) == len("[]") {
			return Unchanged
		}
		if isTooLargeToSplit(e, list) {
			return run.Fail("its parts would be too large together")
		}
		// The list goes first, so that no part has to be given a copy of it.
		if o.Target != "" {
			field.Delete(e)
		} else {
			field.Set(e, run.batch.PutString(""))
		}
		var first event.Item
		id, index := e.ID(), 0
		for element := range event.Elements(list) {
			if index == 0 {
				first = element
			} else {
				part := run.Emit().AddCopy(e)
				part.SetID(partID(run, id, env.ID, index))
				target.Set(part, part.Batch().Put(element.Kind, element.Text()))
			}
			index++
		}
		e.SetID(partID(run, id, env.ID, 0))
		target.Set(e, run.batch.Put(first.Kind, first.Text()))
		return Changed
	}
	return r, nil
}

func partID(run *Run, parent event.ID, rule string, index int) event.ID {
	run.text = binary.BigEndian.AppendUint32(append(run.text[:0], rule...), uint32(index))
	return parent.Derive(string(run.text))
}

func isTooLargeToSplit(e event.Event, list []byte) bool {
	const fieldOverhead = 16
	size, parts := 0, 0
	for _, f := range e.Fields() {
		size += int(f.Value.Len) + fieldOverhead
	}
	for range event.Elements(list) {
		parts++
	}
	return parts*(size-len(list)) > min(mostSplitGrowth*size, event.MaxSize)
}
