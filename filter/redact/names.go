package redact

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// names are the names whose values a rule hides.
type names struct {
	list   []name
	search *search // for list's texts; nil if there are none
	wide   bool    // one has a character past ASCII
}

type name struct {
	text                []byte // in lower case
	anyBefore, anyAfter bool   // it began, it ended with *
	role                role
}

func (n name) String() string {
	text := string(n.text)
	if n.anyBefore {
		text = "*" + text
	}
	if n.anyAfter {
		text += "*"
	}
	return text
}

// JSON inside text may be cut short, so it is not parsed. There a dotted name
// is taken to be its last part, anywhere after the part before that.
type role uint8

const (
	whole  role = iota
	parent      // stands just before its child in the list
	child
)

func (s *names) add(written string) error {
	var n name
	text := strings.TrimSpace(written)
	text, n.anyBefore = strings.CutPrefix(text, "*")
	text, n.anyAfter = strings.CutSuffix(text, "*")
	text = strings.Trim(text, "@.")
	if text == "" || strings.ContainsAny(text, "*,") {
		return fmt.Errorf(`%q is not one name; write a list such as ["password", "*_token"], with * only at a name's ends`, written)
	}
	n.text = appendLower(nil, []byte(text))
	s.list = append(s.list, n)
	if parts := bytes.FieldsFunc(n.text, func(r rune) bool { return r == '.' }); len(parts) > 1 {
		last := len(parts) - 1
		s.list = append(s.list, name{text: parts[last-1], role: parent}, name{text: parts[last], anyAfter: n.anyAfter, role: child})
	}
	s.wide = s.wide || utf8.RuneCountInString(text) != len(text)
	words := make([][]byte, len(s.list))
	for i, n := range s.list {
		words[i] = n.text
	}
	s.search = newSearch(words...)
	return nil
}

// matchKey reports whether a key is one of the names. Its path ends with it,
// after the keys around it and dots. Both are in lower case.
func (s *names) matchKey(path, key []byte) bool {
	return slices.ContainsFunc(s.list, func(n name) bool {
		first := len(path) - len(n.text) // where the name may start, at the earliest
		last := first
		if n.anyAfter {
			first = max(0, first-len(key)+1)
		}
		for i := first; n.role == whole && i >= 0 && i <= last; i++ {
			if (n.anyBefore || i == 0 || path[i-1] == '.' || path[i-1] == '@') && bytes.HasPrefix(path[i:], n.text) {
				return true
			}
		}
		return false
	})
}

// mayBeIn is false if find would find nothing, and is quick to tell.
func (s *names) mayBeIn(text []byte) bool {
	return s.search != nil && (s.wide || s.search.next(text, 0) >= 0)
}

var opensName = classOf("\"'[<")

// continuesWord is false after Java's -D, and after a control character as
// rsyslog writes it: #012.
func continuesWord(text []byte, i int) bool {
	return wordChar.at(text, i-1) && !has(text, i-2, "-D") && !has(text, i-2, "-d") && (!has(text, i-4, "#0") || digit.skip(text[:i], i-2) < i)
}

// find appends the spans of the values that follow the names in text.
func (s *names) find(found []span, text []byte) []span {
	var parents uint64 // a bit for each one seen
	nameEnd, hiddenTo := 0, 0
	s.search.each(text, func(i, start int) {
		n := &s.list[i]
		end := start + len(n.text)
		switch {
		case n.role == parent:
			parents |= 1 << ((i + 1) % 64)
			return
		case n.role == child && (parents&(1<<(i%64)) == 0 || !opensName.at(text, start-1)),
			!n.anyBefore && wordChar.at(text, start) && continuesWord(text, start):
			return
		case n.anyAfter && end <= nameEnd: // or a long word would be passed again and again
			return
		case n.anyAfter:
			end = nameChar.skip(text, end)
			nameEnd = end
		}
		if p, ok := pairAt(text, start, end); ok && p.value >= hiddenTo {
			had := len(found)
			if found = p.appendValue(found); len(found) > had {
				hiddenTo = found[had].end
			}
		}
	})
	return found
}
