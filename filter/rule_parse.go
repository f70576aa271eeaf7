package filter

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/internal/parse"
	"github.com/skidway/skidway/nodes/component"
)

type parseOptions struct {
	Parser   []string   `key:"parser" help:"A parser's name, or several to try in turn."`
	Regex    string     `key:"regex" help:"Instead of parser: a regular expression whose named groups become fields."`
	Pattern  string     `key:"pattern" help:"Instead of parser: the whole text, with {name} for each field."`
	Field    fieldName  `key:"field" default:"message" help:"The field to parse."`
	Move     bool       `key:"move" help:"Cut what was captured out of the field."`
	Timezone parse.Zone `key:"timezone" help:"The zone of the times that parser finds without an offset; by default the machine's."`
}

// A mover is a parser that can tell what is left of the text.
type mover interface {
	Capture(e event.Event, text event.Value, move bool) (rest event.Value, ok bool)
}

// parsers returns those to try in turn. A nil one is "text".
func (o parseOptions) parsers(library *parse.Library) ([]component.Parser, error) {
	switch hasParser, hasRegex, hasPattern := len(o.Parser) > 0, o.Regex != "", o.Pattern != ""; {
	case !hasParser && hasRegex != hasPattern:
		parser, err := parse.InPlace(o.Regex, o.Pattern, o.Timezone.Location)
		return []component.Parser{parser}, err
	case !hasParser || hasRegex || hasPattern:
		return nil, errors.New("a parse rule takes one of `parser`, `regex` and `pattern`")
	}
	whole, err := library.Get(o.Parser, o.Timezone.Location)
	if whole == nil && err == nil {
		err = errors.New("`text` alone would do nothing; name another parser")
	}
	if err != nil || o.Parser[0] == "container" { // which hands its content to the others
		return []component.Parser{whole}, option.At("parser", err)
	}
	// One by one, since each knows best what is left of the text.
	parsers := make([]component.Parser, len(o.Parser))
	for i, name := range o.Parser {
		if parsers[i], err = library.Get([]string{name}, o.Timezone.Location); err != nil {
			break
		}
	}
	return parsers, option.At("parser", err)
}

func (o parseOptions) compile(p *Pipeline, r *rule) error {
	parsers, err := o.parsers(cmp.Or(p.env.Parsers, parse.NewLibrary(nil)))
	field, failure := o.Field.ref(), "`"+string(o.Field)+"` is not in that format"
	r.sets, r.reveals, r.failureTag = anyField, true, event.TagParseFailure
	r.apply = func(run *run, e event.Event) outcome {
		text, exists := field.Value(e)
		if !exists || text.Kind == event.Null {
			return unchanged
		}
		full, hasFull := e.Get(event.FullMessage)
		for _, parser := range parsers {
			if parser == nil {
				return unchanged
			}
			if o.Move && moveOut(parser, e, field, text) || !o.Move && parser.Parse(e, text.As(event.String)) {
				if hasFull && field.Name() != event.FullMessage {
					e.Set(event.FullMessage, full) // it stays the record as received
				}
				return changed
			}
		}
		return run.fail(failure)
	}
	return err
}

// moveOut parses text, the value of field, and leaves there what was not captured.
func moveOut(parser component.Parser, e event.Event, field event.Ref, text event.Value) (parsed bool) {
	// Under another kind, the value shows whether the parser writes over it.
	standIn, nested := text.As(event.Null), true
	if at := field.Index(e); at >= 0 {
		e.Fields()[at].Value, nested = standIn, false
	}
	var rest event.Value
	if cutter, cuts := parser.(mover); cuts {
		rest, parsed = cutter.Capture(e, text.As(event.String), true)
	} else {
		parsed = parser.Parse(e, text.As(event.String))
	}
	at := slices.IndexFunc(e.Fields(), func(f event.Field) bool { return f.Value == standIn })
	if at >= 0 {
		e.Fields()[at].Value = text
	}
	switch {
	case !parsed || at < 0 && !nested:
	case rest.Len > 0:
		field.Set(e, rest)
	default:
		field.Delete(e)
	}
	return parsed
}
