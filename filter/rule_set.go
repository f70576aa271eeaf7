package filter

import (
	"errors"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type setOptions struct {
	Field    fieldName        `key:"field" required:"true" help:"The field to set."`
	Template *format.Template `key:"template" help:"Its value as text, with {name} for other fields."`
	Expr     string           `key:"expr" help:"Instead of template: its value as an expr-lang expression."`
	Append   bool             `key:"append" help:"If the field has a value already, make a list of both."`
}

func newSet(o *setOptions, _ RuleEnv) (r Rule, _ error) {
	if (o.Template == nil) == (o.Expr == "") {
		return r, errors.New("a set rule takes either `template` or `expr`")
	}
	field := o.Field.ref()
	r.Writes = []event.Ref{field}
	set := field.Set
	if o.Append {
		set = func(e event.Event, v event.Value) { appendTo(field, e, v) }
	}
	if o.Template != nil {
		r.copies = o.Template.Fields()
		r.Apply = func(run *Run, e event.Event) Outcome {
			set(e, run.batch.Commit(event.String, o.Template.Append(run.batch.Arena(), e, nil)))
			return Changed
		}
		return r, nil
	}
	program, err := compileExpression(o.Expr)
	if err != nil {
		return r, option.At("expr", err)
	}
	for _, read := range program.fields {
		r.copies = append(r.copies, read.Ref)
	}
	r.Apply = func(run *Run, e event.Event) Outcome {
		value, err := program.evaluate(e)
		switch {
		case err != nil && run.trace != nil: // only a trace may quote the event
			return run.Fail(firstLine(err))
		case err != nil:
			return failed
		case value.Kind == event.Null:
			return Unchanged
		}
		set(e, value)
		return Changed
	}
	return r, nil
}

// appendTo sets a field, but keeps the value that it has. Two objects are merged,
// and any other two values, or their elements, become one list.
func appendTo(field event.Ref, e event.Event, v event.Value) {
	b := e.Batch()
	switch old, had := field.Value(e); {
	case field.IsTopLevel() && field.Name() == event.Tags:
		e.AddTags(v)
	case !had || old.Kind == event.Null:
		field.Set(e, v)
	case old.Kind == event.Object && v.Kind == event.Object:
		field.Merge(e, v)
	default:
		list := append(b.Arena(), '[')
		for _, part := range [...]event.Value{old, v} {
			if text := b.Bytes(part); part.Kind != event.Array {
				list = append(event.AppendJSONValue(list, part.Kind, text), ',')
			} else if len(text) > len("[]") {
				list = append(append(list, text[1:len(text)-1]...), ',')
			}
		}
		field.Set(e, b.Commit(event.Array, event.CloseJSON(list, ']')))
	}
}
