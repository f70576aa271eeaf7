package syslog

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/format"
	"github.com/skidway/skidway/internal/option"
)

// The longest that RFC 5424 lets each part be.
const (
	hostSize   = 255
	appSize    = 48
	pidSize    = 128
	msgidSize  = 32
	sdNameSize = 32
)

const byteOrderMark = "\xef\xbb\xbf"

var (
	facilityField = event.NameOf("facility")
	severityField = event.NameOf("severity")
	appField      = event.NameOf("app")
	pidField      = event.NameOf("pid")
	msgidField    = event.NameOf("msgid")
	sdField       = event.NameOf("sd")

	facilities = codesOf("facility", map[string]int{"security": 4})
	severities = codesOf("severity", map[string]int{
		"emergency": 0, "panic": 0, "critical": 2, "fatal": 2, "error": 3, "warn": 4, "informational": 6, "trace": 7,
	})
)

// codesOf numbers the names that an option may have, which are in the
// protocol's order. A code also stands for itself.
func codesOf(key string, aliases map[string]int) map[string]int {
	specs := option.Specs(reflect.TypeFor[outputOptions]())
	codes := maps.Clone(aliases)
	for code, name := range specs[slices.IndexFunc(specs, func(s option.Spec) bool { return s.Key == key })].OneOf {
		codes[name], codes[strconv.Itoa(code)] = code, code
	}
	return codes
}

// A header holds what stands in for the fields that an event lacks.
type header struct {
	facility, severity int
	host, app          []byte
	bom                bool
}

func newHeader(o *outputOptions) *header {
	return &header{facilities[o.Facility], severities[o.Severity], []byte(format.Hostname()), []byte(o.App), o.BOM}
}

func (h *header) appendMessage(dst []byte, e event.Event, msg []byte) []byte {
	priority := 8*code(facilities, e.Text(facilityField), h.facility) + code(severities, e.Text(severityField), h.severity)
	dst = append(strconv.AppendInt(append(dst, '<'), int64(priority), 10), ">1 "...)
	dst = appendTime(dst, e.Text(event.Timestamp))
	dst = appendWord(append(dst, ' '), scalar(e, hostField, h.host), hostSize, "")
	dst = appendWord(append(dst, ' '), scalar(e, appField, h.app), appSize, "")
	dst = appendWord(append(dst, ' '), scalar(e, pidField, nil), pidSize, "")
	dst = appendWord(append(dst, ' '), scalar(e, msgidField, nil), msgidSize, "")
	if dst = appendStructuredData(append(dst, ' '), e); len(msg) == 0 {
		return dst
	}
	dst = append(dst, ' ')
	if h.bom && utf8.RuneCount(msg) < len(msg) && utf8.Valid(msg) && !bytes.HasPrefix(msg, []byte(byteOrderMark)) {
		dst = append(dst, byteOrderMark...)
	}
	return append(dst, msg...)
}

func code(codes map[string]int, name []byte, fallback int) int {
	var lower [len("informational")]byte
	if len(name) > len(lower) {
		return fallback
	}
	for i, c := range name {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	if n, ok := codes[string(lower[:len(name)])]; ok {
		return n
	}
	return fallback
}

func scalar(e event.Event, field event.Name, fallback []byte) []byte {
	if v, _ := e.Get(field); v.Len > 0 && v.Kind <= event.Number {
		return e.Batch().Bytes(v)
	}
	return fallback
}

func appendTime(dst, text []byte) []byte {
	var t time.Time
	if t.UnmarshalText(text) != nil {
		return append(dst, '-')
	}
	return t.Truncate(time.Microsecond).AppendFormat(dst, time.RFC3339Nano)
}

// appendWord appends at most size bytes of printable ASCII, with _ for any
// other byte and for those in reserved.
func appendWord(dst, text []byte, size int, reserved string) []byte {
	if len(text) == 0 {
		return append(dst, '-')
	}
	for _, c := range text[:min(len(text), size)] {
		if c <= ' ' || c > '~' || reserved != "" && strings.IndexByte(reserved, c) >= 0 {
			c = '_'
		}
		dst = append(dst, c)
	}
	return dst
}

func appendName(dst, name []byte) []byte { return appendWord(dst, name, sdNameSize, `=]"`) }

func appendStructuredData(dst []byte, e event.Event) []byte {
	start := len(dst)
	if sd, _ := e.Get(sdField); sd.Kind == event.Object {
		for id, element := range event.Members(e.Batch().Bytes(sd)) {
			dst = append(appendElement(appendName(append(dst, '['), id), element), ']')
		}
	}
	if len(dst) == start {
		return append(dst, '-')
	}
	return dst
}

// appendElement merges a list of elements into one, since an id may not repeat.
func appendElement(dst []byte, element event.Item) []byte {
	switch element.Kind {
	case event.Object:
		for name, value := range event.Members(element.JSON) {
			dst = appendParameter(dst, name, value)
		}
	case event.Array:
		for each := range event.Elements(element.JSON) {
			dst = appendElement(dst, each)
		}
	default:
		dst = appendParameter(dst, []byte("value"), element)
	}
	return dst
}

// appendParameter repeats the name for each value of a list.
func appendParameter(dst, name []byte, value event.Item) []byte {
	if value.Kind == event.Array {
		for each := range event.Elements(value.JSON) {
			dst = appendParameter(dst, name, each)
		}
		return dst
	}
	dst = append(appendName(append(dst, ' '), name), `="`...)
	for _, r := range string(value.Text()) { // which also mends invalid UTF-8
		if r == '"' || r == '\\' || r == ']' {
			dst = append(dst, '\\')
		}
		dst = utf8.AppendRune(dst, r)
	}
	return append(dst, '"')
}
