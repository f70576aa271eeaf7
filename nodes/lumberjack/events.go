package lumberjack

import (
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/component"
)

// lineField is what v1 senders call the message.
var lineField = event.NameOf("line")

// addJSON adds the event of a J frame.
func addJSON(b *component.Builder, record []byte) {
	e, text := b.Begin(b.NewID(), record)
	if b.ParseObject(e, text) {
		if b.StoreFullMessage { // the record may have had a field of that name
			e.Set(event.FullMessage, text)
		}
		b.ParseMessage(e)
	}
	b.Finish(e)
}

// addPairs adds the event of a D frame, given its keys and values.
func addPairs(b *component.Builder, pairs []byte, cut bool) {
	e, _ := b.Begin(b.NewID(), nil)
	batch := e.Batch()
	for len(pairs) > 0 {
		var key, value []byte
		key, pairs = cutSized(pairs)
		value, pairs = cutSized(pairs)
		e.Append(batch.KeyOf(key), batch.Put(event.String, value))
	}
	e.Dedupe()
	if message, line := batch.Key(event.Message), e.IndexOf(batch.Key(lineField)); line >= 0 && e.IndexOf(message) < 0 {
		e.Fields()[line].Key = message
	}
	if message, ok := e.Get(event.Message); ok && b.StoreFullMessage {
		e.Set(event.FullMessage, message)
	}
	b.ParseMessage(e)
	if cut {
		e.Tag(event.TagTruncated)
		b.Report.Counter("truncated").Add(1)
	}
	b.Finish(e)
}
