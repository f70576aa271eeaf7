package parse

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type kvOptions struct {
	FieldSeparators string   `key:"field_separators" default:" \t\r\n" help:"The characters, any of which stands between two pairs."`
	ValueSeparators string   `key:"value_separators" default:"=" help:"The characters, any of which stands between a key and its value."`
	Prefix          string   `key:"prefix" help:"Text to put before each key."`
	Keep            []string `key:"keep" help:"The only keys to make fields of."`
	Skip            []string `key:"skip" help:"Keys to make no field of."`
	TrimKey         string   `key:"trim_key" help:"Characters to take off both ends of each key."`
	TrimValue       string   `key:"trim_value" help:"Characters to take off both ends of each value."`
	Brackets        bool     `key:"brackets" help:"Let (), [] and <> enclose a value, as quotes do."`
	SkipEmpty       bool     `key:"skip_empty" help:"Make no field of a key that has no value."`
}

// kv finds pairs anywhere in a text, and passes over the words between them.
type kv struct {
	*kvOptions
	fieldEnd, keyEnd *class
	// closers has, for each byte that opens a value, the one that closes it.
	closers [256]byte
}

func (o *kvOptions) build(clock) (component.Parser, error) {
	for key, separators := range map[string]string{"field_separators": o.FieldSeparators, "value_separators": o.ValueSeparators} {
		if separators == "" || strings.ContainsFunc(separators, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return nil, option.At(key, errors.New("must be one or more ASCII characters"))
		}
	}
	if strings.ContainsAny(o.FieldSeparators, o.ValueSeparators) {
		return nil, option.At("value_separators", errors.New("has a character that also stands between pairs; take it out of `field_separators`"))
	}
	p := &kv{kvOptions: o, fieldEnd: classOf(o.FieldSeparators), keyEnd: classOf(o.FieldSeparators + o.ValueSeparators)}
	p.closers['"'], p.closers['\''] = '"', '\''
	if o.Brackets {
		p.closers['('], p.closers['['], p.closers['<'] = ')', ']', '>'
	}
	return p, nil
}

func (p *kv) Parse(e event.Event, text event.Value) bool {
	return p.Capture(e, text, false).settle(e, text)
}

// Fields returns nil, since any key may come.
func (p *kv) Fields() []event.Ref { return nil }

func (p *kv) Capture(e event.Event, text event.Value, cut bool) Captured {
	var r record
	r.open(e, text)
	reader := kvReader{kv: p, text: r.text}
	var result Captured
	var captured []span
	for i := p.fieldEnd.skip(r.text, 0); i < len(r.text); {
		found, end := reader.next(i)
		key := trim(r.text, found.key, p.TrimKey)
		if found.isFlag || key.empty() || p.SkipEmpty && found.value.empty() || !p.wants(r.bytes(key)) {
			result.LeftOver = true
		} else {
			p.add(&r, key, found)
			result.Matched = true
			if cut {
				captured = append(captured, span{i, p.fieldEnd.skip(r.text, end)})
			}
		}
		i = p.fieldEnd.skip(r.text, end)
	}
	if !result.Matched {
		return Captured{}
	}
	r.acceptAsLists()
	if cut {
		rest := r.without(captured)
		result.Rest = rest.Slice(0, len(bytes.TrimRight(r.batch.Bytes(rest), p.FieldSeparators)))
	}
	return result
}

func (p *kv) wants(key []byte) bool {
	return (len(p.Keep) == 0 || slices.Contains(p.Keep, string(key))) && !slices.Contains(p.Skip, string(key))
}

func (p *kv) add(r *record, key span, found pair) {
	name := r.bytes(key)
	if p.Prefix != "" {
		name = append(append(make([]byte, 0, 64), p.Prefix...), name...)
	}
	if p.TrimValue != "" {
		found.value = trim(r.text, found.value, p.TrimValue)
	}
	value := r.slice(found.value)
	switch found.quote {
	case '"':
		value = r.unescaped(found.value, quoteEscapes)
	case '\'':
		value = r.unescaped(found.value, apostropheEscapes)
	}
	r.event.Append(r.batch.KeyOf(name), value)
}

// trim takes blanks, if they are not all that there is, and some characters off both ends of s.
func trim(text []byte, s span, characters string) span {
	for !s.empty() && (text[s.from] == ' ' || strings.IndexByte(characters, text[s.from]) >= 0) {
		s.from++
	}
	for !s.empty() && (text[s.to-1] == ' ' || strings.IndexByte(characters, text[s.to-1]) >= 0) {
		s.to--
	}
	return s
}

// A kvReader reads the pairs of one record.
type kvReader struct {
	*kv
	text []byte
	// unclosed has the closing bytes that were looked for in vain. Looking again
	// from each later value would take quadratic time.
	unclosed class
}

// next reads the pair at i, or else the word there as a flag.
func (r *kvReader) next(i int) (p pair, end int) {
	text := r.text
	for end = i; end < len(text) && !r.keyEnd[text[end]]; {
		end++
	}
	p.key = span{i, end}
	separator := spaces.skip(text, end)
	if separator == len(text) || !r.keyEnd[text[separator]] || r.fieldEnd[text[separator]] {
		p.isFlag = true
		return p, end
	}
	start := separator + 1
	// In "a= b=2" the space ends an empty value, while in "a = 1" it is padding.
	for at(text, start, ' ') && (separator > end || !r.fieldEnd[' '] || text[separator] == ':') {
		start++
	}
	if closing := r.closing(start); closing >= 0 {
		p.value, p.quote = span{start + 1, closing}, text[start]
		return p, closing + 1
	}
	for end = start; end < len(text) && !r.fieldEnd[text[end]]; {
		end++
	}
	p.value = span{start, end}
	return p, end
}

// closing returns where the quote or bracket at start closes, or -1.
func (r *kvReader) closing(start int) int {
	if start == len(r.text) {
		return -1
	}
	closer := r.closers[r.text[start]]
	if closer == 0 || r.unclosed[closer] {
		return -1
	}
	end := untilUnescaped(r.text, start+1, closer)
	if end == len(r.text) {
		r.unclosed[closer] = true
		return -1
	}
	return end
}
