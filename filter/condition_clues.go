package filter

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
)

// A queryTerm is a word, or a field and its test, as written.
type queryTerm struct{ key, token string }

// Sieve returns a test that is false only if no event whose values all lie in
// text can meet the condition. It is far quicker than testing the events.
func (c *Condition) Sieve() func(text []byte) bool {
	var clues [][]byte
	for _, term := range c.needs {
		if clue := term.clue(); clue != "" {
			clues = append(clues, []byte(clue))
		}
	}
	return func(text []byte) bool {
		lacks := func(clue []byte) bool { return !containsFold(text, clue) }
		return !slices.ContainsFunc(clues, lacks) || bytes.Contains(text, []byte(`\u00`))
	}
}

// clue returns text that an event which meets the term has in some value, in
// either case. It has only what nested JSON writes as it is or as \u00XX.
func (t queryTerm) clue() (longest string) {
	text, quoted := unquote(t.token)
	parts := []string{text}
	if !quoted {
		parts = splitGlob(text)
	}
	_, isNumber := parseDecimal([]byte(parts[0])) // 500 also matches 5e2
	_, notBlock := netip.ParsePrefix(text)
	switch {
	case t.key == "" && (len(parts) > 1 || !isASCII(parts[0])): // its k and s also match letters outside ASCII
		return ""
	case t.key != "" && !quoted && (isNumber || notBlock == nil || strings.IndexAny(text, "~<>") == 0):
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

// containsFold looks for an ASCII word in either case, comparing its first,
// middle and last byte at eight places at once.
func containsFold(text, word []byte) bool {
	const ones, highs, caseBits = 0x0101010101010101, 0x8080808080808080, 0x2020202020202020
	middle, last := len(word)/2, len(word)-1
	a, b, c := uint64(word[0])*ones, uint64(word[middle])*ones, uint64(word[last])*ones
	startsBefore := func(text []byte, end int) bool {
		for i := 0; i < end; i++ {
			if text[i]|0x20 == word[0]|0x20 && bytes.EqualFold(text[i:i+len(word)], word) {
				return true
			}
		}
		return false
	}
	for le := binary.LittleEndian; len(text) >= last+8; text = text[8:] {
		differs := ((le.Uint64(text) ^ a) | (le.Uint64(text[middle:]) ^ b) | (le.Uint64(text[last:]) ^ c)) &^ caseBits
		if (differs-ones)&^differs&highs != 0 && startsBefore(text, 8) {
			return true
		}
	}
	return startsBefore(text, len(text)-last)
}
