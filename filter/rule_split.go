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
		parts := event.CountElements(list)
		if isTooLargeToSplit(e, list, parts) {
			return run.Fail("its parts would be too large together")
		}
		// The list goes first, so that no part has to be given a copy of it.
		if o.Target != "" {
			field.Delete(e)
		} else {
			field.Set(e, run.batch.PutString(""))
		}
		for i := 1; i < parts; i++ {
			run.batch.AddTwin(e)
		}
		run.twins = parts - 1
		part, id, index := e, e.ID(), 0
		for element := range event.Elements(list) {
			if index > 0 {
				part = run.batch.At(run.batch.Len() - parts + index)
			}
			part.SetID(run.parts.of(id, env.ID, index))
			target.Set(part, run.batch.Put(element.Kind, element.Text()))
			index++
		}
		return Changed
	}
	return r, nil
}

// partIDs derives the ids of an event's parts. Neighbours mostly share the high half of
// their ids, and so the hashes are kept from one event to the next.
type partIDs struct {
	hi    uint64
	rule  string
	bases []event.ID // by index
}

// of is called with each index in turn.
func (p *partIDs) of(parent event.ID, rule string, index int) event.ID {
	if parent.Hi != p.hi || rule != p.rule {
		p.hi, p.rule, p.bases = parent.Hi, rule, p.bases[:0]
	}
	if index == len(p.bases) {
		p.bases = append(p.bases, event.ID{Hi: p.hi}.Derive(string(binary.BigEndian.AppendUint32([]byte(rule), uint32(index)))))
	}
	return p.bases[index].Plus(parent.Lo)
}

func isTooLargeToSplit(e event.Event, list []byte, parts int) bool {
	const fieldOverhead = 16
	size := 0
	for _, f := range e.Fields() {
		size += int(f.Value.Len) + fieldOverhead
	}
	return parts*(size-len(list)) > min(mostSplitGrowth*size, event.MaxSize)
}
