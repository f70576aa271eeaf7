package timestamp

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Layout is a strftime format that uses only the directives in directives.
// Go's own layouts cannot say that the year or zone was left out, and read a
// zone name they do not know as UTC.
type Layout string

const directives = "YymdbjHIpMSfzZa%"

var synonyms = strings.NewReplacer(
	"%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%X", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p",
	"%D", "%m/%d/%y", "%x", "%m/%d/%y", "%c", "%a %b %d %H:%M:%S %Y",
	"%e", "%d", "%k", "%H", "%l", "%I", "%P", "%p", "%B", "%b", "%h", "%b", "%A", "%a", "%:z", "%z", "%n", " ", "%t", " ",
	"%-d", "%d", "%-m", "%m", "%-H", "%H", "%-I", "%I", "%-M", "%M", "%-S", "%S", "%-j", "%j",
	"%L", "%f", "%N", "%f", "%3N", "%f", "%6N", "%f", "%9N", "%f", "%.f", ".%f",
)

func newLayout(format string) (Layout, error) {
	text := synonyms.Replace(format)
	var used []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '%' {
			continue
		}
		i++
		if i == len(text) || !strings.Contains(directives, text[i:i+1]) {
			return "", fmt.Errorf("time format %q has `%s`, which cannot be read; write %%%% for a percent sign", format, text[i-1:min(i+1, len(text))])
		}
		used = append(used, text[i])
	}
	uses := func(any string) bool { return bytes.ContainsAny(used, any) }
	if hasDate := uses("d") && uses("mb") || uses("j") && uses("Yy"); !hasDate {
		return "", fmt.Errorf("time format %q has no date; it needs %%d with %%m or %%b, or %%j with %%Y", format)
	}
	if uses("I") && !uses("p") {
		return "", fmt.Errorf("time format %q has an hour of 1 to 12 and no %%p; add that, or write %%H", format)
	}
	for _, directive := range []byte("YmdHMS") {
		if bytes.Count(used, []byte{directive}) > 1 {
			return "", fmt.Errorf("time format %q has %%%c twice; a date is %%Y-%%m-%%d, and a time %%H:%%M:%%S", format, directive)
		}
	}
	if err := CheckMonthAndMinute(format); err != nil {
		return "", err
	}
	// %S reads a fraction whether or not there is one.
	return Layout(strings.NewReplacer("%S.%f", "%S", "%S,%f", "%S").Replace(text)), nil
}

var swappedMonthOrMinute = regexp.MustCompile(`%[Yy][-./_]?%M|%d[-./_]%M|%M[-./_]%d|%H:%m`)

// CheckMonthAndMinute refuses a layout that has %M for the month or %m for the
// minute. Java's patterns, and so Logstash's, have the letters that way round.
func CheckMonthAndMinute(layout string) error {
	if swapped := swappedMonthOrMinute.FindString(layout); swapped != "" {
		return fmt.Errorf("has `%s`, but the month is %%m and the minute %%M; change the letter's case", swapped)
	}
	return nil
}

// Scan reads a time laid out as l. A space stands for one or more.
func (t *Parts) Scan(l Layout, text []byte, i int) int {
	*t = Parts{}
	var dayOfYear int
	var half byte
	for n := 0; n < len(l) && i >= 0; n++ {
		if c := l[n]; c != '%' {
			for c == ' ' && n+1 < len(l) && l[n+1] == ' ' {
				n++
			}
			i = scanLiteral(text, i, c)
			continue
		}
		n++
		switch l[n] {
		case 'Y':
			t.Year, i = ScanNumber(text, i, 4, 4)
			if t.Year == 0 {
				return -1
			}
		case 'y':
			t.Year, i = ScanNumber(text, i, 2, 2)
			t.Year = 1969 + (t.Year+31)%100 // as POSIX has it
		case 'm':
			t.Month, i = ScanNumber(text, i, 1, 2)
		case 'b':
			i = t.scanMonth(text, i)
		case 'd':
			t.Day, i = ScanNumber(text, skip(isBlank, text, i), 1, 2)
		case 'j':
			dayOfYear, i = ScanNumber(text, i, 1, 3)
		case 'H', 'I':
			t.Hour, i = ScanNumber(text, skip(isBlank, text, i), 1, 2)
		case 'p':
			half, i = scanHalfOfDay(text, i)
		case 'M':
			t.Minute, i = ScanNumber(text, i, 1, 2)
		case 'S':
			t.Second, i = ScanNumber(text, i, 1, 2)
			if i >= 0 && !strings.HasPrefix(string(l[n+1:]), ".%") {
				i = t.ScanFraction(text, i)
			}
		case 'f':
			t.Fraction, i = scanRun(isDigit, text, i)
		case 'z', 'Z':
			i = t.ScanZone(text, i)
		case 'a':
			_, i = scanRun(isLetter, text, i)
		case '%':
			i = scanLiteral(text, i, '%')
		}
	}
	if half != 0 && !t.setHalfOfDay(half) {
		return -1
	}
	if dayOfYear > 0 {
		if year, month, day := time.Date(t.Year, 1, dayOfYear, 0, 0, 0, 0, time.UTC).Date(); year == t.Year {
			t.Month, t.Day = int(month), day
		}
	}
	return i
}

func (t *Parts) scanMonth(text []byte, i int) int {
	name, end := scanRun(isLetter, text, i)
	if len(name) < 3 {
		return -1
	}
	t.Month = MonthOf(name)
	if full := time.Month(max(t.Month, 1)).String(); t.Month == 0 || len(name) > len(full) || !strings.EqualFold(string(name), full[:len(name)]) {
		return -1
	}
	return end
}

// ScanZone reads an offset, an abbreviation, or both, as in GMT+01:00.
func (t *Parts) ScanZone(text []byte, i int) int {
	if end := skip(isCapital, text, i); end-i >= 2 && end-i <= 5 {
		if _, afterHalf := scanHalfOfDay(text, i); afterHalf == end {
			return -1
		}
		t.ZoneName = text[i:end]
		return max(end, t.ScanOffset(text, end))
	}
	return t.ScanOffset(text, i)
}

// setHalfOfDay applies AM or PM, and reports whether the hour can be in it.
func (t *Parts) setHalfOfDay(half byte) bool {
	if half == 'a' && t.Hour > 12 || half == 'p' && t.Hour == 0 {
		return false
	}
	if half == 'a' && t.Hour == 12 {
		t.Hour = 0
	} else if half == 'p' && t.Hour < 12 {
		t.Hour += 12
	}
	return true
}

// scanHalfOfDay reads AM, PM, a.m. or p.m., and returns 'a' or 'p'.
func scanHalfOfDay(text []byte, i int) (byte, int) {
	if i < 0 || i+2 > len(text) {
		return 0, -1
	}
	switch half, rest := text[i]|0x20, text[i+1:]; {
	case half != 'a' && half != 'p':
	case rest[0]|0x20 == 'm':
		return half, i + len("am")
	case len(rest) >= 3 && bytes.EqualFold(rest[:3], []byte(".m.")):
		return half, i + len("a.m.")
	}
	return 0, -1
}

func scanLiteral(text []byte, i int, c byte) int {
	if c == ' ' {
		_, i = scanRun(isBlank, text, i)
		return i
	}
	if !at(text, i, c) {
		return -1
	}
	return i + 1
}
