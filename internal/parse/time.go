package parse

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/internal/option"
)

// A TimeReader rewrites times as RFC 3339 in UTC. It is safe for concurrent use.
type TimeReader struct {
	formats []timeFormat
	clock   clock
}

type timeFormat struct {
	kind   timeKind
	layout layout
	scale  int // how many of an epoch's digits are below the second
}

type timeKind uint8

const (
	byLayout timeKind = iota
	iso
	epoch
	epochOfAnyUnit
)

func layouts(all ...layout) (formats []timeFormat) {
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

// commonFormats leaves out all in which day and month could be confused.
var commonFormats = slices.Concat(
	namedFormats["rfc3339"], []timeFormat{{kind: epochOfAnyUnit}},
	namedFormats["access"], namedFormats["syslog"], namedFormats["iso8601"][1:], namedFormats["rfc2822"],
	layouts("%Y/%m/%d %H:%M:%S", "%Y/%m/%d %H:%M:%S %z", "%Y-%m-%d %H:%M:%S %z %Z", "%a %b %d %H:%M:%S %Y",
		"%a %b %d %H:%M:%S %z %Y", "%d-%b-%Y %H:%M:%S", "%d %b %Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"),
)

func commonTimes(c clock) TimeReader { return TimeReader{commonFormats, c} }

// NewTimeReader takes strftime layouts and names such as "rfc3339" and
// "unix_ms", to try in turn. With none it reads the common unambiguous formats,
// and tells an epoch's unit by its size. Times without an offset are in zone,
// or else the machine's.
func NewTimeReader(formats []string, zone *time.Location) (*TimeReader, error) {
	r := &TimeReader{clock: newClock(zone)}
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
func (r *TimeReader) Append(dst, text []byte) ([]byte, bool) {
	text = bytes.TrimSpace(text)
	for _, f := range r.formats {
		var t stamp
		out, ok := dst, false
		switch {
		case f.kind == epoch || f.kind == epochOfAnyUnit:
			out, ok = appendEpoch(dst, text, f)
		case f.kind == iso && t.scanISO(text, 0) == len(text), f.kind == byLayout && t.scan(f.layout, text, 0) == len(text):
			out, ok = r.clock.append(dst, &t)
		}
		if ok {
			return out, true
		}
	}
	return dst, false
}

// appendEpoch moves the decimal point among the digits, so nothing is rounded.
func appendEpoch(dst, text []byte, f timeFormat) ([]byte, bool) {
	var t stamp
	whole := digits.skip(text, 0)
	end, point := t.scanFraction(text, whole), whole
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
		// Seconds have 9 or 10 digits from 1973 to 2286.
		if f.scale = point - point%3 - 9; f.scale < 0 || f.scale > 9 || point%3 == 2 {
			return dst, false
		}
	}
	digit := func(i int) byte {
		switch {
		case i < 0 || i >= whole+len(t.fraction):
			return '0'
		case i < whole:
			return text[i]
		}
		return t.fraction[i-whole]
	}
	if point -= f.scale; point > 12 {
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
	utc := stamp{fraction: bytes.TrimRight(fraction[:], "0")}
	if utc.setUnix(seconds); !utc.valid() {
		return dst, false
	}
	return utc.appendUTC(dst), true
}
