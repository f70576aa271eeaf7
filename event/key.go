package event

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A Key stands for a field name within one batch.
type Key uint32

// A Name is a field name prepared so that any batch finds its Key at once.
type Name struct{ *name }

type name struct {
	text []byte
	hash uint32
	slot int
}

var (
	seed  = maphash.MakeSeed()
	names = struct {
		sync.Mutex
		byText map[string]Name
	}{byText: map[string]Name{}}
)

// The fields that Skidway itself gives meaning to.
var (
	Message        = NameOf("message")
	FullMessage    = NameOf("full_message")
	PipelineOutput = NameOf("pipeline_output")
	Tags           = NameOf("tags")
	Timestamp      = NameOf("@timestamp")
	Source         = NameOf("@source")
	// Metadata is scratch space for rules, which most outputs leave out.
	Metadata = NameOf("@metadata")
)

// NameOf prepares a name from the code or the configuration. Names are kept
// for ever, so those that come from data go through Batch.KeyOf instead.
func NameOf(text string) Name {
	text = strings.ToValidUTF8(text, replacement)
	names.Lock()
	defer names.Unlock()
	n, ok := names.byText[text]
	if !ok {
		n = Name{&name{[]byte(text), uint32(maphash.String(seed, text)), len(names.byText)}}
		names.byText[text] = n
	}
	return n
}

func (n Name) String() string { return string(n.text) }

// keyTable is a batch's dictionary of field names.
type keyTable struct {
	entries []keyEntry
	buckets []Key // open addressing; Key+1, or 0 for none
	named   []Key // by Name slot; Key+1, or 0 for not yet looked up
	first   Key   // the first key of the last JSON object parsed
	stamp   uint32
	dotted  bool // some key has a dot in it
	// heads has the headOf every key.
	heads [256]bool
}

type keyEntry struct {
	name   Value
	member Value // `,"name":`, ready for JSON
	hash   uint32
	next   Key    // the key that followed this one in the last JSON object parsed
	stamp  uint32 // with at: where Dedupe last saw this key
	at     uint32
}

func (t *keyTable) reset() {
	t.entries, t.buckets, t.first, t.stamp = t.entries[:0], t.buckets[:0], 0, 0
	t.dotted, t.heads = false, [256]bool{}
	clear(t.named)
}

// Key returns the batch's key for n, adding it if need be.
func (b *Batch) Key(n Name) Key {
	if named := b.keys.named; n.slot < len(named) && named[n.slot] != 0 {
		return named[n.slot] - 1
	}
	return b.addName(n)
}

func (b *Batch) addName(n Name) Key {
	k := b.KeyOf(n.text)
	if missing := n.slot + 1 - len(b.keys.named); missing > 0 {
		b.keys.named = append(b.keys.named, make([]Key, missing)...)
	}
	b.keys.named[n.slot] = k + 1
	return k
}

// Find returns the batch's key for n, if it has one. It only reads.
func (b *Batch) Find(n Name) (Key, bool) {
	if named := b.keys.named; n.slot < len(named) && named[n.slot] != 0 {
		return named[n.slot] - 1, true
	}
	return b.probe(n.text, n.hash)
}

// KeyOf returns the batch's key for a name that comes from data, adding it if
// need be.
func (b *Batch) KeyOf(text []byte) Key {
	hash := uint32(maphash.Bytes(seed, text))
	if k, ok := b.probe(text, hash); ok {
		return k
	}
	if !utf8.Valid(text) { // or two names could come out of JSON as one
		return b.KeyOf(bytes.ToValidUTF8(text, []byte(replacement)))
	}
	b.keys.dotted = b.keys.dotted || bytes.IndexByte(text, '.') >= 0
	b.keys.heads[headOf(text)] = true
	entry := keyEntry{hash: hash}
	entry.member = b.Commit(String, append(AppendQuoted(append(b.arena, ','), text), ':'))
	entry.name = entry.member.Slice(2, int(entry.member.Len)-2)
	if int(entry.name.Len) != len(text) {
		entry.name = b.Put(String, text)
	}
	return b.keys.add(entry)
}

// headOf hashes a name up to its first dot, which every spelling of a nested name shares.
func headOf(name []byte) uint8 {
	head, _, _ := bytes.Cut(name, []byte("."))
	return uint8(maphash.Bytes(seed, head))
}

// KeyName returns the name that k stands for, and only reads.
func (b *Batch) KeyName(k Key) []byte { return b.Bytes(b.keys.entries[k].name) }

// Keys returns how many keys the batch has; they count up from 0. What is
// true of a name can thus be worked out once a batch.
func (b *Batch) Keys() int { return len(b.keys.entries) }

func (b *Batch) probe(text []byte, hash uint32) (Key, bool) {
	t := &b.keys
	if len(t.buckets) == 0 {
		return 0, false
	}
	mask := uint32(len(t.buckets) - 1)
	for i := hash & mask; t.buckets[i] != 0; i = (i + 1) & mask {
		k := t.buckets[i] - 1
		if e := &t.entries[k]; e.hash == hash && string(b.Bytes(e.name)) == string(text) {
			return k, true
		}
	}
	return 0, false
}

func (t *keyTable) add(entry keyEntry) Key {
	k := Key(len(t.entries))
	t.entries = append(t.entries, entry)
	from := k
	if 2*len(t.entries) > len(t.buckets) {
		size := max(64, 2*len(t.buckets))
		t.buckets = slices.Grow(t.buckets[:0], size)[:size]
		clear(t.buckets)
		from = 0
	}
	mask := uint32(len(t.buckets) - 1)
	for ; from <= k; from++ {
		i := t.entries[from].hash & mask
		for t.buckets[i] != 0 {
			i = (i + 1) & mask
		}
		t.buckets[i] = from + 1
	}
	return k
}
