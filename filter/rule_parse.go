package filter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

type parseOptions struct {
	Parser      []string          `key:"parser" help:"A parser's name, or several to try in turn."`
	Grok        []string          `key:"grok" help:"Instead of parser: an expression with %{PATTERN:field}, or several to try in turn."`
	Regex       string            `key:"regex" help:"Instead of parser: a regular expression whose named groups become fields."`
	Pattern     string            `key:"pattern" help:"Instead of parser: the whole text, with {name} for each field."`
	Field       fieldName         `key:"field" default:"message" help:"The field to parse."`
	Target      fieldName         `key:"target" help:"The field to put the result under; by default its fields join the event's."`
	Move        bool              `key:"move" help:"Cut what was captured out of the field."`
	Timezone    parse.Zone        `key:"timezone" help:"The zone of the times that parser finds without an offset; by default the machine's."`
	PatternsDir []option.Path     `key:"patterns_dir" help:"For grok: a directory of pattern files as Logstash reads them, or several."`
	Definitions map[string]string `key:"definitions" help:"For grok: more patterns, by name."`
	Timeout     time.Duration     `key:"timeout" help:"For grok: how long a pattern that needs backtracking may take over one record; by default 500ms."`
	Names       string            `key:"names" default:"ecs" oneof:"ecs,logstash" help:"For grok: whether the built-in patterns give the names of ECS, or those that Logstash gives without it."`
}

// parsers returns those to try in turn. A nil one is "text".
func (o parseOptions) parsers(env RuleEnv) ([]component.Parser, error) {
	given := []bool{len(o.Parser) > 0, len(o.Grok) > 0, o.Regex != "", o.Pattern != ""}
	var parser component.Parser
	var err error
	switch {
	case len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1:
		err = errors.New("a parse rule takes one of `parser`, `grok`, `regex` and `pattern`")
	case len(o.Grok) > 1 && (o.Grok[0] == "message" || o.Grok[0] == string(o.Field)): // Logstash's match => [field, pattern]
		err = option.At("grok", fmt.Errorf("lists only patterns; leave out %q, and name any other field than message with `field`", o.Grok[0]))
	case len(o.Grok) > 0:
		grok := parse.GrokOptions{Definitions: o.Definitions, PatternsDir: o.PatternsDir, Timeout: o.Timeout, Names: o.Names}
		env.Watch(grok.Files()...)
		parser, err = grok.Parser(o.Grok, o.Timezone.Location)
	case len(o.PatternsDir)+len(o.Definitions) > 0 || o.Timeout != 0 || o.Names != "ecs":
		err = errors.New("`patterns_dir`, `definitions`, `names` and `timeout` go with `grok`; a named parser takes them under [parsers.NAME]")
	case len(o.Parser) > 0:
		return o.namedParsers(cmp.Or(env.pipeline.env.Parsers, parse.NewLibrary(nil, parse.Types)))
	default:
		parser, err = parse.InPlace(o.Regex, o.Pattern, o.Timezone.Location)
	}
	return []component.Parser{parser}, err
}

func (o parseOptions) namedParsers(library *parse.Library) ([]component.Parser, error) {
	whole, err := library.Get(o.Parser, o.Timezone.Location)
	if whole == nil && err == nil {
		err = errors.New("`text` alone would do nothing; name another parser")
	}
	if err != nil || o.Parser[0] == "container" { // which hands its content to the others
		return []component.Parser{whole}, option.At("parser", err)
	}
	// One by one, since each knows best what is left of the text.
	parsers := make([]component.Parser, len(o.Parser))
	for i := 0; i < len(parsers) && err == nil; i++ {
		parsers[i], err = library.Get([]string{o.Parser[i]}, o.Timezone.Location)
	}
	return parsers, option.At("parser", err)
}

func newParse(o *parseOptions, env RuleEnv) (r Rule, _ error) {
	parsers, err := o.parsers(env)
	if err != nil {
		return r, err
	}
	x := &parseRule{parsers: parsers, field: o.Field.ref(), move: o.Move}
	x.failure = fmt.Sprintf("`%s` is not in that format", o.Field)
	x.listFailure = fmt.Sprintf("`%s` is a list; name one element, as in %s.0", o.Field, x.field.Path())
	r.sets, r.keepsTime, r.failureTag, r.Apply = anyField, true, event.TagParseFailure, x.apply
	if !o.Move {
		r.copies = []event.Ref{x.field}
	}
	if o.Target != "" {
		x.target = new(o.Target.ref())
		x.targetIsField, x.fieldInTarget = x.target.Path() == x.field.Path(), x.target.Contains(x.field)
		r.Writes, r.sets, x.takesLists = []event.Ref{*x.target}, nil, slices.Contains(o.Parser, "json")
		if x.target.Name() == event.Timestamp || x.target.Name() == event.Tags {
			return r, option.At("target", errors.New("must be a field that can hold an object"))
		}
		return r, nil
	}
	if capturer, known := parsers[0].(parse.Capturer); known && len(parsers) == 1 {
		r.Writes = capturer.Fields()
	}
	r.keepTime(o.Timezone.Location)
	return r, nil
}

