package parse

import (
	"bytes"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

var hostName = classOf(letterBytes + digitBytes + "-_.:%")

// legacy reads RFC 3164 and all that resembles it, after the priority if any.
func (l *syslogLine) legacy(i int) (start int, ok bool) {
	if l.hasPriority {
		i = blanks.skip(l.text, i)
	}
	start = l.rfc3164(i)
	if start < 0 {
		start = l.cisco(i)
	}
	if start < 0 {
		start = l.citrix(i)
	}
	switch {
	case start >= 0:
		return start, true
	case l.pairs(i):
		return i, true
	case !l.hasPriority:
		return 0, false
	}
	if host, next := l.deviceAt(i); next > 0 {
		l.addPresent(hostField, host)
		i = next
	} else if at(l.text, i, ':') && !l.mnemonicAt(i+1).empty() { // Cisco's EMBLEM format
		i++
	}
	return l.tagged(i), true
}

// rfc3164 reads TIME [HOST] [TAG].
func (l *syslogLine) rfc3164(i int) int {
	var t stamp
	end := t.ScanISO(l.text, i)
	if end >= 0 {
		// Files hold RFC 5424 without its priority and version.
		start := l.rfc5424(i, true)
		if start >= 0 {
			return start
		}
	}
	// Any application's log may begin with a time in another form than the RFC's.
	doubted := !l.hasPriority
	if end < 0 {
		end = l.scanDate(&t, i)
		doubted = doubted && end < 0
	}
	if end < 0 {
		end = l.scanOtherDate(&t, i)
	}
	if end < 0 {
		return -1
	}
	var sequence span // Huawei numbers the messages of one millisecond
	if t.Fraction != nil && at(l.text, end, '.') {
		sequence = span{end + 1, digits.skip(l.text, end+1)}
		end = sequence.to
	}
	end = l.scanDateSuffix(&t, end, false)
	closed := at(l.text, end, ':')
	if closed {
		end++
	}
	i = blanks.skip(l.text, end)
	if end < len(l.text) && l.text[end] != ' ' || doubted && (closed || !l.isTagged(i) && !l.tagAt(i).hasPID()) || !l.addLegacyTime(&t) {
		return -1
	}
	l.addCount(sequenceField, sequence)
	if closed {
		return l.tagged(i)
	}
	return l.hostAndTag(i)
}

// hostAndTag reads what follows the time.
func (l *syslogLine) hostAndTag(i int) int {
	host := l.hostAt(i)
	next := blanks.skip(l.text, host.to)
	switch {
	case host.empty():
		host, next = l.deviceAt(i)
	case has(l.text, next, "forwarded from ") && string(l.bytes(host)) == "Message": // AIX
		from := l.word(next + len("forwarded from "))
		if from.to > from.from+1 && l.text[from.to-1] == ':' {
			host, next = span{from.from, from.to - 1}, blanks.skip(l.text, from.to)
		}
	case has(l.text, next, ": "): // Cisco ASA
		next += len(": ")
	}
	if host.empty() {
		return l.tagged(i)
	}
	l.addPresent(hostField, host)
	return l.taggedAfterHost(next)
}

// scanDate reads a time that names its month.
func (l *syslogLine) scanDate(t *stamp, i int) int {
	if s := l.text[i:]; len(s) >= len("Jan 02 15:04:05") && s[3] == ' ' && s[6] == ' ' { // the usual case, quickly
		day, end := timestamp.ScanNumber(s, blanks.skip(s[:6], 4), 1, 2)
		*t = stamp{Month: timestamp.MonthOf(s), Day: day}
		if t.Month > 0 && t.SetClock(s[7:]) && end == 6 {
			return t.ScanFraction(l.text, i+len("Jan 02 15:04:05"))
		}
	}
	if digits.skip(l.text, i) > i {
		return t.Scan("%Y %b %d %H:%M:%S", l.text, i)
	}
	if len(l.text) < i+len("Jan") || timestamp.MonthOf(l.text[i:]) == 0 {
		return -1
	}
	if end := t.Scan("%b %d %H:%M:%S", l.text, i); end >= 0 {
		return end
	}
	return t.Scan("%b %d %Y %H:%M:%S", l.text, i)
}

// scanOtherDate reads the times of Huawei, Sophos UTM and others.
func (l *syslogLine) scanOtherDate(t *stamp, i int) int {
	switch digits.skip(l.text, i) - i {
	case len("2026"):
		for _, dialect := range [...]timestamp.Layout{"%Y-%m-%d %H:%M:%S", "%Y:%m:%d-%H:%M:%S", "%Y/%m/%d %H:%M:%S"} {
			if end := t.Scan(dialect, l.text, i); end >= 0 {
				return end
			}
		}
		return -1
	case len("4"), len("04"):
		return t.Scan("%d %b %Y %H:%M:%S", l.text, i)
	}
	const weekdays = "Mon Tue Wed Thu Fri Sat Sun "
	for day := 0; day < len(weekdays); day += len("Mon ") {
		if has(l.text, i, weekdays[day:day+len("Mon ")]) {
			return l.scanDate(t, i+len("Mon "))
		}
	}
	return -1
}

// scanDateSuffix reads the year and zone that some devices put after the time.
// They could as well be a host or the message's first word, so they count only
// before a colon, or before a host and a tag.
func (l *syslogLine) scanDateSuffix(t *stamp, i int, anyZoneName bool) int {
	if at(l.text, i, ' ') && i+1 < len(l.text) && l.text[i+1] >= 'a' { // the usual case, a host
		return i
	}
	if !t.Zoned {
		i = max(i, t.ScanOffset(l.text, i))
	}
	for longer, end := *t, i; at(l.text, end, ' '); {
		year, afterYear := timestamp.ScanNumber(l.text, end+1, 4, 4)
		if longer.Year == 0 && year >= 1970 && year < 2100 {
			longer.Year, end = year, afterYear
		} else if longer.Zoned && has(l.text, end, " DST ") { // Huawei's offset includes it
			end += len(" DST")
		} else if longer.Zoned || longer.ZoneName != nil || at(l.text, end+1, 'z') {
			break
		} else {
			end = longer.ScanZone(l.text, end+1)
			if end < 0 || !anyZoneName && !longer.Zoned && !timestamp.IsZoneName(longer.ZoneName) {
				break
			}
		}
		if at(l.text, end, ':') || has(l.text, end, " :") || at(l.text, end, ' ') && l.isTagged(end+1) {
			*t, i = longer, end
		}
	}
	return i
}

var timezoneField = event.NameOf("timezone")

// addLegacyTime also keeps the name of a zone that it cannot be sure of.
func (l *syslogLine) addLegacyTime(t *stamp) bool {
	if !l.addTime(l.clock, t) {
		return false
	}
	if t.ZoneName != nil && !timestamp.HasOneMeaning(t.ZoneName) {
		l.add(timezoneField, l.batch.Put(event.String, t.ZoneName))
	}
	return true
}

// hostAt returns the word at i if it could be a host, and more text follows.
func (l *syslogLine) hostAt(i int) span {
	end := hostName.skip(l.text, i)
	if at(l.text, end, '/') && has(l.text, i, "slot") { // a blade of an F5 chassis
		end = hostName.skip(l.text, end+1)
	}
	if end == i || !at(l.text, end, ' ') || l.text[i] == '%' || l.text[end-1] == ':' || l.isRecord(i) {
		return span{}
	}
	return span{i, end}
}

// isRecord reports whether a record in CEF or LEEF starts at i.
func (l *syslogLine) isRecord(i int) bool {
	return at(l.text, i+1, 'E') && (has(l.text, i, "CEF:") || has(l.text, i, "LEEF:"))
}

// deviceAt reads a host that is known for one by what follows it: a device's
// mnemonic, or a record. A colon may stand between. It returns where that starts,
// or 0.
func (l *syslogLine) deviceAt(i int) (host span, next int) {
	host = span{i, hostName.skip(l.text, i)}
	next = blanks.skip(l.text, host.to)
	if next == host.to || host.empty() || l.text[i] == '%' || l.text[i] == ':' || l.isRecord(i) {
		return span{}, 0
	}
	colon := l.text[host.to-1] == ':'
	if colon {
		host.to--
	} else if has(l.text, next, ": ") {
		next += len(": ")
	}
	// Before a record, a colon ends a tag. Before a mnemonic, digits and a colon are an uptime.
	isUptime := colon && digits[l.text[i]] && bytes.Count(l.bytes(host), []byte(".")) != 3
	if l.isRecord(next) && !colon || !isUptime && (!l.mnemonicAt(next).empty() || has(l.text, next, "%%")) {
		return host, next
	}
	return span{}, 0
}

// isTagged reports whether a host and a tag, or the like, stand at i.
func (l *syslogLine) isTagged(i int) bool {
	if _, next := l.deviceAt(i); next > 0 {
		return true
	}
	host := l.hostAt(i)
	next := blanks.skip(l.text, host.to)
	return !host.empty() && (l.tagAt(next).end > 0 || has(l.text, next, ": %"))
}
