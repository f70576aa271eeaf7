package timestamp

import (
	"bytes"
	"strings"
)

// scanCommon reads all of text as a date and a time of day, in any of the usual
// spellings. It refuses one in which day and month could be confused.
func (t *Parts) scanCommon(text []byte) bool {
	*t = Parts{}
	i, compact := t.scanCompactDate(text), true
	if i < 0 {
		*t = Parts{}
		i, compact = t.scanDate(text, skipWeekday(text)), false
	}
	if i < 0 || i == len(text) {
		return i > 0 && t.Year != 0 && !compact // eight digits alone could be any number
	}
	if at(text, i, '-') && len(text) == i+len("-03:00") { // a time of day, or the offset of a date
		return false
	}
	i = skipToClock(text, i)
	if compact && !at(text, i+2, ':') {
		i = t.scanCompactClock(text, i)
	} else {
		i = t.scanClock(text, i)
	}
	return i >= 0 && t.scanAfterClock(text, i) == len(text)
}

func skipWeekday(text []byte) int {
	const names = "monday tuesday wednesday thursday friday saturday sunday"
	word, end := scanRun(isLetter, text, 0)
	if len(word) < 3 {
		return 0
	}
	for name := range strings.SplitSeq(names, " ") {
		if len(word) <= len(name) && strings.EqualFold(string(word), name[:len(word)]) {
			return skipComma(text, end)
		}
	}
	return 0
}

func skipComma(text []byte, i int) int {
	if at(text, i, ',') {
		i++
	}
	return skip(isBlank, text, i)
}

// scanCompactDate reads a date such as 20260304. Its year must be a likely one,
// since any long number would do otherwise.
func (t *Parts) scanCompactDate(text []byte) int {
	date, end := ScanNumber(text, 0, 8, 8)
	t.Year, t.Month, t.Day = date/10000, date/100%100, date%100
	if !isLikelyYear(t.Year) {
		return -1
	}
	return end
}

func isLikelyYear(year int) bool { return year >= 1970 && year < 2100 }

func (t *Parts) scanDate(text []byte, i int) int {
	if end := t.scanMonth(text, i); end >= 0 {
		return t.scanDayAndYear(text, end)
	}
	first, end := ScanNumber(text, i, 1, 4)
	size := end - i
	if first >= 1000 && at(text, end, ':') && at(text, end+3, ':') { // as in 2026:03:04
		t.Year = first
		t.Month, _ = ScanNumber(text, end+1, 2, 2)
		t.Day, i = ScanNumber(text, end+4, 2, 2)
		return i
	}
	separator, i := scanSeparator(text, skipOrdinal(text, end))
	afterName := t.scanMonth(text, i)
	i = afterName
	if afterName < 0 {
		_, i = scanSeparator(text, end)
		t.Month, i = ScanNumber(text, i, 1, 2)
	}
	again, i := scanSeparator(text, i)
	if i < 0 || size == 3 || afterName < 0 && (again != separator || separator == ' ') {
		return -1
	}
	if size == 4 {
		t.Year = first
		t.Day, i = ScanNumber(text, i, 1, 2)
	} else {
		t.Day = first
		t.Year, i = ScanNumber(text, i, 4, 4)
	}
	// With points the day comes first everywhere. With slashes or dashes that
	// depends on the country, so only the numbers can tell.
	inDoubt := size < 4 && afterName < 0 && separator != '.' && t.Day != t.Month
	switch {
	case t.Year == 0, inDoubt && max(t.Day, t.Month) <= 12:
		return -1
	case inDoubt && t.Month > 12:
		t.Day, t.Month = t.Month, t.Day
	}
	return i
}

// scanDayAndYear reads what follows the month in "Mar 4" or "March 4th, 2026".
func (t *Parts) scanDayAndYear(text []byte, i int) int {
	_, i = scanSeparator(text, i)
	t.Day, i = ScanNumber(text, i, 1, 2)
	i = skipOrdinal(text, i)
	_, next := scanSeparator(text, i)
	if year, end := ScanNumber(text, next, 4, 4); year > 0 {
		t.Year, i = year, end
	}
	return i
}

// scanSeparator reads what stands between two parts of a date.
func scanSeparator(text []byte, i int) (byte, int) {
	if uint(i) >= uint(len(text)) || strings.IndexByte("-/., ", text[i]) < 0 {
		return 0, -1
	}
	return text[i], skip(isBlank, text, i+1)
}

func skipOrdinal(text []byte, i int) int {
	switch suffix, end := scanRun(isLetter, text, i); string(suffix) {
	case "st", "nd", "rd", "th":
		return end
	}
	return i
}

