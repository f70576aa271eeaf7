package event

import (
	"bytes"
	"slices"
	"strings"
)

// A Ref is a field's name as users write it, and the one place that gives such
// names a meaning.
//
// "a.b" and "[a][b]" are the same: the key "a.b" if the event has one, and else
// "b" inside the object "a". "[a.b]" is only that key. "a.0" is the first element
// of a list and "a.-1" the last. "@a" is "a" unless a field is called "@a";
// "@metadata" is never "metadata".
type Ref struct {
	text string
	// paths are the ways to read the name, in order. The first is as written.
	paths []*path
	// writable is how many of them Set and Delete may change.
	writable int
	// fresh is the one that Set creates.
	fresh *path
	// plain is the field, if the name can only mean one top-level key.
	plain Name
}

// NewRef prepares a name from the code or the configuration.
func NewRef(text string) Ref {
	parts := splitName(strings.ToValidUTF8(text, replacement))
	r := RefOf(parts...)
	r.text = text
	first := r.Name()
	if bare := strings.TrimPrefix(parts[0], "@"); bare != parts[0] && bare != "" && first != Metadata {
		r.paths = append(r.paths, newPath(append([]string{bare}, parts[1:]...)))
		// Writing one of Skidway's own fields must not change a user's "source".
		if first != Timestamp && first != Source {
			r.writable, r.fresh = 2, r.paths[1]
		}
	} else if subscript.MatchString(text) && !bracketedName.MatchString(text) {
		r.paths, r.writable = append(r.paths, newPath(splitName(subscript.ReplaceAllString(text, ".$1")))), 2
	}
	if len(r.paths) > 1 {
		r.plain = Name{}
	}
	return r
}

// RefOf returns the reference with exactly these parts, of which there must be
// one or more. Dots, brackets and "@" in them are ordinary characters.
func RefOf(parts ...string) Ref {
	parts = slices.Clone(parts)
	if len(parts) > maxParts {
		parts = append(parts[:maxParts-1], strings.Join(parts[maxParts-1:], "."))
	}
	p := newPath(parts)
	r := Ref{text: strings.Join(parts, "."), paths: []*path{p}, writable: 1, fresh: p}
	if len(parts) == 1 {
		r.plain = p.fields[0]
	}
	return r
}

// Exact returns the reference without its other readings: its "@a" is never "a".
func (r Ref) Exact() Ref {
	exact := RefOf(r.paths[0].parts...)
	exact.text = r.text
	return exact
}

// Member returns the reference to key inside r. Dots and brackets in key are
// ordinary characters.
func (r Ref) Member(key string) Ref {
	member := Ref{text: r.text + "." + key, writable: r.writable}
	for _, p := range r.paths {
		inner := RefOf(append(slices.Clip(p.parts), key)...).fresh
		member.paths = append(member.paths, inner)
		if p == r.fresh {
			member.fresh = inner
		}
	}
	return member
}

// String returns the name as it was written.
func (r Ref) String() string { return r.text }

// Parts returns the keys on the way to the value that Set creates. The caller
// must not change them.
func (r Ref) Parts() []string { return r.fresh.parts }

// Path returns Parts joined by dots: "user.name" for "[user][name]".
func (r Ref) Path() string { return r.fresh.fields[len(r.fresh.fields)-1].String() }

// Paths returns, joined by dots, each way in which the name is read: "@a" and
// then "a" for "[@a]".
func (r Ref) Paths() []string {
	all := make([]string, len(r.paths))
	for i, p := range r.paths {
		all[i] = strings.Join(p.parts, ".")
	}
	return all
}

// Name returns the top-level field that Set adds to an empty event.
func (r Ref) Name() Name { return r.fresh.fields[0] }

// IsTopLevel reports whether the reference can only mean the field called Name.
func (r Ref) IsTopLevel() bool { return r.plain.name != nil }

// Touches reports whether Set could add or change the top-level field called n.
func (r Ref) Touches(n Name) bool {
	return slices.ContainsFunc(r.paths[:r.writable], func(p *path) bool { return slices.Contains(p.fields, n) })
}

// Contains reports whether other may name the same value as r, or one inside it,
// as "user.name" lies inside "user".
func (r Ref) Contains(other Ref) bool {
	for _, outer := range r.paths[:r.writable] {
		for _, inner := range other.paths[:other.writable] {
			rest, begins := bytes.CutPrefix(inner.fields[len(inner.fields)-1].text, outer.fields[len(outer.fields)-1].text)
			if begins && (len(rest) == 0 || rest[0] == '.') {
				return true
			}
		}
	}
	return false
}

// Overlaps reports whether either reference contains the other.
func (r Ref) Overlaps(other Ref) bool { return r.Contains(other) || other.Contains(r) }

func locate(e Event, paths []*path) (location, bool) {
	for _, p := range paths {
		if at, found := p.locate(e); found {
			return at, true
		}
	}
	return location{}, false
}

