package parse

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/skidway/skidway/event"
)

// extraField holds text that a format has no place for. It is never put in
// message, where outputs would take it for the whole event.
var extraField = event.NameOf("extra")

// addExtra adds s, without the blanks around it, if anything is left.
func (r *record) addExtra(s span) {
	s.from = blanks.skip(r.text[:s.to], s.from)
	r.addPresent(extraField, r.trimEnd(s))
}

func (r *record) trimEnd(s span) span {
	for s.to > s.from && blanks[r.text[s.to-1]] {
		s.to--
	}
	return s
}

// acceptAsLists ends a parse in which the record itself may have given a name
// several values. They become a list, unless they are all the same.
func (r *record) acceptAsLists() bool {
	fields := r.event.Fields()[r.had:]
	var seen [4]uint64 // a bit for each key, which several may share
	for _, f := range fields {
		word, bit := &seen[f.Key/64%4], uint64(1)<<(f.Key%64)
		if *word&bit != 0 {
			r.makeLists(fields)
			break
		}
		*word |= bit
	}
	tags, tagged := event.Absent, false
	if r.had > 0 {
		tags, tagged = r.event.Get(event.Tags) // the first of that name
	}
	r.event.Dedupe()
	if tagged {
		keepTags(r.event, tags)
	}
	return true
}

// makeLists gives each field whose key repeats the list of that key's values.
func (r *record) makeLists(fields []event.Field) {
	order := make([]int, 0, 128)
	for i := range fields {
		order = append(order, i)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(fields[a].Key, fields[b].Key), a-b) })
	for len(order) > 0 {
		first, count, differ := fields[order[0]], 1, false
		for ; count < len(order) && fields[order[count]].Key == first.Key; count++ {
			differ = differ || !bytes.Equal(r.batch.Bytes(fields[order[count]].Value), r.batch.Bytes(first.Value))
		}
		if differ {
			list := append(r.batch.Arena(), '[')
			for _, i := range order[:count] {
				list = append(event.AppendJSONValue(list, fields[i].Value.Kind, r.batch.Bytes(fields[i].Value)), ',')
			}
			v := r.batch.Commit(event.Array, event.CloseJSON(list, ']'))
			for _, i := range order[:count] {
				fields[i].Value = v
			}
		}
		order = order[count:]
	}
}
