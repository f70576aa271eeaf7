package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// FortiGate can put commas between its pairs.
var pairSeparators = classOf(" \t\r\n,")

// pairs takes the host and time from a line that has no header but for its
// priority, as FortiGate, Sophos and SonicWall write. The pairs all stay in MSG.
// Without a priority, only a FortiGate's line is told from any other logfmt.
func (l *syslogLine) pairs(i int) bool {
	if !l.hasPriority && !has(l.text, i, "date=") && !has(l.text, i, "logver=") {
		return false
	}
	var date, clock, zone, epoch, device []byte
	var host, address span
	reader := pairReader{text: l.text, separator: pairSeparators}
	for first := true; i < len(l.text); first = false {
		p, next, ok := reader.next(i)
		if first && (p.isFlag || !ok || appName.skip(l.text, i) != p.key.to) {
			return false
		}
		if !ok {
			break
		}
		switch value := l.bytes(p.value); string(l.bytes(p.key)) {
		case "date":
			date = value
		case "time":
			clock = value
		case "timestamp":
			if clock == nil {
				clock = value
			}
		case "tz", "timezone":
			zone = value
		case "eventtime":
			epoch = value
		case "devid":
			device = value
		case "devname", "device_name":
			host = p.value
		case "fw":
			address = p.value
		}
		i = next
	}
	if host.empty() && bytes.Contains(l.text[:address.from], []byte(" sn=")) { // SonicWall
		host = address
	}
	if host.empty() && device == nil && (!l.hasPriority || clock == nil) {
		return false
	}
	l.addPresent(hostField, host)
	// Before it wrote tz, a FortiGate stated an exact time only in eventtime.
	if zone != nil || !l.addEpoch(epoch) {
		l.addSplitTime(date, clock, zone)
	}
	return true
}

// addSplitTime adds the time that these parts spell together, if they do. The
// date and the zone may be a part of clock instead.
func (l *syslogLine) addSplitTime(date, clock, zone []byte) {
	arena := l.batch.Arena()
	if date != nil && at(clock, 2, ':') {
		arena = append(append(arena, date...), ' ')
	}
	text := l.batch.Bytes(l.batch.Commit(event.String, append(arena, clock...)))
	var t stamp
	end := t.ScanISO(text, 0)
	if end < 0 {
		return
	}
	if end < len(text) {
		zone = bytes.TrimSpace(text[end:])
	}
	if !t.Zoned {
		zone = l.batch.Bytes(l.batch.Commit(event.String, appendZone(l.batch.Arena(), zone)))
		zoned := t
		if zoned.ScanZone(zone, 0) == len(zone) {
			t = zoned
		}
	}
	l.addLegacyTime(&t)
}

// appendZone gives the hour of an offset such as UTC+2:00 its second digit.
func appendZone(dst, zone []byte) []byte {
	hour := bytes.IndexAny(zone, "+-") + 1
	if hour == 0 || digits.skip(zone, hour) != hour+1 {
		return append(dst, zone...)
	}
	return append(append(append(dst, zone[:hour]...), '0'), zone[hour:]...)
}
