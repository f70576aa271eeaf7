package journal

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"time"
)

// recover rebuilds the journal's state from its files. The head is not given
// back to Pebble, which would need free disk and an intact MANIFEST, and would
// stop at the first bad byte of a log: its logs are salvaged instead. Nothing
// else has the journal yet, so mu is left alone.
func (j *Journal) recover(names []string) error {
	ledger, entry, err := readLedger(j.fs, j.path(ledgerName))
	if err != nil {
		return err
	}
	j.ledger = ledger
	j.nextSeq = max(entry.ceiling, 1)
	for _, e := range entry.lanes {
		l := j.lane(e.priority)
		l.fresh, l.unacked = e.fresh, e.unacked
		j.nextSeq = max(j.nextSeq, e.fresh)
	}
	if err := j.recoverEdits(); err != nil {
		return err
	}
	if err := j.recoverSegments(names); err != nil {
		return err
	}
	if slices.Contains(names, headDir) {
		if err := j.recoverHead(); err != nil {
			return err
		}
	}
	if err := j.recoverTallies(); err != nil {
		return err
	}
	j.syncedSeq = j.nextSeq
	j.recoverOrder()

	if missing := int64(entry.closedWith) - 1 - j.totals.waiting.events; missing > j.counts.Damaged {
		j.report.Lost("files of the journal are missing; the others are delivered", missing-j.counts.Damaged, "dir", j.dir)
		j.counts.Damaged = missing
	}
	if entry.generation == 0 && j.totals.waiting.records > 0 {
		j.report.Warn("the journal's note of what was delivered is damaged; some events may be sent again", "dir", j.dir)
	}
	j.trimAside(0)
	// These are repeated before the first commit, which reports any failure.
	if j.lease(j.nextSeq) != nil {
		ledger.ceiling, j.unsaved = j.nextSeq, true
	}
	_ = j.rescue()
	if j.chores.abandoned || len(j.edits.bySeq) > 0 {
		j.chores.active = time.Now()
	}
	return nil
}

// readStubborn reads what the disk will give of a file that may be missing.
func (j *Journal) readStubborn(path string) (b []byte, err error) {
	for range maxStrikes {
		if b, err = readFile(j.fs, path); ignoreMissing(err) == nil {
			return b, nil
		}
	}
	if b != nil {
		return b, nil
	}
	return nil, err
}

func (j *Journal) recoverEdits() error {
	b, err := j.readStubborn(j.path(editsName))
	found := findFrames(b)
	for _, r := range found.intact {
		j.edits.bySeq[r.Seq] = r
		j.nextSeq = max(j.nextSeq, r.Seq+1)
	}
	j.edits.size = int64(found.end)
	if len(found.broken) > 0 {
		j.report.Warn("a change to a journal record is damaged or was cut short; the record stays as it was", "dir", j.dir)
	}
	return err
}

func (j *Journal) recoverSegments(names []string) error {
	var found []summary
	for _, name := range names {
		if s, ok := parseName(name); ok {
			found = append(found, s)
		} else if name == tableTemp {
			j.chores.trash = append(j.chores.trash, leftover{name: name})
		}
	}
	slices.SortFunc(found, func(a, b summary) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.finished, a.finished))
	})
	for _, name := range found {
		l := j.lane(name.priority)
		if twin := l.covering(name.first); twin != nil && twin.last == name.last {
			// A fold was cut short. With the edits applied, the two are the same.
			j.chores.trash = append(j.chores.trash, leftover{name: name.name()})
			continue
		}
		info, err := j.fs.Stat(j.path(name.name()))
		if j.readOnly && errors.Is(err, os.ErrNotExist) {
			continue // its owner has just delivered it
		} else if err != nil {
			return err
		}
		s := &segment{summary: name, lane: l}
		l.segments = append(l.segments, s)
		j.update(s, func() {
			s.sealed, s.size, s.stored, s.waiting = true, onDisk(info.Size()), name.written, name.written
		})
		j.nextSeq = max(j.nextSeq, name.last+1)
	}
	if !j.readOnly {
		j.emptyTrash()
	}
	return nil
}

