package journal

import "slices"

// This file is the index's view of the head: how records enter unsealed segments,
// and how those become sealed.

// expect is told of each record as it is queued.
func (x *index) expect(r *Record) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.laneLocked(r.Priority)
	x.noteSourceLocked(r)
}

// hasOpenSegment reports whether the next record of a priority joins a segment
// that exists already.
func (x *index) hasOpenSegment(priority int) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	segments := x.laneLocked(priority).segments
	return len(segments) > 0 && segments[len(segments)-1].takesRecords()
}

// add shows records that have just been synced to the reader.
func (x *index) add(group []queued) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, item := range group {
		x.holdLocked(x.withinMemoryLocked(item.Record))
		x.syncedSeq = item.Seq + 1
		x.counts.Written += int64(item.Count)
	}
}

// holdLocked adds a record to the unsealed segment for it.
func (x *index) holdLocked(r Record) {
	l := x.laneLocked(r.Priority)
	i := l.search(r.Seq)
	if i == 0 || !l.segments[i-1].takesRecords() {
		l.segments = slices.Insert(l.segments, i, &segment{summary: summary{priority: r.Priority}, lane: l})
		x.unsealed = append(x.unsealed, l.segments[i])
		i++
	}
	s, info := l.segments[i-1], r.info()
	x.updateLocked(s, func() {
		s.size = max(s.size, tableOverhead) + r.diskCost()
		s.include(info)
		s.held = append(s.held, r)
		s.stored.add(info.amount())
		s.waiting.add(info.amount())
	})
}

// withinMemoryLocked returns a record as it is to be held. One that is in the
// plain log keeps its data only for a reader that is about to take it.
func (x *index) withinMemoryLocked(r Record) Record {
	if r.logged.dataSize == 0 {
		return r
	}
	if x.loggedData > x.memory.mostLoggedData() {
		x.dropLoggedDataLocked()
	}
	backlog, sending := x.totals.waiting.bytes, x.memory.sending
	if backlog > 0 && (!sending.Member() || backlog > int64(sending.Bytes())) {
		r.Data = nil
	}
	x.loggedData += len(r.Data)
	return r
}

// dropLoggedData frees the data that can be read back from the plain log.
func (x *index) dropLoggedData() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.dropLoggedDataLocked()
}

func (x *index) dropLoggedDataLocked() {
	for _, s := range x.unsealed {
		for i := range s.held {
			if s.held[i].logged.dataSize > 0 {
				s.held[i].Data = nil
			}
		}
	}
	x.loggedData = 0
}

// unsealedSegments returns the segments that are in the head.
func (x *index) unsealedSegments() []*segment {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unsealed = slices.DeleteFunc(x.unsealed, func(s *segment) bool { return s.sealed || s.removed })
	return slices.Clone(x.unsealed)
}

// heldRecords returns about budget bytes of an unsealed segment, from a seq on.
func (x *index) heldRecords(s *segment, from uint64, budget int) []Record {
	x.mu.Lock()
	defer x.mu.Unlock()
	return s.copyHeld(from, budget)
}

// splitHeld divides the records of unsealed segments into those that need a table
// and those that do not.
func (x *index) splitHeld(segments ...*segment) (needed, unneeded []Record) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, s := range segments {
		for _, r := range s.held {
			if x.isNeededLocked(s, &r) {
				needed = append(needed, r)
			} else {
				unneeded = append(unneeded, r)
			}
		}
	}
	return needed, unneeded
}

// onlyNeeded removes from some records of s those that may be forgotten.
func (x *index) onlyNeeded(s *segment, records []Record) []Record {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.DeleteFunc(records, func(r Record) bool { return !x.isNeededLocked(s, &r) })
}

// isNeededLocked reports whether a record is waiting, or is to be retained. A
// disk that takes no writes has no space for retaining.
func (x *index) isNeededLocked(s *segment, r *Record) bool {
	lim := x.limits()
	retained := r.Count > 0 && lim.Retain > 0 && !x.failing.Load() && !lim.expired(r.Time.UnixNano())
	return retained || !s.isDelivered(r.Seq)
}

// sealFront makes a new sealed segment of a table that Pebble has flushed. It
// takes the place of the first held records of its lane's last segment.
func (x *index) sealFront(table summary, size int64, records []recordInfo) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.laneLocked(table.priority)
	at := len(l.segments) - 1
	rest, s := l.segments[at], &segment{summary: table, lane: l}
	l.segments = slices.Insert(l.segments, at, s)
	x.recountLocked(s, records)
	x.updateLocked(s, func() { s.sealed, s.size = true, size })
	rest.first, rest.held = table.last+1, rest.heldFrom(table.last+1)
	x.recountLocked(rest, infosOf(rest.held))
}

// setTable makes a table that has these records the file of s.
func (x *index) setTable(s *segment, table summary, size int64, records []recordInfo) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.recountLocked(s, records)
	x.updateLocked(s, func() { s.summary, s.size, s.sealed, s.held, s.damaged = table, size, true, nil, false })
	s.lane.invalidate()
}

// dropUnsealed forgets those of the segments that got no table, once their logs
// have been removed.
func (x *index) dropUnsealed(segments []*segment) {
	for _, s := range segments {
		if !s.sealed {
			x.remove(s)
			x.releaseDisk(s)
		}
	}
}
