package s3

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/event"
)

// An object's key is PREFIX EARLIEST_LATEST_NAME EXTENSION, with no spaces. The two times
// are those of its events, so a listing tells which objects a period needs.

const (
	timeLayout = "20060102T150405Z"
	gzipSuffix = ".jsonl.gz"
	zstdSuffix = ".jsonl.zst"

	// No event may make a key that is refused, since its object would hold up all others.
	// S3 takes 1024 bytes, and servers that keep objects in files 255 between slashes.
	longestValue   = 128
	longestSegment = 160
	longestPrefix  = 900
)

func checkPrefix(prefix *format.Template) error {
	text := prefix.String()
	if strings.HasPrefix(text, "/") || strings.Contains(text, "//") || slices.ContainsFunc(strings.Split(text, "/"), isDots) {
		return errors.New(`must be a path within the bucket, such as "logs/{@timestamp:%Y/%m/%d}/", with no slash at its start and no empty part`)
	}
	return nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// Partition appends all that the settings add to a key: the prefix, a space and the
// extension. The node records it, so a reload cannot give an object a second key.
func (b *bucket) Partition(dst []byte, e event.Event) []byte {
	start := len(dst)
	dst = b.options.Prefix.Append(dst, e, appendValue)
	if prefix := dst[start:]; len(prefix) > longestSegment || bytes.HasPrefix(prefix, []byte("/")) || bytes.Contains(prefix, []byte("//")) {
		dst = append(dst[:start], shorten(prefix)...)
	}
	if b.options.Compression == "zstd" {
		return append(dst, " "+zstdSuffix...)
	}
	return append(dst, " "+gzipSuffix...)
}

// appendValue keeps a value one visible part of one segment.
func appendValue(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, '-')
	}
	for i, r := range string(component.Cut(value, longestValue)) {
		if r == '/' || r == '\\' || r == '.' && i == 0 || r == utf8.RuneError || !unicode.IsPrint(r) {
			r = '_'
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// shorten leaves out empty segments, and cuts long ones.
func shorten(prefix []byte) (short []byte) {
	segments := bytes.Split(prefix, []byte("/"))
	most := min(longestSegment, longestPrefix/len(segments))
	for i, segment := range segments {
		short = append(short, component.Cut(segment, most)...)
		if len(segment) > 0 && i < len(segments)-1 {
			short = append(short, '/')
		}
	}
	return short
}

func keyOf(o component.Object) string {
	space := strings.LastIndexByte(o.Partition, ' ')
	return o.Partition[:space] + formatTime(o.Earliest) + "_" + formatTime(o.Latest) + "_" + o.Name + o.Partition[space+1:]
}

// formatTime keeps to years of four digits, which an offset can take a time out of.
func formatTime(at time.Time) string {
	switch {
	case at.Year() < 0:
		return "00000101T000000Z"
	case at.Year() > 9999:
		return "99991231T235959Z"
	}
	return at.Format(timeLayout)
}

// parseKey reports whether keyOf can have made key, and returns its parts.
func parseKey(key string) (prefix string, times component.Period, ok bool) {
	const size = len(timeLayout)
	end := strings.LastIndexByte(key, '_')
	start := end - 2*size - 1
	if start < 0 || !strings.HasSuffix(key, gzipSuffix) && !strings.HasSuffix(key, zstdSuffix) {
		return "", times, false
	}
	earliest, err1 := time.Parse(timeLayout, key[start:start+size])
	latest, err2 := time.Parse(timeLayout, key[end-size:end])
	return key[:start], component.Period{Since: earliest, Until: latest.Add(time.Second)}, err1 == nil && err2 == nil
}
