package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
	"github.com/skidway/skidway/internal/match"
)

type replaceOptions struct {
	Field  fieldName `key:"field" default:"message" help:"The field whose text, or list of texts, is searched."`
	Target fieldName `key:"target" help:"The field to write the result into; by default the same."`
	Regex  string    `key:"regex" required:"true" help:"A regular expression (RE2). Each match is replaced."`
	With   string    `key:"with" required:"true" help:"What replaces it. $1 to $9 and $<name> stand for groups, $0 for the match and $$ for a dollar sign."`
}

// A replacement is some text and then a group of the match, or no group if that is negative.
type replacement struct {
	text  string
	group int
}

type replacer struct {
	re    *match.Regexp
	parts []replacement
}

var groupReference = lazyRegexp(`\$(?:\$|\d|<\w+>)`)

func newReplace(o *replaceOptions, _ RuleEnv) (r Rule, _ error) {
	x, err := newReplacer(o.Regex, o.With)
	if err != nil {
		return r, err
	}
	field, target := o.Field.ref(), cmp.Or(o.Target, o.Field).ref()
	r.Writes, r.copies = []event.Ref{target}, []event.Ref{field}
	r.renames = func(hidden *redact.Rule) []string { return hiddenAfterRename(hidden, field, target) }
	r.Apply = func(run *Run, e event.Event) Outcome {
		old, exists := field.Value(e)
		if !exists || old.Kind != event.String && old.Kind != event.Array {
			return Unchanged
		}
		replaced, ok := x.replaceIn(run, old)
		if !ok {
			return run.Fail("finding every match would take too long, or the result would be too large")
		}
		if replaced == old && o.Target == "" {
			return Unchanged
		}
		target.Set(e, replaced)
		return Changed
	}
	return r, nil
}

func newReplacer(expr, with string) (*replacer, error) {
	re, err := match.CompileNumbered(expr)
	if err != nil {
		return nil, option.At("regex", err)
	}
	x, done, usesGroups := &replacer{re: re}, 0, false
	for _, at := range groupReference().FindAllStringIndex(with, -1) {
		part, reference := replacement{with[done:at[0]], -1}, with[at[0]+1:at[1]]
		switch reference[0] {
		case '$':
			part.text += "$"
		case '<':
			part.group = slices.Index(re.Groups, strings.Trim(reference, "<>"))
		default:
			part.group = int(reference[0] - '0')
		}
		if reference != "$" && (part.group < 0 || part.group >= len(re.Groups)) {
			return nil, option.At("with", fmt.Errorf("the expression has no group $%s; write $$ for a dollar sign", reference))
		}
		usesGroups = usesGroups || part.group > 0
		x.parts, done = append(x.parts, part), at[1]
	}
	if !usesGroups && len(re.Groups) > 1 && strings.Contains(with, `\1`) {
		return nil, option.At("with", errors.New(`has \1, which is only text here; write $1 for the first group`))
	}
	x.parts = append(x.parts, replacement{with[done:], -1})
	if !usesGroups { // matching is quicker without them
		x.re, err = match.Compile(expr)
	}
	return x, option.At("regex", err)
}

// replaceIn returns v itself if nothing in it matches.
func (x *replacer) replaceIn(run *Run, v event.Value) (_ event.Value, ok bool) {
	b := run.batch
	if v.Kind == event.String {
		arena, found, ok := x.append(b.Arena(), b.Bytes(v))
		if !found || !ok {
			return v, ok
		}
		return b.Commit(event.String, arena), true
	}
	list, foundAny := append(b.Arena(), '['), false
	for item := range event.Elements(b.Bytes(v)) {
		var found bool
		if item.Kind == event.String {
			run.text, found, ok = x.append(run.text[:0], item.Text())
			if !ok {
				return v, false
			}
		}
		if found {
			list, foundAny = append(event.AppendQuoted(list, run.text), ','), true
		} else {
			list = append(append(list, item.JSON...), ',')
		}
	}
	if !foundAny {
		return v, true
	}
	return b.Commit(event.Array, event.CloseJSON(list, ']')), true
}

// append appends text with its matches replaced, if it has any.
func (x *replacer) append(dst, text []byte) (_ []byte, found, ok bool) {
	const mostGrowth = 16 << 20
	limit, done := len(dst)+len(text)+mostGrowth, 0
	bounds := slices.Grow(make([]int, 0, 16), 2*len(x.re.Groups))[:2*len(x.re.Groups)]
	replace := func() {
		// As in package regexp, there is no empty match right after another.
		if found && bounds[1] == done || len(dst) > limit {
			return
		}
		dst, done, found = append(dst, text[done:bounds[0]]...), bounds[1], true
		for _, part := range x.parts {
			dst = append(dst, part.text...)
			if part.group >= 0 && bounds[2*part.group] >= 0 {
				dst = append(dst, text[bounds[2*part.group]:bounds[2*part.group+1]]...)
			}
		}
	}
	ok = x.re.EachMatch(text, bounds, replace)
	if !found {
		return dst, false, ok
	}
	return append(dst, text[done:]...), true, ok && len(dst) <= limit
}
