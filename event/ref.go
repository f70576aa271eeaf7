package event

import (
	"slices"
	"strings"
)

// A Ref is a field reference as users write it. "a.b" is the key "a.b", else
// "b" inside the object "a". "@a" is "a" unless a field is called "@a".
type Ref struct {
	text   string
	places []place // where to look, in order
	fresh  Name    // the field that Set adds
}

// A place is a field, or a path inside the object that the field holds.
type place struct {
	field  Name
	nested bool
	path   string
}

// NewRef prepares a reference from the configuration.
func NewRef(text string) Ref {
	r := Ref{text: text}
	forms := []string{text}
	if bare, ok := strings.CutPrefix(text, "@"); ok && bare != "" {
		forms = append(forms, bare)
	}
	for _, form := range forms {
		r.places = append(r.places, place{field: NameOf(form)})
		for i := len(form) - 1; i > 0; i-- {
			if form[i] == '.' {
				r.places = append(r.places, place{NameOf(form[:i]), true, form[i+1:]})
			}
		}
	}
	if r.fresh = NameOf(text); r.fresh != Timestamp && r.fresh != Source {
		r.fresh = NameOf(forms[len(forms)-1])
	}
	return r
}

func (r Ref) String() string { return r.text }

// Get returns the kind and bytes of the value referred to. It only reads.
func (r Ref) Get(e Event) (Kind, []byte, bool) {
	_, v, item, ok := r.locate(e)
	if item.JSON != nil {
		return item.Kind, item.Text(), true
	}
	return v.Kind, e.b.Bytes(v), ok
}

// Value is Get as a Value. One that is nested is copied into the batch.
func (r Ref) Value(e Event) (Value, bool) {
	_, v, item, ok := r.locate(e)
	if item.JSON != nil {
		return e.b.Put(item.Kind, item.Text()), true
	}
	return v, ok
}

// Set replaces the value referred to. If there is none it adds one: inside the
// deepest object that the reference leads to, else as a field.
func (r Ref) Set(e Event, v Value) {
	p, outer, _, ok := r.locate(e)
	for i := 0; !ok && i < len(r.places); i++ {
		p = r.places[i]
		outer, ok = e.Get(p.field)
		ok = ok && outer.Kind == Object
	}
	b := e.b
	switch {
	case !ok:
		e.Append(b.Key(r.fresh), v)
	case !p.nested:
		e.Set(p.field, v)
	default:
		value := AppendJSONValue(nil, v.Kind, b.Bytes(v))
		edited := b.Commit(Object, appendEdited(b.arena, b.Bytes(outer), p.path, value))
		s := scanner{text: b.Bytes(edited)}
		if v.Kind >= Object && s.object(0, 2) < 0 { // too deep now: kept as text
			r.Set(e, v.As(String))
			return
		}
		e.Set(p.field, edited)
	}
}

// Delete removes the value referred to, and reports whether there was one.
func (r Ref) Delete(e Event) bool {
	p, outer, _, ok := r.locate(e)
	if b := e.b; ok && p.nested {
		e.Set(p.field, b.Commit(Object, appendEdited(b.arena, b.Bytes(outer), p.path, nil)))
	} else if ok {
		e.Delete(p.field)
	}
	return ok
}

// locate returns the first place that holds a value, its field's value, and
// for a nested place the item.
func (r Ref) locate(e Event) (place, Value, Item, bool) {
	for _, p := range r.places {
		v, ok := e.Get(p.field)
		if ok && !p.nested {
			return p, v, Item{}, true
		}
		if ok && v.Kind == Object {
			if _, item, found := follow(e.b.Bytes(v), p.path); found {
				return p, v, item, true
			}
		}
	}
	return place{}, Value{}, Item{}, false
}

// follow looks for path in object. It returns the item if found, and the name
// of the member that holds it, or else of an object that could; or nil.
func follow(object []byte, path string) (member []byte, item Item, found bool) {
	for name, value := range Members(object) {
		if string(name) == path {
			return name, value, true
		}
		n := len(name)
		if found || value.Kind != Object || n >= len(path) || path[n] != '.' || path[:n] != string(name) {
			continue
		}
		if _, item, found = follow(value.JSON, path[n+1:]); found || member == nil {
			member = name
		}
	}
	return member, item, found
}

// appendEdited appends object with path set to value, or removed if it is nil.
func appendEdited(dst, object []byte, path string, value []byte) []byte {
	target, _, _ := follow(object, path)
	dst = append(dst, '{')
	for name, item := range Members(object) {
		isTarget := target != nil && slices.Equal(name, target)
		if isTarget && len(name) == len(path) && value == nil {
			continue
		}
		dst = append(AppendQuoted(dst, name), ':')
		switch {
		case !isTarget:
			dst = append(dst, item.JSON...)
		case len(name) == len(path):
			dst = append(dst, value...)
		default:
			dst = appendEdited(dst, item.JSON, path[len(name)+1:], value)
		}
		dst = append(dst, ',')
	}
	if target == nil && value != nil {
		dst = append(append(AppendQuoted(dst, []byte(path)), ':'), value...)
	}
	return CloseJSON(dst, '}')
}
