package appender

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/skidway/skidway/component"
)

const (
	// stampLayout starts with a hyphen, which sorts before the dot of the file in use.
	stampLayout = "-20060102T150405.000000Z"
	// leastWrites is how many writes at least fill a file, so that little of it is left unused.
	leastWrites = 8
)

// split cuts shares between events, so that each fits a file with room to spare.
func (c *conn) split(d component.Delivery, shares []share) (parts []share) {
	limit := int(c.MaxFileSize / leastWrites)
	if limit == 0 || len(d.Lines()) <= limit {
		return shares
	}
	for _, s := range shares {
		part, size := share{name: s.name}, 0
		for _, r := range s.runs {
			for i := r.from; i < r.to; i++ {
				line := len(d.Payload(i)) + 1
				if size > 0 && size+line > limit {
					parts, part, size = append(parts, part), share{name: s.name}, 0
				}
				part.add(i)
				size += line
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// overfills reports whether size more bytes belong in a new file.
func (c *conn) overfills(t *target, size int) bool {
	return c.MaxFileSize > 0 && t.end > 0 && t.end+int64(size) > int64(c.MaxFileSize)
}

// rotate gives a full file its final name, and returns errMoved. The file is locked
// and whole, so another node that appends to it finds it moved too.
func (c *conn) rotate(t *target) error {
	stem, extension := c.Path.cutExtension(t.path)
	for {
		c.stamp = max(time.Now().UnixMicro(), c.stamp+1)
		closed := stem + time.UnixMicro(c.stamp).UTC().Format(stampLayout) + extension
		_, err := os.Lstat(closed)
		if err == nil {
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := c.retention.rename(t, closed); err != nil {
			return err
		}
		c.report.Counter("files_rotated").Add(1)
		return errMoved
	}
}

// cutExtension splits a file's path before an ending such as ".jsonl.gz". It goes
// by the template, since an event's value may have dots too.
func (p *Path) cutExtension(path string) (stem, extension string) {
	template, stem := p.template.String(), path
	for {
		last := filepath.Ext(template)
		rest, found := strings.CutSuffix(stem, last)
		plain := len(last) > 1 && !strings.ContainsFunc(last[1:], func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if !found || !plain || strings.HasSuffix(rest, "/") {
			break
		}
		template, stem = strings.TrimSuffix(template, last), rest
		if last != ".gz" && last != ".zst" {
			break
		}
	}
	return stem, path[len(stem):]
}
