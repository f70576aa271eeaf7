package journal

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

const (
	keySize   = 9
	tableTemp = "segment.tmp"
)

// tables is the files of the sealed segments. It reads and writes them (this
// file), and retains and removes them once they are delivered (retention.go).
type tables struct {
	*shared
	index   *index
	dir     *directory
	damaged *damagedFiles

	retained    []*segment // in order of delivery
	retainedDue time.Time  // when the next of them is to go
	obsolete    []obsoleteFile
}

// appendKey sorts by priority first, so that a flush writes a table for each.
func appendKey(b []byte, priority int, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(b, byte(priority)), seq)
}

// visitTable visits a table's records from a key on, until visit returns false.
// Data is valid only during the visit.
func visitTable(fs vfs.FS, path string, from []byte, visit func(Record) bool) error {
	var bad error
	err := pebblestore.ReadTable(fs, path, from, func(value []byte) bool {
		r, _, intact := parseFrame(value)
		if !intact {
			bad = errBadFrame
		}
		return intact && visit(r)
	})
	return errors.Join(err, bad)
}

// read returns about budget bytes of a table's records, with their edits. Unlike
// the other methods it needs no lock.
func (t *tables) read(table summary, from uint64, budget int) (records []Record, _ error) {
	err := visitTable(t.dir.fs, t.dir.join(table.name()), appendKey(nil, table.priority, from), func(r Record) bool {
		r = t.index.edited(r)
		if r.Count == 0 {
			return true
		}
		r.Data = slices.Clone(r.Data)
		records = append(records, r)
		budget -= int(r.diskCost())
		return budget > 0
	})
	return records, err
}

// load is read, but salvages what it can if the table is damaged.
func (t *tables) load(s *segment, from uint64, budget int) ([]Record, error) {
	if !s.damaged {
		records, err := t.read(s.summary, from, budget)
		// Finding nothing where the reader expects something is damage too.
		if err == nil && (len(records) > 0 || !t.index.isNextRead(s, from)) {
			noteGoodRead(t.report, s)
			return records, nil
		}
	}
	records, err := t.salvage(s)
	return recordsWithin(recordsFrom(records, from), budget), err
}

// salvage searches the file of s for intact frames, whatever has become of the
// table around them, and counts the records that it does not find as damaged.
func (t *tables) salvage(s *segment) ([]Record, error) {
	path := t.dir.join(s.name())
	b, err := readFile(t.dir.fs, path)
	if ignoreMissing(err) != nil && (b == nil || mayReadAgain(s)) {
		t.report.Broken(subjectRead, err, readRemedy)
		return nil, err
	}
	t.report.Healed(subjectRead)
	var records []Record
	next := s.first
	for _, r := range scanFrames(b).intact {
		if r.Priority != s.priority || r.Seq < next || r.Seq > s.last {
			continue
		}
		next = r.Seq + 1
		if edited := t.index.edited(r); edited.Count > 0 {
			records = append(records, edited)
		}
	}
	// A table that reads well again had met only a passing fault.
	known := s.damaged
	damaged := known || visitTable(t.dir.fs, path, []byte{0}, func(Record) bool { return true }) != nil
	lost := t.index.noteSalvage(s, records, damaged)
	if damaged && !known || lost > 0 {
		t.report.Lost(damageMessage, lost, "file", path)
	}
	return records, nil
}

// tableWriters bounds the tables that the process writes at once. Each takes a few
// records' worth of memory, and journals that get the same events all fill at
// the same moment.
var tableWriters = make(chan struct{}, 8)

// awaitTableWriter gives up waiting after a while, so that journals on a disk that
// hangs do not stop those on another.
func awaitTableWriter() (done func()) {
	select {
	case tableWriters <- struct{}{}:
		return func() { <-tableWriters }
	case <-time.After(30 * time.Second):
		return func() {}
	}
}

// A frameSource appends a record's frame to dst.
type frameSource func(dst []byte, r *Record) ([]byte, error)

func frameFromMemory(dst []byte, r *Record) ([]byte, error) { return appendFrame(dst, r), nil }

// write stores records in a new table, and makes that the file of s. The caller
// syncs the directory.
func (t *tables) write(s *segment, records []Record, frameOf frameSource) error {
	defer awaitTableWriter()()
	infos, table := infosOf(records), s.summary
	table.written = amount{}
	for _, info := range infos {
		table.written.add(info.amount())
	}
	temp := t.dir.join(tableTemp)
	err := pebblestore.WriteTable(t.dir.fs, temp, func(set func(key, value []byte) error) (err error) {
		var key, frame []byte
		for i := 0; i < len(records) && err == nil; i++ {
			key = appendKey(key[:0], records[i].Priority, records[i].Seq)
			frame, err = frameOf(frame[:0], &records[i])
			if err == nil {
				err = set(key, frame)
			}
		}
		return err
	})
	var size int64
	if err == nil {
		size, err = t.moveIn(temp, table)
	}
	if err != nil {
		_ = t.dir.fs.Remove(temp) // if that fails, the next attempt replaces it
		return err
	}
	t.index.setTable(s, table, size, infos)
	return nil
}

// adopt makes a segment of a table that the head's store has flushed.
func (t *tables) adopt(path string) error {
	var table summary
	var infos []recordInfo
	err := visitTable(t.dir.fs, path, []byte{0}, func(r Record) bool {
		table.priority = r.Priority
		table.include(r.info())
		if edited := t.index.edited(r); edited.Count > 0 {
			infos = append(infos, edited.info())
		}
		return true
	})
	if err != nil {
		return err
	}
	if table.written.records == 0 {
		return t.dir.fs.Remove(path)
	}
	size, err := t.moveIn(path, table)
	if err == nil {
		t.index.sealFront(table, size, infos)
	}
	return err
}

// moveIn gives a finished table its name, and returns the disk that it takes.
func (t *tables) moveIn(path string, table summary) (int64, error) {
	info, err := t.dir.fs.Stat(path)
	if err != nil {
		return 0, err
	}
	return onDisk(info.Size()), t.dir.fs.Rename(path, t.dir.join(table.name()))
}

// rewrite writes a sealed segment anew, with its edits applied and only the
// records that choose returns.
func (t *tables) rewrite(s *segment, choose func(*segment, []Record) []Record) error {
	records, err := t.load(s, 0, math.MaxInt)
	if err != nil {
		return err
	}
	records = choose(s, records)
	if len(records) == 0 {
		t.discard(s)
		return nil
	}
	old := s.name()
	if err := t.write(s, records, frameFromMemory); err != nil || s.name() == old {
		return err
	}
	// The new name has to be durable before the old one goes.
	err = t.dir.sync()
	t.obsolete = append(t.obsolete, obsoleteFile{name: old})
	if err == nil {
		t.removeObsolete()
	}
	return err
}
