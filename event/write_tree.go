package event

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// A writeTree holds the names of one write, a node for each part. It carries out
// the writing rule for Ref.Set, Ref.Merge and Writer, in three steps: it walks the
// event once to find what each node names, works out which values are new, and
// copies each changed field once with the changes spliced in.
type writeTree struct {
	// nodes[0] is the event itself. A parent comes before its children.
	nodes []writeNode
	// ambiguous is set if two nodes could spell one key, as "a.b" and a, b do.
	ambiguous bool
}

type writeNode struct {
	name  []byte
	depth int
	value int // its position among the values, or noValue if it holds other nodes
	// Links are positions in nodes, with 0 for none.
	parent, firstChild, lastChild, next int
	children                            int
	byName                              map[string]int // only for many children
	countsFromEnd                       bool           // a child may be a negative index
}

const (
	noValue = -1
	// fewChildren is how many names are quicker to compare than to hash.
	fewChildren = 24
	// maxKeptNodes bounds the scratch room that a batch keeps after a large Merge.
	maxKeptNodes = 1024
)

// scratch is the room in which a batch's one writer works, so that a write
// allocates nothing.
type scratch struct {
	states  []nodeState
	splices []splice
	key     []byte
	merged  writeTree
	values  []Value
	stack   []int // for a Selection
}

// A nodeState is what one event holds under a node's name.
type nodeState struct {
	// at is the value to replace or, for a node with children, the object to extend.
	at    location
	found bool
	// splits has a bit for each level at which the way to at enters a value,
	// the highest for the first. The lowest number has the longest keys, and wins.
	splits uint64
	// blocked means that the name holds something that is no object.
	blocked bool
	// missing means that the node is, or holds, a value that has no place yet.
	missing bool
}

// A splice replaces arena[start:end], inside one field, with what a node writes.
type splice struct {
	field      int
	start, end uint32
	node       int
}

func (t *writeTree) reset() {
	clear(t.nodes)
	t.nodes, t.ambiguous = append(t.nodes[:0], writeNode{value: noValue}), false
}

// addPath adds the nodes for a name.
func (t *writeTree) addPath(parts []string, value int) {
	if len(t.nodes) == 0 {
		t.reset()
	}
	at := 0
	for _, part := range parts {
		child := t.child(at, []byte(part))
		if child == 0 {
			child = t.addChild(at, []byte(part))
		}
		at = child
	}
	t.nodes[at].value = value
}

// addMembers adds a node for everything in object, and its values to b's scratch.
func (t *writeTree) addMembers(b *Batch, parent int, object Value) {
	for name, item := range Members(b.Bytes(object)) {
		child, json := t.addChild(parent, name), b.inside(object, item)
		if item.Kind == Object && t.nodes[child].depth < maxParts {
			t.addMembers(b, child, json)
		} else {
			t.nodes[child].value = len(b.scratch.values)
			b.scratch.values = append(b.scratch.values, b.unquoted(json))
		}
	}
}

func (t *writeTree) addChild(parent int, name []byte) int {
	child := len(t.nodes)
	t.nodes = append(t.nodes, writeNode{name: name, depth: t.nodes[parent].depth + 1, value: noValue, parent: parent})
	p := &t.nodes[parent]
	if p.lastChild == 0 {
		p.firstChild = child
	} else {
		t.nodes[p.lastChild].next = child
	}
	p.lastChild = child
	p.children++
	p.countsFromEnd = p.countsFromEnd || len(name) > 0 && name[0] == '-'
	t.ambiguous = t.ambiguous || p.countsFromEnd || bytes.IndexByte(name, '.') >= 0
	if p.byName != nil {
		p.byName[string(name)] = child
	} else if p.children > fewChildren {
		p.byName = map[string]int{}
		for c := p.firstChild; c != 0; c = t.nodes[c].next {
			p.byName[string(t.nodes[c].name)] = c
		}
	}
	return child
}

func (t *writeTree) child(parent int, name []byte) int {
	p := &t.nodes[parent]
	if p.byName != nil {
		return p.byName[string(name)]
	}
	c := p.firstChild
	for c != 0 && !bytes.Equal(t.nodes[c].name, name) {
		c = t.nodes[c].next
	}
	return c
}

