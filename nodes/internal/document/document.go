// Package document writes events as JSON for a store that has rules about
// names. Renaming never makes two fields one.
package document

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

const (
	// Stores refuse what nests deeper than this, so it is copied as it is.
	maxDepth = 32
	// The names that a Writer remembers are forgotten past this many bytes.
	maxRemembered = 1 << 20
	// A numbered name keeps this many bytes, to stay within a store's limit.
	maxStem = 280
)

// Rules say what a store takes.
type Rules struct {
	// Rename returns the name that the store takes in place of this one, and
	// leaves such a name as it is. Its answers are remembered.
	Rename func(name string) string
	// Reserved, if not nil, lists names that may not stand at the top level.
	// They gain a leading underscore there.
	Reserved map[string]bool
	// IgnoresCase says that names differing only in case are the same.
	IgnoresCase bool
	// OmitNull leaves out fields whose value is null.
	OmitNull bool
	// Scalar, if not nil, may append another form of a value that is no object
	// or array, and says whether it did. The name is the nearest field's. A
	// nested string's text still has its escapes.
	Scalar func(dst, name []byte, kind event.Kind, text []byte) ([]byte, bool)
}

// A Writer applies Rules, for one goroutine.
type Writer struct {
	// Metadata has @metadata written like any other field. Set it before Start.
	Metadata bool

	rules   Rules
	table   event.Batch // only its keys are used: a set of names that allocates nothing
	names   []name      // by key in table
	keys    []event.Key // in table, by the batch's key
	plain   bool        // the rules change nothing at the top level of this batch
	members []member    // of the objects being written, outermost first
	object  int         // counts objects, so that their marks need no clearing
	spare   []byte      // for making a name
}

// A rank says who keeps a name that several fields of one object want.
type rank uint8

const (
	rankOwn rank = iota // @timestamp and @source, which mean the same in every row
	rankExact
	rankOtherCase
	rankRenamed
)

type name struct {
	resolved bool
	reserved bool
	metadata bool
	rank     rank
	quoted   []byte    // `"legal name":`
	legal    event.Key // the name in the store
	slot     event.Key // the same for all names that the store cannot tell apart

	seenIn, seenAt int // the last object with this name, and where in it
	takenIn, takes int // as a slot: the last object that wanted it, and how often
}

type member struct {
	key    event.Key
	quoted []byte
	kind   event.Kind
	value  []byte
	isJSON bool // or else a string's bare text
}

// NewWriter returns a Writer.
func NewWriter(rules Rules) *Writer { return &Writer{rules: rules} }

// Start prepares for the events of b, which it only reads.
func (w *Writer) Start(b *event.Batch) {
	if w.table.Size() > maxRemembered {
		*w = Writer{Metadata: w.Metadata, rules: w.rules}
	}
	w.keys = w.keys[:0]
	w.plain = !w.rules.IgnoresCase && !w.rules.OmitNull && w.rules.Scalar == nil
	for k := range b.Keys() {
		key := w.resolve(b.KeyName(event.Key(k)))
		w.keys = append(w.keys, key)
		w.plain = w.plain && w.names[key].legal == key && !w.names[key].reserved && !w.omits(key)
	}
}

// Append appends an event of the batch given to Start, as one line of JSON with
// no newline.
func (w *Writer) Append(dst []byte, e event.Event) []byte {
	if w.plain && !slices.ContainsFunc(e.Fields(), isNested) {
		return e.AppendJSON(dst)
	}
	w.object++
	for _, f := range e.Fields() {
		if key := w.keys[f.Key]; !w.omits(key) {
			w.add(member{key: key, kind: f.Value.Kind, value: e.Batch().Bytes(f.Value)})
		}
	}
	return w.appendMembers(dst, 0, 0)
}

// omits reports whether a top-level field is left out.
func (w *Writer) omits(k event.Key) bool { return w.names[k].metadata && !w.Metadata }

func isNested(f event.Field) bool { return f.Value.Kind == event.Object || f.Value.Kind == event.Array }

func (w *Writer) intern(text []byte) event.Key {
	k := w.table.KeyOf(text)
	if int(k) == len(w.names) {
		w.names = append(w.names, name{})
	}
	return k
}

