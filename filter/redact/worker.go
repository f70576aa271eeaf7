package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	stdhash "hash"
	"maps"
	"slices"

	"github.com/skidway/skidway/event"
)

// A Worker applies a rule, for one goroutine. It remembers the secrets that it
// has seen from one Forget to the next, which is for one event.
type Worker struct {
	*Rule

	// For the batch.
	History
	batch        *event.Batch
	marks        marks
	keys         []keyClass // by Key
	senses       []keySense // by Key
	filler       event.Value
	plainKeys    []byte // their names, joined
	hasSecretKey bool
	cleared      int // the arena holds no secret up to here; -1 once it may

	// For the event.
	long      secrets
	short     secrets  // adopted ones, hidden only as whole words
	tooShort  [][]byte // found, but not looked for elsewhere
	store     []byte
	hashes    Hashes
	stretches []stretch
	label     sense // what its labels say, once labelRead
	labelRead bool
	dirty     []finding

	// Room to work in.
	spans               []span
	likely              []*finder
	layers              [mostLayers]layer
	raw                 layer
	path, name          folded
	members, unlabelled []member
	out, json           []byte
	mac                 stdhash.Hash
	sum                 [sha256.Size]byte
}

// A Hash is what the hash action puts in a value's place.
type Hash = [hashSize]byte

// Hashes is a set of them.
type Hashes = map[Hash]bool

// A History keeps a value from being hashed twice, when an event is redacted
// ahead of a rule and then meets it after all. Either set may be nil.
type History struct {
	Given Hashes // these are left as they are
	Made  Hashes // new ones are added here
}

type keyClass uint8

const (
	plainKey  keyClass = iota
	ownKey             // Skidway gives it a meaning, so it is never changed
	namedKey           // its value is a secret, if the name's sense covers it
	valueKey           // its value is a secret, if a label beside it says so
	secretKey          // it holds a secret itself
)

// A keySense is what a key of the batch says about values.
type keySense struct {
	sense   sense
	isLabel bool
}

// A finding is a field in which learn found something.
type finding struct {
	field int
	whole bool // the value is a secret as a whole
}

var ownKeys = []event.Name{event.Message, event.FullMessage, event.PipelineOutput, event.Tags, event.Timestamp, event.Source}

// NewWorker returns a Worker, which must be given a batch with Begin.
func (r *Rule) NewWorker() *Worker {
	w := &Worker{Rule: r, short: secrets{wholeWords: true}}
	if r.action == hash {
		w.mac, w.hashes = hmac.New(sha256.New, r.key), Hashes{}
	}
	return w
}

// Begin turns to the events of b.
func (w *Worker) Begin(b *event.Batch) {
	w.batch, w.keys, w.filler, w.History = b, w.keys[:0], event.Value{}, History{}
	w.senses, w.plainKeys, w.hasSecretKey = w.senses[:0], w.plainKeys[:0], false
	w.marks.reset()
	w.cleared = 0
	if w.names.search != nil {
		w.cleared = -1
	}
}

// batchIsClear reports whether no value of the batch can hold a secret. For a
// rule that looks only for rare shapes, one search of the arena nearly always
// shows that.
func (w *Worker) batchIsClear() bool {
	arena := w.batch.Arena()
	if w.cleared >= 0 && w.cleared < len(arena) {
		fresh := arena[w.cleared:]
		w.marks.scan(arena, w.emails)
		w.cleared = len(arena)
		if len(w.marks.bits) > 0 || slices.ContainsFunc(w.finders, func(f *finder) bool { return f.mayBeIn(fresh) }) {
			w.cleared = -1
		}
	}
	return w.cleared >= 0
}

// Forget turns to another event.
func (w *Worker) Forget() {
	w.long.reset()
	w.short.reset()
	w.tooShort, w.store = w.tooShort[:0], w.store[:0]
	const quickToClear = 64
	if n := len(w.hashes); n > quickToClear {
		w.hashes = Hashes{}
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
	w.History = from.History
}

// Adopt takes over the secrets that another worker found in a later form of e.
// Those that e gives no other clue to are hidden however short they are.
func (w *Worker) Adopt(from *Worker, e event.Event) {
	w.Inherit(from)
	if len(from.tooShort) == 0 {
		return
	}
	w.learn(e)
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
		w.path.truncate(0)
		w.path.add(name)
		says := keySense{w.names.senseOfKey(&w.path, 0), lastWordIs(&w.path, labelWords)}
		switch {
		case says.sense == always:
			class = namedKey
		case slices.ContainsFunc(ownKeys, func(own event.Name) bool { return own.String() == string(name) }):
			class = ownKey
		case len(w.find(name, query{marked: true, fresh: true})) > 0:
			class, w.hasSecretKey = secretKey, true
		case says.sense > hint:
			class = namedKey
		case w.names.search != nil && lastWordIs(&w.path, valueWords):
			class = valueKey
		}
		if class != ownKey && class != secretKey && says.sense != always && len(w.plainKeys) <= fewKeyBytes {
			w.plainKeys = append(append(w.plainKeys, name...), 0)
		}
		w.keys, w.senses = append(w.keys, class), append(w.senses, says)
	}
}

