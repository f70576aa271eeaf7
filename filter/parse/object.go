package parse

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/skidway/skidway/event"
)

// An object is a JSON object being written, in which the values of a name that
// repeats become a list. The caller follows each value with a comma.
type object struct {
	start     int
	hashes    [32]uint32
	count     int
	mayRepeat bool
}

var nameSeed = maphash.MakeSeed()

func (o *object) open(dst []byte) []byte {
	o.start = len(dst)
	return append(dst, '{')
}

// member begins a member. Its name must be valid UTF-8.
func (o *object) member(dst, name []byte) []byte {
	hash := uint32(maphash.Bytes(nameSeed, name))
	if o.count == len(o.hashes) || slices.Contains(o.hashes[:o.count], hash) {
		o.mayRepeat = true
	} else {
		o.hashes[o.count] = hash
		o.count++
	}
	return append(event.AppendQuoted(dst, name), ':')
}

func (o *object) close(dst []byte) []byte {
	dst = event.CloseJSON(dst, '}')
	if !o.mayRepeat {
		return dst
	}
	var names []string
	values := map[string][][]byte{}
	for name, item := range event.Members(bytes.Clone(dst[o.start:])) {
		if values[string(name)] == nil {
			names = append(names, string(name))
		}
		values[string(name)] = append(values[string(name)], item.JSON)
	}
	dst = dst[:o.start+1]
	for _, name := range names {
		dst = append(event.AppendQuoted(dst, []byte(name)), ':')
		if list := values[name]; len(list) == 1 {
			dst = append(dst, list[0]...)
		} else {
			dst = append(append(append(dst, '['), bytes.Join(list, []byte{','})...), ']')
		}
		dst = append(dst, ',')
	}
	return event.CloseJSON(dst, '}')
}