// skipToClock passes what stands between a date and the time of day.
func skipToClock(text []byte, i int) int {
	for _, link := range [...]string{"T", "t", ":", "_", "-", ".", " at ", " @ ", " - "} {
		if bytes.HasPrefix(text[i:], []byte(link)) {
			return i + len(link)
		}
	}
	return skipComma(text, i)
}

// scanClock reads 9:10, 09:10:11.123, 09:10:11:123 or 09.10.11.
func (t *Parts) scanClock(text []byte, i int) int {
	start := i
	t.Hour, i = ScanNumber(text, i, 1, 2)
	if isDigit(text[start-1]) || !at(text, i, ':') && !at(text, i, '.') && !at(text, i, '-') {
		return -1
	}
	separator := text[i]
	t.Minute, i = ScanNumber(text, i+1, 2, 2)
	if !at(text, i, separator) {
		if separator != ':' {
			return -1
		}
		return i
	}
	t.Second, i = ScanNumber(text, i+1, 2, 2)
	if at(text, i, ':') && skip(isDigit, text, i+1) == i+4 {
		t.Fraction = text[i+1 : i+4]
		return i + 4
	}
	return t.ScanFraction(text, i)
}

// scanCompactClock reads 0910, 091011, 091011.123 or 091011123.
func (t *Parts) scanCompactClock(text []byte, i int) int {
	run, end := scanRun(isDigit, text, i)
	if len(run) != 4 && len(run) != 6 && len(run) != 9 {
		return -1
	}
	t.Hour, t.Minute = twoDigits(run, 0), twoDigits(run, 2)
	if len(run) == 4 {
		return end
	}
	t.Second, t.Fraction = twoDigits(run, 4), run[6:]
	if len(run) == 9 {
		return end
	}
	return t.ScanFraction(text, end)
}

// scanAfterClock reads what may follow a time of day, each part at most once:
// AM or PM, an offset, a zone's abbreviation, and the year.
func (t *Parts) scanAfterClock(text []byte, i int) int {
	if half, end := scanHalfOfDay(text, skipToHalfOfDay(text, i)); end >= 0 {
		if !t.setHalfOfDay(half) {
			return -1
		}
		i = end
	}
	for i >= 0 && i < len(text) {
		i = skip(isBlank, text, i)
		year, afterYear := ScanNumber(text, i, 4, 4)
		isName := skip(isCapital, text, i) > i+1
		switch {
		case year > 0 && t.Year == 0 && isBlank(text[i-1]):
			t.Year, i = year, afterYear
		case !t.Zoned && (bytes.EqualFold(text[i:], []byte("utc")) || bytes.EqualFold(text[i:], []byte("gmt"))) && t.ZoneName == nil:
			t.Zoned, i = true, len(text)
		case isName && t.ZoneName == nil:
			i = t.ScanZone(text, i)
		case !isName && !t.Zoned:
			i = max(t.ScanOffset(text, i), t.scanShortOffset(text, i))
		default:
			return -1
		}
	}
	return i
}

// skipToHalfOfDay also passes the narrow space that Java and browsers put before PM.
func skipToHalfOfDay(text []byte, i int) int {
	const narrowSpace = "\u202f"
	if bytes.HasPrefix(text[i:], []byte(narrowSpace)) {
		return i + len(narrowSpace)
	}
	return skip(isBlank, text, i)
}

// scanShortOffset reads an offset whose hour has one digit, as in GMT-5 or +5:30.
func (t *Parts) scanShortOffset(text []byte, i int) int {
	hours, end := ScanNumber(text, i+1, 1, 2)
	if end != i+2 || !at(text, i, '+') && !at(text, i, '-') {
		return -1
	}
	var minutes int
	if at(text, end, ':') {
		minutes, end = ScanNumber(text, end+1, 2, 2)
	}
	return t.setOffset(text[i], hours, minutes, end)
}

// trimWrapping removes brackets round a time, and the reading of the monotonic
// clock that Go prints after one.
func trimWrapping(text []byte) []byte {
	if at(text, 0, '[') && at(text, len(text)-1, ']') {
		text = text[1 : len(text)-1]
	}
	text, _, _ = bytes.Cut(text, []byte(" m=+"))
	return bytes.TrimSpace(text)
}

// cutZoneNote parts a time from a last remark on its zone: [Europe/Paris] as
// Java writes it, (Central European Time) as JavaScript does, or a bare name.
func cutZoneNote(text []byte) (rest, note []byte) {
	last := len(text) - 1
	if at(text, last, ']') || at(text, last, ')') {
		if open := bytes.IndexAny(text, "[("); open > 0 {
			return bytes.TrimSpace(text[:open]), text[open+1 : last]
		}
	}
	space := bytes.LastIndexByte(text, ' ')
	if word := text[space+1:]; space > 0 && isCapital(word[0]) && bytes.IndexByte(word, '/') > 0 {
		return bytes.TrimSpace(text[:space]), word
	}
	return text, nil
}
