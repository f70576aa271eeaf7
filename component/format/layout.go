package format

import (
	"strings"

	"github.com/ncruces/go-strftime"

	"github.com/skidway/skidway/component/timestamp"
)

// A layout is a strftime layout. Most only rearrange the digits of a time that
// is in UTC already, and those are copied.
type layout struct {
	written string
	parts   []part // nil unless all can be copied
}

// A part is literal text, and then a stretch of a time in RFC 3339.
type part struct {
	text     string
	from, to int
}

var stretches = map[string][2]int{
	"Y": {0, 4}, "y": {2, 4}, "m": {5, 7}, "d": {8, 10}, "F": {0, 10}, "H": {11, 13}, "M": {14, 16}, "S": {17, 19}, "T": {11, 19},
}

func newLayout(written string) *layout {
	var parts []part
	for rest := written; rest != ""; {
		text, after, found := strings.Cut(rest, "%")
		letter := after[:min(1, len(after))]
		stretch, known := stretches[letter]
		if found && !known {
			return &layout{written: written}
		}
		parts, rest = append(parts, part{text, stretch[0], stretch[1]}), after[len(letter):]
	}
	return &layout{written, parts}
}

// append appends value in the layout, if it is a time.
func (l *layout) append(dst, value []byte) ([]byte, bool) {
	if l.parts == nil || !timestamp.IsRFC3339(value) || value[len(value)-1] != 'Z' {
		at, ok := timestamp.Parse(value)
		if !ok {
			return dst, false
		}
		return strftime.AppendFormat(dst, l.written, at), true
	}
	for _, p := range l.parts {
		dst = append(append(dst, p.text...), value[p.from:p.to]...)
	}
	return dst, true
}
