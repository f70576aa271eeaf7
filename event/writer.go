package event

import (
	"slices"
	"strings"
)

// Absent stands in a Writer's values for a field that is to be left alone.
var Absent = Value{Kind: Null}

// A Writer sets a fixed list of fields as Ref.Set would, one after another, but
// reads and copies each object once however many of them lie inside it. It is
// safe for concurrent use.
type Writer struct {
	steps []writeStep
}

// A writeStep sets one field, or several that cannot affect each other.
type writeStep struct {
	refs  []Ref
	first int // the position of refs[0] in the Writer's list
	// tree is nil where setting the fields one by one is as quick.
	tree *writeTree
}

// NewWriter prepares to set fields.
func NewWriter(fields ...Ref) *Writer {
	w := &Writer{}
	// The paths that the last step sets, and those of the objects that hold them.
	var set, holders map[string]bool
	for i, field := range fields {
		overlaps := holders[field.Path()] || slices.ContainsFunc(dottedPrefixes(field.Path()), func(p string) bool { return set[p] })
		if i == 0 || overlaps || field.isWrittenAlone() || fields[i-1].isWrittenAlone() {
			w.steps = append(w.steps, writeStep{first: i})
			set, holders = map[string]bool{}, map[string]bool{}
		}
		step := &w.steps[len(w.steps)-1]
		step.refs, set[field.Path()] = append(step.refs, field), true
		for _, prefix := range dottedPrefixes(field.Path()) {
			holders[prefix] = true
		}
		if len(field.Parts()) > 1 && !field.isWrittenAlone() {
			step.tree = &writeTree{}
		}
	}
	for _, step := range w.steps {
		for i := 0; step.tree != nil && i < len(step.refs); i++ {
			step.tree.addPath(step.refs[i].Parts(), step.first+i)
		}
	}
	return w
}

// dottedPrefixes returns "a", "a.b" and "a.b.c" for "a.b.c".
func dottedPrefixes(path string) (all []string) {
	for i := range len(path) {
		if path[i] == '.' {
			all = append(all, path[:i])
		}
	}
	return append(all, path)
}

// isWrittenAlone is true of tags, which may be added to, and where only an event
// can tell which other names mean the same value, as for "@a" and "list.-1".
func (r Ref) isWrittenAlone() bool {
	return r.plain == Tags || r.writable > 1 || slices.ContainsFunc(r.Parts(), func(part string) bool { return strings.HasPrefix(part, "-") })
}

// Set gives each field the value at its position in values, unless that is Absent.
func (w *Writer) Set(e Event, values []Value) { w.write(e, values, false) }

// Add is Set, except that a value for tags is added to the tags that e has.
func (w *Writer) Add(e Event, values []Value) { w.write(e, values, true) }

func (w *Writer) write(e Event, values []Value, addsTags bool) {
	for i := range w.steps {
		step := &w.steps[i]
		if step.tree != nil {
			step.tree.write(e, values)
			continue
		}
		for j := range step.refs {
			switch field, v := &step.refs[j], values[step.first+j]; {
			case v == Absent:
			case addsTags && field.plain == Tags:
				e.AddTags(v)
			case field.plain.name != nil:
				e.SetKey(e.b.Key(field.plain), v)
			default:
				field.Set(e, v)
			}
		}
	}
}
