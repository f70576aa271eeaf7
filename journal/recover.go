package journal

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

// A recovery rebuilds the index from a journal's files.
//
// The head is not given back to Pebble, which would need free disk and an intact
// MANIFEST, and would stop at the first bad byte of a log. Its logs are searched
// for frames instead. Nothing else has the journal yet, so no lock is needed.
type recovery struct {
	*disk
	nextSeq uint64 // above every seq that may have been used
}

// recover reads the directory, which has the files with these names.
func (d *disk) recover(names []string) error {
	ledger, entry, err := readLedger(d.dir.fs, d.dir.join(ledgerName))
	if err != nil {
		return err
	}
	d.ledger, d.dir.opened, d.foundGeneration = ledger, true, int64(entry.generation)
	r := &recovery{disk: d, nextSeq: max(entry.ceiling, 1)}
	for _, e := range entry.lanes {
		l := d.index.laneLocked(e.priority)
		l.unreadSeq, l.unacked = e.unreadSeq, e.unacked
		r.nextSeq = max(r.nextSeq, e.unreadSeq)
	}
	for _, step := range []func([]string) error{r.readEdits, r.listSegments, r.readHead, r.countWaiting} {
		if err := step(names); err != nil {
			return err
		}
	}
	text, _ := readFile(d.dir.fs, d.dir.join(orderName))
	d.index.order, d.index.syncedSeq, d.queue.nextSeq = parseOrder(text, r.nextSeq), r.nextSeq, r.nextSeq
	r.reportLosses(entry)
	d.damaged.trim(0)

	// These two are repeated before the first commit, which reports any failure.
	if d.reserveSeq(r.nextSeq) != nil {
		ledger.ceiling = r.nextSeq
		d.index.unsaved.Store(true)
	}
	_ = d.head.seal()
	if d.head.leftovers {
		d.lastChange = time.Now()
	}
	return nil
}

func (r *recovery) noteSeq(seq uint64) { r.nextSeq = max(r.nextSeq, seq+1) }

// reportLosses compares what is waiting with what the ledger says should be.
func (r *recovery) reportLosses(entry ledgerEntry) {
	counts, waiting := &r.index.counts, r.index.totals.waiting
	if missing := int64(entry.closedWith) - 1 - waiting.events; missing > counts.Damaged {
		r.report.Lost("files of the journal are missing; the others are delivered", missing-counts.Damaged, "dir", r.dir.path)
		counts.Damaged = missing
	}
	if entry.generation == 0 && waiting.records > 0 {
		r.report.Warn("the journal's note of what was delivered is damaged; some events may be sent again", "dir", r.dir.path)
	}
}

// readWithRetries returns as much as the disk will give of a file that may be missing.
func (r *recovery) readWithRetries(path string) (b []byte, err error) {
	for range readAttempts {
		b, err = readFile(r.dir.fs, path)
		if ignoreMissing(err) == nil {
			return b, nil
		}
	}
	if b != nil {
		return b, nil
	}
	return nil, err
}

func (r *recovery) readEdits([]string) error {
	b, err := r.readWithRetries(r.dir.join(editsName))
	found := scanFrames(b)
	for _, edit := range found.intact {
		r.index.edits[edit.Seq] = edit
		r.noteSeq(edit.Seq)
	}
	r.index.totals.edits, r.index.totals.growth = int64(found.end), int64(found.end)
	if len(found.broken) > 0 {
		r.report.Warn("a change to a journal record is damaged or was cut short; the record stays as it was", "dir", r.dir.path)
	}
	return err
}

// listSegments adds the sealed segments, from their names alone.
func (r *recovery) listSegments(names []string) error {
	var found []summary
	for _, name := range names {
		if table, ok := parseName(name); ok {
			found = append(found, table)
		} else if name == tableTemp {
			r.tables.obsolete = append(r.tables.obsolete, obsoleteFile{name: name})
		}
	}
	slices.SortFunc(found, func(a, b summary) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.finished, a.finished))
	})
	for _, table := range found {
		l := r.index.laneLocked(table.priority)
		if twin := l.covering(table.first); twin != nil && twin.last == table.last {
			// A merge of edits was cut short. With the edits applied, the two are the same.
			r.tables.obsolete = append(r.tables.obsolete, obsoleteFile{name: table.name()})
			continue
		}
		info, err := r.dir.fs.Stat(r.dir.join(table.name()))
		if r.readOnly && errors.Is(err, os.ErrNotExist) {
			continue // its owner has just delivered it
		} else if err != nil {
			return err
		}
		s := &segment{summary: table, lane: l}
		l.segments = append(l.segments, s)
		r.index.update(s, func() {
			s.sealed, s.size, s.stored, s.waiting = true, onDisk(info.Size()), table.written, table.written
		})
		r.noteSeq(table.last)
	}
	if !r.readOnly {
		r.tables.removeObsolete()
	}
	return nil
}

