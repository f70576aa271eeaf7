package parse

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
)

// urlParser reads a whole URL, or the path and query of a request. Unlike package
// url it refuses no odd character, since logs hold whatever clients have sent.
type urlParser struct{}

var (
	schemeField, domainField, portField = event.NameOf("scheme"), event.NameOf("domain"), event.NameOf("port")
	usernameField, passwordField        = event.NameOf("username"), event.NameOf("password")
	queryField, fragmentField           = event.NameOf("query"), event.NameOf("fragment")

	schemeBytes = classOf(letterBytes + digitBytes + "+-.")
)

func (urlParser) Parse(e event.Event, text event.Value) bool {
	var r record
	r.openVerbatim(e, text)
	fragment := until(r.text, 0, '#')
	query, path := until(r.text[:fragment], 0, '?'), 0
	if scheme := schemeBytes.skip(r.text, 0); scheme > 0 && has(r.text, scheme, "://") {
		path = until(r.text[:query], scheme+len("://"), '/')
		r.add(schemeField, r.slice(span{0, scheme}))
		r.addAuthority(span{scheme + len("://"), path})
	} else if !at(r.text, 0, '/') && !at(r.text, 0, '?') {
		return false
	}
	r.addDecoded(pathField, span{path, query})
	if query+1 < fragment {
		r.addQuery(span{query + 1, fragment})
	}
	r.addDecoded(fragmentField, r.rest(min(fragment+1, len(r.text))))
	return r.accept()
}

func (r *record) addAuthority(s span) {
	if user := bytes.LastIndexByte(r.bytes(s), '@'); user >= 0 {
		end := s.from + user
		colon := until(r.text[:end], s.from, ':')
		r.addDecoded(usernameField, span{s.from, colon})
		r.addDecoded(passwordField, span{min(colon+1, end), end})
		s.from = end + 1
	}
	port := span{s.from + bytes.LastIndexByte(r.bytes(s), ':') + 1, s.to}
	hasPort := port.from > s.from && !port.empty() && digits.skip(r.text[:s.to], port.from) == s.to
	if hasPort {
		s.to = port.from - 1
	}
	r.addDecoded(domainField, s)
	if hasPort {
		r.add(portField, r.number(port))
	}
}

func (r *record) addDecoded(name event.Name, s span) {
	if bytes.IndexByte(r.bytes(s), '%') >= 0 {
		r.add(name, r.batch.Commit(event.String, AppendPercentDecoded(r.batch.Arena(), r.bytes(s), false)))
	} else if !s.empty() {
		r.add(name, r.slice(s))
	}
}

// addQuery adds an object with a member for each parameter.
func (r *record) addQuery(s span) {
	var o object
	var room [256]byte
	dst := o.open(r.batch.Arena())
	for parameter := range bytes.SplitSeq(r.bytes(s), []byte("&")) {
		if len(parameter) == 0 {
			continue
		}
		name, value, _ := bytes.Cut(parameter, []byte("="))
		name = AppendPercentDecoded(room[:0], name, true)
		if !utf8.Valid(name) {
			name = bytes.ToValidUTF8(name, []byte("\uFFFD"))
		}
		dst = o.member(dst, name)
		dst = append(event.AppendQuoted(dst, AppendPercentDecoded(room[:0], value, true)), ',')
	}
	r.add(queryField, r.batch.Commit(event.Object, o.close(dst)))
}

// AppendPercentDecoded appends text with each %XX as its byte, and in a query each +
// as a space. If the result would not be UTF-8, the text stays as it is, since JSON
// could not hold those bytes.
func AppendPercentDecoded(dst, text []byte, inQuery bool) []byte {
	start := len(dst)
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if c[0] == '+' && inQuery {
			c[0] = ' '
		} else if c[0] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(c[:], text[i+1:i+3]); err == nil {
				i += 2
			}
		}
		dst = append(dst, c[0])
	}
	if !utf8.Valid(dst[start:]) {
		return append(dst[:start], text...)
	}
	return dst
}
