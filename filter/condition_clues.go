package filter

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
)

// A clue is text, folded, that every event meeting a query holds in some value.
// It has only characters that JSON writes as they are or as \u00XX.
type clue []byte

var (
	plainRun    = regexp.MustCompile(`[ !#-.0-\[\]-~]+`)
	asciiEscape = fold([]byte(`\u00`))
)

// clueTo returns the clue that one term of a query gives, or nil.
func clueTo(key, token string) clue {
	text, quoted := unquote(token)
	parts := []string{text}
	if !quoted {
		parts = splitGlob(token)
	}
	_, isNumber := parseDecimal([]byte(parts[0]))
	switch {
	case key == "" && (len(parts) > 1 || !isASCII(parts[0])): // its k and s also match letters outside ASCII
		return nil
	case key != "" && !quoted && (isNumber || operatorOrBlock.MatchString(token)): // 500 also matches 5e2
		return nil
	}
	var longest string
	for i := 0; i < len(parts); i += 2 {
		for _, run := range plainRun.FindAllString(parts[i], -1) {
			if len(run) > len(longest) {
				longest = run
			}
		}
	}
	return fold([]byte(longest))
}

var operatorOrBlock = regexp.MustCompile(`^[~<>]|^[0-9A-Fa-f:.]+/[0-9]+$`)

// fold makes text the same in either case, in place.
func fold(text []byte) []byte {
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|0x2020202020202020)
	}
	for i := range rest {
		rest[i] |= 0x20
	}
	return text
}

// MayMatchIn is false only if no event whose values all lie in text can meet the
// condition. It is far quicker than testing them.
func (c *Condition) MayMatchIn(text []byte) bool {
	return !slices.ContainsFunc(c.clues, func(sought clue) bool { return !sought.mayBeIn(text) })
}

func (c clue) mayBeIn(text []byte) bool {
	var window [8 << 10]byte
	overlap := max(len(c), len(asciiEscape)) - 1
	for overlap < len(window)/2 {
		n := copy(window[:], text)
		if part := fold(window[:n]); bytes.Contains(part, c) || bytes.Contains(part, asciiEscape) {
			return true
		}
		if n == len(text) {
			return false
		}
		text = text[n-overlap:]
	}
	return true
}
