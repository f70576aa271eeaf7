// Package timestamp reads times as logs spell them, and writes them as RFC 3339
// in UTC. It allocates nothing for a time, and rounds none.
package timestamp

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
)

// A Reader rewrites times as RFC 3339 in UTC. It is safe for concurrent use.
type Reader struct {
	formats []timeFormat
	Clock   Clock
}

type timeFormat struct {
	kind   timeKind
	layout Layout
	scale  int // how many of an epoch's digits are below the second
}

type timeKind uint8

const (
	byLayout timeKind = iota
	iso
	epoch
	epochOfAnyUnit
	anyCommon
)

func layouts(all ...Layout) (formats []timeFormat) {
	for _, l := range all {
		formats = append(formats, timeFormat{layout: l})
	}
	return formats
}

var namedFormats = map[string][]timeFormat{
	"rfc3339": {{kind: iso}},
	"iso8601": append([]timeFormat{{kind: iso}}, layouts("%Y-%m-%d %H:%M:%S %z", "%Y%m%dT%H%M%S%z", "%Y%m%dT%H%M%S",
		"%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d")...),
	"rfc2822": layouts("%a, %d %b %Y %H:%M:%S %z", "%d %b %Y %H:%M:%S %z"),
	"access":  layouts("%d/%b/%Y:%H:%M:%S %z"),
	"syslog":  layouts("%b %d %H:%M:%S", "%b %d %Y %H:%M:%S", "%b %d %H:%M:%S %z", "%b %d %Y %H:%M:%S %z"),
	"unix":    {{kind: epoch}},
	"unix_ms": {{kind: epoch, scale: 3}},
	"unix_us": {{kind: epoch, scale: 6}},
	"unix_ns": {{kind: epoch, scale: 9}},
}

var commonFormats = []timeFormat{{kind: iso}, {kind: epochOfAnyUnit}, {kind: anyCommon}}

// Common returns a Reader of the common formats: all the usual spellings but
// those in which day and month could be confused.
func Common(c Clock) Reader { return Reader{commonFormats, c} }

// In returns a Reader of the same formats that takes times without an offset
// to be in zone.
func (r *Reader) In(zone *time.Location) Reader { return Reader{r.formats, Clock{zone, r.Clock.Now}} }

// NewReader takes strftime layouts and names such as "rfc3339" and
// "unix_ms", to try in turn. With none it reads the common unambiguous formats,
// and tells an epoch's unit by its size. Times without an offset are in zone,
// or else the machine's.
func NewReader(formats []string, zone *time.Location) (*Reader, error) {
	r := &Reader{Clock: NewClock(zone)}
	if len(formats) == 0 {
		r.formats = commonFormats
	}
	var errs []error
	for _, format := range formats {
		switch named, ok := namedFormats[strings.ToLower(format)]; {
		case ok:
			r.formats = append(r.formats, named...)
		case format == "%s":
			r.formats = append(r.formats, namedFormats["unix"]...)
		case strings.Contains(format, "%"):
			l, err := newLayout(format)
			r.formats, errs = append(r.formats, timeFormat{layout: l}), append(errs, err)
		default:
			errs = append(errs, fmt.Errorf(`time format %q is no name, nor a layout like "%%Y-%%m-%%d %%H:%%M:%%S"; %s`,
				format, option.Suggest(format, slices.Sorted(maps.Keys(namedFormats)))))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return r, nil
}

// Append appends the time in text. If there is none it returns dst and false.
func (r *Reader) Append(dst, text []byte) ([]byte, bool) {
	text = bytes.TrimSpace(text)
	for _, f := range r.formats {
		var t Parts
		out, ok := dst, false
		switch {
		case f.kind == epoch, f.kind == epochOfAnyUnit && !r.Clock.mayBeDate(text):
			out, ok = appendEpoch(dst, text, f)
		case f.kind == anyCommon:
			out, ok = r.Clock.appendCommon(dst, text)
		case f.kind == iso && t.ScanISO(text, 0) == len(text), f.kind == byLayout && t.Scan(f.layout, text, 0) == len(text):
			if !r.Clock.doubts(&t) {
				out, ok = r.Clock.Append(dst, &t)
			}
		}
		if ok {
			return out, true
		}
	}
	return dst, false
}

func (c Clock) appendCommon(dst, text []byte) ([]byte, bool) {
	var t Parts
	text, note := cutZoneNote(trimWrapping(text))
	if !t.scanCommon(text) {
		return dst, false
	}
	if note != nil && !t.Zoned {
		c.Zone = ZoneNamed(note)
		if c.Zone == nil {
			return dst, false
		}
	}
	if c.doubts(&t) {
		return dst, false
	}
	return c.Append(dst, &t)
}

// mayBeDate reports whether a number such as 2026030409 is as likely to be a
// date and an hour: it is one, and as an epoch it would be over a year ahead.
func (c Clock) mayBeDate(text []byte) bool {
	var t Parts
	t.Hour, _ = ScanNumber(text, t.scanCompactDate(text), 2, 2)
	seconds, _ := ScanNumber(text, 0, 10, 10)
	return isLikelyYear(t.Year) && t.valid() && int64(seconds) > c.Now().Unix()+366*secondsPerDay
}

// appendEpoch moves the decimal point among the digits, so nothing is rounded.
func appendEpoch(dst, text []byte, f timeFormat) ([]byte, bool) {
	var t Parts
	whole := skip(isDigit, text, 0)
	end, point := t.ScanFraction(text, whole), whole
	if at(text, end, 'e') || at(text, end, 'E') {
		exponent, err := strconv.ParseInt(string(text[end+1:]), 10, 8)
		if err != nil {
			return dst, false
		}
		end, point = len(text), point+int(exponent)
	}
	if whole == 0 || end != len(text) || at(text, whole, ',') {
		return dst, false
	}
	if f.kind == epochOfAnyUnit {
		// Seconds have 9 or 10 digits from 1973 on. Numbers of 12, 15 or 18 digits
		// are more often dates, or Windows' counts, than finer units before 2001.
		f.scale = point - point%3 - 9
		if f.scale < 0 || f.scale > 9 || point%3 != 1 && point != 9 {
			return dst, false
		}
	}
	digit := func(i int) byte {
		switch {
		case i < 0 || i >= whole+len(t.Fraction):
			return '0'
		case i < whole:
			return text[i]
		}
		return t.Fraction[i-whole]
	}
	point -= f.scale
	if point > 12 {
		return dst, false
	}
	var seconds int64
	for i := range point {
		seconds = seconds*10 + int64(digit(i)-'0')
	}
	var fraction [maxFraction]byte
	for i := range fraction {
		fraction[i] = digit(point + i)
	}
	utc := Parts{Fraction: bytes.TrimRight(fraction[:], "0")}
	utc.setUnix(seconds)
	if !utc.valid() || f.kind == epochOfAnyUnit && !isLikelyYear(utc.Year) {
		return dst, false
	}
	return utc.appendUTC(dst), true
}
