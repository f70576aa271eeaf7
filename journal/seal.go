package journal

import (
	"cmp"
	"errors"
	"slices"
)

// seal turns the head's records into segments and empties it. If it fails, the
// records are still in memory and in the head's log, and it can be repeated.
// Like everything in this file, it needs the disk lock.
func (j *Journal) seal() error {
	if j.head == nil {
		return j.rescue()
	}
	if err := j.flushHead(); err != nil {
		j.closeHead()
		return err
	}
	return nil
}

// retireHead seals the head and frees its memory and its directory.
func (j *Journal) retireHead() error {
	if err := j.seal(); err != nil {
		return err
	}
	j.closeHead()
	return j.rescue()
}

// closeHead ends the store or the plain log, and leaves its records to rescue.
func (j *Journal) closeHead() {
	if j.log != nil {
		j.log.ended = true
	}
	if j.head != nil {
		_ = j.head.db.Close() // all that was acknowledged has been synced
		j.head, j.chores.abandoned = nil, true
	}
}

// unsealed returns the segments that are in the head.
func (j *Journal) unsealed() []*segment {
	j.mu.Lock()
	defer j.mu.Unlock()
	var found []*segment
	for _, l := range j.lanes {
		// A running head needs only each lane's last: it has a list of the resting.
		from := 0
		if j.head != nil {
			from = max(len(l.segments)-1, 0)
		}
		for _, s := range l.segments[from:] {
			if !s.sealed {
				found = append(found, s)
			}
		}
	}
	return found
}

// worthKeeping needs mu. A disk that takes no writes has no space to retain.
func (j *Journal) worthKeeping(s *segment, r *Record) bool {
	if !s.delivered(r.Seq) {
		return true
	}
	return r.Count > 0 && j.limits.Retain > 0 && !j.failing && !j.limits.expired(r.Time.UnixNano())
}

func (j *Journal) flushHead() error {
	if err := j.storeResting(); err != nil {
		return err
	}
	segments := j.unsealed()
	if len(segments) == 0 {
		return nil
	}
	done := j.keysOf(segments, func(s *segment, r *Record) bool { return !j.worthKeeping(s, r) })
	if err := j.head.flush(done); err != nil {
		return err
	}
	tables, logs, err := j.listHead()
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := j.adopt(table); err != nil {
			return err
		}
	}
	if len(tables) > 0 {
		if err := cmp.Or(syncDir(j.fs, j.dir), j.head.disown()); err != nil {
			return err
		}
	}
	if err := j.removeAll(logs[:max(len(logs)-1, 0)]); err != nil {
		return err
	}
	j.discard(segments)
	return nil
}

// keysOf returns the keys of the held records that are chosen, under mu.
func (j *Journal) keysOf(segments []*segment, chosen func(*segment, *Record) bool) (keys []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range segments {
		for i := range s.held {
			if r := &s.held[i]; chosen(s, r) {
				keys = appendKey(keys, r.Priority, r.Seq)
			}
		}
	}
	return keys
}

func (j *Journal) removeAll(paths []string) error {
	for _, path := range paths {
		if err := j.fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// listHead returns the paths of the head's tables and logs, oldest first.
func (j *Journal) listHead() (tables, logs []string, err error) {
	names, err := j.fs.List(j.path(headDir))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for _, name := range names {
		if isTable(name) {
			tables = append(tables, j.path(headDir, name))
		} else if isLog(name) {
			logs = append(logs, j.path(headDir, name))
		}
	}
	return tables, logs, ignoreMissing(err)
}

// adopt makes a table of the head a segment, in place of the held records.
func (j *Journal) adopt(path string) error {
	var name summary
	var stubs []stub
	err := readTable(j.fs, path, []byte{0}, func(r Record) bool {
		name.priority = r.Priority
		name.include(stubOf(&r))
		if r = j.edits.apply(r); r.Count > 0 {
			stubs = append(stubs, stubOf(&r))
		}
		return true
	})
	if err != nil {
		return err
	}
	if name.written.records == 0 {
		return j.fs.Remove(path)
	}
	size, err := j.moveIn(path, name)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	l := j.lane(name.priority)
	at := len(l.segments) - 1
	rest, s := l.segments[at], &segment{summary: name, lane: l}
	l.segments = slices.Insert(l.segments, at, s)
	j.recount(s, stubs)
	j.update(s, func() { s.sealed, s.size = true, size })
	rest.first, rest.held = name.last+1, rest.heldFrom(name.last+1)
	j.recount(rest, stubsOf(rest.held))
	return nil
}

// discard forgets unsealed segments whose records are no longer needed.
func (j *Journal) discard(segments []*segment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range segments {
		if !s.sealed {
			j.detach(s)
			j.release(s)
		}
	}
}

// rescue does the work of seal for a head that was closed, by a failure or a
// crash. It needs no free disk once the records have been delivered.
func (j *Journal) rescue() error {
	if err := j.restoreDir(); err != nil || !j.chores.abandoned {
		return err
	}
	j.closeHead()
	tables, _, err := j.listHead()
	if err != nil {
		return err
	}
	if err := j.removeAll(tables); err != nil {
		return err
	}
	segments := j.unsealed()
	if err := j.storeHeld(segments); err != nil {
		return err
	}
	j.setLogsAside()
	if err := j.fs.RemoveAll(j.path(headDir)); err != nil {
		return err
	}
	if err := syncDir(j.fs, j.dir); err != nil {
		return err
	}
	j.discard(segments)
	j.closePlainLog()
	j.chores.abandoned = false
	return nil
}

// storeHeld writes durable tables of what is worth keeping in unsealed segments.
func (j *Journal) storeHeld(segments []*segment) error {
	for _, s := range segments {
		err := errLostFromLog
		for errors.Is(err, errLostFromLog) {
			err = j.storeWorthKeeping(s)
		}
		if err != nil {
			return err
		}
	}
	return syncDir(j.fs, j.dir)
}

func (j *Journal) storeWorthKeeping(s *segment) error {
	j.mu.Lock()
	records := slices.DeleteFunc(slices.Clone(s.held), func(r Record) bool { return !j.worthKeeping(s, &r) })
	j.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	return j.store(s, records)
}

// store writes a table that holds records, and makes it the file of s.
func (j *Journal) store(s *segment, records []Record) error {
	stubs := stubsOf(records)
	name := s.summary
	name.written = tally{}
	for _, st := range stubs {
		name.written.add(1, st.tally())
	}
	size, err := j.writeTable(s, name, records)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.recount(s, stubs)
	j.update(s, func() { s.summary, s.size, s.sealed, s.held, s.damaged = name, size, true, nil, false })
	s.lane.invalidate()
	return nil
}
