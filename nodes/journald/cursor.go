package journald

import (
	"bytes"
	"strconv"
)

// A cursor names an entry, as in s=SERIES;i=NUMBER;b=BOOT;m=UPTIME;t=TIME;x=HASH.
// Its slices are parts of text.
type cursor struct {
	text []byte
	// number counts the entries of a series, which is one or more journal files.
	series, boot []byte
	number       uint64
	// content is all that follows the number. It stays the same when journald
	// moves an entry from /run to /var and numbers it anew.
	content []byte
}

// parse copies text. If that is no cursor, c is left unset.
func (c *cursor) parse(text []byte) {
	own := append(c.text[:0], text...)
	*c = cursor{text: own[:0]}
	series, rest, _ := bytes.Cut(own, []byte(";i="))
	digits, content, _ := bytes.Cut(rest, []byte(";b="))
	boot, _, hasUptime := bytes.Cut(content, []byte(";m="))
	number, err := strconv.ParseUint(string(digits), 16, 64)
	if err == nil && hasUptime && bytes.HasPrefix(series, []byte("s=")) {
		*c = cursor{own, series, boot, number, content}
	}
}

func (c *cursor) isSet() bool { return len(c.text) > 0 }

func (c *cursor) sameEntry(other *cursor) bool {
	return bytes.Equal(c.content, other.content) && (c.number == other.number || !bytes.Equal(c.series, other.series))
}

// follows reports whether c is the very next entry. Before systemd 254, users'
// files are series of their own that share the system's count.
func (c *cursor) follows(other *cursor) bool {
	return c.number == other.number+1 && (bytes.Equal(c.series, other.series) || bytes.Equal(c.boot, other.boot))
}