// recoverHead holds the records in the head's logs that no segment has.
func (j *Journal) recoverHead() error {
	j.chores.abandoned = true
	_, logs, err := j.listHead()
	if err != nil {
		return err
	}
	hauls := map[string]haul{}
	// Without a note, everything has to be taken for synced.
	synced := cmp.Or(j.ledger.synced, math.MaxUint64)
	for _, path := range logs {
		b, err := j.readStubborn(path)
		if err != nil {
			return err
		}
		hauls[path] = findInLog(b)
		for _, r := range hauls[path].commits {
			synced = max(synced, r.Seq)
		}
	}
	// A log that was written over may still have its old name. One with no frame
	// was being begun, and so comes last.
	place := func(log string) uint64 { return cmp.Or(hauls[log].newest, math.MaxUint64) }
	slices.SortStableFunc(logs, func(a, b string) int { return cmp.Compare(place(a), place(b)) })
	var records []Record
	var before uint64
	for _, path := range logs {
		found := hauls[path]
		records = append(records, found.intact...)
		lost := j.lostFrom(found, max(found.first, before+1), synced)
		if lost > 0 || found.torn && max(found.newest, before)+1 < synced {
			j.counts.Damaged += lost
			j.chores.badLogs = append(j.chores.badLogs, path)
			j.report.Lost(damageMessage, lost, "file", path)
		}
		before = max(before, found.newest)
	}
	slices.SortStableFunc(records, compareSeq)
	// A power cut may leave a log under both its names.
	for _, r := range slices.CompactFunc(records, func(a, b Record) bool { return a.Seq == b.Seq }) {
		j.nextSeq = max(j.nextSeq, r.Seq+1)
		if r = j.edits.apply(r); r.Count > 0 && j.lane(r.Priority).covering(r.Seq) == nil {
			j.hold(r)
		}
	}
	return nil
}

func compareSeq(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) }

// findInLog returns the frames whose seq fits the log. Its end may be left from
// an earlier use, and begin inside a record, where events can look like frames.
func findInLog(log []byte) haul {
	h := findFrames(withoutBlockHeaders(log))
	foreign := func(r Record) bool { return r.Seq < h.first || r.Seq-h.first > uint64(len(log)/frameHeader) }
	h.intact, h.broken = slices.DeleteFunc(h.intact, foreign), slices.DeleteFunc(h.broken, foreign)
	h.commits = slices.DeleteFunc(h.commits, foreign)
	for _, r := range slices.Concat(h.intact, h.broken) {
		h.newest = max(h.newest, r.Seq)
	}
	return h
}

// withoutBlockHeaders joins the frames that a log splits between its blocks. It
// goes by position, so it works whatever has been damaged.
func withoutBlockHeaders(log []byte) []byte {
	joined := log[:0]
	for block := range slices.Chunk(log, logBlock) {
		joined = append(joined, block[min(logChunkHeader, len(block)):]...)
	}
	return joined
}

// lostFrom counts the undelivered events that a log should have had. A log's
// records are numbered without gaps, so one whose header is gone is noticed
// too; it counts as one event. Those before own are left from the log's last
// use, and were delivered. Those from synced on are of a write that a crash cut
// short, and were never acknowledged.
func (j *Journal) lostFrom(found haul, own, synced uint64) (lost int64) {
	for _, r := range found.broken {
		if r.Seq < own {
			continue
		}
		l := j.lane(r.Priority)
		if _, unacked := searchStubs(l.unacked, r.Seq); r.Seq < synced && (unacked || r.Seq >= l.fresh) && l.covering(r.Seq) == nil {
			lost += int64(r.Count)
		}
		j.nextSeq = max(j.nextSeq, r.Seq+1)
	}
	var previous uint64
	for i, r := range recordsFrom(slices.SortedFunc(slices.Values(slices.Concat(found.intact, found.broken)), compareSeq), own) {
		if end := min(r.Seq, synced); i > 0 && end > previous {
			lost += int64(end - previous - 1)
		}
		previous = r.Seq
	}
	return lost
}

// recoverTallies works out what is waiting. Only segments that are partly
// delivered, or edited, have to be read for that.
func (j *Journal) recoverTallies() error {
	edited := j.editedSegments()
	for _, l := range j.lanes {
		l.unacked = slices.DeleteFunc(l.unacked, func(st stub) bool {
			s := l.covering(st.seq)
			return s == nil || s.finished != 0
		})
		l.redo = len(l.unacked)
		for _, s := range l.segments {
			i, _ := searchStubs(l.unacked, s.first)
			claimed := i < len(l.unacked) && l.unacked[i].seq <= s.last
			delivered := s.finished != 0 || s.last < l.fresh && !claimed
			if delivered {
				j.update(s, func() { s.waiting = tally{} })
			}
			if !delivered && s.first < l.fresh || slices.Contains(edited, s) {
				if err := j.reread(s); err != nil {
					return err
				}
			}
		}
	}
	slices.SortStableFunc(j.spent, func(a, b *segment) int {
		return cmp.Compare(cmp.Or(a.finished, math.MaxInt64), cmp.Or(b.finished, math.MaxInt64))
	})
	return nil
}

func (j *Journal) reread(s *segment) error {
	records, err := j.load(s, 0, math.MaxInt)
	for tries := 1; err != nil && tries < maxStrikes; tries++ {
		records, err = j.load(s, 0, math.MaxInt)
	}
	if err != nil {
		return err
	}
	j.recount(s, stubsOf(records))
	if rest := recordsFrom(records, s.lane.fresh); len(rest) > 0 && s.first < s.lane.fresh {
		s.lane.freshTime = rest[0].Time.UnixNano()
	}
	return nil
}
