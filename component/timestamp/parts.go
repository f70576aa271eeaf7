package timestamp

import "github.com/skidway/skidway/event/swar"

// Parts are a time as it was written. The Scan methods read from text at i,
// and return where they stopped, or -1.
type Parts struct {
	Year, Month, Day     int // Year is 0 if it was left out
	Hour, Minute, Second int
	Fraction             []byte // digits, so that nothing is rounded
	Offset               int    // seconds east of UTC, if Zoned
	Zoned                bool
	ZoneName             []byte
}

const (
	isoLength = len("2006-01-02T15:04:05")
	// notDigits is so far below zero that no sum of a time's parts hides it.
	notDigits = -1 << 20
)

func twoDigits(text []byte, i int) int {
	tens, ones := text[i]-'0', text[i+1]-'0'
	if tens > 9 || ones > 9 {
		return notDigits
	}
	return int(tens)*10 + int(ones)
}

// ScanISO reads RFC 3339, and its relatives with a space for the T, a comma
// for the point, or a shorter offset or none.
func (t *Parts) ScanISO(text []byte, i int) int {
	if len(text) < i+isoLength {
		return -1
	}
	s := text[i : i+isoLength]
	if s[10] != 'T' && s[10] != ' ' && s[10] != 't' {
		return -1
	}
	year, month, day, ok := threePairs(s[2:], '-')
	t.Year, t.Month, t.Day = twoDigits(s, 0)*100+year, month, day
	if !ok || !t.SetClock(s[11:]) || !t.valid() {
		return -1
	}
	i = t.ScanFraction(text, i+isoLength)
	return max(i, t.ScanOffset(text, i))
}

// ScanCommonLog reads a time such as 10/Oct/2000:13:55:36 -0700.
func (t *Parts) ScanCommonLog(text []byte, i int) int {
	const length = len("02/Jan/2006:15:04:05")
	if len(text) < i+length {
		return -1
	}
	s := text[i : i+length]
	t.Year, t.Month, t.Day = twoDigits(s, 7)*100+twoDigits(s, 9), MonthOf(s[3:]), twoDigits(s, 0)
	if s[2] != '/' || s[6] != '/' || s[11] != ':' || !t.SetClock(s[12:]) || t.Year == 0 {
		return -1
	}
	i = t.ScanFraction(text, i+length)
	if !at(text, i, ' ') {
		return -1
	}
	return t.ScanOffset(text, i+1)
}

// SetClock takes hh:mm:ss.
func (t *Parts) SetClock(s []byte) (ok bool) {
	t.Hour, t.Minute, t.Second, ok = threePairs(s, ':')
	return ok
}

// threePairs reads eight bytes such as 12:34:56 at once.
func threePairs(s []byte, separator uint64) (a, b, c int, ok bool) {
	const eachByte, separators = swar.Ones, 1<<16 | 1<<40
	w := swar.Load(s) ^ ('0'*(eachByte-separators) + separator*separators)
	// Every digit is now its value, and every separator zero.
	ok = (w|(w+6*eachByte))&(0xF0*eachByte)|w&(0xFF*separators) == 0
	w = w*10 + w>>8
	return int(uint8(w)), int(uint8(w >> 24)), int(uint8(w >> 48)), ok
}

// ScanFraction reads a fraction of a second, if there is one.
func (t *Parts) ScanFraction(text []byte, i int) int {
	if at(text, i, '.') || at(text, i, ',') {
		if end := skip(isDigit, text, i+1); end > i+1 {
			t.Fraction = text[i+1 : end]
			return end
		}
	}
	return i
}

// ScanOffset reads Z, +hh, +hhmm or +hh:mm.
func (t *Parts) ScanOffset(text []byte, i int) int {
	if at(text, i, 'Z') || at(text, i, 'z') {
		t.Offset, t.Zoned = 0, true
		return i + 1
	}
	if i < 0 || len(text) < i+3 || text[i] != '+' && text[i] != '-' {
		return -1
	}
	hours, minutes, end := twoDigits(text, i+1), 0, i+3
	next := end
	if at(text, next, ':') {
		next++
	}
	if next+2 <= len(text) && twoDigits(text, next) >= 0 {
		minutes, end = twoDigits(text, next), next+2
	}
	return t.setOffset(text[i], hours, minutes, end)
}

// setOffset returns end, or -1 if no zone has such an offset.
func (t *Parts) setOffset(sign byte, hours, minutes, end int) int {
	if uint(hours) > 23 || minutes > 59 {
		return -1
	}
	t.Offset, t.Zoned = hours*3600+minutes*60, true
	if sign == '-' {
		t.Offset = -t.Offset
	}
	return end
}

// MonthOf returns the month whose English name begins s, in any case, or 0.
func MonthOf(s []byte) int {
	const names, lowerCase = "janfebmaraprmayjunjulaugsepoctnovdec", 0x20
	a, b, c := s[0]|lowerCase, s[1]|lowerCase, s[2]|lowerCase
	for i := 0; i+2 < len(names); i += 3 {
		if names[i+2] == c && names[i+1] == b && names[i] == a {
			return i/3 + 1
		}
	}
	return 0
}
