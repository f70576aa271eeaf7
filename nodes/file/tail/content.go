package tail

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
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

// markSize is the most bytes that a mark covers.
const markSize = 1024

// A mark is a hash of the bytes before End. Text itself is never saved, since
// it may hold what a rule would redact.
type mark struct {
	End int64  `json:"end"`
	Sum uint64 `json:"sum"`
}

// markOf returns the mark for text that ends at end.
func markOf(text []byte, end int64) mark {
	return mark{end, xxh3.Hash(text[max(0, len(text)-markSize):])}
}

func (m mark) start() int64 { return max(0, m.End-markSize) }

// heads reports whether text, taken from m's start on, has m's bytes.
func (m mark) heads(text []byte) bool {
	size := int(m.End - m.start())
	return m.End == 0 || len(text) >= size && markOf(text[:size], m.End) == m
}

var (
	errReplaced = errors.New("the file's content was replaced")
	errArchive  = errors.New("it is compressed, and only gzip can be read")
)

// A content is an open file, read as its text.
type content struct {
	io.ReaderAt
	file   *os.File
	born   int64
	packed bool
}

var otherArchives = []string{"\x28\xb5\x2f\xfd", "\xfd7zXZ\x00", "BZh91AY&SY", "PK\x03\x04", "\x5b\x2a\x4d\x18", "\x04\x22\x4d\x18"}

func openContent(path string) (*content, error) {
	// Without O_NONBLOCK, a pipe that had just taken the name would hang.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return &content{ReaderAt: file, file: file, born: birthOf(file)}, nil
}

func (c *content) close() { _ = c.file.Close() }

func (c *content) unpack() { c.ReaderAt, c.packed = &unpacker{file: c.file}, true }

// sniff finds out whether the file is compressed, and returns its text's head.
func (c *content) sniff() ([]byte, error) {
	head, err := c.window(0, make([]byte, markSize))
	for _, magic := range otherArchives {
		if bytes.HasPrefix(head, []byte(magic)) {
			return nil, errArchive
		}
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		c.unpack()
		return c.window(0, head[:markSize])
	}
	return head, err
}

// window fills buf from offset on, as far as the text goes.
func (c *content) window(offset int64, buf []byte) ([]byte, error) {
	n, err := c.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}

// asOf cuts from a head what was written after info was taken, so that no mark
// covers text newer than the time saved with it.
func (c *content) asOf(info os.FileInfo, head []byte) []byte {
	if c.packed {
		return head
	}
	return head[:min(int64(len(head)), info.Size())]
}

// markAt returns the mark that ends at end, and false if the text is shorter.
func (c *content) markAt(end int64) (mark, bool, error) {
	m := mark{End: end}
	text, err := c.window(m.start(), make([]byte, end-m.start()))
	if m.start()+int64(len(text)) < end {
		return mark{}, false, err
	}
	return markOf(text, end), true, nil
}

// length returns the size of the text, given that of the file.
func (c *content) length(size int64) (int64, error) {
	u, ok := c.ReaderAt.(*unpacker)
	if !ok {
		return size, nil
	}
	_, err := c.window(math.MaxInt64, make([]byte, 1))
	return u.position, err
}

// An unpacker reads a gzip file by offsets in its text. It keeps the head and
// the last bytes read, which marks need; going back further starts it over.
type unpacker struct {
	file         *os.File
	stream       *gzip.Reader
	position     int64
	head, recent []byte
}

func (u *unpacker) ReadAt(buf []byte, offset int64) (n int, err error) {
	if offset == 0 && len(buf) <= len(u.head) {
		return copy(buf, u.head), nil
	}
	if u.stream == nil || offset < u.position-int64(len(u.recent)) {
		u.position, u.head, u.recent = 0, nil, nil
		if u.stream, err = gzip.NewReader(io.NewSectionReader(u.file, 0, math.MaxInt64)); err != nil {
			return 0, err
		}
	}
	if offset > u.position {
		if _, err = io.CopyN(io.Discard, u, offset-u.position); err != nil {
			return 0, err
		}
	}
	n = copy(buf, u.recent[len(u.recent)-int(u.position-offset):])
	for n < len(buf) && err == nil {
		var more int
		more, err = u.Read(buf[n:])
		n += more
	}
	return n, err
}

func (u *unpacker) Read(buf []byte) (int, error) {
	n, err := u.stream.Read(buf)
	u.position += int64(n)
	u.head = append(u.head, buf[:min(n, markSize-len(u.head))]...)
	u.recent = append(u.recent, buf[max(0, n-markSize):n]...)
	u.recent = u.recent[:copy(u.recent, u.recent[max(0, len(u.recent)-markSize):])]
	return n, err
}
