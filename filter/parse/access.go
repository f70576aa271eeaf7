package parse

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

var (
	vhostField    = event.NameOf("vhost")
	clientField   = event.NameOf("client")
	identField    = event.NameOf("ident")
	userField     = event.NameOf("user")
	requestField  = event.NameOf("request")
	methodField   = event.NameOf("method")
	pathField     = event.NameOf("path")
	protocolField = event.NameOf("protocol")
	statusField   = event.NameOf("status")
	bytesField    = event.NameOf("bytes")
	referrerField = event.NameOf("referrer")
	agentField    = event.NameOf("agent")
)

// accessLog reads the common log format and its combined extension:
//
//	client ident user [time] "request" status bytes "referrer" "agent"
type accessLog struct{ clock clock }

type accessLine struct {
	record
	escaped   bool // there is a backslash somewhere
	forwarded bool // a forwarded-for field stood before the time
}

func (a accessLog) Parse(e event.Event, text event.Value) bool {
	var l accessLine
	l.open(e, text)
	l.escaped = bytes.IndexByte(l.text, '\\') >= 0
	if !l.read(a.clock) {
		return l.reject()
	}
	l.spareObjects()
	return l.accept()
}

func (l *accessLine) read(c clock) bool {
	var t stamp
	client := l.word(0)
	bracket := client.to + len(" - - ")
	anonymous := has(l.text, client.to, " - - [")
	if !anonymous {
		bracket = until(l.text, client.to, '[')
	}
	end := t.ScanCommonLog(l.text, bracket+1)
	for end < 0 && bracket < len(l.text) {
		end = l.scanOtherTime(&t, bracket+1)
		if end < 0 { // a user's name may have brackets
			bracket = until(l.text, bracket+1, '[')
			t = stamp{}
			end = t.ScanCommonLog(l.text, bracket+1)
		}
	}
	quote := spaces.skip(l.text, end+len("] "))
	if !has(l.text, end, "] ") || !at(l.text, quote, '"') || !l.addTime(c, &t) {
		return false
	}
	if anonymous && bracket == client.to+len(" - - ") && !client.empty() && bytes.IndexByte(l.bytes(client), ',') < 0 { // the usual case, quickly
		l.addPresent(clientField, client)
	} else if !l.addWho(client, bracket-1) {
		return false
	}
	request := l.quoted(quote)
	if !has(l.text, request.to, `" `) {
		return false
	}
	l.addRequest(request)
	end = l.addNumber(statusField, request.to+2)
	if !at(l.text, end, ' ') {
		return false
	}
	end = l.addNumber(bytesField, end+1)
	if end < 0 {
		return false
	}
	if has(l.text, end, ` "`) {
		referrer := l.quoted(end + 1)
		if has(l.text, referrer.to, `" "`) {
			agent := l.quoted(referrer.to + 2)
			l.addText(referrerField, referrer)
			l.addText(agentField, agent)
			end = agent.to + 1
		} else if referrer.to == len(l.text) {
			return false
		}
	}
	if end > len(l.text) || end < len(l.text) && !blanks[l.text[end]] {
		return false
	}
	if end < len(l.text) {
		l.addTail(blanks.skip(l.text, end))
	}
	return true
}

// scanOtherTime reads a time at i that is not in the format's own form.
func (l *accessLine) scanOtherTime(t *stamp, i int) int {
	if i >= len(l.text) || !digits[l.text[i]] {
		return -1
	}
	*t = stamp{}
	end := t.ScanISO(l.text, i)
	for _, layout := range [...]timestamp.Layout{"%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%H:%M:%S", "%d/%b/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S %z"} {
		if at(l.text, end, ']') {
			break
		}
		end = t.Scan(layout, l.text, i)
	}
	return end
}

// addRequest splits a request line. Whatever else a client sent stays whole.
func (l *accessLine) addRequest(request span) {
	method := span{request.from, capitals.skip(l.text, request.from)}
	path := span{method.to + 1, request.to}
	if !method.empty() && at(l.text, method.to, ' ') {
		last := path.to - len(" HTTP/1.1")
		if last <= path.from || !has(l.text, last, " HTTP/") {
			last = path.from + bytes.LastIndexByte(l.bytes(path), ' ')
		}
		hasProtocol := last > path.from && has(l.text, last, " HTTP/")
		if hasProtocol || last < path.from && at(l.text, path.from, '/') {
			l.add(methodField, l.slice(method))
			if !hasProtocol {
				last = path.to
			}
			l.addText(pathField, span{path.from, last})
			l.addText(protocolField, span{min(last+1, path.to), path.to})
			return
		}
	}
	l.addText(requestField, request)
}

// addNumber adds the number at i, or skips a dash. It returns the end, or -1.
func (l *accessLine) addNumber(name event.Name, i int) int {
	if at(l.text, i, '-') {
		return i + 1
	}
	end := digits.skip(l.text, i)
	if end == i {
		return -1
	}
	l.add(name, l.number(span{i, end}))
	return end
}

// quoted returns what is inside the quotes that open at i.
func (l *accessLine) quoted(i int) span {
	if l.escaped {
		return span{i + 1, closingQuote(l.text, i+1)}
	}
	return span{i + 1, until(l.text, i+1, '"')}
}

func (l *accessLine) addText(name event.Name, s span) {
	if l.escaped && bytes.IndexByte(l.bytes(s), '\\') >= 0 {
		if arena, ok := appendReadable(l.batch.Arena(), l.bytes(s)); ok {
			l.add(name, l.batch.Commit(event.String, arena))
			return
		}
	}
	if !s.empty() && !l.isDash(s) {
		l.add(name, l.slice(s))
	}
}

// appendReadable undoes \", \\ and \xNN. It gives up on binary data, which
// only survives in its escaped form.
func appendReadable(dst, text []byte) ([]byte, bool) {
	start := len(dst)
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		switch {
		case has(text, i, `\"`), has(text, i, `\\`):
			i++
			c[0] = text[i]
		case has(text, i, `\x`) && i+4 <= len(text):
			if _, err := hex.Decode(c[:], text[i+2:i+4]); err != nil || c[0] < ' ' {
				return nil, false
			}
			i += 3
		}
		dst = append(dst, c[0])
	}
	return dst, utf8.Valid(dst[start:])
}
