package event

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// A Selection is a set of names, in which * stands for any text within one key,
// or for any element of a list. A name selects every way in which an event spells
// it, and indexes count as the event stood before. It is safe for concurrent use.
type Selection struct {
	// states[0] begins every name that has no other reading.
	states []selectState
	others []otherReading
	// plain holds the names if each can only mean one top-level key.
	plain []Name
}

// An otherReading is "a" for "@a". It has a first state of its own, because it
// counts only in an event that lacks the name as written.
type otherReading struct {
	state   int
	written *path
}

// A selectState is a point within a name. Each key that may come next leads to
// more states, or to selected if the name ends with it.
type selectState struct {
	exact map[string][]int
	globs []selectGlob
}

type selectGlob struct {
	pieces [][]byte // the text between the stars
	next   int
}

const selected = -1

// NewSelection prepares names.
func NewSelection(names ...Ref) *Selection {
	s := &Selection{}
	s.addState()
	for _, name := range names {
		s.addName(0, name.paths[0].parts)
		wild := strings.Contains(name.text, "*")
		switch {
		case name.writable == 1:
		case !wild:
			s.others = append(s.others, otherReading{s.addState(), name.paths[0]})
			s.addName(len(s.states)-1, name.paths[1].parts)
		case name.fresh == name.paths[0]: // "a[*].b"; but "@*" is never "*"
			s.addName(0, name.paths[1].parts)
		}
		if name.plain.name != nil && !wild {
			s.plain = append(s.plain, name.plain)
		}
	}
	if len(s.plain) < len(names) {
		s.plain = nil
	}
	return s
}

func (s *Selection) addState() int {
	s.states = append(s.states, selectState{exact: map[string][]int{}})
	return len(s.states) - 1
}

// addName links each point in a name to every later one, since an event may
// spell any run of parts as one key.
func (s *Selection) addName(first int, parts []string) {
	points := []int{first}
	for range parts[1:] {
		points = append(points, s.addState())
	}
	points = append(points, selected)
	for from := range parts {
		state := &s.states[points[from]]
		for to := from + 1; to <= len(parts); to++ {
			if key := strings.Join(parts[from:to], "."); strings.Contains(key, "*") {
				state.globs = append(state.globs, selectGlob{bytes.Split([]byte(key), []byte("*")), points[to]})
			} else {
				state.exact[key] = append(state.exact[key], points[to])
			}
		}
	}
}

func (g *selectGlob) matches(key []byte) bool {
	key, ok := bytes.CutPrefix(key, g.pieces[0])
	for i := 1; ok && i < len(g.pieces)-1; i++ {
		_, key, ok = bytes.Cut(key, g.pieces[i])
	}
	return ok && bytes.HasSuffix(key, g.pieces[len(g.pieces)-1])
}

// Remove removes what is selected, and reports whether there was any.
func (s *Selection) Remove(e Event) bool {
	if s.plain == nil {
		return s.prune(e, false)
	}
	had := len(e.Fields())
	for _, name := range s.plain {
		e.Delete(name)
	}
	return len(e.Fields()) < had
}

// Keep removes all that is not selected and holds nothing selected, and reports
// whether there was any.
func (s *Selection) Keep(e Event) bool { return s.prune(e, true) }

// A pruning is a Selection at work on one event. The states that apply at each
// level of the event lie one after another in stack.
type pruning struct {
	*Selection
	keep  bool
	stack []int
}

func (s *Selection) prune(e Event, keep bool) (changed bool) {
	b := e.b
	p := pruning{s, keep, append(b.scratch.stack[:0], 0)}
	for _, other := range s.others {
		if _, shadowed := other.written.locate(e); keep || !shadowed {
			p.stack = append(p.stack, other.state)
		}
	}
	fields, kept, top := e.Fields(), 0, len(p.stack)
	for _, f := range fields {
		whole := p.advance(0, top, b.KeyName(f.Key))
		stays := whole == keep
		if !whole && len(p.stack) > top && f.Value.Kind >= Object {
			arena := p.appendPruned(b.arena, Item{f.Value.Kind, b.Bytes(f.Value)}, top)
			size := len(arena) - len(b.arena)
			stays = !keep || size > len("{}")
			if stays && size < int(f.Value.Len) {
				f.Value, changed = b.Commit(f.Value.Kind, arena), true
			} else {
				b.arena = arena[:len(b.arena)] // keeps any room that was gained
			}
		}
		p.stack = p.stack[:top]
		if stays {
			fields[kept] = f
			kept++
		}
	}
	b.scratch.stack = p.stack
	e.Truncate(kept)
	return changed || kept < len(fields)
}

// advance pushes the states that key leads to from stack[from:to], and reports
// whether a name ends with it.
func (p *pruning) advance(from, to int, key []byte) (whole bool) {
	push := func(next int) {
		if next == selected {
			whole = true
		} else if !slices.Contains(p.stack[to:], next) {
			p.stack = append(p.stack, next)
		}
	}
	for _, at := range p.stack[from:to] {
		state := &p.states[at]
		for _, next := range state.exact[string(key)] {
			push(next)
		}
		for i := range state.globs {
			if state.globs[i].matches(key) {
				push(state.globs[i].next)
			}
		}
	}
	return whole
}

// appendPruned appends what stays of an object or list, whose states begin at from.
func (p *pruning) appendPruned(dst []byte, outer Item, from int) []byte {
	to := len(p.stack)
	dst = append(dst, outer.JSON[0])
	if outer.Kind == Object {
		start := 1
		for name, item := range Members(outer.JSON) {
			at := cap(outer.JSON) - cap(item.JSON)
			dst = p.appendItem(dst, outer.JSON[start:at], item, p.advance(from, to, name), to)
			start = at + len(item.JSON) + 1
		}
		return CloseJSON(dst, '}')
	}
	var digits [20]byte
	index, length := int64(0), int64(CountElements(outer.JSON))
	for item := range Elements(outer.JSON) {
		whole := p.advance(from, to, strconv.AppendInt(digits[:0], index, 10))
		whole = p.advance(from, to, strconv.AppendInt(digits[:0], index-length, 10)) || whole
		dst = p.appendItem(dst, nil, item, whole, to)
		index++
	}
	return CloseJSON(dst, ']')
}

// appendItem appends what stays of one member or element, after its key if it has
// one, and pops the states that begin at from.
func (p *pruning) appendItem(dst, key []byte, item Item, whole bool, from int) []byte {
	start := len(dst)
	if !whole && len(p.stack) > from && item.Kind >= Object {
		dst = append(p.appendPruned(append(dst, key...), item, from), ',')
		if p.keep && len(dst) == start+len(key)+len("{},") {
			dst = dst[:start]
		}
	} else if whole == p.keep {
		dst = append(append(append(dst, key...), item.JSON...), ',')
	}
	p.stack = p.stack[:from]
	return dst
}
