package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

type regexOptions struct {
	Regex string `key:"regex" required:"true" help:"A regular expression (RE2) whose named groups, (?P<name>...), become fields."`
}

func (o *regexOptions) build(c clock) (component.Parser, error) {
	x, err := NewRegex(o.Regex)
	if err != nil {
		return nil, option.At("regex", err)
	}
	x.times.clock = c
	return x, nil
}

// A Regex makes fields of a regular expression's named groups.
type Regex struct {
	re        *regexp.Regexp
	matcher   *matcher
	required  [][]byte // text that every match holds
	groups    []group
	skipEmpty bool
	times     TimeReader
}

type group struct {
	capture
	index int
}

// NewRegex takes an expression in RE2 syntax with at least one named group.
func NewRegex(expr string) (*Regex, error) { return newRegex(expr, nil) }

var errNoGroup = errors.New("the expression names no field; write one as (?P<name>...)")

// newRegex takes the captures of groups that are not named after their field.
func newRegex(expr string, captures map[string]capture) (*Regex, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, explainRegex(err)
	}
	x := &Regex{required: requiredText(tree), times: commonTimes(newClock(nil))}
	if x.re, err = regexp.Compile(withoutUnnamedGroups(tree).String()); err != nil {
		return nil, explainRegex(err)
	}
	if tree, err = syntax.Parse(x.re.String(), syntax.Perl); err == nil { // to number the groups as regexp did
		x.matcher, err = newMatcher(tree)
	}
	if err != nil {
		return nil, err
	}
	for i, name := range x.re.SubexpNames() {
		if c, ok := captures[name]; ok {
			x.groups = append(x.groups, group{c, i})
		} else if name != "" {
			x.groups = append(x.groups, group{capture{name: event.NameOf(name)}, i})
		}
	}
	if len(x.groups) == 0 {
		return nil, errNoGroup
	}
	return x, nil
}

func explainRegex(err error) error {
	problem, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err
	}
	remedy := ""
	switch problem.Code {
	case syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape:
		remedy = "; the syntax is RE2, which has no lookaround or backreferences, and only letters, digits and _ in a group's name"
	}
	return fmt.Errorf("%s in `%s`%s", problem.Code, component.Cut([]byte(problem.Expr), 80), remedy)
}

// withoutUnnamedGroups spares the matcher from tracking what nothing uses.
func withoutUnnamedGroups(re *syntax.Regexp) *syntax.Regexp {
	for i, sub := range re.Sub {
		re.Sub[i] = withoutUnnamedGroups(sub)
	}
	if re.Op == syntax.OpCapture && re.Name == "" {
		return re.Sub[0]
	}
	return re
}

// requiredText returns literals without which re cannot match. Looking for them
// turns most other lines away at a small part of the cost of matching.
func requiredText(re *syntax.Regexp) (literals [][]byte) {
	switch {
	case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 && !slices.Contains(re.Rune, utf8.RuneError):
		return [][]byte{[]byte(string(re.Rune))}
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			literals = append(literals, requiredText(sub)...)
		}
	}
	return literals
}

// Parse adds a field for each named group that took part in the first match.
// If that is only a part of text, text is kept as message, unless the event
// has a message or already holds text.
func (x *Regex) Parse(e event.Event, text event.Value) bool {
	_, ok := x.parse(e, text, false)
	return ok
}

// Move adds the same fields, and returns text with what was captured cut out.
func (x *Regex) Move(e event.Event, text event.Value) (rest event.Value, ok bool) {
	return x.parse(e, text, true)
}

func (x *Regex) parse(e event.Event, text event.Value, move bool) (event.Value, bool) {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	rest := r.text
	for _, literal := range x.required {
		var found bool
		if _, rest, found = bytes.Cut(rest, literal); !found {
			return text, false
		}
	}
	match := append(make([]int, 0, 2*fewCaptures), make([]int, 2*x.re.NumSubexp()+2)...)
	found, sure := x.matcher.find(r.text, match)
	if !sure {
		found = copy(match, x.re.FindSubmatchIndex(r.text)) > 0
	}
	if !found {
		return text, false
	}
	if !move && match[1]-match[0] < len(r.text) && !holds(e, text) {
		r.add(event.Message, text)
	}
	captured := make([]span, 0, fewCaptures)
	for _, g := range x.groups {
		if s := (span{match[2*g.index], match[2*g.index+1]}); s.from >= 0 && (!s.empty() || !x.skipEmpty) {
			r.addCapture(g.capture, r.slice(s), &x.times)
			captured = append(captured, s)
		}
	}
	if move {
		text = r.without(captured)
	}
	return text, r.acceptRepeats()
}

// holds reports whether e has a message, or text in a field other than
// full_message, as when a rule parses one.
func holds(e event.Event, text event.Value) bool {
	b := e.Batch()
	message, full := b.Key(event.Message), b.Key(event.FullMessage)
	return slices.ContainsFunc(e.Fields(), func(f event.Field) bool {
		return f.Key == message || f.Key != full && f.Value == text
	})
}
