package match

import (
	"regexp/syntax"
	"sync"
	"unicode/utf8"
)

// instAssertion is the step that tests an assertion. Package syntax has no such
// instruction, so an expression holds an empty group in its place.
const instAssertion = syntax.InstRuneAnyNotNL + 1

// An assertion is a test of the text round a position that RE2 cannot express.
// It reads a bounded number of characters, so matching stays linear.
type assertion struct {
	kind    assertionKind
	negated bool
	// For a lookaround: the runs of characters that satisfy it.
	options [][]runeSet
}

type assertionKind uint8

const (
	ahead assertionKind = iota
	behind
	wordBoundary // between words of any script
	lineStart    // which the end of a text that ends in a newline is not
)

func (a *assertion) holds(text []byte, i int) bool {
	switch a.kind {
	case wordBoundary:
		before, _ := utf8.DecodeLastRune(text[:i])
		after, _ := utf8.DecodeRune(text[i:])
		return isWord(before) != isWord(after) != a.negated
	case lineStart:
		return i == 0 || text[i-1] == '\n' && i < len(text)
	}
	for _, run := range a.options {
		if a.kind == ahead && startsWith(text[i:], run) || a.kind == behind && endsWith(text[:i], run) {
			return !a.negated
		}
	}
	return a.negated
}

func startsWith(text []byte, run []runeSet) bool {
	for _, set := range run {
		c, size := utf8.DecodeRune(text)
		if size == 0 || !set.has(c) {
			return false
		}
		text = text[size:]
	}
	return true
}

func endsWith(text []byte, run []runeSet) bool {
	for i := len(run) - 1; i >= 0; i-- {
		c, size := utf8.DecodeLastRune(text)
		if size == 0 || !run[i].has(c) {
			return false
		}
		text = text[:len(text)-size]
	}
	return true
}

// wordRunes and wordClass are the characters of words for \b, as the linear
// matcher and the backtracking library need them.
var wordRunes = sync.OnceValue(func() runeSet { return union(posixSet("word"), setOf("²³¹¹¼¾")) })

const wordClass = `[\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\p{Other_Alphabetic}²³¹¼-¾]`

func isWord(c rune) bool {
	if c < utf8.RuneSelf {
		return syntax.IsWordChar(c)
	}
	return c != utf8.RuneError && wordRunes().has(c)
}