// readHead adds the records in the head's logs that no sealed segment has.
func (r *recovery) readHead(names []string) error {
	r.head.leftovers = slices.Contains(names, headDir)
	if !r.head.leftovers {
		return nil
	}
	_, paths, err := r.head.list()
	if err != nil {
		return err
	}
	// Without the ledger's note, everything has to be taken for synced.
	synced := cmp.Or(r.ledger.synced, math.MaxUint64)
	type scannedLog struct {
		frameScan
		path string
		all  []Record // intact and broken, by seq
		last uint64
	}
	logs := make([]scannedLog, len(paths))
	for i, path := range paths {
		b, err := r.readWithRetries(path)
		if err != nil {
			return err
		}
		log := scannedLog{frameScan: scanLog(b), path: path, last: math.MaxUint64}
		log.all = slices.SortedFunc(slices.Values(slices.Concat(log.intact, log.broken)), compareSeq)
		if len(log.all) > 0 {
			log.last = log.all[len(log.all)-1].Seq
			r.noteSeq(log.last)
		}
		for _, first := range log.commits {
			synced = max(synced, first.Seq)
		}
		logs[i] = log
	}
	// A log that was written over may still have its old name. One with no frame was
	// being begun, and so comes last.
	slices.SortStableFunc(logs, func(a, b scannedLog) int { return cmp.Compare(a.last, b.last) })
	var records []Record
	var newest uint64
	for _, log := range logs {
		records = append(records, log.intact...)
		lost := r.waitingIn(log.broken, synced) + r.countGaps(log.all, newest, synced)
		if len(log.all) > 0 {
			newest = log.last
		}
		if lost > 0 || log.torn && newest+1 < synced && !r.isDelivered(log.all...) {
			r.index.counts.Damaged += lost
			r.head.damagedLogs = append(r.head.damagedLogs, log.path)
			r.report.Lost(damageMessage, lost, "file", log.path)
		}
	}
	slices.SortStableFunc(records, compareSeq)
	for _, record := range slices.CompactFunc(records, func(a, b Record) bool { return a.Seq == b.Seq }) {
		record = r.index.edited(record)
		if record.Count > 0 && r.index.laneLocked(record.Priority).covering(record.Seq) == nil {
			r.index.holdLocked(record)
		}
	}
	return nil
}

func compareSeq(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) }

// scanLog returns the frames whose seqs fit a log. If it was written over an older
// one, the end of that is still there.
func scanLog(log []byte) frameScan {
	found := scanFrames(pebblestore.StripBlockHeaders(log))
	foreign := func(r Record) bool { return r.Seq < found.first || r.Seq-found.first > uint64(len(log)/frameHeader) }
	found.intact, found.broken = slices.DeleteFunc(found.intact, foreign), slices.DeleteFunc(found.broken, foreign)
	found.commits = slices.DeleteFunc(found.commits, foreign)
	return found
}

// isDelivered reports whether there are records, and all of them were delivered.
func (r *recovery) isDelivered(records ...Record) bool {
	waits := func(record Record) bool { return !r.index.laneLocked(record.Priority).isDelivered(record.Seq) }
	return len(records) > 0 && !slices.ContainsFunc(records, waits)
}

// waitingIn counts the undelivered events of records whose bodies are damaged.
// Those from synced on are of a write that a crash cut short, and were never
// acknowledged.
func (r *recovery) waitingIn(broken []Record, synced uint64) (events int64) {
	for _, record := range broken {
		l := r.index.laneLocked(record.Priority)
		if record.Seq < synced && !l.isDelivered(record.Seq) && l.covering(record.Seq) == nil {
			events += int64(record.Count)
		}
	}
	return events
}

// countGaps counts the records between after and synced whose headers are gone too.
// A log's records are numbered without gaps, so they are noticed. Each counts as one
// event. A gap among delivered records is where a crash tore a write over them.
func (r *recovery) countGaps(sorted []Record, after, synced uint64) (missing int64) {
	for i := 1; i < len(sorted); i++ {
		previous, end := max(sorted[i-1].Seq, after), min(sorted[i].Seq, synced)
		if end > previous && !r.isDelivered(sorted[i-1], sorted[i]) {
			missing += int64(end - previous - 1)
		}
	}
	return missing
}

// countWaiting works out what is waiting in each segment. Only segments that are
// partly delivered, or edited, have to be read for that.
func (r *recovery) countWaiting([]string) error {
	x := r.index
	edited := x.segmentsWithEdits()
	for _, l := range x.lanes {
		l.unacked = slices.DeleteFunc(l.unacked, func(info recordInfo) bool {
			s := l.covering(info.seq)
			return s == nil || s.finished != 0
		})
		l.rewound = len(l.unacked)
		for _, s := range l.segments {
			i, _ := searchInfos(l.unacked, s.first)
			hasUnacked := i < len(l.unacked) && l.unacked[i].seq <= s.last
			delivered := s.finished != 0 || s.last < l.unreadSeq && !hasUnacked
			if delivered {
				x.update(s, func() { s.waiting = amount{} })
			}
			if !delivered && s.first < l.unreadSeq || slices.Contains(edited, s) {
				if err := r.recount(s); err != nil {
					return err
				}
			}
		}
	}
	// Retained segments are evicted in the order of their delivery.
	slices.SortStableFunc(x.emptied, func(a, b *segment) int {
		return cmp.Compare(cmp.Or(a.finished, math.MaxInt64), cmp.Or(b.finished, math.MaxInt64))
	})
	return nil
}

func (r *recovery) recount(s *segment) error {
	records, err := r.load(s, 0, math.MaxInt)
	for attempts := 1; err != nil && attempts < readAttempts; attempts++ {
		records, err = r.load(s, 0, math.MaxInt)
	}
	if err != nil {
		return err
	}
	r.index.recountLocked(s, infosOf(records))
	if rest := recordsFrom(records, s.lane.unreadSeq); len(rest) > 0 && s.first < s.lane.unreadSeq {
		s.lane.unreadTime = rest[0].Time.UnixNano()
	}
	return nil
}
