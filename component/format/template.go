// Package format turns events into text: templates, and outputs' payloads.
package format

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// Hostname returns this machine's name.
var Hostname = sync.OnceValue(func() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	return name
})

// A Template is text with holes: {field}, {field|fallback}, {field:%Y.%m.%d},
// {@id} and {@host}. A brace that no name follows is text, and so is "{{".
// "{%}" is a percent sign, which may not stand bare before a hole.
type Template struct {
	source string
	holes  []hole
	tail   string
}

type hole struct {
	before   string
	isID     bool
	isWhole  bool // {@json}, which only a payload fills in
	field    wellknown.Field
	layout   *layout // nil unless it is a time
	fallback string
	optional bool // the fallback was written
}

// An Escape appends a value from an event so that it stays text where it goes.
type Escape func(dst, value []byte) []byte

// ParseTemplate compiles text.
func ParseTemplate(text string) (*Template, error) {
	t := &Template{source: text}
	var literal strings.Builder
	for {
		before, rest, found := strings.Cut(text, "{")
		literal.WriteString(before)
		if !found {
			t.tail = literal.String()
			return t, nil
		}
		if strings.HasSuffix(before, "%") {
			if err := refuseLogstashSyntax(rest); err != nil {
				return nil, err
			}
		}
		if after, isPercent := strings.CutPrefix(rest, "%}"); isPercent {
			literal.WriteByte('%')
			text = after
			continue
		}
		if pattern := bareJavaDate.FindStringSubmatch(rest); pattern != nil {
			return nil, fmt.Errorf("has `{%s`, which is Logstash's syntax; write `{@timestamp:%s}`", pattern[0], strftimeOf(pattern[1]))
		}
		if !startsWithName(rest) {
			literal.WriteByte('{')
			text = strings.TrimPrefix(rest, "{")
			continue
		}
		brackets := inBrackets(rest) // in which }, | and :% are part of the name
		inside, after, closed := strings.Cut(rest[len(brackets):], "}")
		if !closed {
			column := len(t.source) - len(rest)
			return nil, fmt.Errorf("has a `{` at column %d with no closing `}`; write `{{` for the brace itself", column)
		}
		text = after
		inside, fallback, hasFallback := strings.Cut(inside, "|")
		if !hasFallback {
			fallback = "-"
		}
		name, written, isTime := strings.Cut(inside, ":%")
		var layout *layout
		if isTime {
			layout = newLayout("%" + written)
		}
		if err := cmp.Or(refuseJavaDate(brackets, name), timestamp.CheckMonthAndMinute("%"+written)); err != nil {
			return nil, err
		}
		name = brackets + name
		if name == "@host" {
			literal.WriteString(Hostname())
			continue
		}
		t.holes = append(t.holes, hole{literal.String(), name == "@id", name == "@json", wellknown.NewField(name), layout, fallback, hasFallback})
		literal.Reset()
	}
}

// inBrackets returns the parts in brackets that text starts with, as [a][b].
func inBrackets(text string) string {
	rest := text
	for strings.HasPrefix(rest, "[") {
		part, after, closed := strings.Cut(rest[1:], "]")
		if !closed || part == "" || strings.ContainsAny(part, `"{[`) { // which is more likely JSON
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)]
}

func startsWithName(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return first == '@' || first == '_' || unicode.IsLetter(first) || unicode.IsDigit(first) || inBrackets(text) != ""
}

// UnmarshalOption reads the template from a settings file.
func (t *Template) UnmarshalOption(n *option.Node) error {
	if n.Kind != option.Text {
		return errors.New(`must be a template such as "{host}: {message}"`)
	}
	parsed, err := ParseTemplate(n.Text)
	if err == nil {
		*t = *parsed
	}
	return err
}

func (t *Template) String() string { return t.source }

// Prefix returns the text before the first hole, and whether that is all.
func (t *Template) Prefix() (text string, whole bool) {
	if len(t.holes) == 0 {
		return t.tail, true
	}
	return t.holes[0].before, false
}

// IsFixed reports whether every event gets the same text.
func (t *Template) IsFixed() bool { return len(t.holes) == 0 }

// Fields returns the names in the holes, but for {@id} and {@host}.
func (t *Template) Fields() (fields []event.Ref) {
	for _, h := range t.holes {
		if !h.isID {
			fields = append(fields, h.field.Ref)
		}
	}
	return fields
}

// Fits reports whether e has a value for each hole that was given no fallback.
func (t *Template) Fits(e event.Event) bool {
	for i := range t.holes {
		h := &t.holes[i]
		kind, _, ok := h.field.Get(e)
		if !h.isID && !h.optional && (!ok || kind == event.Null) {
			return false
		}
	}
	return true
}

// Append appends the template filled in from e, which it only reads. Values
// go through escape, unless that is nil. Times are given in UTC.
func (t *Template) Append(dst []byte, e event.Event, escape Escape) []byte {
	return t.append(dst, e, escape, nil)
}

// append fills in {@json} with appendJSON, which only an output's `template` has.
func (t *Template) append(dst []byte, e event.Event, escape Escape, appendJSON func([]byte, event.Event) []byte) []byte {
	for i := range t.holes {
		h := &t.holes[i]
		dst = append(dst, h.before...)
		if h.isWhole && appendJSON != nil {
			dst = appendJSON(dst, e)
		} else {
			dst = h.append(dst, e, escape)
		}
	}
	return append(dst, t.tail...)
}

func (h *hole) append(dst []byte, e event.Event, escape Escape) []byte {
	if h.isID {
		return e.ID().Append(dst)
	}
	kind, value, ok := h.field.Get(e)
	switch {
	case !ok || kind == event.Null:
	case h.layout != nil:
		if dated, ok := h.layout.append(dst, value); ok {
			return dated
		}
	case escape != nil:
		return escape(dst, value)
	default:
		return append(dst, value...)
	}
	return append(dst, h.fallback...)
}
