package timestamp

import "time"

// IsRFC3339 reports whether text is a time in strict RFC 3339, which every
// store reads as it is.
func IsRFC3339(text []byte) bool {
	var t Parts
	return t.ScanISO(text, 0) == len(text) && t.IsStrict(text)
}

// IsStrict is IsRFC3339 for the text that ScanISO has just read into t.
func (t *Parts) IsStrict(text []byte) bool {
	last := len(text) - 1
	return t.Zoned && text[10] == 'T' && text[isoLength] != ',' && t.Second < 60 && len(t.Fraction) <= maxFraction &&
		(text[last] == 'Z' || text[last-2] == ':' && last-2 > isoLength)
}

// Parse returns, in UTC, the time that text spells in one of the common formats.
// A time without an offset is in the machine's zone.
func Parse(text []byte) (time.Time, bool) {
	var t Parts
	if t.ScanISO(text, 0) == len(text) && t.Zoned {
		return time.Unix(t.wall()-int64(t.Offset), int64(nanoseconds(t.Fraction))).UTC(), true
	}
	var room [len(time.RFC3339Nano)]byte
	reader := Common(NewClock(nil))
	utc, ok := reader.Append(room[:0], text)
	if !ok {
		return time.Time{}, false
	}
	pair := func(i int) int { return twoDigits(utc, i) }
	fraction := utc[min(isoLength+1, len(utc)-1) : len(utc)-1]
	return time.Date(pair(0)*100+pair(2), time.Month(pair(5)), pair(8), pair(11), pair(14), pair(17), nanoseconds(fraction), time.UTC), true
}

func nanoseconds(fraction []byte) (n int) {
	for i := range maxFraction {
		n *= 10
		if i < len(fraction) {
			n += int(fraction[i] - '0')
		}
	}
	return n
}
