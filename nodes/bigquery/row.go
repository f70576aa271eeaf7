package bigquery

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/internal/document"
)

const (
	maxColumnName = 300
	// A JSON number may be read as a float64, which keeps this many digits.
	exactDigits = 15
	timeLayout  = `"2006-01-02 15:04:05.000000 +00:00"`
)

var reservedPrefix = regexp.MustCompile(`(?i)^_(PARTITION|TABLE_|FILE_|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER|CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))`)

// columnName makes a name match [A-Za-z_][A-Za-z0-9_]*.
func columnName(field string) string {
	var legal strings.Builder
	for _, r := range strings.TrimPrefix(field, "@") {
		switch {
		case r >= utf8.RuneSelf: // as underscores, all names of one length in one script would be the same
			fmt.Fprintf(&legal, "u%04x", r)
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', isDigit(r):
			legal.WriteRune(r)
		default:
			legal.WriteByte('_')
		}
	}
	name := legal.String()
	if name == "" || isDigit(rune(name[0])) {
		name = "_" + name
	} else if reservedPrefix.MatchString(name) {
		name = "f" + name
	}
	return name[:min(len(name), maxColumnName)]
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// A rowMaker turns events into rows, for one goroutine.
type rowMaker struct {
	documents  *document.Writer
	timeFields []string
}

func newRowMaker(timeFields []string) *rowMaker {
	m := &rowMaker{timeFields: append([]string{event.Timestamp.String()}, timeFields...)}
	m.documents = document.NewWriter(document.Rules{Rename: columnName, IgnoresCase: true, OmitNull: true, Scalar: m.appendScalar})
	return m
}

func (m *rowMaker) appendScalar(dst, name []byte, kind event.Kind, text []byte) ([]byte, bool) {
	if kind <= event.Number && slices.Contains(m.timeFields, string(name)) {
		if at, ok := timestamp.Parse(text); ok {
			return at.AppendFormat(dst, timeLayout), true
		}
	}
	if kind == event.Number && !fitsFloat(text) { // every numeric type also takes a string
		return event.AppendQuoted(dst, text), true
	}
	return dst, false
}

func fitsFloat(number []byte) bool {
	digits := 0
	for _, c := range number {
		if isDigit(rune(c)) {
			digits++
		}
	}
	return digits <= exactDigits && !bytes.ContainsAny(number, "eE")
}

// appendRow appends e as an element of a request's rows.
func (m *rowMaker) appendRow(dst []byte, e event.Event) []byte {
	dst = append(e.ID().Append(append(dst, `{"insertId":"`...)), `","json":`...)
	return append(m.documents.Append(dst, e), '}')
}
