package event

import (
	"regexp"
	"strconv"
	"strings"
)

// maxParts bounds how deep a name reaches, well inside MaxDepth. What a longer
// name has beyond it stays in its last part.
const maxParts = 64

var (
	bracketedName = regexp.MustCompile(`^(\[[^\[\]]+\])+$`)
	subscript     = regexp.MustCompile(`\[(-?[0-9]+|\*)\]`)
)

// splitName returns the parts of "a.b" or "[a][b]". A dot between brackets
// belongs to its part, and so does one that would leave an empty part.
func splitName(text string) []string {
	if bracketedName.MatchString(text) {
		return strings.SplitN(text[1:len(text)-1], "][", maxParts)
	}
	var parts []string
	start := 0
	for i := 1; i < len(text)-1 && len(parts) < maxParts-1; i++ {
		if text[i] == '.' && i > start {
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// A path is one way to read a name. An event may spell any run of its parts as
// a single key with dots in it.
type path struct {
	parts []string
	// fields[i] is the top-level key that spells the first i+1 parts.
	fields []Name
	tree   writeTree // for Set
}

func newPath(parts []string) *path {
	p := &path{parts: parts}
	for i := range parts {
		p.fields = append(p.fields, NameOf(strings.Join(parts[:i+1], ".")))
	}
	p.tree.addPath(parts, 0)
	return p
}

// A location is where a value stands in an event.
type location struct {
	field int // its field's position in Event.Fields
	// json is the value inside that field, or has no bytes if it is the whole field.
	json Value
}

func (l location) nested() bool { return l.json.Len > 0 }

// locate finds the value that p names. At each level the longest key that leads
// to a value wins, so a literal "a.b" comes before "b" inside "a".
func (p *path) locate(e Event) (location, bool) {
	for n := len(p.fields); n > 0; n-- {
		k, known := e.b.Find(p.fields[n-1])
		if !known {
			continue
		}
		at := e.IndexOf(k)
		if at < 0 {
			continue
		}
		if n == len(p.fields) {
			return location{field: at}, true
		}
		if json, found := e.b.follow(e.Fields()[at].Value, p.parts[n:]); found {
			return location{at, json}, true
		}
	}
	return location{}, false
}

// follow returns the JSON that parts lead to inside v.
func (b *Batch) follow(v Value, parts []string) (best Value, found bool) {
	switch {
	case len(parts) == 0:
		return v, true
	case v.Kind == Array:
		if element, ok := b.element(v, parts[0]); ok {
			return b.follow(element, parts[1:])
		}
	case v.Kind == Object:
		longest := 0
		for name, item := range Members(b.Bytes(v)) {
			n := partsSpelled(name, parts)
			if n <= longest {
				continue
			}
			if inner, ok := b.follow(b.inside(v, item), parts[n:]); ok {
				best, found, longest = inner, true, n
			}
			if longest == len(parts) {
				break
			}
		}
	}
	return best, found
}

// partsSpelled returns how many leading parts key spells, joined by dots, or 0.
func partsSpelled(key []byte, parts []string) int {
	for i, part := range parts {
		if len(key) < len(part) || string(key[:len(part)]) != part {
			break
		}
		if len(key) == len(part) {
			return i + 1
		}
		if key[len(part)] != '.' {
			break
		}
		key = key[len(part)+1:]
	}
	return 0
}

// element returns the element of list that part numbers. A negative number
// counts from the end.
func (b *Batch) element(list Value, part string) (Value, bool) {
	index, ok := listIndex(part)
	if !ok {
		return Value{}, false
	}
	if index < 0 {
		index += CountElements(b.Bytes(list))
	}
	for item := range Elements(b.Bytes(list)) {
		if index == 0 {
			return b.inside(list, item), true
		}
		index--
	}
	return Value{}, false
}

// listIndex reads a whole number in its plain spelling, so that "01" is no index.
func listIndex(part string) (int, bool) {
	digits := strings.TrimPrefix(part, "-")
	if digits == "" || len(digits) > 9 || strings.Trim(digits, "0123456789") != "" || digits[0] == '0' && part != "0" {
		return 0, false
	}
	index, err := strconv.Atoi(part)
	return index, err == nil
}

// inside returns where in the arena an item of outer stands. A String keeps its
// quotes. Items are slices of outer's bytes, so their capacity gives the offset.
func (b *Batch) inside(outer Value, item Item) Value {
	return Value{outer.Off + outer.Len - uint32(cap(item.JSON)), uint32(len(item.JSON)), item.Kind}
}
