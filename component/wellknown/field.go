package wellknown

import "github.com/skidway/skidway/event"

// A Field is a name in a template or a condition. It reads as its Ref does, but
// that three names also find what other protocols call otherwise: "@timestamp",
// "severity" and "host".
type Field struct {
	event.Ref
	// standIn, if not nil, reads the value of an event with no plain one of this name.
	standIn func(event.Event) []byte
}

// NewField prepares a name from the configuration.
func NewField(name string) Field {
	f := Field{Ref: event.NewRef(name)}
	switch f.Paths()[0] {
	case "@timestamp":
		f.standIn = TimeText
	case "severity":
		f.standIn = func(e event.Event) []byte { return SeverityOf(e).Name() }
	case "host":
		f.standIn = Host
	}
	return f
}

// IsSeverity reports whether the name is "severity".
func (f *Field) IsSeverity() bool { return f.Paths()[0] == "severity" }

// Get returns the kind and bytes of the field's value. It only reads.
func (f *Field) Get(e event.Event) (event.Kind, []byte, bool) {
	kind, text, ok := f.Ref.Get(e)
	if f.standIn == nil || ok && kind != event.Object && kind != event.Null {
		return kind, text, ok
	}
	if other := f.standIn(e); other != nil {
		return event.String, other, true
	}
	return kind, text, ok
}
