package journal

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A table cannot be changed. So a change to a record is an edit: it is appended
// to a file of its own and applied whenever the record is read. Later the edits
// are merged in bulk, by writing their tables anew.

const (
	editsName = "EDITS"
	// mostEditedSegments bounds the work of one merge, which holds up writers.
	mostEditedSegments = 8
)

// Rewrite replaces a record's data and count, keeping its place, time, note
// and state; a count of 0 removes it. The change is synced when it returns nil.
// A record that is no longer stored is ignored.
func (j *Journal) Rewrite(seq uint64, data []byte, count int) error {
	if count < 0 || count > math.MaxInt32 {
		return fmt.Errorf("a record of %d events is not valid", count)
	}
	d := j.disk
	return d.change(func() error {
		old, err := d.find(seq)
		if old.Count == 0 {
			return err
		}
		edited := removal(old)
		if count > 0 {
			edited.Note, edited.Data, edited.Count = old.Note, data, count
		}
		if !j.mayGrow(len(old.Data), len(edited.Data)) {
			return fmt.Errorf("a record of %d bytes is %w", len(data), ErrTooLarge)
		}
		j.removing.Store(int64(max(old.Count-count, 0)))
		defer j.removing.Store(0)
		j.tellObserver(false)
		if err := d.saveEdit(edited); err != nil {
			return fmt.Errorf("journal %s: %w", j.Dir(), err)
		}
		j.index.applyEdit(old, edited)
		return nil
	})
}

// mayGrow lets a record in a full journal grow a little, since fewer events
// sometimes compress worse.
func (j *Journal) mayGrow(from, to int) bool {
	_, queued := j.queue.position()
	lim, used := j.limits(), j.index.usage()
	room := lim.capacity + bookkeeping/8 - used.live - queued - used.growth
	return to <= from || to <= lim.maxRecord && int64(to-from) <= room
}

// SetAside takes a record whose body cannot be decoded out of the queue. It is
// counted as damaged, and kept for inspection in DamagedDir. This works even if
// the disk takes no writes: at worst the record comes back after a restart.
func (j *Journal) SetAside(seq uint64, cause error) {
	d := j.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if j.closed.Load() {
		return
	}
	r, _ := d.find(seq)
	if r.Count == 0 {
		return
	}
	path, err := d.damaged.keepCopy(fmt.Sprintf("record-%d", seq), r.Data)
	if err != nil {
		path = "no copy: " + err.Error()
	}
	if err := d.saveEdit(removal(r)); err != nil {
		j.report.Warn("the journal could not save the removal of records", "dir", j.Dir(), "cause", err.Error())
	}
	j.index.removeDamaged(r)
	j.report.Lost("a journal record cannot be decoded and was set aside", int64(r.Count), "cause", fmt.Sprint(cause), "kept", path)
}

// Erase takes what Rewrite has replaced out of the files. If the disk does not
// allow that now, it warns, and the journal tries again later.
func (j *Journal) Erase() error {
	if j.readOnly {
		return nil
	}
	return j.disk.change(func() error {
		if err := j.disk.mergeEdits(); err != nil {
			j.report.Warn("the journal could not yet erase rewritten records from its files", "dir", j.Dir(), "cause", err.Error())
		}
		return nil
	})
}

// EraseDelivered takes out of the files the delivered records that Scan no longer
// shows. They would otherwise stay until the rest of their file is delivered.
func (j *Journal) EraseDelivered() error {
	d, lim := j.disk, j.limits()
	hasHidden := func(s *segment) bool {
		return s.stored.records > s.waiting.records && (lim.Retain <= 0 || lim.expired(s.oldest))
	}
	return d.change(func() error {
		if err := d.head.sealAndClose(); err != nil {
			return err
		}
		d.tables.sweep()
		for _, s := range j.index.segmentsWhere(hasHidden) {
			if err := d.tables.rewrite(s, j.index.onlyNeeded); err != nil {
				return err
			}
		}
		d.tables.removeObsolete()
		return d.dir.sync()
	})
}

// find returns a stored record, or the zero Record.
func (d *disk) find(seq uint64) (Record, error) {
	for _, s := range d.index.segmentsCovering(seq) {
		records, err := d.load(s, seq, 1)
		if err != nil {
			return Record{}, err
		}
		if len(records) > 0 && records[0].Seq == seq {
			return records[0], nil
		}
	}
	return Record{}, nil
}

// saveEdit appends an edit to their file, after merging the others if they are many.
func (d *disk) saveEdit(edited Record) error {
	frame := appendFrame(nil, &edited)
	d.lastChange = time.Now()
	if used := d.index.usage(); used.edits+int64(len(frame)) > d.limits().SegmentSize || used.editedSegments >= mostEditedSegments {
		if err := d.mergeEdits(); err != nil {
			return err
		}
	}
	if err := writeSynced(d.dir.fs, d.dir.join(editsName), frame, d.index.usage().edits); err != nil {
		return err
	}
	d.index.setSize(func(u *usage) { u.edits += int64(len(frame)) })
	return nil
}

// mergeEdits writes the edited segments anew, so that what was replaced is in no
// file any more, and then removes the edits.
func (d *disk) mergeEdits() error {
	if used := d.index.usage(); !used.edited && used.edits == 0 {
		return nil
	}
	inHead := slices.ContainsFunc(d.index.segmentsWithEdits(), func(s *segment) bool { return !s.sealed })
	if err := d.head.eraseOldLogs(inHead); err != nil {
		return err
	}
	for _, s := range d.index.segmentsWithEdits() {
		if err := d.tables.rewrite(s, func(_ *segment, all []Record) []Record { return all }); err != nil {
			return err
		}
	}
	if !d.tables.removeObsolete() {
		return errUndeletable
	}
	if err := d.dir.sync(); err != nil {
		return err
	}
	if err := ignoreMissing(d.dir.fs.Remove(d.dir.join(editsName))); err != nil {
		return err
	}
	d.index.clearEdits()
	return nil
}
