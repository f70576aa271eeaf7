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
}

func newSet(o *setOptions, _ RuleEnv) (r Rule, _ error) {
	if (o.Template == nil) == (o.Expr == "") {
		return r, errors.New("a set rule takes either `template` or `expr`")
	}
	field := o.Field.ref()
	r.Writes = []event.Ref{field}
	if o.Template != nil {
		r.copies = o.Template.Fields()
		r.Apply = func(run *Run, e event.Event) Outcome {
			field.Set(e, run.batch.Commit(event.String, o.Template.Append(run.batch.Arena(), e, nil)))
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
		field.Set(e, value)
		return Changed
	}
	return r, nil
}
