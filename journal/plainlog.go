package journal

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	plainLogName = "000000.log"
	// blockPayload is what a block of a log holds after its header.
	blockPayload = logBlock - logChunkHeader
)

// A plainLog takes new records in place of a Pebble store when the journal's
// share of memory is too small for one. It is a file of frames, laid out as
// recovery expects a store's log to be, and it keeps nothing in memory. Records
// that wait in it can give up their data, which is then read back from here.
//
// The rest of the journal treats it as the log of a store that has been closed,
// so rescue is what turns its records into segments. It needs the disk lock.
type plainLog struct {
	file    vfs.File
	name    namedFile
	length  int64 // without the blocks' headers
	records int
	ended   bool // it takes no more records
}

// A logPlace is where a record is in the plain log.
type logPlace struct {
	offset   int64
	dataSize int
}

var logWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 2*logBlock) }}

func createPlainLog(fs vfs.FS, dir string) (*plainLog, error) {
	if err := makeDir(fs, dir); err != nil {
		return nil, err
	}
	path := fs.PathJoin(dir, plainLogName)
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	if err := syncDir(fs, dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &plainLog{file: file, name: nameOf(fs, path)}, nil
}

func (l *plainLog) takesRecords() bool { return l != nil && !l.ended }

// commit stores records with one fsync, and notes in each where it is.
func (l *plainLog) commit(items []queued) error {
	w := logWriters.Get().(*bufio.Writer)
	w.Reset(l.file)
	l.append(w, commitMark)
	for i := range items {
		r := &items[i].Record
		r.logged = logPlace{l.length, len(r.Data)}
		l.append(w, appendFrameStart(nil, r))
		l.append(w, r.Data)
	}
	err := w.Flush()
	w.Reset(nil)
	logWriters.Put(w)
	if err != nil {
		return err
	}
	l.records += len(items)
	if err := l.file.SyncData(); err != nil {
		return err
	}
	return l.name.check()
}

// append adds b, leaving room for a header at the start of each block. A failed
// write shows when w is flushed.
func (l *plainLog) append(w *bufio.Writer, b []byte) {
	var header [logChunkHeader]byte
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

// read returns r's data from the log. It uses buf if that is large enough.
func (l *plainLog) read(r *Record, buf []byte) ([]byte, error) {
	size := frameSize(r)
	frame := slices.Grow(buf[:0], size)[:size]
	for rest, at := frame, r.logged.offset; len(rest) > 0; {
		n := min(len(rest), int(blockPayload-at%blockPayload))
		got, err := l.file.ReadAt(rest[:n], at+(at/blockPayload+1)*logChunkHeader)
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

// onlyInLog reports whether the record has given up its data.
func (r *Record) onlyInLog() bool { return r.Data == nil && r.logged.dataSize > 0 }

// dataSize is the length of Data, wherever that is.
func (r *Record) dataSize() int {
	if r.onlyInLog() {
		return r.logged.dataSize
	}
	return len(r.Data)
}

// errLostFromLog says that a record was found damaged, and has been removed.
var errLostFromLog = errors.New("a record in the log is damaged")

// readFromLog returns the frame of a record of s that is only in the plain log.
// It needs the disk lock and not mu.
func (j *Journal) readFromLog(s *segment, r *Record, buf []byte) ([]byte, error) {
	frame, err := j.log.read(r, buf)
	if err == nil {
		j.readWorked(s)
		return frame, nil
	}
	if !errors.Is(err, errBadFrame) && s.strikes.Add(1) < maxStrikes {
		j.report.Broken(subjectRead, err, readRemedy)
		return nil, err
	}
	j.report.Healed(subjectRead)
	j.mu.Lock()
	lost := j.applyEdit(*r, removal(*r))
	j.counts.Damaged += lost
	j.mu.Unlock()
	j.chores.badLogs = append(j.chores.badLogs, j.log.name.path)
	j.report.Lost(damageMessage, lost, "file", j.log.name.path)
	return nil, errLostFromLog
}

// loadHeld is load for a segment that is not sealed.
func (j *Journal) loadHeld(s *segment, from uint64, budget int) ([]Record, error) {
	j.mu.Lock()
	records := s.copyHeld(from, budget)
	j.mu.Unlock()
	for i := range records {
		r := &records[i]
		if !r.onlyInLog() {
			continue
		}
		frame, err := j.readFromLog(s, r, nil)
		if errors.Is(err, errLostFromLog) {
			return j.loadHeld(s, from, budget)
		} else if err != nil {
			return nil, err
		}
		r.Data = frame[len(frame)-r.logged.dataSize:]
	}
	return records, nil
}

func (j *Journal) closePlainLog() {
	if j.log != nil {
		_ = j.log.file.Close() // all that was acknowledged has been synced
		j.log = nil
	}
}
