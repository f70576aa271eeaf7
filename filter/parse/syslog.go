package parse

import (
	"bytes"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
)

var (
	facilityField = event.NameOf("facility")
	severityField = event.NameOf("severity")
	hostField     = event.NameOf("host")
	appField      = event.NameOf("app")
	pidField      = event.NameOf("pid")
	msgidField    = event.NameOf("msgid")
	sdField       = event.NameOf("sd")

	facilities = namesOf("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock " +
		"local0 local1 local2 local3 local4 local5 local6 local7")
	severities = namesOf("emerg alert crit err warning notice info debug")

	// syslogHeader lists the fields that a header can give, but for its time.
	syslogHeader = []event.Name{facilityField, severityField, hostField, appField, pidField, msgidField, sdField, counterField, sequenceField, nodeField, timezoneField}
)

func namesOf(list string) (names []event.Name) {
	for name := range strings.FieldsSeq(list) {
		names = append(names, event.NameOf(name))
	}
	return names
}

// Syslog reads RFC 5424, RFC 3164 and the dialects of network devices, telling
// them apart line by line. What it cannot place stays in the message.
type Syslog struct{ clock clock }

// NewSyslog reads times without an offset in zone, or else the machine's.
func NewSyslog(zone *time.Location) *Syslog { return &Syslog{newClock(zone)} }

// Header sets the header's fields and returns MSG, which at worst is all of text.
func (s *Syslog) Header(e event.Event, text event.Value) (msg event.Value) {
	l := syslogLine{clock: s.clock}
	l.open(e, text)
	start, _ := l.header()
	l.accept()
	return l.slice(l.rest(start))
}

// ParseMessage runs a parser on MSG, after Header. The header's fields that it
// replaces with other values are kept, with syslog_ before their names.
func (*Syslog) ParseMessage(e event.Event, parse func()) {
	before := append(make([]event.Field, 0, 16), e.Fields()...)
	parse()
	b := e.Batch()
	for _, old := range before {
		i := e.IndexOf(old.Key)
		if i < 0 || bytes.Equal(b.Bytes(e.Fields()[i].Value), b.Bytes(old.Value)) {
			continue
		}
		for _, name := range syslogHeader {
			if key, used := b.Find(name); used && key == old.Key {
				e.SetKey(b.KeyOf(append(append(make([]byte, 0, 32), "syslog_"...), name.String()...)), old.Value)
			}
		}
	}
}

// Parse sets the header's fields and message. It fails if there is no header.
func (s *Syslog) Parse(e event.Event, text event.Value) bool {
	l := syslogLine{clock: s.clock}
	l.open(e, text)
	start, ok := l.header()
	if ok {
		l.add(event.Message, l.slice(l.rest(start)))
		l.spareObjects()
		l.accept()
	}
	return ok
}

// A syslogLine's methods for each dialect read from i, and return where MSG
// starts. If the line is not in their dialect they add nothing and return -1.
type syslogLine struct {
	record
	clock         clock
	hasPriority   bool
	priorityValue int
}

// header adds the header's fields, if there is one, and returns where MSG starts.
func (l *syslogLine) header() (start int, ok bool) {
	i := l.priority()
	if !has(l.text, i, "1 ") {
		return l.legacy(i)
	}
	start = l.rfc5424(i+len("1 "), !l.hasPriority)
	// Some devices state the version, and then send another header.
	if start < 0 && l.hasPriority {
		start = l.rfc3164(i + len("1 "))
	}
	if start < 0 && l.hasPriority {
		start = l.meraki(i + len("1 "))
	}
	if start < 0 {
		return l.legacy(i)
	}
	return start, true
}

// priority reads <PRI>, and returns its length or 0.
func (l *syslogLine) priority() int {
	if !at(l.text, 0, '<') {
		return 0
	}
	var n uint
	end, text := 1, l.text[:min(len(l.text), len("<191"))]
	for ; end < len(text) && text[end]-'0' <= 9; end++ {
		n = n*10 + uint(text[end]-'0')
	}
	if end == 1 || !at(l.text, end, '>') || n/8 >= uint(len(facilities)) {
		return 0
	}
	l.hasPriority, l.priorityValue = true, int(n)
	l.add(facilityField, l.batch.Const(facilities[n/8]))
	l.add(severityField, l.batch.Const(severities[n%8]))
	return end + 1
}

