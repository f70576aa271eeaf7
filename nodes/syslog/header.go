package syslog

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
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
	// Grok's patterns and the ecs rule give the names after the first.
	facilityFields = event.NewAlternatives("facility", "log.syslog.facility.code", "log.syslog.facility.name")
	pidFields      = event.NewAlternatives("pid", "process.pid")
	msgidFields    = event.NewAlternatives("msgid", "log.syslog.msgid")
	appFields      = event.NewAlternatives("app")
	sdField        = event.NameOf("sd")

	facilities = facilityCodes()
)

// facilityCodes numbers the names that the option may have, which are in the
// protocol's order. A code also stands for itself.
func facilityCodes() map[string]int {
	specs := option.Specs(reflect.TypeFor[MessageOptions]())
	codes := map[string]int{"security": 4}
	for code, name := range specs[slices.IndexFunc(specs, func(s option.Spec) bool { return s.Key == "facility" })].OneOf {
		codes[name], codes[strconv.Itoa(code)] = code, code
	}
	return codes
}

// A header holds what stands in for the fields that an event lacks.
type header struct {
	facility  int
	severity  wellknown.Severity
	host, app []byte
	bom       bool
}

func newHeader(o *MessageOptions) *header {
	return &header{facilities[o.Facility], wellknown.SeverityNamed([]byte(o.Severity)), []byte(format.Hostname()), []byte(o.App), o.BOM}
}

func (h *header) appendMessage(dst []byte, e event.Event, msg []byte) []byte {
	priority := 8*h.facilityOf(e) + cmp.Or(wellknown.SeverityOf(e), h.severity).Syslog()
	dst = append(strconv.AppendInt(append(dst, '<'), int64(priority), 10), ">1 "...)
	dst = appendTime(dst, e)
	dst = appendWord(append(dst, ' '), h.hostOf(e), hostSize, "")
	dst = appendWord(append(dst, ' '), h.appOf(e), appSize, "")
	dst = appendWord(append(dst, ' '), wellknown.FirstText(e, pidFields), pidSize, "")
	dst = appendWord(append(dst, ' '), wellknown.FirstText(e, msgidFields), msgidSize, "")
	dst = appendStructuredData(append(dst, ' '), e)
	if len(msg) == 0 {
		return dst
	}
	dst = append(dst, ' ')
	if h.bom && utf8.RuneCount(msg) < len(msg) && utf8.Valid(msg) && !bytes.HasPrefix(msg, []byte(byteOrderMark)) {
		dst = append(dst, byteOrderMark...)
	}
	return append(dst, msg...)
}

func (h *header) facilityOf(e event.Event) int {
	var room [len("authpriv")]byte
	written := wellknown.FirstText(e, facilityFields)
	name := room[:copy(room[:], written)]
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	if code, ok := facilities[string(name)]; ok && len(name) == len(written) {
		return code
	}
	return h.facility
}

func (h *header) hostOf(e event.Event) []byte {
	if host := wellknown.OriginHost(e); host != nil {
		return host
	}
	return h.host
}

// appOf prefers the output's own setting to what other protocols call the program.
func (h *header) appOf(e event.Event) []byte {
	if len(h.app) > 0 && wellknown.FirstText(e, appFields) == nil {
		return h.app
	}
	return wellknown.App(e)
}

// appendTime keeps the offset of a time in RFC 3339, and at most six digits of fraction.
func appendTime(dst []byte, e event.Event) []byte {
	t, ok := wellknown.Time(e)
	if !ok {
		return append(dst, '-')
	}
	t = t.Truncate(time.Microsecond)
	text := wellknown.TimeText(e)
	if text[len(text)-1] == 'Z' || !timestamp.IsRFC3339(text) {
		return t.AppendFormat(dst, time.RFC3339Nano)
	}
	dst = t.AppendFormat(append(dst, text[:len(time.DateTime)]...), ".999999")
	return append(dst, text[len(text)-len("+01:00"):]...)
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
