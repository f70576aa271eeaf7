package parse

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// A layout is a strftime format that uses only the directives in directives.
// Go's own layouts cannot say that the year or zone was left out, and read a
// zone name they do not know as UTC.
type layout string

const directives = "YymdbjHIpMSfzZa%"

var synonyms = strings.NewReplacer(
	"%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%X", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p",
	"%D", "%m/%d/%y", "%x", "%m/%d/%y", "%c", "%a %b %d %H:%M:%S %Y",
	"%e", "%d", "%k", "%H", "%l", "%I", "%P", "%p", "%B", "%b", "%h", "%b", "%A", "%a", "%:z", "%z", "%n", " ", "%t", " ",
	"%-d", "%d", "%-m", "%m", "%-H", "%H", "%-I", "%I", "%-M", "%M", "%-S", "%S", "%-j", "%j",
	"%L", "%f", "%N", "%f", "%3N", "%f", "%6N", "%f", "%9N", "%f", "%.f", ".%f",
)

func newLayout(format string) (layout, error) {
	text := synonyms.Replace(format)
	var used []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '%' {
			continue
		}
		if i++; i == len(text) || !strings.Contains(directives, text[i:i+1]) {
			return "", fmt.Errorf("time format %q has `%s`, which cannot be read; write %%%% for a percent sign", format, text[i-1:min(i+1, len(text))])
		}
		used = append(used, text[i])
	}
	uses := func(any string) bool { return bytes.ContainsAny(used, any) }
	if hasDate := uses("d") && uses("mb") || uses("j") && uses("Yy"); !hasDate {
		return "", fmt.Errorf("time format %q has no date; it needs %%d with %%m or %%b, or %%j with %%Y", format)
	}
	// %S reads a fraction whether or not there is one.
	return layout(strings.NewReplacer("%S.%f", "%S", "%S,%f", "%S").Replace(text)), nil
}

// scan reads a time laid out as l. A space stands for one or more.
func (t *stamp) scan(l layout, text []byte, i int) int {
	*t = stamp{}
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
		switch n++; l[n] {
		case 'Y':
			if t.year, i = scanNumber(text, i, 4, 4); t.year == 0 {
				return -1
			}
		case 'y':
			t.year, i = scanNumber(text, i, 2, 2)
			t.year = 1969 + (t.year+31)%100 // as POSIX has it
		case 'm':
			t.month, i = scanNumber(text, i, 1, 2)
		case 'b':
			i = t.scanMonth(text, i)
		case 'd':
			t.day, i = scanNumber(text, blanks.skip(text, i), 1, 2)
		case 'j':
			dayOfYear, i = scanNumber(text, i, 1, 3)
		case 'H', 'I':
			t.hour, i = scanNumber(text, blanks.skip(text, i), 1, 2)
		case 'p':
			half, i = scanHalfOfDay(text, i)
		case 'M':
			t.minute, i = scanNumber(text, i, 1, 2)
		case 'S':
			if t.second, i = scanNumber(text, i, 1, 2); i >= 0 && !strings.HasPrefix(string(l[n+1:]), ".%") {
				i = t.scanFraction(text, i)
			}
		case 'f':
			t.fraction, i = scanRun(digits, text, i)
		case 'z', 'Z':
			i = t.scanZone(text, i)
		case 'a':
			_, i = scanRun(letters, text, i)
		case '%':
			i = scanLiteral(text, i, '%')
		}
	}
	if half == 'a' && t.hour == 12 {
		t.hour = 0
	} else if half == 'p' && t.hour < 12 {
		t.hour += 12
	}
	if dayOfYear > 0 {
		if year, month, day := time.Date(t.year, 1, dayOfYear, 0, 0, 0, 0, time.UTC).Date(); year == t.year {
			t.month, t.day = int(month), day
		}
	}
	return i
}

func (t *stamp) scanMonth(text []byte, i int) int {
	name, end := scanRun(letters, text, i)
	if len(name) < 3 {
		return -1
	}
	t.month = monthOf(name)
	if full := time.Month(max(t.month, 1)).String(); t.month == 0 || !strings.EqualFold(string(name), full[:min(len(name), len(full))]) {
		return -1
	}
	return end
}

// scanZone reads an offset, an abbreviation, or both, as in GMT+01:00.
func (t *stamp) scanZone(text []byte, i int) int {
	if end := capitals.skip(text, i); end-i >= 2 && end-i <= 5 {
		t.zoneName = text[i:end]
		return max(end, t.scanOffset(text, end))
	}
	return t.scanOffset(text, i)
}

func scanHalfOfDay(text []byte, i int) (byte, int) {
	if i+2 > len(text) || text[i+1]|0x20 != 'm' || text[i]|0x20 != 'a' && text[i]|0x20 != 'p' {
		return 0, -1
	}
	return text[i] | 0x20, i + 2
}

func scanLiteral(text []byte, i int, c byte) int {
	if c == ' ' {
		_, i = scanRun(blanks, text, i)
		return i
	}
	if !at(text, i, c) {
		return -1
	}
	return i + 1
}

func scanRun(c *class, text []byte, i int) ([]byte, int) {
	if end := c.skip(text, i); end > i {
		return text[i:end], end
	}
	return nil, -1
}

// scanNumber reads from fewest to most digits.
func scanNumber(text []byte, i, fewest, most int) (n, end int) {
	for end = i; end < len(text) && end < i+most && text[end]-'0' <= 9; end++ {
		n = n*10 + int(text[end]-'0')
	}
	if end < i+fewest {
		return 0, -1
	}
	return n, end
}
