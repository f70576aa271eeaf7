package redact

import (
	"strconv"
	"unicode"
	"unicode/utf8"
)

// A folded is a name in the one form in which names are compared: its letters
// and digits in lower case, without separators. So api_key, apiKey, API-KEY and
// [api][key] all have the text "apikey". Where the words began is kept beside it.
type folded struct {
	text  []byte
	edges []edge // what stood before each byte of text
}

type edge uint8

const (
	wordEdge  edge = 1 << iota // any separator, or a change of case
	partEdge                   // a dot, a bracket or a step into a nested value
	dashEdge                   // a hyphen
	spaceEdge                  // a space
	inIndex                    // the byte is a digit of a position in a list
)

func (f *folded) truncate(size int) { f.text, f.edges = f.text[:size], f.edges[:size] }

// has reports whether an edge of that kind is at i. The end is every kind of edge.
func (f *folded) has(i int, kind edge) bool { return i == len(f.text) || f.edges[i]&kind != 0 }

// edgeBefore returns where the word or part begins that ends at end.
func (f *folded) edgeBefore(end int, kind edge) int {
	i := end - 1
	for i > 0 && end-i < lookAround && f.edges[i]&kind == 0 {
		i--
	}
	return i
}

func (f *folded) push(c byte, e edge) { f.text, f.edges = append(f.text, c), append(f.edges, e) }

// addIndex appends a position in a list, as a part of its own.
func (f *folded) addIndex(index int) {
	f.text = strconv.AppendInt(f.text, int64(index), 10)
	for e := wordEdge | partEdge | inIndex; len(f.edges) < len(f.text); e = inIndex {
		f.edges = append(f.edges, e)
	}
}

// add appends a name, as one or more new parts.
func (f *folded) add(name []byte) {
	const newPart = wordEdge | partEdge
	next := newPart
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case lowerCase[c] || digit[c]:
			if alphanumeric.at(name, i-1) && digit[c] != digit[name[i-1]] {
				next |= wordEdge
			}
			f.push(c, next)
			next = 0
		case letter[c]:
			if !upperCase.at(name, i-1) || lowerCase.at(name, i+1) {
				next |= wordEdge
			}
			f.push(c|0x20, next)
			next = 0
			if has(name, i-1, "-D") && !alphanumeric.at(name, i-2) { // Java's -Dname=value
				next = newPart
			}
		case c >= utf8.RuneSelf:
			var size int
			next, size = f.addWide(name, i, next)
			i += size - 1
		case c == '_':
			next |= wordEdge
		case c == '-':
			next |= wordEdge | dashEdge
		case c == ' ':
			next |= wordEdge | spaceEdge
		case has(name, i, "@metadata"): // which is never another name for metadata
			f.push(c, next|newPart)
			next = 0
		case has(name, i, "#0") && digit.at(name, i+2) && digit.at(name, i+3): // a control character, as rsyslog writes it
			next, i = newPart, i+3
		default:
			next |= newPart
		}
	}
}

// addWide appends the character past ASCII at i. It returns the edge after it, and its size.
func (f *folded) addWide(name []byte, i int, e edge) (edge, int) {
	r, size := utf8.DecodeRune(name[i:])
	switch scriptOf(r) {
	case noScript:
		return e | wordEdge | partEdge, size
	case ideographic: // written without spaces, so a name may start anywhere
		e |= wordEdge | partEdge
	}
	if before, _ := utf8.DecodeLastRune(name[:i]); unicode.IsUpper(r) && !unicode.IsUpper(before) {
		e |= wordEdge
	}
	f.text = utf8.AppendRune(f.text, unicode.ToLower(unicode.ToUpper(r)))
	for ; len(f.edges) < len(f.text); e = 0 {
		f.edges = append(f.edges, e)
	}
	return 0, size
}

// In text, a name is a run of characters of one script.
type script uint8

const (
	noScript script = iota
	alphabetic
	ideographic
)

func scriptOf(r rune) script {
	const firstIdeograph = 0x2E80
	switch {
	case r < utf8.RuneSelf && nameChar[r]:
		return alphabetic
	case r < utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsMark(r):
		return noScript
	case r < firstIdeograph:
		return alphabetic
	}
	return ideographic
}

// nameAround returns the name in text that holds the character at i, or else
// the next one. It looks no further back than floor.
func nameAround(text []byte, i, floor int) (start, end int) {
	for n := 1; n < utf8.UTFMax && i > floor && i < len(text) && !utf8.RuneStart(text[i]); n++ {
		i--
	}
	kind := noScript
	for start, end = i, i; end < len(text); {
		r, size := utf8.DecodeRune(text[end:])
		if s := scriptOf(r); kind == noScript {
			start, kind = end, s
		} else if s != kind {
			break
		}
		for end += size; kind == alphabetic && wordChar.at(text, end); {
			end++
		}
		if end > start && has(text, end, "..") { // leaders, as in name.....value
			break
		}
	}
	for start > floor && kind != noScript {
		r, size := utf8.DecodeLastRune(text[:start])
		if scriptOf(r) != kind {
			break
		}
		start -= size
	}
	return start, end
}
