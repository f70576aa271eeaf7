package component

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

// AddLines is Add for each line of text that ends with LF or CRLF, until the
// batch is full. idOf is given each line and its place in text. AddLines returns
// how many bytes it used.
func (b *Builder) AddLines(text []byte, idOf func(at int, line []byte) event.ID) (used int) {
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
		line := text[used : used+size]
		if size > 0 && line[size-1] == '\r' {
			line = line[:size-1]
		}
		id := idOf(used, line)
		used += size + 1
		usual := plain && len(line) > 0 && len(line) <= b.MaxEventSize
		if usual && model != nil {
			batch.AddLike(id, model, batch.Put(event.String, line))
			continue
		}
		b.Add(id, line)
		if usual {
			model = batch.At(batch.Len() - 1).Fields()
			plain = !slices.Contains(b.constants, model[0].Value) // else a constant replaces the message
		}
	}
	return used
}