// A write is a writeTree at work on one event.
type write struct {
	*writeTree
	b      *Batch
	values []Value
	states []nodeState
}

func (t *writeTree) write(e Event, values []Value) {
	s := &e.b.scratch
	s.states = slices.Grow(s.states[:0], len(t.nodes))[:len(t.nodes)]
	clear(s.states)
	w := write{t, e.b, values, s.states}
	for i, f := range e.Fields() {
		w.findKey(0, e.b.KeyName(f.Key), location{field: i}, f.Value, 0)
	}
	w.markMissing()
	w.changeFields(e)
	had := len(e.Fields())
	for c := t.nodes[0].firstChild; c != 0; c = t.nodes[c].next {
		w.addFields(e, c, w.states[c].blocked)
	}
	if t.ambiguous && len(e.Fields()) > had {
		e.Dedupe()
	}
}

// findKey visits each node below parent that key spells, and v is its value.
func (w *write) findKey(parent int, key []byte, at location, v Value, splits uint64) {
	if c := w.child(parent, key); c != 0 {
		w.visit(c, at, v, splits)
	}
	for end, tries := 0, 0; tries < maxParts; tries++ {
		dot := bytes.IndexByte(key[end:], '.')
		if dot < 0 {
			return
		}
		end += dot + 1
		if c := w.child(parent, key[:end-1]); c != 0 {
			w.findKey(c, key[end:], at, v, splits)
		}
	}
}

// visit notes that the event has v under node's name, and looks inside v.
func (w *write) visit(node int, at location, v Value, splits uint64) {
	n, state := &w.nodes[node], &w.states[node]
	if n.value == noValue && v.Kind != Object {
		state.blocked = true
	} else if !state.found || splits < state.splits {
		state.at, state.found, state.splits = at, true, splits
	}
	if n.firstChild == 0 {
		return
	}
	splits |= 1 << 63 >> (n.depth - 1)
	switch v.Kind {
	case Object:
		for name, item := range Members(w.b.Bytes(v)) {
			json := w.b.inside(v, item)
			w.findKey(node, name, location{at.field, json}, json, splits)
		}
	case Array:
		index, length := 0, 0
		if n.countsFromEnd {
			length = CountElements(w.b.Bytes(v))
		}
		for item := range Elements(w.b.Bytes(v)) {
			element := location{at.field, w.b.inside(v, item)}
			w.findIndex(node, index, element, splits)
			if n.countsFromEnd {
				w.findIndex(node, index-length, element, splits)
			}
			index++
		}
	}
}

func (w *write) findIndex(parent, index int, element location, splits uint64) {
	var digits [20]byte
	if c := w.child(parent, strconv.AppendInt(digits[:0], int64(index), 10)); c != 0 {
		w.visit(c, element, element.json, splits)
	}
}

// markMissing marks the values that the event has no place for, and the nodes
// above each as far as the nearest object that the event does have.
func (w *write) markMissing() {
	for i := len(w.nodes) - 1; i > 0; i-- {
		n, state := &w.nodes[i], &w.states[i]
		if n.value != noValue {
			state.missing = !state.found && w.values[n.value] != Absent
		} else if n.firstChild == 0 { // an empty object from Merge
			state.missing = !state.found && !state.blocked
		}
		if state.missing && !state.found {
			w.states[n.parent].missing = true
		}
	}
}

// isNew reports whether the node is still to be written by its parent.
func (w *write) isNew(node int) bool { return w.states[node].missing && !w.states[node].found }

