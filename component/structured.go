package component

import "github.com/skidway/skidway/event"

// ParseObject is for a protocol whose records are JSON objects, whatever the
// input's parser. If text is not one it is kept in message, and tagged.
func (b *Builder) ParseObject(e event.Event, text event.Value) bool {
	if e.ParseJSON(text) {
		return true
	}
	e.Set(event.Message, text)
	e.Tag(event.TagParseFailure)
	b.Report.Counter("parse_failures").Add(1)
	return false
}

// ParseMessage applies the input's parser to the message of an event that came
// with its fields.
func (b *Builder) ParseMessage(e event.Event) {
	if b.Parser == nil {
		return
	}
	if message, _ := e.Get(event.Message); message.Kind == event.String && message.Len > 0 {
		e.Delete(event.Message)
		b.Parse(e, message)
	}
}