// rfc5424 reads TIME HOST APP PROCID MSGID SD. A line that did not declare the
// version is doubted, and must fit closely.
func (l *syslogLine) rfc5424(i int, doubted bool) int {
	var t stamp
	end := i + 1
	if !at(l.text, i, '-') {
		end = t.ScanISO(l.text, i)
	}
	if !at(l.text, end, ' ') {
		return -1
	}
	host := l.word(end + 1)
	app := l.word(host.to + 1)
	pid := l.word(app.to + 1)
	msgid := l.word(pid.to + 1)
	if host.empty() || app.empty() || pid.empty() || msgid.empty() {
		return -1
	}
	// Some senders follow the host with a tag or a record, and no other field.
	if (l.text[app.to-1] == ':' && !l.isDash(pid) || l.isRecord(app.from)) && t.Year != 0 {
		return -1
	}
	sd, start := event.Value{}, msgid.to+len(" - ")
	if !has(l.text, msgid.to, " - ") {
		sd, start = l.structuredData(min(msgid.to+1, len(l.text)))
	}
	if doubted && (t.Year == 0 || start <= msgid.to+1 || l.text[host.to-1] == ':' || l.text[app.to-1] == ':' ||
		!l.isDash(pid) && digits.skip(l.text, pid.from) != pid.to) {
		return -1
	}
	if t.Year != 0 && !l.addISOTime(&t, span{i, end}) {
		return -1
	}
	// Written out, since a call for each field shows in the cost of a relay.
	if !l.isDash(host) {
		l.add(hostField, l.slice(host))
	}
	if !l.isDash(app) {
		l.add(appField, l.slice(app))
	}
	if !l.isDash(pid) {
		l.add(pidField, l.slice(pid))
	}
	if !l.isDash(msgid) {
		l.add(msgidField, l.slice(msgid))
	}
	if sd.Len > 0 {
		l.add(sdField, sd)
	}
	if has(l.text, start, byteOrderMark) {
		start += len(byteOrderMark)
	}
	return start
}

// addISOTime keeps a time that is already as @timestamp wants it.
func (l *syslogLine) addISOTime(t *stamp, s span) bool {
	text := l.bytes(s)
	if t.IsStrict(text) && text[len(text)-1] == 'Z' {
		l.add(event.Timestamp, l.batch.MarkTime(l.slice(s)))
		return true
	}
	return l.addTime(l.clock, t)
}

var (
	sdEscapes = &escapes{'"': '"', '\\': '\\', ']': ']'}
	sdName    = classOf(letterBytes + digitBytes + "!#$%&'()*+,-./:;<>?@[\\^_`{|}~")
)

// structuredData reads a dash, or elements such as [id name="value"] into an
// object, and returns where MSG starts. Anything else is a part of MSG.
func (l *syslogLine) structuredData(i int) (sd event.Value, start int) {
	end := i + 1
	var arena []byte
	if !at(l.text, i, '-') {
		arena, end = appendElements(l.batch.Arena(), l.text, i)
	}
	if end != len(l.text) && !at(l.text, end, ' ') {
		return sd, i
	}
	if arena != nil {
		sd = l.batch.Commit(event.Object, arena)
	}
	return sd, min(end+1, len(l.text))
}

func appendElements(dst, text []byte, i int) (_ []byte, end int) {
	if !at(text, i, '[') {
		return nil, -1
	}
	var elements object
	dst = elements.open(dst)
	for at(text, i, '[') {
		afterID := sdName.skip(text, i+1)
		if afterID == i+1 {
			return nil, -1
		}
		dst, i = appendParameters(elements.member(dst, text[i+1:afterID]), text, afterID)
		if !at(text, i, ']') {
			return nil, -1
		}
		dst, i = append(dst, ','), i+1
	}
	return elements.close(dst), i
}

func appendParameters(dst, text []byte, i int) (_ []byte, end int) {
	var parameters object
	dst = parameters.open(dst)
	for at(text, i, ' ') {
		equals := sdName.skip(text, i+1)
		if equals == i+1 || !has(text, equals, `="`) {
			return nil, -1
		}
		end := closingQuote(text, equals+2)
		name, value := text[i+1:equals], text[equals+2:end]
		if bytes.IndexByte(value, '\\') >= 0 {
			value = sdEscapes.append(make([]byte, 0, 256), value)
		}
		dst, i = append(event.AppendQuoted(parameters.member(dst, name), value), ','), end+1
	}
	return parameters.close(dst), i
}
