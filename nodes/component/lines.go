package component

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

// AddLines is Add for each line of text that ends with LF or CRLF, until the
// batch is full. A line's id is first plus the line's place in text. It returns
// how many bytes it used.
func (b *Builder) AddLines(first event.ID, text []byte) (used int) {
	batch := b.Batch()
	// Events of plain text differ only in their first field, the message, so the
	// rest is copied from the one before.
	plain := b.Parser == nil && !b.StoreFullMessage
	var model []event.Field
	for !batch.Full() {
		size := bytes.IndexByte(text[used:], '\n')
		if size < 0 {
			break
		}
		id, line := first.Plus(uint64(used)), text[used:used+size]
		if used += size + 1; size > 0 && line[size-1] == '\r' {
			line = line[:size-1]
		}
		usual := plain && len(line) > 0 && len(line) <= b.MaxEventSize
		if usual && model != nil {
			batch.AddLike(id, model, batch.Put(event.String, line))
			continue
		}
		if b.Add(id, line); usual {
			model = batch.At(batch.Len() - 1).Fields()
			plain = !slices.Contains(b.constants, model[0].Value) // else a constant replaces the message
		}
	}
	return used
}
