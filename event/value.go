package event

// A Kind is a JSON type.
type Kind uint8

// A String holds its text, unescaped and not always valid UTF-8. Every other
// kind holds valid, compact JSON.
const (
	String Kind = iota
	Number
	Bool
	Null
	Object
	Array
)

// A Value is a typed stretch of a batch's arena. Values may share bytes, so
// those bytes are never changed.
type Value struct {
	Off, Len uint32
	Kind     Kind
}

// Slice returns bytes i to j of v as a String, without copying.
func (v Value) Slice(i, j int) Value { return Value{v.Off + uint32(i), uint32(j - i), String} }

// As returns the same bytes as another kind.
func (v Value) As(kind Kind) Value { return Value{v.Off, v.Len, kind} }

// A Field is one key and value of an event.
type Field struct {
	Key   Key
	Value Value
}

// Bytes returns v's bytes, and only reads. They stay valid while the batch
// grows, until it is reset or released.
func (b *Batch) Bytes(v Value) []byte { return b.arena[v.Off : v.Off+v.Len : v.Off+v.Len] }

// Put copies data into the batch.
func (b *Batch) Put(kind Kind, data []byte) Value { return b.Commit(kind, append(b.arena, data...)) }

// PutString copies text into the batch as a String.
func (b *Batch) PutString(text string) Value { return b.Commit(String, append(b.arena, text...)) }

// Arena and Commit build a value in place:
//
//	v := b.Commit(event.Number, strconv.AppendInt(b.Arena(), n, 10))
//
// Nothing else, not even a key, may be added to the batch between the two.
func (b *Batch) Arena() []byte { return b.arena }

// Commit returns what was appended to Arena as a value.
func (b *Batch) Commit(kind Kind, arena []byte) Value {
	v := Value{uint32(len(b.arena)), uint32(len(arena) - len(b.arena)), kind}
	b.arena = arena
	return v
}

// MarkTime notes that v is a time in RFC 3339, and returns it. An input then need
// not check again the time that its parser has just written.
func (b *Batch) MarkTime(v Value) Value {
	b.checkedTime = v
	return v
}

// IsMarkedTime reports whether v is the last value given to MarkTime.
func (b *Batch) IsMarkedTime(v Value) bool { return v == b.checkedTime && v.Len > 0 }

// Const returns n's text as a String, stored once a batch.
func (b *Batch) Const(n Name) Value { return b.keys.entries[b.Key(n)].name }

// Most values are short, and moving a whole block is quicker than moving just
// their bytes. The excess comes from, and lands in, spare capacity.
type block [blockSize]byte

const blockSize = 16

func appendValue(dst, arena []byte, v Value) []byte {
	from, n := arena[v.Off:], len(dst)
	if v.Len > blockSize || min(cap(from), cap(dst)-n) < blockSize {
		return append(dst, from[:v.Len]...)
	}
	*(*block)(dst[n : n+blockSize]) = block(from[:blockSize])
	return dst[:n+int(v.Len)]
}
