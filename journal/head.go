package journal

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

const headDir = "head"

// The head is the subdirectory that takes new records. It is in one of three states:
//
//   - Empty: it has no files. The next append opens it.
//   - Open: a Pebble store takes the records, or a plain log if the journal's
//     share of memory is too small for a store.
//   - Closed: it has files, but nothing writes to them. That follows a failed
//     write or a crash. It must be sealed, which empties it, before it opens again.
//
// In every state, each record of an unsealed segment is in one of its logs, and
// no log is removed before its records are delivered or durable in a table.
type head struct {
	*shared
	index   *index
	dir     *directory
	tables  *tables
	damaged *damagedFiles
	// checkDir makes sure that the directory is still this journal's.
	checkDir func() error
	// syncLedger makes the deliveries so far durable.
	syncLedger func() error

	store       *headStore // nil unless it is open with a store
	log         *plainLog  // nil unless it has a plain log, open or closed
	leftovers   bool       // it has files that no open store looks after
	damagedLogs []string   // to be kept when it is emptied
	since       time.Time  // when it got the first of its records
}

type headStore struct {
	*pebblestore.Store
	segmentSize int64 // what it was made for
	written     int64 // bytes
	currentLog  atomic.Pointer[namedFile]
	deferred    []deferredLogs // oldest first
	// hasMarkInRecord says that a record since the last deferral contains a frame's mark.
	hasMarkInRecord bool
}

func (h *head) path() string { return h.dir.join(headDir) }

func (h *head) isOpen() bool { return h.store != nil || h.log != nil && !h.log.closed }

// hasRoom reports whether the head is open, and can take more records as far as
// memory goes. The queue sees to it that they fit in a segment.
func (h *head) hasRoom() bool {
	return h.store != nil || h.isOpen() && h.log.records < h.memory.mostLoggedRecords()
}

// isSmall reports whether the head is open, and holds too little to be worth a
// table. Up to this size a store's memtable has not grown.
func (h *head) isSmall() bool {
	const small = 128 << 10
	return h.store != nil && h.store.written <= small || h.store == nil && h.isOpen() && h.log.length <= small
}

// append writes records to the log, where they outlive the process. If they begin a
// commit, it opens the head. Until sync ends the commit, nothing else may be done with
// the head. If either fails, the head is closed.
func (h *head) append(group []queued, beginsCommit bool, segmentSize int64) error {
	var mark []byte
	if beginsCommit {
		if err := h.open(segmentSize); err != nil {
			return err
		}
		mark = commitMark
		if h.index.usage().head == 0 {
			h.since = time.Now()
		}
	}
	if h.store != nil {
		return h.closeOnError(h.store.append(mark, group))
	}
	return h.closeOnError(h.log.append(mark, group))
}

// sync makes what has been appended durable.
func (h *head) sync() (err error) {
	began := time.Now()
	if h.store != nil {
		err = cmp.Or(h.store.Sync(), h.store.currentLog.Load().check())
	} else {
		err = cmp.Or(h.log.file.SyncData(), h.log.name.check())
	}
	h.syncTime.Store((3*h.syncTime.Load() + int64(time.Since(began))) / 4)
	return h.closeOnError(err)
}

// closeOnError returns err. If there is one, the log cannot be trusted with more records.
func (h *head) closeOnError(err error) error {
	if err != nil {
		h.close()
	}
	return err
}

func (s *headStore) append(mark []byte, group []queued) error {
	for i := range group {
		r := &group[i].Record
		put := pebblestore.Put{KeySize: keySize, ValueSize: frameSize(r), Write: i == len(group)-1, Fill: func(key, value []byte) {
			appendKey(key, r.Priority, r.Seq)
			s.hasMarkInRecord = bytes.Contains(appendFrame(value, r)[1:], frameMark) || s.hasMarkInRecord
		}}
		if i == 0 {
			put.Mark = mark
		}
		if err := s.Put(put); err != nil {
			return err
		}
		s.written += int64(put.ValueSize)
	}
	return nil
}

// open opens an empty head. It first replaces a store that no longer suits the
// size of segments or the memory.
func (h *head) open(segmentSize int64) (err error) {
	affordable := h.memory.affordsStore(segmentSize)
	if h.store != nil && (h.store.segmentSize != segmentSize || !affordable) {
		if err := h.sealAndClose(); err != nil {
			return err
		}
	}
	if h.isOpen() {
		return nil
	}
	h.leftovers = true
	if err := makeDir(h.dir.fs, h.path()); err != nil {
		return err
	}
	if !affordable {
		h.log, err = createPlainLog(h.dir.fs, h.path())
		return err
	}
	s := &headStore{segmentSize: segmentSize}
	s.Store, err = pebblestore.Create(h.dir.fs, h.path(), segmentSize, func(log string) { s.currentLog.Store(new(nameOf(h.dir.fs, log))) })
	if err == nil {
		h.store, h.leftovers = s, false
	}
	return err
}

// close ends the writing. A plain log can still be read from.
func (h *head) close() {
	if h.log != nil {
		h.log.closed = true
	}
	if h.store != nil {
		h.store.Close()
		h.store, h.leftovers = nil, true
	}
}

func (h *head) closePlainLog() {
	if h.log != nil {
		_ = h.log.file.Close() // all that was acknowledged has been synced
		h.log = nil
	}
}

// list returns the paths of the head's tables and logs, oldest first.
func (h *head) list() (tables, logs []string, err error) {
	names, err := h.dir.fs.List(h.path())
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for _, name := range names {
		if pebblestore.IsTable(name) {
			tables = append(tables, h.dir.join(headDir, name))
		} else if pebblestore.IsLog(name) {
			logs = append(logs, h.dir.join(headDir, name))
		}
	}
	return tables, logs, ignoreMissing(err)
}

// load returns about budget bytes of an unsealed segment, from a seq on.
func (h *head) load(s *segment, from uint64, budget int) ([]Record, error) {
	records := h.index.heldRecords(s, from, budget)
	for i := range records {
		r := &records[i]
		if !r.onlyInLog() {
			continue
		}
		frame, err := h.frameOf(s, nil, r)
		if errors.Is(err, errLostFromLog) {
			return h.load(s, from, budget)
		} else if err != nil {
			return nil, err
		}
		r.Data = frame[len(frame)-r.logged.dataSize:]
	}
	return records, nil
}

// errLostFromLog says that a record was found damaged, and has been removed.
var errLostFromLog = errors.New("a record in the log is damaged")

// frameOf appends the frame of a record of s to dst, which is empty. It reads the
// frame from the plain log if the record has given up its data.
func (h *head) frameOf(s *segment, dst []byte, r *Record) ([]byte, error) {
	if !r.onlyInLog() {
		return appendFrame(dst, r), nil
	}
	frame, err := h.log.read(r, dst)
	if err == nil {
		noteGoodRead(h.report, s)
		return frame, nil
	}
	if !errors.Is(err, errBadFrame) && mayReadAgain(s) {
		h.report.Broken(subjectRead, err, readRemedy)
		return nil, err
	}
	h.report.Healed(subjectRead)
	h.damagedLogs = append(h.damagedLogs, h.log.name.path)
	h.report.Lost(damageMessage, h.index.removeDamaged(*r), "file", h.log.name.path)
	return nil, errLostFromLog
}
