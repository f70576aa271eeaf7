package event

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// An ID names one event for good, so that a store can tell a repeat.
//
// A source takes one random ID and counts up from it with Plus. Ids that
// travel together then share Hi and are close in Lo, and take about a byte
// each to store.
type ID struct{ Hi, Lo uint64 }

// NewID returns a random id.
func NewID() ID {
	var raw [16]byte
	_, _ = rand.Read(raw[:]) // documented never to fail
	return idOf(raw[:])
}

// HashID returns the id that stands for name, for a source with its own
// unique name, such as a Kafka partition.
func HashID(name []byte) ID {
	sum := sha256.Sum256(name)
	return idOf(sum[:])
}

// ParseID reads the form that String writes.
func ParseID(text []byte) (ID, bool) {
	var raw [16]byte
	if len(text) != 2*len(raw) {
		return ID{}, false
	}
	_, err := hex.Decode(raw[:], text)
	return idOf(raw[:]), err == nil
}

func idOf(raw []byte) ID { return ID{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])} }

// Plus returns the id n places after id.
func (id ID) Plus(n uint64) ID { return ID{id.Hi, id.Lo + n} }

// Derive returns the id that the event has on one branch of a fork. It is the
// same each time, and neighbours stay neighbours.
func (id ID) Derive(branch string) ID {
	var buf [64]byte
	return HashID(append(binary.BigEndian.AppendUint64(buf[:0], id.Hi), branch...)).Plus(id.Lo)
}

// Append appends id as 32 hexadecimal digits.
func (id ID) Append(dst []byte) []byte {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], id.Hi)
	binary.BigEndian.PutUint64(raw[8:], id.Lo)
	return hex.AppendEncode(dst, raw[:])
}

func (id ID) String() string { return string(id.Append(nil)) }

// A Minter hands out new ids. The zero value is ready, for one goroutine.
type Minter struct{ last ID }

// Next returns an id that no other event has.
func (m *Minter) Next() ID {
	if m.last.Hi == 0 {
		m.last = NewID()
	}
	m.last.Lo++
	return m.last
}