// resolve returns the key of a name whose legal form is worked out.
func (w *Writer) resolve(text []byte) event.Key {
	k := w.intern(text)
	if w.names[k].resolved {
		return k
	}
	original := string(w.table.KeyName(k))
	legalText := []byte(w.rules.Rename(original))
	legal := w.intern(legalText)
	slot := legal
	if w.rules.IgnoresCase {
		slot = w.intern(bytes.ToLower(legalText))
	}
	n := &w.names[k]
	n.resolved, n.reserved, n.legal, n.slot = true, w.rules.Reserved[string(legalText)], legal, slot
	n.metadata = wellknown.IsMetadata(w.table.KeyName(k))
	n.quoted = append(event.AppendQuoted(nil, legalText), ':')
	switch {
	case original == event.Timestamp.String(), original == event.Source.String():
		n.rank = rankOwn
	case k != legal || n.reserved:
		n.rank = rankRenamed
	case k != slot:
		n.rank = rankOtherCase
	default:
		n.rank = rankExact
	}
	return k
}

// add notes a member of the current object. Of two equal keys the last wins.
func (w *Writer) add(m member) {
	n := &w.names[m.key]
	if n.seenIn == w.object {
		w.members[n.seenAt] = m
		return
	}
	n.seenIn, n.seenAt = w.object, len(w.members)
	w.members = append(w.members, m)
}

// appendMembers appends the object that starts at members[first], and pops it.
func (w *Writer) appendMembers(dst []byte, first, depth int) []byte {
	w.giveNames(w.members[first:], depth == 0)
	dst = append(dst, '{')
	for i := first; i < len(w.members); i++ {
		if m := w.members[i]; m.kind != event.Null || !w.rules.OmitNull {
			dst = append(w.appendValue(append(dst, m.quoted...), m, depth+1), ',')
		}
	}
	w.members = w.members[:first]
	return event.CloseJSON(dst, '}')
}

func (w *Writer) giveNames(members []member, top bool) {
	for r, left := rankOwn, len(members); left > 0; r++ {
		for i := range members {
			if m := &members[i]; w.names[m.key].rank == r {
				m.quoted = w.take(m.key, top)
				left--
			}
		}
	}
}

// take returns k's legal name, numbered if the current object has it already.
func (w *Writer) take(k event.Key, top bool) []byte {
	if top && w.names[k].reserved {
		w.spare = append(append(w.spare[:0], '_'), w.table.KeyName(w.names[k].legal)...)
		k = w.resolve(w.spare)
	}
	for wanted := k; ; {
		if slot := &w.names[w.names[k].slot]; slot.takenIn != w.object {
			slot.takenIn, slot.takes = w.object, 1
			return w.names[k].quoted
		}
		slot := &w.names[w.names[wanted].slot]
		slot.takes++
		stem := w.table.KeyName(w.names[wanted].legal)
		w.spare = append(append(w.spare[:0], stem[:min(len(stem), maxStem)]...), '_')
		w.spare = strconv.AppendInt(w.spare, int64(slot.takes), 10)
		k = w.resolve(w.spare)
	}
}

func (w *Writer) appendValue(dst []byte, m member, depth int) []byte {
	switch {
	case depth > maxDepth:
	case m.kind == event.Object:
		w.object++
		first := len(w.members)
		for text, item := range event.Members(m.value) {
			w.add(member{key: w.resolve(text), kind: item.Kind, value: item.JSON, isJSON: true})
		}
		return w.appendMembers(dst, first, depth)
	case m.kind == event.Array:
		dst = append(dst, '[')
		for item := range event.Elements(m.value) {
			dst = append(w.appendValue(dst, member{key: m.key, kind: item.Kind, value: item.JSON, isJSON: true}, depth+1), ',')
		}
		return event.CloseJSON(dst, ']')
	case w.rules.Scalar != nil:
		text := m.value
		if m.isJSON && m.kind == event.String {
			text = text[1 : len(text)-1]
		}
		if longer, done := w.rules.Scalar(dst, w.table.KeyName(m.key), m.kind, text); done {
			return longer
		}
	}
	if m.isJSON {
		return append(dst, m.value...)
	}
	return event.AppendJSONValue(dst, m.kind, m.value)
}
