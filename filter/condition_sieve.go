package filter

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event/swar"
)

// A queryTerm is a word, or a field and its test, as written.
type queryTerm struct{ key, token string }

// Sieve returns a test that is false only if no event whose values all lie in
// text can meet the condition. It is far quicker than testing the events.
func (c *Condition) Sieve() func(text []byte) bool {
	var required [][]byte
	for _, term := range c.needs {
		if part := term.requiredText(); part != "" {
			required = append(required, []byte(part))
		}
	}
	return func(text []byte) bool {
		lacks := func(part []byte) bool { return swar.IndexFold(text, part) < 0 }
		return !slices.ContainsFunc(required, lacks) || bytes.Contains(text, []byte(`\u00`))
	}
}

// requiredText returns text that an event which meets the term has in some value, in
// either case. It has only what nested JSON writes as it is or as \u00XX.
func (t queryTerm) requiredText() (longest string) {
	text, quoted := unquote(t.token)
	parts := []string{text}
	if !quoted {
		parts = splitGlob(text)
	}
	_, isNumber := parseDecimal([]byte(parts[0])) // 500 also matches 5e2
	_, notBlock := netip.ParsePrefix(text)
	field := wellknown.NewField(t.key)
	switch {
	case t.key == idKey: // an id is not among the values
		return ""
	case field.IsSeverity() || isEventTime(field.Ref): // these match by meaning, in any spelling
		return ""
	case t.key == "" && (len(parts) > 1 || !isASCII(parts[0])): // its k and s also match letters outside ASCII
		return ""
	case t.key != "" && !quoted && (isNumber || notBlock == nil || strings.IndexAny(text, "~<>=") == 0):
		return ""
	}
	for i := 0; i < len(parts); i += 2 {
		for run := range strings.FieldsFuncSeq(parts[i], func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/`, r) }) {
			if len(run) > len(longest) {
				longest = run
			}
		}
	}
	return longest
}
