package parse

import (
	"time"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

// citrix reads the header of NetScaler, whose date can be set to any of three orders:
//
//	12/20/2026:09:10:11 [ZONE] HOST NODE : text
func (l *syslogLine) citrix(i int) int {
	if !at(l.text, i+len("12/20/2026"), ':') {
		return -1
	}
	var t stamp
	end := t.Scan("%Y/%m/%d:%H:%M:%S", l.text, i)
	eitherOrder := end < 0
	if eitherOrder {
		end = t.Scan("%m/%d/%Y:%H:%M:%S", l.text, i)
	}
	if !at(l.text, end, ' ') {
		return -1
	}
	written := span{i, end}
	first := l.word(blanks.skip(l.text, end))
	host, node := first, l.word(first.to+1)
	if third := l.word(node.to + 1); !has(l.text, node.to, " :") && t.ScanZone(l.text, first.from) == first.to {
		host, node = node, third
	}
	if host.empty() || node.empty() || !has(l.text, node.to, " :") {
		return -1
	}
	certain := !eitherOrder || l.orderDayAndMonth(&t)
	if !l.addLegacyTime(&t) {
		return -1
	}
	if !certain {
		l.add(unreadTimeField, l.slice(written))
	}
	l.addPresent(hostField, host)
	l.addPresent(nodeField, node)
	return blanks.skip(l.text, node.to+len(" :"))
}

// orderDayAndMonth swaps the two if only the other order is a date, or only that is
// within a week of now. It returns false if it cannot tell.
func (l *syslogLine) orderDayAndMonth(t *stamp) (certain bool) {
	isRecent := func(month, day int) bool {
		return l.clock.Now().Sub(time.Date(t.Year, time.Month(month), day, 12, 0, 0, 0, time.UTC)).Abs() < 7*24*time.Hour
	}
	switch {
	case t.Day > 12 || t.Day == t.Month:
		return true
	case t.Month > 12 || isRecent(t.Day, t.Month):
		t.Month, t.Day = t.Day, t.Month
		return true
	}
	return isRecent(t.Month, t.Day)
}

// meraki reads what follows the version in Meraki's header:
//
//	1772615411.123456789 HOST text
func (l *syslogLine) meraki(i int) int {
	seconds := l.word(i)
	host := l.hostAt(seconds.to + 1)
	if host.empty() || !l.addEpoch(l.bytes(seconds)) {
		return -1
	}
	l.addPresent(hostField, host)
	return host.to + 1
}

// addEpoch adds @timestamp if text is a count since 1970, in any unit.
func (l *syslogLine) addEpoch(text []byte) bool {
	if digits.skip(text, 0) < len("1772615411") {
		return false
	}
	times := timestamp.Common(l.clock)
	arena, ok := times.Append(l.batch.Arena(), text)
	if ok {
		l.add(event.Timestamp, l.batch.Commit(event.String, arena))
	}
	return ok
}
