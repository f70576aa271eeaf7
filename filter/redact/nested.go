package redact

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// A path is the keys that lead to a nested value, in lower case, with dots.
type path struct {
	text   []byte
	levels []level
}

type level struct{ depth, start int }

func (p *path) start(field []byte) { p.text, p.levels = appendLower(p.text[:0], field), p.levels[:0] }

// enter moves to a key, and returns it in lower case.
func (p *path) enter(key []byte, depth int) []byte {
	for n := len(p.levels); n > 0 && p.levels[n-1].depth >= depth; n-- {
		p.text, p.levels = p.text[:p.levels[n-1].start], p.levels[:n-1]
	}
	start := len(p.text)
	p.text, p.levels = appendLower(append(p.text, '.'), key), append(p.levels, level{depth, start})
	return p.text[start+1:]
}

// isNamed reports whether leaf, the walk's next, is a key whose value is secret.
func (w *Worker) isNamed(leaf event.Leaf, text []byte) bool {
	if !leaf.IsKey || len(w.names.list) == 0 {
		return false
	}
	key := w.path.enter(text, leaf.Depth)
	return w.names.matchKey(w.path.text, key)
}

func (w *Worker) learnNested(field, nested []byte, marked bool) (found bool) {
	w.path.start(field)
	walk := event.Walk(nested)
	for leaf, more := walk.Next(); more; leaf, more = walk.Next() {
		if text := leaf.Text(); w.isNamed(leaf, text) {
			value := walk.Value()
			w.rememberValue(value.Kind, value.Text(), marked)
			found = true
		} else if leaf.Kind <= event.Number && (marked || len(text) >= w.shortest) {
			found = w.learnText(text, marked) || found
		}
	}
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
	w.path.start(field)
	walk := event.Walk(nested)
	for leaf, more := walk.Next(); more; leaf, more = walk.Next() {
		var hidden []byte
		var changed bool
		switch text := leaf.Text(); {
		case w.isNamed(leaf, text):
			key := leaf
			if leaf = walk.Value(); w.action == remove {
				out, copied = append(out, nested[copied:key.Start]...), leaf.End()
				if nested[copied] == ',' {
					copied++
				} else {
					out = bytes.TrimSuffix(out, []byte(","))
				}
			} else if text = leaf.Text(); len(text) == 0 || !w.isReplacement(text, 0, len(text)) {
				w.out = w.appendReplacement(w.out[:0], text)
				hidden, changed = w.out, true
			}
		case leaf.Kind <= event.Number:
			hidden, changed = w.hideText(text, q)
		}
		if changed && leaf.IsKey && w.action != hash { // hashes differ as their values did
			if taken == nil {
				taken = keysIn(nested)
			}
			hidden = taken.unique(hidden)
		}
		if changed {
			out, copied = event.AppendQuoted(append(out, nested[copied:leaf.Start]...), hidden), leaf.End()
		}
	}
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
