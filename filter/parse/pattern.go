package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type patternOptions struct {
	Pattern string `key:"pattern" required:"true" help:"The whole record, with {name} for each field, {name->} for one followed by padding, and {} for a part to skip."`
}

func (o *patternOptions) build(c clock) (component.Parser, error) {
	p, err := newPattern(o.Pattern, c)
	return p, option.At("pattern", err)
}

// A Pattern splits a whole record on literal text. Each hole takes as little
// as it can, and the last takes the rest.
type Pattern struct {
	prefix []byte
	holes  []hole
	fields *captureFields
}

type hole struct {
	capture
	skipped bool
	padded  bool   // the text that ends the hole may be repeated
	then    []byte // the literal text that ends the hole
}

var (
	// grokInPattern finds %{WORD:w} and %{WORD}; dissectPattern is all of `%{a} %{b}`.
	grokInPattern  = regexp.MustCompile(`%\{(\w+:[^{}]+|[A-Z][A-Z0-9_]+)\}`)
	dissectPattern = regexp.MustCompile(`^[^{}]*(%\{[^{}]*\}[^{}]*)+$`)
)

func refuseGrok(text string) error {
	if reference := grokInPattern.FindString(text); reference != "" {
		return fmt.Errorf("`%s` is grok's syntax; write `grok = ...` in a rule, or `type = \"grok\"` for a parser", reference)
	}
	return nil
}

// newPattern takes text such as `{ip} [{time}] {rest}`. {}, {_} and {?name} skip a part,
// {name->} skips the padding after it, and {{ and }} are braces.
func newPattern(text string, c clock) (*Pattern, error) {
	if err := refuseGrok(text); err != nil {
		return nil, err
	}
	if dissectPattern.MatchString(text) {
		return nil, errors.New("a field is written {name} here, not %{name}; leave out each `%`")
	}
	p := &Pattern{}
	var names []string
	literal := &p.prefix
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "{{") || strings.HasPrefix(text[i:], "}}") {
			i++
		} else if text[i] == '{' {
			inside, _, closed := strings.Cut(text[i+1:], "}")
			if !closed || strings.ContainsAny(inside, `{"`) {
				return nil, fmt.Errorf("the `{` at column %d has no name and closing `}`; write `{{` for the brace itself", i+1)
			}
			if len(p.holes) > 0 && len(*literal) == 0 {
				return nil, fmt.Errorf("{%s} at column %d follows another field with no text between to split on", inside, i+1)
			}
			if len(inside) > 1 && strings.IndexAny(inside, "+&*") == 0 { // modifiers of Logstash's dissect
				return nil, fmt.Errorf("{%s} is not supported; give each part a name of its own, and join them with a `set` rule", inside)
			}
			name, padded := strings.CutSuffix(inside, "->")
			h := hole{skipped: name == "" || name == "_" || name[0] == '?', padded: padded}
			if !h.skipped {
				h.field, names = len(names), append(names, name)
			}
			p.holes = append(p.holes, h)
			literal, i = &p.holes[len(p.holes)-1].then, i+len(inside)+1
			continue
		}
		*literal = append(*literal, text[i])
	}
	if len(names) == 0 {
		return nil, errors.New("the pattern names no field; write one as {name}")
	}
	p.fields = newCaptureFields(names, c)
	for i, h := range p.holes {
		p.holes[i].capture = p.fields.capture(names[h.field], asText)
	}
	return p, nil
}

// Parse adds a field for each named hole.
func (p *Pattern) Parse(e event.Event, text event.Value) bool {
	return p.Capture(e, text, false).settle(e, text)
}

// Fields returns the holes' fields.
func (p *Pattern) Fields() []event.Ref { return p.fields.refs }

// Capture is Parse, but for keeping what is left over.
func (p *Pattern) Capture(e event.Event, text event.Value, cut bool) Captured {
	var r record
	r.open(e, text)
	if !bytes.HasPrefix(r.text, p.prefix) {
		return Captured{}
	}
	values, captured := append(make([]event.Value, 0, fewCaptures), p.fields.absent...), make([]span, 0, fewCaptures)
	i := len(p.prefix)
	for n := range p.holes {
		h := &p.holes[n]
		length, next := h.split(r.text[i:], n == len(p.holes)-1)
		if length < 0 {
			return Captured{}
		}
		if s := (span{i, i + length}); !h.skipped {
			p.fields.put(r.batch, values, h.capture, r.slice(s))
			captured = append(captured, s)
		}
		i += next
	}
	p.fields.writer.Add(e, values)
	result := Captured{Matched: true, LeftOver: r.skipsALine(captured)}
	if cut {
		result.Rest = r.without(captured)
	}
	return result
}

// split returns the length of the hole at the start of text, or -1, and where
// the next hole begins. Padding is the hole's closing text again, or spaces on
// either side of it.
func (h *hole) split(text []byte, last bool) (length, next int) {
	length = -1
	if !last {
		length = bytes.Index(text, h.then)
	} else if bytes.HasSuffix(text, h.then) {
		length = len(text) - len(h.then)
	}
	next = length + len(h.then)
	if !h.padded || length < 0 {
		return length, next
	}
	for len(h.then) > 0 && bytes.HasPrefix(text[next:], h.then) {
		next += len(h.then)
	}
	for last && len(h.then) > 0 && bytes.HasSuffix(text[:length], h.then) {
		length -= len(h.then)
	}
	return len(bytes.TrimRight(text[:length], " ")), spaces.skip(text, next)
}
