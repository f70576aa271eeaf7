package event

import "bytes"

// OriginalSuffix ends the name under which an event keeps a value that Skidway has put
// another in place of, though no rule said so.
const OriginalSuffix = "_original"

// KeepOriginal stores the value that the field k had, under a name that e does not use yet.
func (e Event) KeepOriginal(k Key, v Value) {
	name := bytes.Clone(e.b.KeyName(k))
	for taken := true; taken; taken = e.IndexOf(k) >= 0 {
		name = append(name, OriginalSuffix...)
		k = e.b.KeyOf(name)
	}
	e.Append(k, v)
}

// Original returns the reference to where a value that r had is kept.
func (r Ref) Original() Ref {
	parts := append([]string(nil), r.Parts()...)
	parts[len(parts)-1] += OriginalSuffix
	return RefOf(parts...)
}

// Displace is Set, but keeps a different value that e has there as r's Original, or
// under a longer name if e uses that one.
func (r Ref) Displace(e Event, v Value) {
	old, found := r.Value(e)
	// A null is kept only where Undisplace would otherwise take another value for the displaced one.
	isWorthKeeping := found && (old.Kind != Null || r.lastOriginal(e).text != r.text)
	if isWorthKeeping && !bytes.Equal(e.b.Bytes(old), e.b.Bytes(v)) {
		if at := r.Index(e); at >= 0 {
			e.KeepOriginal(e.Fields()[at].Key, old)
		} else {
			r.lastOriginal(e).Original().Set(e, old)
		}
	}
	r.Set(e, v)
}

// lastOriginal follows r's Original, and that one's, as far as e has them.
func (r Ref) lastOriginal(e Event) Ref {
	next := r.Original()
	if _, taken := locate(e, next.paths); taken {
		return next.lastOriginal(e)
	}
	return r
}

// Undisplace deletes r's value, and puts back the one that Displace kept, if there is one.
// Of r and the names that Displace tries, that one comes last in the event.
func (r Ref) Undisplace(e Event) {
	var kept *Ref
	last, _ := locate(e, r.paths)
	for name := r.Original(); ; name = name.Original() {
		at, found := locate(e, name.paths)
		if !found {
			break
		}
		if at.field > last.field || at.field == last.field && at.json.Off > last.json.Off {
			kept, last = new(name), at
		}
	}
	r.Delete(e)
	if kept != nil {
		kept.Rename(e, r)
	}
}
