package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	stdhash "hash"
	"maps"
	"slices"
	"strconv"

	"github.com/skidway/skidway/event"
)

// A Worker applies a rule, for one goroutine. It remembers the secrets that it
// has seen from one Forget to the next, which is for one event.
type Worker struct {
	*Rule

	// For the batch.
	batch  *event.Batch
	marks  marks
	keys   []keyClass // by Key
	filler event.Value

	// For the event.
	long     secrets
	short    secrets  // adopted ones, hidden only as whole words
	tooShort [][]byte // found, but not looked for elsewhere
	store    []byte
	hashes   map[[hashSize]byte]bool
	dirty    []int // the fields in which Learn found something

	// Room to work in.
	spans            []span
	layers           [mostLayers]layer
	path             path
	out, json, lower []byte
	mac              stdhash.Hash
	sum              [sha256.Size]byte
}

type keyClass uint8

const (
	plainKey  keyClass = iota
	namedKey           // its value is a secret
	secretKey          // it holds a secret itself
	ownKey             // Skidway gives it a meaning, so it is never changed
)

var ownKeys = []event.Name{event.Message, event.FullMessage, event.PipelineOutput, event.Tags, event.Timestamp, event.Source}

// NewWorker returns a Worker, which must be given a batch with Begin.
func (r *Rule) NewWorker() *Worker {
	w := &Worker{Rule: r, short: secrets{wholeWords: true}}
	if r.action == hash {
		w.mac, w.hashes = hmac.New(sha256.New, r.key), map[[hashSize]byte]bool{}
	}
	return w
}

// Begin turns to the events of b.
func (w *Worker) Begin(b *event.Batch) {
	w.batch, w.keys, w.filler = b, w.keys[:0], event.Value{}
	w.marks.reset()
}

// Forget turns to another event.
func (w *Worker) Forget() {
	w.long.reset()
	w.short.reset()
	w.tooShort, w.store = w.tooShort[:0], w.store[:0]
	const quickToClear = 64
	if n := len(w.hashes); n > quickToClear {
		w.hashes = map[[hashSize]byte]bool{}
	} else if n > 0 {
		clear(w.hashes)
	}
}

// Inherit takes over what another worker knows of the event that this one's is
// a copy of.
func (w *Worker) Inherit(from *Worker) {
	for _, value := range from.long.list {
		w.long.add(w.keep(value))
	}
	maps.Copy(w.hashes, from.hashes)
}

// Adopt takes over the secrets that another worker found in a later form of e.
// Those that e gives no other clue to are hidden however short they are.
func (w *Worker) Adopt(from *Worker, e event.Event) {
	if w.Inherit(from); len(from.tooShort) == 0 {
		return
	}
	w.Learn(e)
	evident := map[string]bool{}
	for _, value := range w.tooShort {
		evident[string(value)] = true
	}
	for _, value := range from.tooShort {
		if !evident[string(value)] {
			w.short.add(w.keep(value))
		}
	}
}

// classify brings w.keys up to date with the batch.
func (w *Worker) classify() {
	for k := len(w.keys); k < w.batch.Keys(); k++ {
		name, class := w.batch.KeyName(event.Key(k)), plainKey
		switch w.path.start(name); {
		case w.names.matchKey(w.path.text, w.path.text):
			class = namedKey
		case slices.ContainsFunc(ownKeys, func(own event.Name) bool { return own.String() == string(name) }):
			class = ownKey
		case len(w.find(name, query{marked: true, fresh: true})) > 0:
			class = secretKey
		}
		w.keys = append(w.keys, class)
	}
}

// Learn finds e's secrets and changes nothing. A later Hide hides them wherever
// they stand, even if the fields that they came from are gone by then.
func (w *Worker) Learn(e event.Event) {
	b := w.batch
	if len(w.keys) < b.Keys() {
		w.classify()
	}
	w.dirty = w.dirty[:0]
	for i, f := range e.Fields() {
		if f.Value.Off+f.Value.Len > w.marks.scanned {
			w.marks.scan(b.Arena(), w.emails)
		}
		marked := len(w.marks.bits) > 0 && w.marks.near(f.Value)
		if class := w.keys[f.Key]; (class == plainKey || class == ownKey) && f.Value.Kind < event.Object && !marked {
			// Nearly every field ends here.
			if int(f.Value.Len) < w.shortest || len(w.findDescribed(w.spans[:0], b.Bytes(f.Value))) == 0 {
				continue
			}
		}
		if w.learnField(f, marked) {
			w.dirty = append(w.dirty, i)
		}
	}
}

func (w *Worker) learnField(f event.Field, marked bool) bool {
	value, class := w.batch.Bytes(f.Value), w.keys[f.Key]
	inKey := class == secretKey && w.learnText(w.batch.KeyName(f.Key), true)
	switch {
	case class == namedKey:
		w.rememberValue(f.Value.Kind, value, marked)
		return true
	case f.Value.Kind >= event.Object:
		return w.learnNested(w.batch.KeyName(f.Key), value, marked) || inKey
	}
	return f.Value.Kind <= event.Number && w.learnText(value, marked) || inKey
}

// Hide hides e's secrets, and reports whether that changed it.
func (w *Worker) Hide(e event.Event) (changed bool) {
	if w.Learn(e); len(w.dirty)+len(w.long.list)+len(w.short.list) == 0 {
		return false
	}
	b, fields, dirty, kept := w.batch, e.Fields(), w.dirty, 0
	var taken keyNames
	for i, f := range fields {
		q := query{marked: len(w.marks.bits) > 0 && w.marks.near(f.Value), echoes: true}
		if q.fresh = len(dirty) > 0 && dirty[0] == i; q.fresh {
			dirty = dirty[1:]
		}
		class, name, was := w.keys[f.Key], b.KeyName(f.Key), f
		switch {
		case class == namedKey && w.action == remove:
			changed = true
			continue
		case class == namedKey:
			f.Value = w.replacementFor(f.Value)
		case q.fresh || q.marked || w.mayEcho(b.Bytes(f.Value)):
			f.Value = w.hideValue(name, f.Value, q)
		}
		if class == secretKey || class == plainKey && w.mayEcho(name) {
			if hidden, ok := w.hideText(name, query{marked: true, fresh: true, echoes: true}); ok {
				if taken == nil {
					taken = keysOf(b, fields)
				}
				f.Key = b.KeyOf(taken.unique(hidden))
			}
		}
		fields[kept], changed = f, changed || f != was
		kept++
	}
	e.Truncate(kept)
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

func (w *Worker) hideValue(name []byte, v event.Value, q query) event.Value {
	if v.Kind >= event.Object {
		if hidden, ok := w.hideNested(name, w.batch.Bytes(v), q); ok {
			return w.batch.Put(v.Kind, hidden)
		}
	} else if v.Kind <= event.Number {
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