// Get returns the kind and bytes of the value referred to. It only reads.
func (r Ref) Get(e Event) (Kind, []byte, bool) {
	if r.plain.name != nil {
		v, found := e.Get(r.plain)
		return v.Kind, e.b.Bytes(v), found
	}
	at, found := locate(e, r.paths)
	switch {
	case !found:
		return String, nil, false
	case at.nested():
		return at.json.Kind, Item{at.json.Kind, e.b.Bytes(at.json)}.Text(), true
	}
	v := e.Fields()[at.field].Value
	return v.Kind, e.b.Bytes(v), true
}

// Value is Get as a Value. It adds to the batch only for a nested string that
// has escapes.
func (r Ref) Value(e Event) (Value, bool) {
	if r.plain.name != nil {
		return e.Get(r.plain)
	}
	at, found := locate(e, r.paths)
	switch {
	case !found:
		return Value{}, false
	case at.nested():
		return e.b.unquoted(at.json), true
	}
	return e.Fields()[at.field].Value, true
}

// unquoted turns a stretch of JSON into a Value of its kind.
func (b *Batch) unquoted(json Value) Value {
	if json.Kind != String {
		return json
	}
	text := json.Slice(1, int(json.Len)-1)
	if bytes.IndexByte(b.Bytes(text), '\\') < 0 {
		return text
	}
	return b.Commit(String, appendUnescaped(b.arena, b.Bytes(text)))
}

// Index returns the position in e.Fields of the field referred to, or -1 if
// the value is nested or missing. It only reads.
func (r Ref) Index(e Event) int {
	if at, found := locate(e, r.paths); found && !at.nested() {
		return at.field
	}
	return -1
}

// Set replaces the value referred to. If there is none, it makes or extends the
// objects on the way, and keeps their other members. Where something that is no
// object stands in the way, that stays, and the rest of the name becomes one key
// with dots in it. A list never grows.
//
// A nested write copies its top-level field. A Writer makes many in one copy.
func (r Ref) Set(e Event, v Value) {
	if r.plain.name != nil {
		e.Set(r.plain, v)
		return
	}
	if p := r.target(e); len(p.parts) == 1 {
		e.Set(p.fields[0], v)
	} else {
		p.tree.write(e, []Value{v})
	}
}

// target returns the reading of the name that a write to e goes by.
func (r Ref) target(e Event) *path {
	if r.writable == 1 {
		return r.fresh
	}
	for _, p := range r.paths {
		if _, found := p.locate(e); found {
			return p
		}
	}
	for _, p := range r.paths {
		if v, found := e.Get(p.fields[0]); found && v.Kind >= Object {
			return p
		}
	}
	return r.fresh
}

// Merge is Set for each value in the Object v, at any depth, under the name
// that leads to it. So what the event already has there keeps its other members.
// Keys in v stay as they are, dots included. A v of another kind is simply Set.
func (r Ref) Merge(e Event, v Value) {
	if v.Kind != Object {
		r.Set(e, v)
		return
	}
	b, p := e.b, r.target(e)
	if len(p.parts) == 1 && !e.hasKeyUnder(p.fields[0]) {
		e.AppendName(p.fields[0], v)
		return
	}
	tree := &b.scratch.merged
	tree.reset()
	b.scratch.values = b.scratch.values[:0]
	holder := 0
	for _, n := range p.tree.nodes[1:] {
		holder = tree.addChild(holder, n.name)
	}
	tree.addMembers(b, holder, v)
	tree.write(e, b.scratch.values)
	if len(tree.nodes) > maxKeptNodes {
		b.scratch = scratch{}
	}
}

// hasKeyUnder reports whether e has the field n, or a key that starts with n and a dot.
func (e Event) hasKeyUnder(n Name) bool {
	if _, found := e.Get(n); found || !e.b.keys.dotted {
		return found
	}
	return slices.ContainsFunc(e.Fields(), func(f Field) bool {
		key := e.b.KeyName(f.Key)
		return len(key) > len(n.text) && key[len(n.text)] == '.' && bytes.HasPrefix(key, n.text)
	})
}

// Delete removes the value that Get finds, and reports whether there was one.
// The object or list that held it stays, even if it is now empty.
func (r Ref) Delete(e Event) bool {
	at, found := locate(e, r.paths[:r.writable])
	switch {
	case !found:
		return false
	case !at.nested():
		e.DeleteAt(at.field)
		return true
	}
	b, field := e.b, &e.Fields()[at.field].Value
	outer := b.Bytes(*field)
	start := int(at.json.Off - field.Off)
	end := start + int(at.json.Len)
	if outer[start-1] == ':' {
		start = stringStart(outer, start-2)
	}
	if outer[end] == ',' {
		end++
	} else if outer[start-1] == ',' {
		start--
	}
	*field = b.Commit(field.Kind, append(append(b.arena, outer[:start]...), outer[end:]...))
	return true
}

// stringStart returns where the JSON string opens that closes at end. Any quote
// inside it follows a backslash, and the opening one never does.
func stringStart(json []byte, end int) int {
	for {
		end = bytes.LastIndexByte(json[:end], '"')
		if json[end-1] != '\\' {
			return end
		}
	}
}
