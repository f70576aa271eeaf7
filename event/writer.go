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
		if i == 0 || overlaps || field.dependsOnEvent() || fields[i-1].dependsOnEvent() {
			w.steps = append(w.steps, writeStep{first: i})
			set, holders = map[string]bool{}, map[string]bool{}
		}
		step := &w.steps[len(w.steps)-1]
		step.refs, set[field.Path()] = append(step.refs, field), true
		for _, prefix := range dottedPrefixes(field.Path()) {
			holders[prefix] = true
		}
		if len(field.Parts()) > 1 && !field.dependsOnEvent() {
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

// dependsOnEvent reports whether only an event can tell which other names mean
// the same value, as for "@a" and for "list.-1".
func (r Ref) dependsOnEvent() bool {
	return r.writable > 1 || slices.ContainsFunc(r.Parts(), func(part string) bool { return strings.HasPrefix(part, "-") })
}

// Set gives each field the value at its position in values, unless that is Absent.
func (w *Writer) Set(e Event, values []Value) {
	for i := range w.steps {
		step := &w.steps[i]
		if step.tree != nil {
			step.tree.write(e, values)
			continue
		}
		for j := range step.refs {
			if v := values[step.first+j]; v != Absent {
				step.refs[j].Set(e, v)
			}
		}
	}
}
