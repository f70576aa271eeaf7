package journal

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The ledger says what has been delivered. It is overwritten in place, so it
// works on a full disk. Synced entries take turns in its first two slots, so
// that a torn one leaves the one before; the others go to the third.
const (
	ledgerName = "LEDGER"
	slotSize   = 32 << 10
	ledgerSize = 3 * slotSize
	slotHeader = 8 // checksum and length

	// The file ends with a note of how far the logs have been synced, which tells
	// a write that a crash cut short from damage to what was acknowledged.
	syncNoteSize = 12 // checksum and seq

	// reservedSeqs is how many sequence numbers one synced entry sets aside.
	reservedSeqs = 1 << 32
)

type ledgerEntry struct {
	generation uint64
	ceiling    uint64 // no seq this high has been used
	closedWith uint64 // after a clean stop, 1 more than the events waiting
	lanes      []laneEntry
}

type laneEntry struct {
	priority  int
	unreadSeq uint64
	unacked   []recordInfo // only seq is stored
}

// appendSlot encodes e. Where the unacknowledged records do not all fit, the
// cursor is put back to the first left out, which costs repeats and no loss.
func (e ledgerEntry) appendSlot(b []byte) []byte {
	b = append(b, make([]byte, slotHeader)...)
	for _, n := range []uint64{e.generation, e.ceiling, e.closedWith} {
		b = binary.AppendUvarint(b, n)
	}
	const cursorsReserve = maxPriority*(2+binary.MaxVarintLen64) + binary.MaxVarintLen64
	for _, l := range e.lanes {
		b = append(b, byte(l.priority))
		var previous uint64
		for _, r := range l.unacked {
			if len(b) > slotSize-cursorsReserve-syncNoteSize {
				l.unreadSeq = r.seq
				break
			}
			b, previous = binary.AppendUvarint(b, r.seq-previous), r.seq
		}
		b = binary.AppendUvarint(append(b, 0), l.unreadSeq)
	}
	le.PutUint32(b[4:], uint32(len(b)))
	le.PutUint32(b, checksum(b[4:]))
	return b
}

func parseSlot(b []byte) (e ledgerEntry, ok bool) {
	if len(b) < slotHeader {
		return e, false
	}
	size := int64(le.Uint32(b[4:]))
	if size < slotHeader || size > int64(len(b)) || le.Uint32(b) != checksum(b[4:size]) {
		return e, false
	}
	b, ok = b[slotHeader:size], true
	next := func() uint64 {
		value, n := binary.Uvarint(b)
		ok = ok && n > 0
		b = b[max(n, 0):]
		return value
	}
	e.generation, e.ceiling, e.closedWith = next(), next(), next()
	for ok && len(b) > 0 {
		l := laneEntry{priority: int(next())}
		var seq uint64
		for delta := next(); delta != 0; delta = next() {
			seq += delta
			l.unacked = append(l.unacked, recordInfo{seq: seq})
		}
		l.unreadSeq = next()
		ok = ok && validPriority(l.priority)
		e.lanes = append(e.lanes, l)
	}
	return e, ok
}

type ledger struct {
	fs         vfs.FS
	path       string
	file       vfs.File  // nil until it has its full size
	name       namedFile // of file
	synced     uint64    // every record below it was synced; 0 if there is no note
	length     int       // of the file as it was found
	generation uint64
	ceiling    uint64 // as last synced
	nextSlot   int64  // for a synced entry
	buf        []byte
}

// readLedger returns the newest intact entry, whose generation is 0 if none is.
func readLedger(fs vfs.FS, path string) (*ledger, ledgerEntry, error) {
	b, err := readFile(fs, path)
	if b == nil && ignoreMissing(err) != nil {
		return nil, ledgerEntry{}, err
	}
	l := &ledger{fs: fs, path: path, length: len(b)}
	if len(b) >= ledgerSize {
		note := b[ledgerSize-syncNoteSize : ledgerSize]
		if le.Uint32(note) == checksum(note[4:]) {
			l.synced = le.Uint64(note[4:])
		}
	}
	var newest ledgerEntry
	for slot := int64(0); slot < 3 && len(b) > 0; slot++ {
		if e, ok := parseSlot(b); ok && e.generation > newest.generation {
			newest = e
			if slot < 2 {
				l.nextSlot = 1 - slot
			}
		}
		b = b[min(slotSize, len(b)):]
	}
	l.generation = newest.generation
	return l, newest, nil
}

func (l *ledger) open() error {
	if l.length < ledgerSize {
		if err := writeSynced(l.fs, l.path, make([]byte, ledgerSize-l.length), int64(l.length)); err != nil {
			return err
		}
		l.length = ledgerSize
	}
	file, err := l.fs.OpenReadWrite(l.path, vfs.WriteCategoryUnspecified)
	if err == nil {
		l.file, l.name = file, nameOf(l.fs, l.path)
		l.noteSynced(max(l.synced, 1))
	}
	return err
}

// noteSynced records that every record below seq has been synced. The note is
// not synced itself: after a power cut, the logs' commit marks stand in for it.
func (l *ledger) noteSynced(seq uint64) {
	l.synced = seq
	note := le.AppendUint64(make([]byte, 4, syncNoteSize), seq)
	le.PutUint32(note, checksum(note[4:]))
	_, _ = l.file.WriteAt(note, ledgerSize-syncNoteSize) // a failure shows when an entry is written
}

func (l *ledger) write(slot []byte, sync bool) error {
	if l.file == nil {
		if err := l.open(); err != nil {
			return err
		}
	}
	if !sync {
		_, err := l.file.WriteAt(slot, 2*slotSize)
		return err
	}
	if _, err := l.file.WriteAt(slot, l.nextSlot*slotSize); err != nil {
		return err
	}
	if err := l.file.SyncData(); err != nil {
		return err
	}
	l.nextSlot = 1 - l.nextSlot
	return nil
}

func (l *ledger) close() error { return closeOnce(&l.file) }
