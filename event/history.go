package event

import (
	"bytes"
	"errors"
)

// ErrHistory says that a connection's later records cannot be read either. They
// may be good, and should be sent again on a new one.
var ErrHistory = errors.New("batch does not follow from the earlier ones on its connection")

// frameMagic begins a zstd frame. No block begins so, since it would be too large.
var frameMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// A History makes the compact records of one connection, which refer to the text
// of those before. After a pause it begins anew. The zero value is ready, for one
// goroutine.
type History struct{ compressor lapsing[compressor] }

// Compact is Batch.Compact, but the peer's Recall must be given every record that
// it returns, in order.
func (h *History) Compact(b *Batch, known []byte) []byte {
	c := orNew(h.compressor.take())
	defer h.compressor.keep(c, keptIdle)
	if record := c.compress(b, codecHistory); record != nil {
		return record
	}
	return b.Portable(known)
}

// Forget frees the history's memory.
func (h *History) Forget() { h.compressor.take() }

// A Recall is the receiver's side of a History. The zero value is ready, for one
// goroutine.
type Recall struct{ expander lapsing[expander] }

// Resolve returns the connection's next record in a form that decodes alone, which
// may be uncompressed.
func (r *Recall) Resolve(record []byte) ([]byte, error) {
	e, err := openEnvelope(record)
	if e.codec == codecHistory && e.RawSize > largestCompact {
		err = ErrMalformed
	}
	if err != nil {
		r.Forget() // the sender's history may hold it, and would then differ from this one
		return nil, err
	}
	if e.codec != codecHistory {
		return record, nil
	}
	x := r.expander.take()
	if bytes.HasPrefix(e.packed, frameMagic) {
		x = orNew(x)
		x.begin()
	}
	resolved := envelope{Header: e.Header, codec: codecNone, bodySize: e.bodySize}.withRoom(e.bodySize)
	if x == nil || !x.fill(resolved[len(resolved)-e.bodySize:], e.packed) {
		return nil, ErrHistory
	}
	r.expander.keep(x, 3*keptIdle) // well after the sender has begun anew
	return resolved, nil
}

// Forget frees the history's memory.
func (r *Recall) Forget() { r.expander.take() }
