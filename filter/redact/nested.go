package redact

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

// A member is a value inside an object or a list that is a secret as a whole.
type member struct {
	key   int // where its key starts, or -1 in a list
	value event.Leaf
}

// A nestedSearch goes once through a nested value, and lists the members that their
// names mark as secrets.
type nestedSearch struct {
	*Worker
	json []byte
}

// namedMembers returns them in order, valid until the next call.
func (w *Worker) namedMembers(field, nested []byte) []member {
	w.members = w.members[:0]
	if w.names.search == nil {
		return nil
	}
	// A name of one word lies within one key, where a search finds it.
	if !w.names.spaced && !w.names.mayBeIn(nested) && bytes.IndexByte(nested, '\\') < 0 {
		return nil
	}
	w.path.truncate(0)
	w.path.add(field)
	nestedSearch{w, nested}.visit(0)
	slices.SortFunc(w.members, func(a, b member) int { return a.value.Start - b.value.Start })
	return w.members
}

// valueAt returns the whole value that starts at i, after a colon, comma or bracket.
func (s nestedSearch) valueAt(i int) event.Leaf {
	walk := event.Walk(s.json[i-1:])
	value := walk.Value()
	value.Start = i
	return value
}

// visit passes the object or list at i, and returns its end.
func (s nestedSearch) visit(i int) int {
	if s.json[i] == '[' {
		return s.visitList(i)
	}
	outer, label, waiting := len(s.path.text), harmless, len(s.unlabelled)
	for i++; i < len(s.json) && s.json[i] == '"'; {
		key := s.valueAt(i)
		s.path.truncate(outer)
		s.path.add(key.Text())
		start := key.End() + 1
		if lastWordIs(&s.path, valueWords) {
			s.unlabelled = append(s.unlabelled, member{key: i, value: event.Leaf{Start: start}})
		} else if has(s.json, start, `"`) && lastWordIs(&s.path, labelWords) {
			label = max(label, s.senseOfLabel(s.valueAt(start).Text()))
		}
		i = s.visitValue(i, start, s.names.senseOfKey(&s.path, outer))
		if has(s.json, i, ",") {
			i++
		}
	}
	for _, m := range s.unlabelled[waiting:] {
		s.take(m.key, m.value.Start, label)
	}
	s.unlabelled = s.unlabelled[:waiting]
	return i + 1
}

// visitList also reads a list as a name and a value, and as a program's arguments.
func (s nestedSearch) visitList(i int) int {
	outer, label := len(s.path.text), harmless
	var arguments command
	i++
	for index := 0; i < len(s.json) && s.json[i] != ']'; index++ {
		s.path.truncate(outer)
		s.path.addIndex(index)
		named, previous := s.names.senseOfKey(&s.path, outer), label
		label = harmless
		if s.json[i] == '"' {
			value := s.valueAt(i)
			text := value.Text()
			isPair := index == 1 && has(s.json, value.End(), "]") && (s.isInner(outer) || !isSlug(text))
			if s.commands && arguments.secretIn(text) >= 0 || isPair && previous.covers(text) || previous.suggests(text) {
				named = always
			} else {
				label = s.senseOfLabel(text)
			}
			if label != harmless && has(text, 0, "-") && has(s.json, value.End(), `,"`) {
				s.take(-1, value.End()+1, label)
			}
		}
		i = s.visitValue(-1, i, named)
		if has(s.json, i, ",") {
			i++
		}
	}
	return i + 1
}

// isInner reports whether the list whose path has this size is an element of another.
func (s nestedSearch) isInner(size int) bool { return size > 0 && s.path.has(size-1, inIndex) }

func (s nestedSearch) visitValue(key, i int, named sense) int {
	if end, taken := s.take(key, i, named); taken {
		return end
	}
	if opener.at(s.json, i) {
		return s.visit(i)
	}
	return max(i+1, s.valueAt(i).End())
}

// take lists the value at i if its name's sense covers it.
func (s nestedSearch) take(key, i int, named sense) (end int, taken bool) {
	if named <= hint || named < token && has(s.json, i, "{") {
		return 0, false
	}
	value := s.valueAt(i)
	taken = s.covers(named, value.Kind, value.Text())
	if taken {
		s.members = append(s.members, member{key, value})
	}
	return value.End(), taken
}

