package event

// Tags that Skidway itself adds.
const (
	TagParseFailure = "_parse_failure"
	TagTruncated    = "_truncated"
)

// An Event is a handle on one event of a batch: an ordered JSON-shaped object
// whose keys are distinct, and an id.
type Event struct {
	b *Batch
	i int
}

// Batch returns the batch that holds e's keys and values.
func (e Event) Batch() *Batch { return e.b }

// Index returns e's position in its batch.
func (e Event) Index() int { return e.i }

// ID returns e's id.
func (e Event) ID() ID { return e.b.rows[e.i].id }

// SetID changes e's id.
func (e Event) SetID(id ID) { e.b.rows[e.i].id = id }

// Origin is a number that stays with an event, and goes to its copies and
// parts, while it is in memory. An output uses it to tell which journaled
// event a pipeline's result came from.
func (e Event) Origin() int { return int(e.b.rows[e.i].origin) }

// SetOrigin changes e's origin.
func (e Event) SetOrigin(origin int) { e.b.rows[e.i].origin = uint32(origin) }

// Fields returns e's fields. The batch's writer may change them in place,
// keeping keys distinct. The slice is stale once any event gains a field.
func (e Event) Fields() []Field {
	r := &e.b.rows[e.i]
	return e.b.fields[r.first : r.first+r.count : r.first+r.count]
}

// Truncate removes all but the first n fields.
func (e Event) Truncate(n int) {
	r := &e.b.rows[e.i]
	if int(r.first+r.count) == len(e.b.fields) {
		e.b.fields = e.b.fields[:int(r.first)+n]
	}
	r.count = uint32(n)
}

// Append adds a field without looking for its key. A caller that cannot rule
// out a repeat calls Dedupe when it has added all.
func (e Event) Append(k Key, v Value) {
	b := e.b
	r := &b.rows[e.i]
	if int(r.first+r.count) != len(b.fields) { // only the last window can grow
		first := len(b.fields)
		b.fields = append(b.fields, b.fields[r.first:r.first+r.count]...)
		r.first = uint32(first)
	}
	b.fields = append(b.fields, Field{k, v})
	r.count++
}

// AppendName is Append for a Name. It is what parsers spend their time on, so
// the usual case calls nothing.
func (e Event) AppendName(n Name, v Value) {
	b := e.b
	r, named, end := &b.rows[e.i], b.keys.named, len(b.fields)
	if uint(n.slot) >= uint(len(named)) || named[n.slot] == 0 || int(r.first+r.count) != end || end == cap(b.fields) {
		e.Append(b.Key(n), v)
		return
	}
	b.fields = b.fields[:end+1]
	b.fields[end] = Field{named[n.slot] - 1, v}
	r.count++
}

// Dedupe leaves each key once, in its first place with its last value.
func (e Event) Dedupe() {
	t := &e.b.keys
	t.stamp++
	fields, kept := e.Fields(), 0
	for _, f := range fields {
		entry := &t.entries[f.Key]
		if entry.stamp != t.stamp {
			entry.stamp, entry.at = t.stamp, uint32(kept)
			kept++
		}
		fields[entry.at] = f
	}
	e.Truncate(kept)
}

// IndexOf returns the position of k in Fields, or -1. It only reads.
func (e Event) IndexOf(k Key) int {
	fields := e.Fields()
	for i := range fields {
		if fields[i].Key == k {
			return i
		}
	}
	return -1
}

// Get returns the value of the field called n, and only reads.
func (e Event) Get(n Name) (Value, bool) {
	if k, ok := e.b.Find(n); ok {
		for _, f := range e.Fields() {
			if f.Key == k {
				return f.Value, true
			}
		}
	}
	return Value{}, false
}

// Text returns the bytes of the field called n, or nil. It only reads.
func (e Event) Text(n Name) []byte {
	if v, ok := e.Get(n); ok {
		return e.b.Bytes(v)
	}
	return nil
}

// Set replaces the value of the field called n, or adds the field.
func (e Event) Set(n Name, v Value) { e.SetKey(e.b.Key(n), v) }

// SetKey is Set for a key.
func (e Event) SetKey(k Key, v Value) {
	if i := e.IndexOf(k); i >= 0 {
		e.Fields()[i].Value = v
	} else {
		e.Append(k, v)
	}
}

// Delete removes the field called n, if there is one.
func (e Event) Delete(n Name) {
	if k, ok := e.b.Find(n); ok {
		if i := e.IndexOf(k); i >= 0 {
			e.DeleteAt(i)
		}
	}
}

// DeleteAt removes field i.
func (e Event) DeleteAt(i int) {
	fields := e.Fields()
	copy(fields[i:], fields[i+1:])
	e.Truncate(len(fields) - 1)
}
