package parse

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/match"
)

type regexOptions struct {
	Regex string `key:"regex" required:"true" help:"A regular expression (RE2) whose named groups, (?P<name>...), become fields."`
}

func (o *regexOptions) build(c clock) (component.Parser, error) {
	x, err := newRegex(o.Regex, c)
	return x, option.At("regex", err)
}

// regexes are tried in turn, until one matches or runs out of time.
type regexes []*regex

func (all regexes) Parse(e event.Event, text event.Value) bool {
	return all.Capture(e, text, false).settle(e, text)
}

func (all regexes) Capture(e event.Event, text event.Value, cut bool) Captured {
	for _, x := range all {
		result := x.capture(e, text, cut)
		if result.Matched || result.TimedOut {
			return result
		}
	}
	return Captured{}
}

func (all regexes) Fields() (fields []event.Ref) {
	for _, x := range all {
		fields = append(fields, x.fields.refs...)
	}
	return fields
}

// A regex makes fields of a regular expression's named groups.
type regex struct {
	// One of re and ruby is set. The latter is grok's, which skips empty captures.
	re     *match.Regexp
	ruby   *match.Ruby
	groups []group
	// wildcards are the groups that take any text and make no field of it.
	wildcards []int
	fields    *captureFields
}

type group struct {
	capture
	index int
}

func newRegex(expr string, c clock) (regexes, error) {
	if err := refuseGrok(expr); err != nil {
		return nil, err
	}
	if _, err := syntax.Parse(expr, syntax.Perl); err != nil {
		return nil, explainRegex(err)
	}
	re, err := match.Compile("(?s)" + expr)
	if err != nil {
		return nil, explainRegex(err)
	}
	if len(re.Groups) == 1 {
		return nil, errors.New("the expression names no field; write one as (?P<name>...)")
	}
	return regexes{(&regex{re: re}).withGroups(re.Groups, c)}, nil
}

// withGroups gives x a field for each of the groups that names one.
func (x *regex) withGroups(groups []string, c clock) *regex {
	var names []string
	for i, name := range groups {
		if name == wildcardGroup {
			x.wildcards = append(x.wildcards, i)
		} else if name != "" {
			field, kind := splitGroupName(name)
			names, x.groups = append(names, field), append(x.groups, group{capture{kind: kind}, i})
		}
	}
	x.fields = newCaptureFields(names, c)
	for i, name := range names {
		x.groups[i].capture = x.fields.capture(name, x.groups[i].kind)
	}
	return x
}

func explainRegex(err error) error {
	problem, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err
	}
	remedy := ""
	switch problem.Code {
	case syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape, syntax.ErrInvalidRepeatOp:
		remedy = "; the syntax is RE2, which has no lookaround or backreferences, and only letters, digits and _ in a group's name; " +
			"`grok` takes Ruby's syntax, which has them all"
	}
	return fmt.Errorf("%s in `%s`%s", problem.Code, component.Cut([]byte(problem.Expr), 80), remedy)
}

func (x *regex) find(room []int, text []byte) ([]int, error) {
	if x.ruby != nil {
		return x.ruby.Find(room, text)
	}
	return x.re.Find(room, text), nil
}

// capture adds a field for each named group that took part in the first match.
func (x *regex) capture(e event.Event, text event.Value, cut bool) Captured {
	var r record
	r.open(e, text)
	bounds, err := x.find(make([]int, 0, 2*fewCaptures), r.text)
	if bounds == nil {
		return Captured{TimedOut: err != nil}
	}
	result := Captured{Matched: true, LeftOver: bounds[1]-bounds[0] < len(r.text)}
	values, captured := append(make([]event.Value, 0, fewCaptures), x.fields.absent...), make([]span, 0, fewCaptures)
	for _, g := range x.groups {
		if s := (span{bounds[2*g.index], bounds[2*g.index+1]}); s.from >= 0 && (!s.empty() || x.ruby == nil) {
			x.fields.put(r.batch, values, g.capture, r.slice(s))
			captured = append(captured, s)
		}
	}
	for _, index := range x.wildcards {
		s := span{bounds[2*index], bounds[2*index+1]}
		if !s.empty() && !slices.ContainsFunc(captured, func(c span) bool { return c.from <= s.from && s.to <= c.to }) {
			result.LeftOver = true
		}
	}
	result.LeftOver = result.LeftOver || r.skipsALine(captured)
	x.fields.writer.Add(e, values)
	if cut {
		result.Rest = r.without(captured)
	}
	return result
}