// changeFields replaces the values that were found, and extends the objects.
func (w *write) changeFields(e Event) {
	fields, splices := e.Fields(), w.b.scratch.splices[:0]
	for i := 1; i < len(w.nodes); i++ {
		value, at := w.nodes[i].value, w.states[i].at
		switch {
		case !w.states[i].found:
		case value != noValue && w.values[value] != Absent && at.nested():
			splices = append(splices, splice{at.field, at.json.Off, at.json.Off + at.json.Len, i})
		case value == noValue && w.states[i].missing:
			if !at.nested() {
				at.json = fields[at.field].Value
			}
			closing := at.json.Off + at.json.Len - 1
			splices = append(splices, splice{at.field, closing, closing, i})
		}
	}
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Or(a.field-b.field, cmp.Compare(a.start, b.start)) })
	w.b.scratch.splices = splices
	for len(splices) > 0 {
		n := 1
		for n < len(splices) && splices[n].field == splices[0].field {
			n++
		}
		field := &fields[splices[0].field].Value
		*field, splices = w.spliced(*field, splices[:n]), splices[n:]
	}
	for i := 1; i < len(w.nodes); i++ {
		if value, state := w.nodes[i].value, &w.states[i]; value != noValue && state.found && !state.at.nested() && w.values[value] != Absent {
			fields[state.at.field].Value = w.values[value]
		}
	}
}

// spliced returns a copy of outer with the splices, which are in order, made.
func (w *write) spliced(outer Value, splices []splice) Value {
	b := w.b
	dst, from := b.arena, outer.Off
	for _, s := range splices {
		if s.start < from { // it lies inside a value that was just replaced
			continue
		}
		dst, from = append(dst, b.arena[from:s.start]...), s.end
		if w.nodes[s.node].value != noValue {
			dst = w.appendValue(dst, s.node)
		} else {
			dst = w.appendChildren(dst, s.node)
		}
	}
	return w.distinct(b.Commit(outer.Kind, append(dst, b.arena[from:outer.Off+outer.Len]...)))
}

// distinct leaves each key in v once.
func (w *write) distinct(v Value) Value {
	if !w.ambiguous {
		return v
	}
	if checked, ok := w.b.ParseJSONValue(v); ok {
		return checked
	}
	return v
}

// appendValue appends a node's value as JSON. One that would nest too deep there
// is kept as text.
func (w *write) appendValue(dst []byte, node int) []byte {
	n := &w.nodes[node]
	if n.value == noValue {
		return append(w.appendChildren(append(dst, '{'), node), '}')
	}
	v := w.values[n.value]
	if v.Kind >= Object && int(v.Len) > 2*(MaxDepth-n.depth) {
		s := scanner{text: w.b.Bytes(v)}
		if end, _ := s.value(0, n.depth); end < 0 {
			v.Kind = String
		}
	}
	return AppendJSONValue(dst, v.Kind, w.b.Bytes(v))
}

// appendChildren appends a node's new children to the open object that dst ends in.
func (w *write) appendChildren(dst []byte, node int) []byte {
	for c := w.nodes[node].firstChild; c != 0; c = w.nodes[c].next {
		dst = w.appendMember(dst, node, c, w.states[c].blocked)
	}
	return dst
}

// appendMember appends node as a member of the object that holder names. If flat
// is set, each value below node gets one key that spells the whole way to it.
func (w *write) appendMember(dst []byte, holder, node int, flat bool) []byte {
	if !w.isNew(node) {
		return dst
	}
	if first := w.nodes[node].firstChild; flat && first != 0 {
		for c := first; c != 0; c = w.nodes[c].next {
			dst = w.appendMember(dst, holder, c, true)
		}
		return dst
	}
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return w.appendValue(append(AppendQuoted(dst, w.key(holder, node)), ':'), node)
}

// addFields is appendMember for the event itself.
func (w *write) addFields(e Event, node int, flat bool) {
	n := &w.nodes[node]
	switch {
	case !w.isNew(node):
	case flat && n.firstChild != 0:
		for c := n.firstChild; c != 0; c = w.nodes[c].next {
			w.addFields(e, c, true)
		}
	case n.value != noValue:
		e.Append(w.b.KeyOf(w.key(0, node)), w.values[n.value])
	default:
		key := w.b.KeyOf(w.key(0, node))
		e.Append(key, w.distinct(w.b.Commit(Object, w.appendValue(w.b.arena, node))))
	}
}

// key returns the names from below holder down to node, joined by dots. The
// bytes last until the next call.
func (w *write) key(holder, node int) []byte {
	n := &w.nodes[node]
	if n.parent == holder {
		return n.name
	}
	above := w.key(holder, n.parent)
	w.b.scratch.key = append(append(append(w.b.scratch.key[:0], above...), '.'), n.name...)
	return w.b.scratch.key
}
