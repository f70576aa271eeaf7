package tail

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"syscall"

	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/internal/rawio"
)

// An inode names a file while it exists. The zero value names none.
type inode struct {
	Device uint64 `json:"device"`
	Number uint64 `json:"number"`
}

func inodeOf(info os.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS
}

func deleted(info os.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink == 0 }

func modified(info os.FileInfo) int64 { return info.ModTime().UnixNano() }

var errReplaced = errors.New("the file's content was replaced")

// A content is an open file, read as its text.
type content struct {
	io.ReaderAt
	file rawio.File
	// known is text that has been read already, which spares reading it again.
	known textRange
}

func openContent(path string) (*content, error) {
	// Without O_NONBLOCK, a pipe that had just taken the name would hang.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	raw := rawio.NewFile(file)
	return &content{ReaderAt: raw, file: raw}, nil
}

func (c *content) close() { _ = c.file.Close() }

// decompress makes c give the text of an archive. It also frees the memory of an
// earlier decompression.
func (c *content) decompress() { c.ReaderAt = &decompressor{file: c.file.File} }

// read fills buf from offset on, as far as the text goes.
func (c *content) read(offset int64, buf []byte) (textRange, error) {
	n, err := c.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return textRange{offset, buf[:n]}, err
}

var markBuffers = sync.Pool{New: func() any { return new([fullyMarked]byte) }}

// check compares the text with one mark.
func (c *content) check(m mark) (match, error) {
	p := c.known
	if !p.covers(m) {
		buf := markBuffers.Get().(*[fullyMarked]byte)
		defer markBuffers.Put(buf)
		var err error
		p, err = c.read(m.Start, buf[:m.End-m.Start])
		if !p.covers(m) && err != nil {
			return differs, err
		}
	}
	switch {
	case !p.covers(m):
		return hasPart, nil
	case p.sum(m) != m.Sum:
		return differs, nil
	}
	return hasAll, nil
}

// ending returns the text that a mark at end would cover, or less if the text
// is shorter.
func (c *content) ending(end int64) (textRange, error) {
	return c.read(markStart(end), make([]byte, end-markStart(end)))
}

// length returns the size of the text. For an archive that means reading all of it.
func (c *content) length() (int64, error) {
	if d, ok := c.ReaderAt.(*decompressor); ok {
		_, err := c.read(math.MaxInt64-1, make([]byte, 1))
		return d.position, err
	}
	info, err := c.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// A decompressor reads an archive by offsets in its text. It keeps the head and
// the last bytes read, which marks need; going back further starts it over.
type decompressor struct {
	file   *os.File
	stream io.Reader
	// err is what ended the stream. Not every library repeats it.
	err          error
	position     int64
	head, recent []byte
}

func (d *decompressor) ReadAt(buf []byte, offset int64) (n int, err error) {
	if offset < int64(len(d.head)) {
		n = copy(buf, d.head[offset:])
		offset += int64(n)
	}
	if n == len(buf) {
		return n, nil
	}
	if d.stream == nil || offset < d.position-int64(len(d.recent)) {
		if err := d.restart(); err != nil {
			return n, err
		}
	}
	if offset > d.position {
		if _, err := io.CopyN(io.Discard, d, offset-d.position); err != nil {
			return n, err
		}
	}
	n += copy(buf[n:], d.recent[len(d.recent)-int(d.position-offset):])
	for n < len(buf) && err == nil {
		var more int
		more, err = d.Read(buf[n:])
		n += more
	}
	return n, err
}

func (d *decompressor) restart() error {
	*d = decompressor{file: d.file}
	magic := make([]byte, 16)
	n, _ := d.file.ReadAt(magic, 0) // reading the stream meets the same error
	compression := plaintext.CompressionOf(magic[:n])
	if compression == nil {
		return errReplaced
	}
	stream, err := compression.NewReader(io.NewSectionReader(d.file, 0, math.MaxInt64))
	if err == nil {
		d.stream = stream
	}
	return err
}

func (d *decompressor) Read(buf []byte) (n int, _ error) {
	if d.err != nil {
		return 0, d.err
	}
	n, d.err = d.stream.Read(buf)
	d.position += int64(n)
	d.head = append(d.head, buf[:min(n, fullyMarked-len(d.head))]...)
	d.recent = append(d.recent, buf[max(0, n-windowSize):n]...)
	d.recent = d.recent[:copy(d.recent, d.recent[max(0, len(d.recent)-windowSize):])]
	return n, d.err
}
