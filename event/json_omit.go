package event

// AppendJSONWithout is AppendJSON, but leaves out the fields that omit names.
func (e Event) AppendJSONWithout(dst []byte, omit func(Field) bool) []byte {
	start, fields, from := len(dst), e.Fields(), 0
	for i, f := range fields {
		if omit(f) {
			dst, from = e.b.appendMembers(dst, fields[from:i]), i+1
		}
	}
	dst = e.b.appendMembers(dst, fields[from:])
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{' // was the first member's comma
	return append(dst, '}')
}
