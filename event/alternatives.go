package event

// Alternatives are names to try in order, of which most events have few or none.
type Alternatives struct {
	refs []Ref
	// heads has, for each way to read each name, its headOf and its place in refs.
	heads []struct{ hash, ref uint8 }
}

// NewAlternatives prepares at most 256 names from the code.
func NewAlternatives(names ...string) *Alternatives {
	a := new(Alternatives)
	for i, name := range names {
		a.refs = append(a.refs, NewRef(name))
		for _, p := range a.refs[i].paths {
			a.heads = append(a.heads, struct{ hash, ref uint8 }{headOf(p.fields[0].text), uint8(i)})
		}
	}
	return a
}

// Find offers e's value under each name to accept, until that returns true. It only reads.
func (a *Alternatives) Find(e Event, accept func(Kind, []byte) bool) {
	for _, head := range a.heads {
		if e.b.keys.heads[head.hash] {
			if kind, text, ok := a.refs[head.ref].Get(e); ok && accept(kind, text) {
				return
			}
		}
	}
}
