package redact

import (
	"slices"
	"strconv"

	"github.com/skidway/skidway/event"
)

// Hide hides e's secrets, and reports whether that changed it.
func (w *Worker) Hide(e event.Event) (changed bool) {
	w.learn(e)
	if len(w.dirty)+len(w.long.list)+len(w.short.list) == 0 {
		return false
	}
	fields, dirty, first := e.Fields(), w.dirty, 0
	for _, s := range w.stretches {
		if !s.plain || s.marked || len(dirty) > 0 && dirty[0].field < s.end || w.mayEcho(w.batch.Bytes(s.bytes)) {
			for i := first; i < s.end; i++ {
				was := fields[i].Value
				q := query{marked: s.marked && w.marks.near(was), fresh: len(dirty) > 0 && dirty[0].field == i, echoes: true}
				if isWhole := q.fresh && dirty[0].whole; isWhole && w.action == remove {
					fields[i].Key = removedKey
				} else if isWhole {
					fields[i].Value = w.replacementFor(was)
				} else if q.fresh || q.marked || w.mayEcho(w.batch.Bytes(was)) {
					fields[i].Value = w.hideValue(fields[i], q)
				}
				if q.fresh {
					dirty = dirty[1:]
				}
				changed = changed || fields[i].Value != was
			}
		}
		first = s.end
	}
	if w.action == remove {
		e.Truncate(len(slices.DeleteFunc(fields, func(f event.Field) bool { return f.Key == removedKey })))
	}
	return w.hideKeys(e.Fields()) || changed || len(e.Fields()) < len(fields)
}

// removedKey stands, during Hide, for the key of a field that is to be removed.
const removedKey = ^event.Key(0)

// fewKeyBytes bounds the search that clears all of a batch's keys at once.
const fewKeyBytes = 512

func (w *Worker) hideKeys(fields []event.Field) (changed bool) {
	if !w.hasSecretKey && len(w.plainKeys) <= fewKeyBytes && !w.mayEcho(w.plainKeys) {
		return false
	}
	var taken keyNames
	for i, f := range fields {
		if class := w.keys[f.Key]; class != secretKey && (class == ownKey || w.senses[f.Key].sense == always || !w.mayEcho(w.batch.KeyName(f.Key))) {
			continue
		}
		if hidden, ok := w.hideText(w.batch.KeyName(f.Key), query{marked: true, fresh: true, echoes: true}); ok {
			if taken == nil {
				taken = keysOf(w.batch, fields)
			}
			fields[i].Key, changed = w.batch.KeyOf(taken.unique(hidden)), true
		}
	}
	return changed
}

func (w *Worker) mayEcho(text []byte) bool {
	return w.long.mayBeIn(text) || len(w.short.list) > 0 && w.short.mayBeIn(text)
}

func (w *Worker) replacementFor(v event.Value) event.Value {
	b := w.batch
	switch value := b.Bytes(v); {
	case v.Kind == event.String && len(value) > 0 && w.isReplacement(value, 0, len(value)):
		return v
	case w.action == hash:
		return b.Commit(event.String, w.appendReplacement(b.Arena(), value))
	case w.filler.Len == 0:
		w.filler = b.Put(event.String, w.with)
	}
	return w.filler
}

func (w *Worker) hideValue(f event.Field, q query) event.Value {
	v := f.Value
	q.key = w.batch.KeyName(f.Key)
	switch {
	case v.Kind >= event.Object:
		if hidden, ok := w.hideNested(q.key, w.batch.Bytes(v), q); ok {
			return w.batch.Put(v.Kind, hidden)
		}
	case v.Kind <= event.Number:
		if hidden, ok := w.hideText(w.batch.Bytes(v), q); ok {
			return w.batch.Put(event.String, hidden)
		}
	}
	return v
}

// keyNames counts the keys in use, so that two keys never become one by being
// hidden.
type keyNames map[string]int

func keysOf(b *event.Batch, fields []event.Field) keyNames {
	names := keyNames{}
	for _, f := range fields {
		names[string(b.KeyName(f.Key))] = 1
	}
	return names
}

// unique returns name, or name#2 and so on.
func (k keyNames) unique(name []byte) []byte {
	// Keys are made valid UTF-8, which may be all that tells two apart.
	base := string([]rune(string(name)))
	unique := base
	for k[unique] > 0 {
		k[base]++
		unique = base + "#" + strconv.Itoa(k[base])
	}
	k[unique] = 1
	return []byte(unique)
}
