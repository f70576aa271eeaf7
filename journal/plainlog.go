package journal

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

const (
	plainLogName = "000000.log"
	// blockPayload is what a block of a log holds after its header.
	blockPayload = pebblestore.LogBlock - pebblestore.LogBlockHeader
)

// A plainLog takes new records in place of a Pebble store when the journal's
// share of memory is too small for one. It is a file of frames, laid out as
// recovery expects a store's log to be, and it keeps nothing in memory. Records
// that wait in it can give up their data, which is then read back from here.
//
// The head seals it in the same way as the log of a store that has been closed.
type plainLog struct {
	file    vfs.File
	name    namedFile
	length  int64 // without the blocks' headers
	records int
	closed  bool // it takes no more records
}

// A logPlace is where a record is in the plain log.
type logPlace struct {
	offset   int64
	dataSize int
}

var logWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 2*pebblestore.LogBlock) }}

func createPlainLog(fs vfs.FS, dir string) (*plainLog, error) {
	path := fs.PathJoin(dir, plainLogName)
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	if err := pebblestore.SyncDir(fs, dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &plainLog{file: file, name: nameOf(fs, path)}, nil
}

// append writes a mark and records, and notes in each where it is.
func (l *plainLog) append(mark []byte, items []queued) error {
	w := logWriters.Get().(*bufio.Writer)
	w.Reset(l.file)
	l.write(w, mark)
	for i := range items {
		r := &items[i].Record
		r.logged = logPlace{l.length, len(r.Data)}
		l.write(w, appendFrameStart(nil, r))
		l.write(w, r.Data)
	}
	err := w.Flush()
	w.Reset(nil)
	logWriters.Put(w)
	l.records += len(items)
	return err
}

// write adds b, leaving room for a header at the start of each block. A failed
// write shows when w is flushed.
func (l *plainLog) write(w *bufio.Writer, b []byte) {
	var header [pebblestore.LogBlockHeader]byte
	for len(b) > 0 {
		used := int(l.length % blockPayload)
		if used == 0 {
			_, _ = w.Write(header[:])
		}
		n := min(len(b), blockPayload-used)
		_, _ = w.Write(b[:n])
		b, l.length = b[n:], l.length+int64(n)
	}
}

// read returns r's frame from the log. It uses buf if that is large enough.
func (l *plainLog) read(r *Record, buf []byte) ([]byte, error) {
	size := frameSize(r)
	frame := slices.Grow(buf[:0], size)[:size]
	for rest, at := frame, r.logged.offset; len(rest) > 0; {
		n := min(len(rest), int(blockPayload-at%blockPayload))
		got, err := l.file.ReadAt(rest[:n], at+(at/blockPayload+1)*pebblestore.LogBlockHeader)
		if got < n && (err == nil || errors.Is(err, io.EOF)) {
			return nil, errBadFrame
		} else if got < n {
			return nil, err
		}
		rest, at = rest[n:], at+int64(n)
	}
	found, _, intact := parseFrame(frame)
	if !intact || found.Seq != r.Seq {
		return nil, errBadFrame
	}
	return frame, nil
}
