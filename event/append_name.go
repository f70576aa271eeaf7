package event

// AppendName is Append for a Name. It is what parsers spend their time on, so
// the usual case calls nothing.
func (e Event) AppendName(n Name, v Value) {
	b := e.b
	r, named, end := &b.rows[e.i], b.keys.named, len(b.fields)
	if uint(n.slot) >= uint(len(named)) || named[n.slot] == 0 || int(r.first+r.count) != end || end == cap(b.fields) {
		e.Append(b.Key(n), v)
		return
	}
	b.fields = b.fields[:end+1]
	b.fields[end] = Field{named[n.slot] - 1, v}
	r.count++
}
