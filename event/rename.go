package event

// Rename gives the value referred to the name to, replacing what had that name,
// and reports whether there was a value. Either name may lie inside the other.
func (r Ref) Rename(e Event, to Ref) bool {
	b := e.b
	at, found := locate(e, r.paths[:r.writable])
	if !found {
		return false
	}
	if !at.nested() && len(to.target(e).parts) == 1 { // it keeps its place
		key := b.Key(to.target(e).fields[0])
		taken := e.IndexOf(key)
		if taken == at.field {
			key = b.Key(to.Name())
			taken = e.IndexOf(key)
		}
		e.Fields()[at.field].Key = key
		if taken >= 0 && taken != at.field {
			e.DeleteAt(taken)
		}
		return true
	}
	value, _ := r.Value(e)
	if !at.nested() || b.arena[at.json.Off-1] == ':' {
		r.Delete(e)
		to.Set(e, value)
		return true
	}
	// Removing an element renumbers the rest, so an empty object holds its place
	// until to is written. It stays if to has filled or replaced it.
	if same, ok := locate(e, to.paths[:to.writable]); ok && same == at {
		return true
	}
	r.Set(e, b.PutString("{}").As(Object))
	to.Set(e, value)
	if kind, text, _ := r.Get(e); kind == Object && len(text) == len("{}") && !to.Contains(r) {
		r.Delete(e)
	}
	return true
}