type parseRule struct {
	parsers       []component.Parser
	field         event.Ref
	target        *event.Ref // nil for the event itself
	targetIsField bool
	fieldInTarget bool // so the result may replace the text
	move          bool
	takesLists    bool // in JSON, which only a target can hold
	// These say, in a trace, why the rule failed.
	failure, listFailure string
}

func (x *parseRule) apply(run *Run, e event.Event) Outcome {
	text, exists := x.field.Value(e)
	if !exists || text.Kind == event.Null {
		return Unchanged
	}
	if x.takesLists && x.parseList(e, text) {
		return Changed
	}
	for _, parser := range x.parsers {
		if parser == nil {
			return Unchanged
		}
		if text.Kind == event.Array { // a pattern would match its brackets and quotes
			return run.Fail(x.listFailure)
		}
		var result parse.Captured
		if x.target != nil {
			result = x.parseUnderTarget(parser, e, text)
		} else {
			result = x.parseInPlace(parser, e, text)
		}
		if result.Matched {
			return Changed
		}
		if result.TimedOut {
			e.Tag(parse.TagTimeout)
		}
	}
	return run.Fail(x.failure)
}

// parseList puts text in the target, if it is a JSON list.
func (x *parseRule) parseList(e event.Event, text event.Value) bool {
	b := e.Batch()
	if text.Kind != event.String || !bytes.HasPrefix(bytes.TrimSpace(b.Bytes(text)), []byte("[")) {
		return false
	}
	list, ok := b.ParseJSONValue(text)
	if ok && x.move {
		x.field.Delete(e)
	}
	if ok {
		x.target.Set(e, list)
	}
	return ok
}

func (x *parseRule) capture(parser component.Parser, e event.Event, text event.Value) parse.Captured {
	if capturer, partial := parser.(parse.Capturer); partial {
		return capturer.Capture(e, text.As(event.String), x.move)
	}
	return parse.Captured{Matched: parser.Parse(e, text.As(event.String))}
}

// parseInPlace adds the result to e's own fields.
func (x *parseRule) parseInPlace(parser component.Parser, e event.Event, text event.Value) parse.Captured {
	full, hasFull := e.Get(event.FullMessage)
	// With move the field is emptied first, which shows whether the parser writes it.
	left := text
	if x.move && x.field.Name() != event.Tags {
		left = text.Slice(0, 0)
		x.field.Set(e, left)
	}
	result := x.capture(parser, e, text)
	if !result.Matched {
		if x.move {
			x.field.Set(e, text)
		}
		return result
	}
	if hasFull && x.field.Name() != event.FullMessage {
		e.Set(event.FullMessage, full) // it stays the record as received
	}
	if !x.move && !result.LeftOver {
		return result
	}
	kind, now, _ := x.field.Get(e)
	switch overwritten := kind != left.Kind || !bytes.Equal(now, e.Batch().Bytes(left)); {
	case overwritten && result.LeftOver && x.field.Name() == event.Message:
		parse.KeepText(e, text.As(event.String))
	case overwritten && result.LeftOver:
		parse.KeepPart(e, text.As(event.String))
	case !overwritten && x.move:
		x.leave(e, result.Rest)
	}
	return result
}

// parseUnderTarget parses into an event of its own, which then joins the target
// as an object. So no name in the result means anything to e.
func (x *parseRule) parseUnderTarget(parser component.Parser, e event.Event, text event.Value) parse.Captured {
	b := e.Batch()
	scratch := b.Add(e.ID())
	result := x.capture(parser, scratch, text)
	if result.LeftOver && x.fieldInTarget {
		parse.KeepText(scratch, text.As(event.String))
	}
	object := b.Commit(event.Object, scratch.AppendJSON(b.Arena()))
	scratch.Truncate(0)
	b.Truncate(scratch.Index())
	if !result.Matched {
		return result
	}
	if x.targetIsField && text.Kind != event.Object {
		x.field.Set(e, object)
		return result
	}
	if x.move {
		x.leave(e, result.Rest)
	}
	x.target.Merge(e, object)
	return result
}

// leave puts in the field what move did not cut out of it.
func (x *parseRule) leave(e event.Event, rest event.Value) {
	if rest.Len > 0 {
		x.field.Set(e, rest)
	} else {
		x.field.Delete(e)
	}
}