// descriptions are the members that tell about a secret, and do not hold it.
var descriptions = wordSet(`name namespace type kind id mode path file length count at in expiry expires ttl scope scopes status source provider version algorithm policy method`)

// covers is sense.covers for a value of any kind. An object or a list is a secret
// if anything in it is.
func (w *Worker) covers(s sense, kind event.Kind, value []byte) bool {
	if kind < event.Object || s == always {
		return s.covers(value)
	}
	key := &w.name
	key.truncate(0)
	walk := event.Walk(value)
	for leaf, more := walk.Next(); more && (s >= token || kind == event.Array && leaf.Depth == 1); leaf, more = walk.Next() {
		if leaf.IsKey {
			key.truncate(0)
			key.add(leaf.Text())
		} else if !lastWordIs(key, descriptions) && s.covers(leaf.Text()) {
			return true
		}
	}
	return false
}

// eachLeaf calls visit with each named member, and with each text and number
// outside them, keys included. A leaf is passed as a member with named false.
func (w *Worker) eachLeaf(field, nested []byte, visit func(m member, named bool, key []byte)) {
	members, passed := w.namedMembers(field, nested), 0
	walk := event.Walk(nested)
	for leaf, more := walk.Next(); ; leaf, more = walk.Next() {
		for ; len(members) > 0 && (!more || members[0].start() <= leaf.Start); members = members[1:] {
			if m := members[0]; m.value.Start >= passed {
				visit(m, true, nil)
				passed = m.value.End()
			}
		}
		if !more {
			return
		}
		if leaf.Start >= passed && leaf.Kind <= event.Number {
			visit(member{value: leaf}, false, field)
		}
		if leaf.IsKey {
			field = leaf.JSON
		}
	}
}

// start returns where the member begins, with its key.
func (m member) start() int {
	if m.key >= 0 {
		return m.key
	}
	return m.value.Start
}

func (w *Worker) learnNested(field, nested []byte, marked bool) (found bool) {
	w.eachLeaf(field, nested, func(m member, named bool, key []byte) {
		if text := m.value.Text(); named {
			w.rememberValue(m.value.Kind, text, marked)
			found = true
		} else if marked || len(text) >= w.shortest {
			found = w.learnText(text, key, marked) || found
		}
	})
	return found
}

// rememberValue remembers a text or a number, or each one nested in the value.
func (w *Worker) rememberValue(kind event.Kind, value []byte, marked bool) {
	if kind <= event.Number {
		w.remember(value, marked)
	} else if kind >= event.Object {
		walk := event.Walk(value)
		for leaf, more := walk.Next(); more; leaf, more = walk.Next() {
			if !leaf.IsKey {
				w.rememberValue(leaf.Kind, leaf.Text(), marked)
			}
		}
	}
}

// hideNested is hideText for an object or a list.
func (w *Worker) hideNested(field, nested []byte, q query) ([]byte, bool) {
	out, copied := w.json[:0], 0
	var taken keyNames
	w.eachLeaf(field, nested, func(m member, named bool, key []byte) {
		var hidden []byte
		var changed bool
		leaf := m.value
		switch text := leaf.Text(); {
		case !named:
			q.key = key
			hidden, changed = w.hideText(text, q)
		case w.action == remove && m.key >= 0: // an element is emptied instead, so that the others keep their positions
			out, copied = append(out, nested[copied:m.key]...), leaf.End()
			if nested[copied] == ',' {
				copied++
			} else {
				out = bytes.TrimSuffix(out, []byte(","))
			}
		case len(text) == 0 || !w.isReplacement(text, 0, len(text)):
			w.out = w.appendReplacement(w.out[:0], text)
			hidden, changed = w.out, true
		}
		if changed && !named && leaf.IsKey && w.action != hash { // hashes differ as their values did
			if taken == nil {
				taken = keysIn(nested)
			}
			hidden = taken.unique(hidden)
		}
		if changed {
			out, copied = event.AppendQuoted(append(out, nested[copied:leaf.Start]...), hidden), leaf.End()
		}
	})
	if copied > 0 {
		w.json = append(out, nested[copied:]...)
	}
	return w.json, copied > 0
}

func keysIn(nested []byte) keyNames {
	names, walk := keyNames{}, event.Walk(nested)
	for leaf, more := walk.Next(); more; leaf, more = walk.Next() {
		if leaf.IsKey {
			names[string(leaf.Text())] = 1
		}
	}
	return names
}
