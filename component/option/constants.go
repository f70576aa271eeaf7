package option

import "github.com/skidway/skidway/event"

// A Leaf is one value in a table of constants, under the whole name that leads
// to it. TOML reads a.b = 1 as a table in a table, and it means what "a.b" = 1 does.
type Leaf struct {
	Field event.Ref
	Kind  event.Kind
	Data  []byte
}

// Leaves returns the table's values, in order. The keys of an inner table are
// taken as they are, dots included.
func (c Constants) Leaves() (all []Leaf) {
	var add func(field event.Ref, kind event.Kind, data []byte)
	add = func(field event.Ref, kind event.Kind, data []byte) {
		if kind != event.Object || len(data) == len("{}") {
			all = append(all, Leaf{field, kind, data})
			return
		}
		for name, item := range event.Members(data) {
			add(field.Member(string(name)), item.Kind, item.Text())
		}
	}
	for _, constant := range c {
		add(event.NewRef(constant.Name.String()), constant.Kind, constant.Data)
	}
	return all
}

// An Adder adds a table of constants to events. Objects keep their other
// members, and tags are added to. It is safe for concurrent use.
type Adder struct {
	// Fields are the names that it writes.
	Fields []event.Ref

	writer *event.Writer
	values []constantValue
	// empty names the tables with nothing in them, which must replace nothing.
	empty []event.Ref
}

// A constantValue is held as a name, so that a batch stores it once.
type constantValue struct {
	text event.Name
	kind event.Kind
}

var emptyObject = event.NameOf("{}")

// Adder prepares to add the constants.
func (c Constants) Adder() *Adder {
	a := &Adder{}
	for _, leaf := range c.Leaves() {
		if leaf.Kind == event.Object {
			a.empty = append(a.empty, leaf.Field.Exact())
		} else {
			a.Fields = append(a.Fields, leaf.Field.Exact())
			a.values = append(a.values, constantValue{event.NameOf(string(leaf.Data)), leaf.Kind})
		}
	}
	a.writer = event.NewWriter(a.Fields...)
	a.Fields = append(a.Fields, a.empty...)
	return a
}

// Values stores the constants in b and appends them to dst. They serve for every
// event of b.
func (a *Adder) Values(dst []event.Value, b *event.Batch) []event.Value {
	for _, v := range a.values {
		dst = append(dst, b.Const(v.text).As(v.kind))
	}
	return dst
}

// Add writes to e what Values returned for its batch.
func (a *Adder) Add(e event.Event, values []event.Value) {
	a.writer.Add(e, values)
	for _, field := range a.empty {
		field.Merge(e, e.Batch().Const(emptyObject).As(event.Object))
	}
}
