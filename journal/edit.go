package journal

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	editsName = "EDITS"
	// maxEdited is how many segments may await a fold, which holds up writers.
	maxEdited = 8
)

// edits are replacements for stored records. Tables cannot be changed, so these
// are appended to a file of their own, and folded into the tables in bulk.
type edits struct {
	bySeq    map[uint64]Record // a Count of 0 removes
	segments map[*segment]struct{}
	size     int64 // of the file
	folds    int
}

func (e *edits) apply(r Record) Record {
	if edited, ok := e.bySeq[r.Seq]; ok {
		return edited
	}
	return r
}

// lockOpen takes the disk lock, unless the journal is closed.
func (j *Journal) lockOpen() error {
	j.lockDisk()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		j.disk.Unlock()
		return ErrClosed
	}
	return nil
}

// Rewrite replaces a record's data and count, keeping its place, time, note
// and state; a count of 0 removes it. The change is synced when it returns nil.
// A record that is no longer stored is ignored.
func (j *Journal) Rewrite(seq uint64, data []byte, count int) error {
	if count < 0 || count > math.MaxInt32 {
		return fmt.Errorf("a record of %d events is not valid", count)
	}
	if j.readOnly {
		return ErrReadOnly
	}
	if err := j.lockOpen(); err != nil {
		return err
	}
	defer j.disk.Unlock()
	old, found, err := j.find(seq)
	if !found {
		return err
	}
	edited := removal(old)
	if count > 0 {
		edited.Note, edited.Data, edited.Count = old.Note, data, count
	}
	if !j.mayGrow(len(old.Data), len(edited.Data)) {
		return fmt.Errorf("a record of %d bytes is %w", len(data), ErrTooLarge)
	}
	if err := j.saveEdits(appendFrame(nil, &edited)); err != nil {
		return fmt.Errorf("journal %s: %w", j.dir, err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.applyEdit(old, edited)
	return nil
}

func removal(r Record) Record { return Record{Seq: r.Seq, Time: r.Time, Priority: r.Priority} }

// mayGrow lets a record in a full journal grow a little, as fewer events
// sometimes compress worse.
func (j *Journal) mayGrow(from, to int) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	room := j.limits.capacity + bookkeeping/8 - j.totals.live - j.queue.bytes - j.edits.size
	return to <= from || to <= j.limits.maxRecord && int64(to-from) <= room
}

// find returns a stored record. It needs the disk lock.
func (j *Journal) find(seq uint64) (Record, bool, error) {
	var candidates []*segment
	j.mu.Lock()
	for _, l := range j.lanes {
		if s := l.covering(seq); s != nil {
			candidates = append(candidates, s)
		}
	}
	j.mu.Unlock()
	for _, s := range candidates {
		records, err := j.load(s, seq, 1)
		if err != nil {
			return Record{}, false, err
		}
		if len(records) > 0 && records[0].Seq == seq {
			return records[0], true, nil
		}
	}
	return Record{}, false, nil
}

// saveEdits appends frames to the edits file. It needs the disk lock.
func (j *Journal) saveEdits(frames []byte) error {
	e := &j.edits
	if e.size+int64(len(frames)) > j.chores.limits.SegmentSize || len(e.segments) >= maxEdited {
		if err := j.fold(); err != nil {
			return err
		}
	}
	if err := writeSynced(j.fs, j.path(editsName), frames, e.size); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	e.size += int64(len(frames))
	return nil
}

// applyEdit puts an edit into effect, and returns the events that were waiting
// in the old record. It needs both locks.
func (j *Journal) applyEdit(old, edited Record) (waiting int64) {
	l := j.lane(old.Priority)
	s := l.covering(old.Seq)
	if s == nil || !s.sealed && s.heldFrom(old.Seq)[0].Count == 0 {
		return 0 // delivered and forgotten since it was read
	}
	j.edits.bySeq[old.Seq], j.edits.segments[s] = edited, struct{}{}
	var change tally
	change.add(-1, stubOf(&old).tally())
	if edited.Count > 0 {
		change.add(1, stubOf(&edited).tally())
	}
	j.update(s, func() {
		s.stored.add(1, change)
		if !s.delivered(old.Seq) {
			s.waiting.add(1, change)
			waiting = int64(old.Count)
		}
	})
	if i, found := searchStubs(l.unacked, old.Seq); found && edited.Count > 0 {
		l.unacked[i] = stubOf(&edited)
	} else if found {
		l.removeUnacked(i)
		j.unsaved = true
	}
	if i := len(s.held) - len(s.heldFrom(old.Seq)); !s.sealed && edited.Count > 0 {
		s.held[i] = edited
	} else if !s.sealed {
		s.held = slices.Delete(s.held, i, i+1)
	}
	j.memos.release(old.Seq)
	l.invalidate()
	j.chores.active = time.Now()
	signal(j.work)
	return waiting
}

// fold writes the edited segments anew, so that what was replaced is in no
// file any more, and removes the edits. It needs the disk lock.
func (j *Journal) fold() error {
	e := &j.edits
	if len(e.bySeq) == 0 && e.size == 0 {
		return nil
	}
	if j.head == nil || slices.ContainsFunc(j.editedSegments(), func(s *segment) bool { return !s.sealed }) {
		if err := j.seal(); err != nil {
			return err
		}
	}
	if j.head != nil {
		// A power cut must not bring back a log with the old records.
		if err := syncDir(j.fs, j.path(headDir)); err != nil {
			return err
		}
	}
	for _, s := range j.editedSegments() {
		if err := j.rewriteSegment(s, func(*segment, *Record) bool { return true }); err != nil {
			return err
		}
	}
	if j.emptyTrash(); len(j.chores.trash) > 0 {
		return errUndeletable
	}
	if err := syncDir(j.fs, j.dir); err != nil {
		return err
	}
	if err := ignoreMissing(j.fs.Remove(j.path(editsName))); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	clear(e.bySeq)
	clear(e.segments)
	e.size = 0
	e.folds++
	return nil
}

func (j *Journal) editedSegments() []*segment {
	j.mu.Lock()
	defer j.mu.Unlock()
	found := map[*segment]struct{}{}
	for seq, r := range j.edits.bySeq {
		if s := j.lane(r.Priority).covering(seq); s != nil {
			found[s] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(found))
}

// rewriteSegment writes a sealed segment anew, with its edits applied and only
// the records to keep. That function is called with mu held.
func (j *Journal) rewriteSegment(s *segment, keep func(*segment, *Record) bool) error {
	records, err := j.load(s, 0, math.MaxInt)
	if err != nil {
		return err
	}
	j.mu.Lock()
	records = slices.DeleteFunc(records, func(r Record) bool { return !keep(s, &r) })
	j.mu.Unlock()
	if len(records) == 0 {
		j.throwAway(s)
		return nil
	}
	old := s.name()
	if err := j.store(s, records); err != nil || s.name() == old {
		return err
	}
	// The new name has to be durable before the old one goes.
	err = syncDir(j.fs, j.dir)
	j.chores.trash = append(j.chores.trash, leftover{name: old})
	if err == nil {
		j.emptyTrash()
	}
	return err
}

// resolveEarlyAcks removes the records that were acknowledged without having
// been handed out, since no cursor can say that. It needs the disk lock.
func (j *Journal) resolveEarlyAcks() {
	j.mu.Lock()
	if len(j.early) == 0 {
		j.mu.Unlock()
		return
	}
	seqs := slices.Sorted(maps.Keys(j.early))
	j.mu.Unlock()
	for chunk := range slices.Chunk(seqs, 256) {
		var records []Record
		for _, seq := range chunk {
			if r, found, _ := j.find(seq); found && j.isWaiting(&r) {
				records = append(records, r)
			}
		}
		j.remove(records, &j.counts.Delivered)
		j.mu.Lock()
		for _, seq := range chunk {
			delete(j.early, seq)
		}
		j.mu.Unlock()
	}
}

func (j *Journal) isWaiting(r *Record) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.lane(r.Priority).covering(r.Seq)
	return s != nil && !s.delivered(r.Seq)
}

// remove takes records out of the queue and adds their events to a count. It
// does so even if the disk takes no writes: at worst they come back after a
// restart. It needs the disk lock.
func (j *Journal) remove(records []Record, count *int64) {
	if len(records) == 0 {
		return
	}
	var frames []byte
	for _, r := range records {
		edited := removal(r)
		frames = appendFrame(frames, &edited)
	}
	if err := j.saveEdits(frames); err != nil {
		j.report.Warn("the journal could not save the removal of records", "dir", j.dir, "cause", err.Error())
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range records {
		*count += j.applyEdit(r, removal(r))
	}
}
