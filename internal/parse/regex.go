package parse

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/match"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

type regexOptions struct {
	Regex string `key:"regex" required:"true" help:"A regular expression (RE2) whose named groups, (?P<name>...), become fields."`
}

func (o *regexOptions) build(c clock) (component.Parser, error) {
	x, err := newRegex(o.Regex, nil, c)
	return x, option.At("regex", err)
}

// A Regex makes fields of a regular expression's named groups.
type Regex struct {
	re        *match.Regexp
	groups    []group
	skipEmpty bool
	times     TimeReader
}

type group struct {
	capture
	index int
}

var errNoGroup = errors.New("the expression names no field; write one as (?P<name>...)")

// newRegex takes the captures of groups that are not named after their field.
func newRegex(expr string, captures map[string]capture, c clock) (*Regex, error) {
	re, err := match.Compile(expr)
	if err != nil {
		return nil, explainRegex(err)
	}
	x := &Regex{re: re, times: commonTimes(c)}
	for i, name := range re.Groups {
		if given, ok := captures[name]; ok {
			x.groups = append(x.groups, group{given, i})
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

// Parse adds a field for each named group that took part in the first match.
// If that is only a part of text, text is kept as message, unless the event
// has a message or already holds text.
func (x *Regex) Parse(e event.Event, text event.Value) bool {
	_, ok := x.Capture(e, text, false)
	return ok
}

// Capture is Parse. With move it instead returns text with what was captured cut out.
func (x *Regex) Capture(e event.Event, text event.Value, move bool) (rest event.Value, ok bool) {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	bounds := x.re.Find(make([]int, 0, 2*fewCaptures), r.text)
	if bounds == nil {
		return text, false
	}
	if !move && bounds[1]-bounds[0] < len(r.text) && !holds(e, text) {
		r.add(event.Message, text)
	}
	captured := make([]span, 0, fewCaptures)
	for _, g := range x.groups {
		if s := (span{bounds[2*g.index], bounds[2*g.index+1]}); s.from >= 0 && (!s.empty() || !x.skipEmpty) {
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
