package redact

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A name is a pattern for the names whose values a rule hides. In its text, a *
// stands for any one part, as in items.*.sku.
type name struct {
	folded
	written       string
	before, after margin
	indexed       bool // it has a position in a list or a * among its parts
	sense         sense
	role          role
}

// A margin says what a longer name may have on one side of a pattern.
type margin uint8

const (
	otherParts margin = iota // password: user.password, but not db_password
	otherWords               // api_key: api_key and SERVICE_API_KEY
	moreWords                // *_token: access_token, but not token
	anything                 // *token: token and csrftoken
)

// JSON inside text may be cut short, so it is not parsed. There a name of
// several parts is taken to be its last part, anywhere after the part before that.
type role uint8

const (
	whole  role = iota
	parent      // stands just before its child in the list
	child
	list // what stands before the position in a name such as cards.0
)

func parseName(written string) (name, error) {
	parts := strings.FieldsFunc(strings.TrimSpace(written), func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	n := name{written: strings.Join(parts, "."), sense: always}
	text, open := strings.CutPrefix(n.written, "*")
	if open {
		n.before = openMargin(text, 0)
	}
	text, open = strings.CutSuffix(text, "*")
	if open {
		n.after = openMargin(text, len(text)-1)
	}
	valid := !strings.Contains(text, ",")
	for part := range strings.SplitSeq(text, ".") {
		if len(n.text) > 0 && strings.HasPrefix(part, "-") && isPosition(part) { // a list's end is not known on the way in
			part = "*"
		}
		n.indexed = n.indexed || isPosition(part) && len(n.text) > 0
		if part == "*" {
			n.push('*', wordEdge|partEdge)
		} else {
			n.add([]byte(part))
			valid = valid && !strings.Contains(part, "*")
		}
	}
	if !valid || len(bytes.Trim(n.text, "*")) == 0 {
		return n, fmt.Errorf(`%q is not one name; write a list such as ["password", "*_token", "items.*.sku"], with * only at a name's ends or as a whole part`, written)
	}
	if n.before == otherParts && n.edgeBefore(len(n.text), wordEdge) > 0 {
		n.before = otherWords
	}
	return n, nil
}

// openMargin returns the margin for a * that stands beside text[i].
func openMargin(text string, i int) margin {
	if text != "" && strings.IndexByte("_-. ", text[i]) >= 0 {
		return moreWords
	}
	return anything
}

func isPosition(part string) bool {
	return part == "*" || part != "" && strings.Trim(strings.TrimPrefix(part, "-"), digitChars) == ""
}

// endsAt reports whether the pattern stands in f just before end.
func (n *name) endsAt(f *folded, end int, inText bool) bool {
	i := end
	for j := len(n.text) - 1; j >= 0; j-- {
		for !n.indexed && i > 0 && i < end && f.edges[i-1]&inIndex != 0 {
			i--
		}
		switch {
		case i == 0:
			return false
		case n.text[j] == '*':
			i = f.edgeBefore(i, partEdge)
			continue
		}
		i--
		if f.text[i] != n.text[j] {
			return false
		}
		// "to Ken" is not token, and a.1.2 is not a.12.
		if j > 0 && (inText && f.has(i, spaceEdge) && !n.has(j, wordEdge) || n.indexed && digit[n.text[j]] && f.has(i, wordEdge) != n.has(j, wordEdge)) {
			return false
		}
	}
	switch n.before {
	case otherParts: // in text a hyphen starts a name too, as in --password and Set-Cookie
		return f.has(i, partEdge|spaceEdge) || inText && f.has(i, dashEdge)
	case otherWords:
		return f.has(i, wordEdge)
	case moreWords:
		return i > 0 && f.has(i, wordEdge) && (!inText || !f.has(i, spaceEdge))
	}
	return true
}

// matches reports whether the pattern ends in f's last key, which begins at key.
func (n *name) matches(f *folded, key int, inText bool) bool {
	last := n.text[len(n.text)-1]
	for end := len(f.text); end > key; end-- {
		// The key user.name lies inside user, just as a nested value would.
		fits := n.after == anything || n.after == otherParts && f.has(end, partEdge) ||
			n.after == moreWords && (end < len(f.text) && f.has(end, wordEdge))
		if fits && (f.text[end-1] == last || last == '*') && n.endsAt(f, end, inText) {
			return true
		}
		if inText && n.after == otherParts {
			break
		}
	}
	return false
}

// names are the names whose values a rule hides.
type names struct {
	listed []name   // from `fields`
	known  []*index // from `detect`
	search *search  // finds where one may stand in text; nil if there are none
	spaced bool     // one has several words, which text may part by spaces
}

func (s *names) add(written string) error {
	n, err := parseName(strings.TrimSuffix(strings.TrimSuffix(written, ".*"), "[*]"))
	if err != nil {
		return err
	}
	s.listed = append(s.listed, n)
	if parts := strings.Split(n.written, "."); len(parts) > 1 {
		s.addParts(slices.DeleteFunc(parts, isPosition))
	}
	s.prepare()
	return nil
}

// addParts adds the stand-ins by which a name of several parts is found in text.
func (s *names) addParts(parts []string) {
	roles := []role{parent, child}
	if len(parts) < len(roles) {
		roles = []role{list}
	}
	for i, part := range parts[max(0, len(parts)-len(roles)):] {
		if n, err := parseName(part); err == nil {
			n.role = roles[i]
			s.listed = append(s.listed, n)
		}
	}
}

func (s *names) addKnown(known *index) {
	s.known = append(s.known, known)
	s.prepare()
}

func (s *names) prepare() {
	var clues []clue
	for _, n := range s.listed {
		if !slices.Contains(n.text, '*') {
			clues = append(clues, clue{folded: n.folded, open: n.after != otherParts})
		}
		s.spaced = s.spaced || n.edgeBefore(len(n.text), wordEdge) > 0
	}
	for _, known := range s.known {
		clues, s.spaced = append(clues, known.clues...), true
	}
	s.search = newSearch(clues...)
}

// senseOfKey returns what the last key of a path, which begins at key, says about its value.
func (s *names) senseOfKey(path *folded, key int) sense {
	isIndex := key < len(path.text) && path.has(key, inIndex)
	for i := range s.listed {
		if n := &s.listed[i]; n.role == whole && (n.indexed || !isIndex) && n.matches(path, key, false) {
			return always
		}
	}
	if isIndex {
		return harmless
	}
	return s.knownSense(path, key, false)
}

// senseInText is senseOfKey for a name in text. It keeps a bit in parents for
// each parent that the text has shown so far.
func (s *names) senseInText(f *folded, key int, quoted bool, parents *uint64) sense {
	for i := range s.listed {
		switch n := &s.listed[i]; {
		case !n.matches(f, key, true):
		case n.role == parent:
			*parents |= 1 << ((i + 1) % 64)
		case n.role == whole, quoted && (n.role == list || *parents&(1<<(i%64)) != 0):
			return always
		}
	}
	return s.knownSense(f, key, true)
}

func (s *names) knownSense(f *folded, key int, inText bool) sense {
	for _, known := range s.known {
		if found := known.senseOf(f, key, inText); found != harmless {
			return found
		}
	}
	return harmless
}

// mayBeIn is false if text holds none of the names, and is quick to tell.
func (s *names) mayBeIn(text []byte) bool { return s.search != nil && s.search.next(text, 0) >= 0 }

// after returns the rest of each listed name that starts with prefix.
func (s *names) after(prefix string) (rests []string) {
	var want, start folded
	want.add([]byte(prefix))
	for _, n := range s.listed {
		for i := 1; n.role == whole && i < len(n.written); i++ {
			start.truncate(0)
			start.add([]byte(n.written[:i]))
			size := len(start.text)
			atEdge := size < len(n.text) && (n.has(size, wordEdge) || alphanumeric.at([]byte(prefix), len(prefix)-1))
			if atEdge && bytes.Equal(start.text, want.text) {
				rests = append(rests, strings.TrimLeft(n.written[i:], "_-. "))
				break
			}
		}
	}
	return rests
}
