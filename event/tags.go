package event

import "slices"

// Tag adds tag to e's tags, once. A tags field that is no list becomes the
// list's first element.
func (e Event) Tag(tag string) { e.AddTags(e.b.PutString(tag)) }

// AddTags adds to e's tags each element of the list v that they lack, or v
// itself if it is no list. A null adds nothing.
func (e Event) AddTags(v Value) {
	b := e.b
	old, had := e.Get(Tags)
	if !had && v.Kind == Array {
		e.AppendName(Tags, v)
		return
	}
	if v.Kind == Null {
		return
	}
	key, start := b.Key(Tags), len(b.arena)
	list := append(b.arena, '[')
	if had && old.Kind == Array && old.Len > 2 {
		list = append(append(list, b.Bytes(old)[1:old.Len-1]...), ',')
	} else if had && old.Kind != Array && old.Kind != Null {
		list = append(AppendJSONValue(list, old.Kind, b.Bytes(old)), ',')
	}
	// Short lists are searched. Long ones are indexed, to keep the time linear.
	var index map[string]bool
	if v.Kind == Array && v.Len > 512 {
		index = map[string]bool{}
		for item := range Elements(list[start:]) {
			index[string(item.Text())] = true
		}
	}
	before := len(list)
	add := func(kind Kind, text []byte) {
		if index[string(text)] || index == nil && hasElement(list[start:], text) {
			return
		}
		if index != nil {
			index[string(text)] = true
		}
		list = append(AppendJSONValue(list, kind, text), ',')
	}
	if v.Kind != Array {
		add(v.Kind, b.Bytes(v))
	} else {
		for item := range Elements(b.Bytes(v)) {
			add(item.Kind, item.Text())
		}
	}
	if len(list) > before || old.Kind != Array {
		e.SetKey(key, b.Commit(Array, CloseJSON(list, ']')))
	}
}

func hasElement(list, text []byte) bool {
	for item := range Elements(list) {
		if slices.Equal(item.Text(), text) {
			return true
		}
	}
	return false
}

// RemoveTags removes the tags that match, and reports whether there were any.
// The field goes with its last tag.
func (e Event) RemoveTags(matches func(tag []byte) bool) bool {
	b := e.b
	old, had := e.Get(Tags)
	if !had || old.Kind != Array {
		removed := had && old.Kind == String && matches(b.Bytes(old))
		if removed {
			e.Delete(Tags)
		}
		return removed
	}
	list, removed := append(b.arena, '['), false
	for item := range Elements(b.Bytes(old)) {
		if matches(item.Text()) {
			removed = true
		} else {
			list = append(append(list, item.JSON...), ',')
		}
	}
	switch {
	case removed && len(list) == len(b.arena)+1:
		e.Delete(Tags)
	case removed:
		e.Set(Tags, b.Commit(Array, CloseJSON(list, ']')))
	}
	return removed
}
