package parse

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
)

type patternOptions struct {
	Pattern string `key:"pattern" required:"true" help:"The whole record, with {name} for each field and {} for a part to skip."`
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
	times  TimeReader
}

type hole struct {
	capture
	skipped bool
	then    []byte // the literal text that ends the hole
}

// newPattern takes text such as `{ip} [{time}] {rest}`. {} and {_} skip a part,
// and {{ and }} are braces.
func newPattern(text string, c clock) (*Pattern, error) {
	p := &Pattern{times: commonTimes(c)}
	literal, captures := &p.prefix, 0
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "{{") || strings.HasPrefix(text[i:], "}}") {
			i++
		} else if text[i] == '{' {
			name, _, closed := strings.Cut(text[i+1:], "}")
			if !closed || strings.ContainsAny(name, `{"`) {
				return nil, fmt.Errorf("the `{` at column %d has no name and closing `}`; write `{{` for the brace itself", i+1)
			}
			if len(p.holes) > 0 && len(*literal) == 0 {
				return nil, fmt.Errorf("{%s} at column %d follows another field with no text between to split on", name, i+1)
			}
			h := hole{capture: capture{name: event.NameOf(name)}, skipped: name == "" || name == "_"}
			if !h.skipped {
				captures++
			}
			p.holes = append(p.holes, h)
			literal, i = &p.holes[len(p.holes)-1].then, i+len(name)+1
			continue
		}
		*literal = append(*literal, text[i])
	}
	if captures == 0 {
		return nil, errors.New("the pattern names no field; write one as {name}")
	}
	return p, nil
}

// Parse adds a field for each named hole.
func (p *Pattern) Parse(e event.Event, text event.Value) bool {
	_, ok := p.Capture(e, text, false)
	return ok
}

// Capture is Parse. With move it also returns text with what was captured cut out.
func (p *Pattern) Capture(e event.Event, text event.Value, move bool) (rest event.Value, ok bool) {
	var r record
	r.open(e, text)
	r.skipByteOrderMark()
	if !bytes.HasPrefix(r.text, p.prefix) {
		return text, false
	}
	captured := make([]span, 0, fewCaptures)
	i := len(p.prefix)
	for n, h := range p.holes {
		length := -1
		if n < len(p.holes)-1 {
			length = bytes.Index(r.text[i:], h.then)
		} else if bytes.HasSuffix(r.text[i:], h.then) {
			length = len(r.text) - i - len(h.then)
		}
		if length < 0 {
			return text, r.reject()
		}
		if s := (span{i, i + length}); !h.skipped {
			r.addCapture(h.capture, r.slice(s), &p.times)
			captured = append(captured, s)
		}
		i += length + len(h.then)
	}
	if move {
		text = r.without(captured)
	}
	return text, r.acceptRepeats()
}