// LearnLost finds the secrets in the values that e had before and has no more.
// A later Hide hides them wherever else they stand.
func (w *Worker) LearnLost(before []event.Field, e event.Event) {
	now := e.Fields()
	w.labelRead = false
	for _, f := range before {
		if len(now) > 0 && now[0] == f {
			now = now[1:]
			continue
		}
		if len(now) > 0 && (now[0].Key == f.Key || now[0].Value == f.Value) {
			now = now[1:]
		}
		w.classify()
		w.marks.scan(w.batch.Arena(), w.emails)
		w.learnField(f, before, w.marks.near(f.Value))
	}
}

// learn finds e's secrets and changes nothing.
func (w *Worker) learn(e event.Event) {
	w.dirty, w.stretches = w.dirty[:0], w.stretches[:0]
	if len(w.long.list)+len(w.short.list) == 0 && w.batchIsClear() {
		return
	}
	b := w.batch
	if len(w.keys) < b.Keys() {
		w.classify()
	}
	fields := e.Fields()
	w.labelRead = false
	for i := 0; i < len(fields); {
		s := w.stretchAt(fields, i)
		if s.bytes.Off+s.bytes.Len > w.marks.scanned {
			w.marks.scan(b.Arena(), w.emails)
		}
		s.marked = w.marks.near(s.bytes)
		w.stretches = append(w.stretches, s)
		suspect := !s.plain || s.marked || w.names.mayBeIn(b.Bytes(s.bytes))
		if !suspect && (len(w.finders) == 0 || !w.pickFinders(b.Bytes(s.bytes))) {
			i = s.end
		}
		for ; i < s.end; i++ {
			v := fields[i].Value
			if !suspect && len(findShapes(w.likely, w.spans[:0], b.Bytes(v))) == 0 {
				continue
			}
			if found, whole := w.learnField(fields[i], fields, s.marked && w.marks.near(v)); found {
				w.dirty = append(w.dirty, finding{i, whole})
			}
		}
	}
}

// pickFinders sets w.likely to those that may find something in a part of text.
func (w *Worker) pickFinders(text []byte) bool {
	w.likely = w.likely[:0]
	for _, f := range w.finders {
		if len(text) >= f.shortest && f.mayBeIn(text) {
			w.likely = append(w.likely, f)
		}
	}
	return len(w.likely) > 0
}

// A stretch is a run of fields whose values lie close together, as those parsed
// from one record do. One search of it nearly always clears them all.
type stretch struct {
	end    int         // the field after its last
	bytes  event.Value // from its first value to its last
	plain  bool        // else it is one field, nested or with a telling key
	marked bool
}

func (w *Worker) stretchAt(fields []event.Field, first int) stretch {
	const widestGap = 48
	start, keys := fields[first].Value.Off, w.keys
	i, end := first, start
	for ; i < len(fields); i++ {
		f := &fields[i]
		if f.Value.Off-end > widestGap || keys[f.Key] >= namedKey || f.Value.Kind >= event.Object {
			break
		}
		end = f.Value.Off + f.Value.Len
	}
	if i == first {
		return stretch{end: i + 1, bytes: fields[i].Value}
	}
	return stretch{end: i, bytes: event.Value{Off: start, Len: end - start}, plain: true}
}

// learnField finds the secrets in f, which is one of fields.
func (w *Worker) learnField(f event.Field, fields []event.Field, marked bool) (found, whole bool) {
	value, key, class := w.batch.Bytes(f.Value), w.batch.KeyName(f.Key), w.keys[f.Key]
	inKey := class == secretKey && w.learnText(key, nil, true)
	if class >= namedKey {
		named := w.senses[f.Key].sense
		if class == valueKey {
			named = w.labelAmong(fields)
		}
		if named == always || w.covers(named, f.Value.Kind, value) && !isWorkingDirectory(key, value) {
			w.rememberValue(f.Value.Kind, value, marked)
			return true, true
		}
	}
	if f.Value.Kind >= event.Object {
		return w.learnNested(key, value, marked) || inKey, false
	}
	return f.Value.Kind <= event.Number && w.learnText(value, key, marked) || inKey, false
}

// labelAmong returns what the labels among an event's fields say about the value beside them.
func (w *Worker) labelAmong(fields []event.Field) sense {
	if !w.labelRead {
		w.label, w.labelRead = harmless, true
		for _, f := range fields {
			if w.senses[f.Key].isLabel && f.Value.Kind == event.String {
				w.label = max(w.label, w.senseOfLabel(w.batch.Bytes(f.Value)))
			}
		}
	}
	return w.label
}
