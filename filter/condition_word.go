package filter

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/event/swar"
	"github.com/skidway/skidway/internal/match"
)

// wordPredicate looks for a whole word or phrase in every text value. Unless
// it is literal it may hold wildcards.
func wordPredicate(word string, literal bool) (predicate, error) {
	parts := []string{word}
	switch {
	case strings.TrimSpace(word) == "":
		return nil, errors.New("there is no word to look for")
	case literal:
	case word == "*":
		return func(event.Event) bool { return true }, nil
	case strings.Contains(strings.ReplaceAll(word, `\"`, ""), `"`):
		return nil, errors.New(`write field:"value", or put the whole phrase in quotes`)
	default:
		parts = splitGlob(word)
	}
	holds, err := wordFinder(parts)
	return func(e event.Event) bool {
		for _, f := range e.Fields() {
			text := e.Batch().Bytes(f.Value)
			if f.Value.Kind == event.String && holds(text) || f.Value.Kind >= event.Object && anyText(text, holds) {
				return true
			}
		}
		return false
	}, err
}

func anyText(nested []byte, holds func([]byte) bool) bool {
	walk := event.Walk(nested)
	for leaf, more := walk.Next(); more; leaf, more = walk.Next() {
		if leaf.Kind == event.String && !leaf.IsKey && holds(leaf.Text()) {
			return true
		}
	}
	return false
}

// Scripts written without spaces have no word boundaries to find.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai}

func inWord(r rune) bool {
	return r == '_' || unicode.IsNumber(r) || unicode.IsLetter(r) && (r < utf8.RuneSelf || !unicode.In(r, unspaced...))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func wordFinder(parts []string) (func([]byte) bool, error) {
	first, _ := utf8.DecodeRuneInString(parts[0])
	last, _ := utf8.DecodeLastRuneInString(parts[len(parts)-1])
	opens, closes := inWord(first), inWord(last)
	if len(parts) == 1 && isASCII(parts[0]) {
		return asciiWord{bytes.ToLower([]byte(parts[0])), opens, closes}.in, nil
	}
	const outside = `[^\pL\pN_]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]`
	expr := globRegex(parts, `[\pL\pN_]`)
	if opens {
		expr = `(?:^|` + outside + `)` + expr
	}
	if closes {
		expr += `(?:$|` + outside + `)`
	}
	re, err := match.Compile("(?i)" + expr)
	return re.Match, err
}

// An asciiWord is the usual case, which needs no regular expression.
type asciiWord struct {
	lower         []byte
	opens, closes bool // its first, its last character is part of a word
}

func (w asciiWord) in(text []byte) bool {
	for at := 0; ; at++ {
		skip := swar.IndexFold(text[at:], w.lower)
		if skip < 0 {
			return false
		}
		at += skip
		before, _ := utf8.DecodeLastRune(text[:at])
		after, _ := utf8.DecodeRune(text[at+len(w.lower):])
		if joined := w.opens && inWord(before) || w.closes && inWord(after); !joined {
			return true
		}
	}
}
