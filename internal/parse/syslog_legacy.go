package parse

import (
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/timestamp"
)

var (
	hostName = classOf(letterBytes + digitBytes + "-_.:%")
	appName  = classOf(letterBytes + digitBytes + "-_./()@+#~")
)

// legacy reads RFC 3164 and all that resembles it, after the priority if any.
func (l *syslogLine) legacy(i int) (start int, ok bool) {
	hasPriority := i > 0
	if hasPriority {
		i = blanks.skip(l.text, i)
	}
	if start = l.rfc3164(i, hasPriority); start >= 0 {
		return start, true
	}
	if start = l.cisco(i); start >= 0 {
		return start, true
	}
	if l.fortinet(i) {
		return i, true
	}
	if !hasPriority {
		return 0, false
	}
	return l.tagged(i), true
}

// rfc3164 reads TIME [HOST] [TAG].
func (l *syslogLine) rfc3164(i int, hasPriority bool) int {
	var t stamp
	end := t.ScanISO(l.text, i)
	if end >= 0 {
		// Files hold RFC 5424 without its priority and version.
		if start := l.rfc5424(i, true); start >= 0 {
			return start
		}
		// Any application's log may begin with such a time.
		if next := blanks.skip(l.text, end); !hasPriority && !l.isTagged(next) && !l.tagAt(next).hasPID() {
			return -1
		}
	} else if end = l.scanDate(&t, i); end < 0 {
		return -1
	}
	end = l.scanDateSuffix(&t, end, false)
	closed := at(l.text, end, ':')
	if closed {
		end++
	}
	if end < len(l.text) && l.text[end] != ' ' || !l.addLegacyTime(&t) {
		return -1
	}
	i = blanks.skip(l.text, end)
	if host := l.hostAt(i); !closed && !host.empty() {
		l.addPresent(hostField, host)
		if i = blanks.skip(l.text, host.to); has(l.text, i, ": ") { // Cisco ASA
			i += 2
		}
	}
	return l.tagged(i)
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
	for _, dialect := range [...]timestamp.Layout{"%b %d %H:%M:%S", "%b %d %Y %H:%M:%S", "%Y %b %d %H:%M:%S"} {
		if end := t.Scan(dialect, l.text, i); end >= 0 {
			return end
		}
	}
	return -1
}

// scanDateSuffix reads the year and zone that some devices put after the time.
// They could as well be a host or the message's first word, so they count only
// before a colon, or before a host and a tag.
func (l *syslogLine) scanDateSuffix(t *stamp, i int, anyZoneName bool) int {
	if !t.Zoned {
		i = max(i, t.ScanOffset(l.text, i))
	}
	for longer, end := *t, i; at(l.text, end, ' '); {
		year, afterYear := timestamp.ScanNumber(l.text, end+1, 4, 4)
		if longer.Year == 0 && year >= 1970 && year < 2100 {
			longer.Year, end = year, afterYear
		} else if longer.Zoned || longer.ZoneName != nil || at(l.text, end+1, 'z') {
			break
		} else if end = longer.ScanZone(l.text, end+1); end < 0 || !anyZoneName && !longer.Zoned && !timestamp.IsZoneName(longer.ZoneName) {
			break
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
	if t.ZoneName == nil {
		return true
	}
	if !timestamp.HasOneMeaning(t.ZoneName) {
		l.add(timezoneField, l.batch.Put(event.String, t.ZoneName))
	}
	return true
}

// hostAt returns the word at i if it could be a host, and more text follows.
func (l *syslogLine) hostAt(i int) span {
	end := hostName.skip(l.text, i)
	if end == i || !at(l.text, end, ' ') || l.text[i] == '%' || l.text[end-1] == ':' || has(l.text, i, "CEF:") {
		return span{}
	}
	return span{i, end}
}

// isTagged reports whether a host and a tag stand at i.
func (l *syslogLine) isTagged(i int) bool {
	host := l.hostAt(i)
	next := blanks.skip(l.text, host.to)
	return !host.empty() && (l.tagAt(next).end > 0 || has(l.text, next, "CEF:") || has(l.text, next, ": %") || !l.mnemonicAt(next).empty())
}

// A tag is app:, app[pid]: or app[pid].
type tag struct {
	app, pid span
	end      int // 0 if there is no tag
}

func (t tag) hasPID() bool { return !t.pid.empty() }

func (l *syslogLine) tagAt(i int) tag {
	t := tag{app: span{i, appName.skip(l.text, i)}}
	end := t.app.to
	if at(l.text, end, '[') {
		if t.pid = (span{end + 1, appName.skip(l.text, end+1)}); !t.hasPID() || !at(l.text, t.pid.to, ']') {
			return tag{}
		}
		end = t.pid.to + 1
	}
	colon := at(l.text, end, ':')
	if colon {
		end++
	}
	spaced := end == len(l.text) || l.text[end] == ' '
	numbered := t.hasPID() && digits.skip(l.text, t.pid.from) == t.pid.to
	if isTag := colon && spaced || numbered && (colon || spaced); !isTag || digits.skip(l.text, i) == t.app.to || string(l.bytes(t.app)) == "CEF" {
		return tag{}
	}
	if t.end = end; at(l.text, end, ' ') {
		t.end++
	}
	return t
}

// tagged reads the tag, if there is one.
func (l *syslogLine) tagged(i int) int {
	if t := l.tagAt(i); t.end > 0 {
		l.addPresent(appField, t.app)
		l.addPresent(pidField, t.pid)
		i = t.end
	}
	l.addPresent(msgidField, l.mnemonicAt(i))
	return i
}
