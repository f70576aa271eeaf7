package tail

import (
	"bytes"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Zero bytes in a log are of three kinds. At its end they are padding, which a
// writer that preallocates will fill. A long run with text after it is a hole,
// left by a crash or by a truncation under a writer that does not append. A
// short run is part of its line.
const holeSize = 64

var hole [holeSize]byte

// zeros is what a tail knows of the padding at its end.
type zeros struct {
	padded bool
	// There was no text in the padding when the file had this size and time.
	size, modified int64
}

func leadingZeros(text []byte) int { return len(text) - len(bytes.TrimLeft(text, "\x00")) }

// textSize returns how much of chunk, which is at the tail's position, comes
// before a hole or padding.
func (t *tail) textSize(chunk []byte) int {
	if bytes.IndexByte(chunk, 0) < 0 {
		return len(chunk)
	}
	lead, wide := leadingZeros(chunk), t.encoding.wide()
	size := len(chunk)
	switch {
	case lead >= holeSize || lead > 0 && t.position() == 0 && !wide:
		size = 0
	case chunk[size-1] == 0 && lead < size && !wide:
		// Padding may have been filled during the read, so the first zeros are read again.
		size = lead + bytes.IndexByte(chunk[lead:], 0)
	default:
		if at := bytes.Index(chunk, hole[:]); at >= 0 {
			size = at
		}
		size = len(bytes.TrimRight(chunk[:size], "\x00"))
	}
	if wide { // half of a character may be zero
		size = min(len(chunk), size+int(t.position()+int64(size))%2)
	}
	return size
}

// passZeros deals with a chunk that begins with zeros. It skips a hole, and
// reports whether they are padding instead.
func (f *follower) passZeros(t *tail, chunk []byte) (atEnd bool, err error) {
	position, lead := t.position(), leadingZeros(chunk)
	next := position + int64(lead)
	if lead == len(chunk) && !t.Packed {
		found := false
		if t.zeros != (zeros{true, t.Size, t.Modified}) {
			next, found, err = t.content.nextText(next, f.buffer)
		}
		if !found {
			t.zeros, t.Size = zeros{true, t.Size, t.Modified}, position
			return true, err
		}
	}
	if !t.Packed { // the writer may have filled them, and gone on, since they were read
		again, err := t.content.read(position, f.buffer[:min(lead, holeSize)])
		if err != nil || leadingZeros(again.text) < len(again.text) {
			return false, err
		}
	}
	if t.encoding.wide() {
		next = max(next-next%2, position+1)
	}
	f.touch(t)
	t.flushLine()
	t.lines.Reset(next)
	return false, nil
}

// nextText returns the first offset from `from` on whose byte is not zero.
func (c *content) nextText(from int64, buf []byte) (offset int64, found bool, _ error) {
	for {
		// This skips the parts that were never written, where the system knows them.
		data, err := c.file.Seek(from, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) {
			return 0, false, nil
		} else if err == nil {
			from = data
		}
		p, err := c.read(from, buf)
		if bytes.Count(p.text, hole[:1]) < len(p.text) {
			return from + int64(leadingZeros(p.text)), true, nil
		}
		if err != nil || len(p.text) < len(buf) {
			return 0, false, err
		}
		from = p.end()
	}
}
