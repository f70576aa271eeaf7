package journal

// This file is the index's view of the reader: which record it gets next, and
// what its acknowledgements change.

// readAheadBytes is how much is read from disk at once, over all lanes.
const readAheadBytes = 512 << 10

// A readRequest asks the disk for about budget bytes of a segment, from a seq on.
type readRequest struct {
	segment *segment
	from    uint64
	budget  int
	// These were taken with the index locked, and so need no lock.
	table   summary
	direct  bool // the table can be read as it is, with no edits or salvage
	version int  // of the lane
}

func (x *index) requestLocked(s *segment, from uint64, budget int) *readRequest {
	direct := s.sealed && !s.damaged && len(x.edits) == 0
	return &readRequest{segment: s, from: from, budget: budget, table: s.summary, direct: direct, version: s.lane.version}
}

// next hands out the next record. If that is not in memory it returns a request,
// and is to be called again after setReadAhead. If there is none, it returns neither.
func (x *index) next() (Record, *readRequest) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for turn := x.nextLaneLocked(); turn != nil; turn = x.nextLaneLocked() {
		l, r, request := x.peekInOrderLocked(turn)
		if request != nil {
			return Record{}, request
		}
		i := l.advance(&r)
		if x.limits().expired(r.Time.UnixNano()) {
			x.counts.DroppedAge += x.finishLocked(l, i)
			x.work.Raise()
			continue
		}
		turn.served += int64(r.Count) * int64(turn.priority)
		r.Memo = x.memos.take(r.Seq)
		x.taken.Raise()
		return r, nil
	}
	return Record{}, nil
}

// nextLaneLocked returns the lane that is furthest behind its share, or nil. One
// that has nothing to hand out is kept level with it, so that it saves up no turns.
func (x *index) nextLaneLocked() *lane {
	var next *lane
	for _, l := range x.lanes {
		if l.unread() > 0 && (next == nil || l.served < next.served) {
			next = l
		}
	}
	if next != nil {
		level := next.served
		for _, l := range x.lanes {
			l.served = max(l.served-level, 0)
		}
	}
	return next
}

// peekLocked returns the record at a lane's cursor, or a request for it.
func (x *index) peekLocked(l *lane) (Record, *readRequest) {
	from := l.cursor()
	for len(l.readAhead) > 0 && l.readAhead[0].Seq < from {
		l.readAhead[0], l.readAhead = Record{}, l.readAhead[1:]
	}
	if len(l.readAhead) > 0 {
		return l.readAhead[0], nil
	}
	l.readAhead = nil
	s := l.waitingFrom(from)
	if held := s.heldFrom(from); len(held) > 0 && !held[0].onlyInLog() {
		return held[0], nil
	}
	return Record{}, x.requestLocked(s, from, min(readAheadBytes, x.memory.readAhead()/4)/len(x.lanes))
}

// setReadAhead takes the answer to a request from next, unless it is out of date.
func (x *index) setReadAhead(request *readRequest, records []Record) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if l := request.segment.lane; l.version == request.version {
		l.readAhead = records
	}
}

// isNextRead reports whether the reader is going to look in s from this seq.
func (x *index) isNextRead(s *segment, from uint64) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return s.lane.unread() > 0 && s.lane.cursor() == from && s.lane.waitingFrom(from) == s
}

// unread returns how many records are still to be handed out.
func (x *index) unread() (records int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		records += l.unread()
	}
	return records
}

func (x *index) rewind() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		l.rewound = len(l.unacked)
		l.invalidate()
	}
}

func (x *index) ack(seq uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, l := range x.lanes {
		if i, found := searchInfos(l.unacked, seq); found {
			x.counts.Delivered += x.finishLocked(l, i)
		}
	}
}

// isPending reports whether a record that was handed out still waits for its
// acknowledgement. It drops the record if that has passed MaxAge meanwhile.
func (x *index) isPending(r *Record) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.laneLocked(r.Priority)
	i, found := searchInfos(l.unacked, r.Seq)
	if found && x.limits().expired(r.Time.UnixNano()) {
		x.counts.DroppedAge += x.finishLocked(l, i)
		x.work.Raise()
		return false
	}
	return found
}

// finishLocked ends the wait of a lane's i-th unacknowledged record, and returns
// its number of events.
func (x *index) finishLocked(l *lane, i int) int64 {
	info := l.unacked[i]
	l.removeUnacked(i)
	s := l.covering(info.seq)
	x.updateLocked(s, func() {
		s.waiting.add(info.amount().times(-1))
		if !s.sealed && x.limits().Retain <= 0 {
			// Its data can be collected now, since sealing needs only its key.
			r := &s.heldFrom(info.seq)[0]
			*r = removal(*r)
			s.stored.add(info.amount().times(-1))
		}
	})
	x.memos.release(info.seq)
	x.unsaved.Store(true)
	return int64(info.count)
}

// expire drops a lane's records that are past MaxAge, as far as that can be told
// without reading them. If a segment is partly past it, expire returns a request,
// whose answer goes to expireRecords.
func (x *index) expire(l *lane) *readRequest {
	x.mu.Lock()
	defer x.mu.Unlock()
	lim := x.limits()
	for oldest, ok := l.oldest(); ok && lim.expired(oldest); oldest, ok = l.oldest() {
		if len(l.unacked) > 0 {
			x.counts.DroppedAge += x.finishLocked(l, 0)
			continue
		}
		s := l.waitingFrom(l.unreadSeq)
		if !lim.expired(s.newest) {
			return x.requestLocked(s, l.unreadSeq, readAheadBytes)
		}
		x.counts.DroppedAge += s.waiting.events
		x.forgetLocked(s, everyRecord)
		l.unreadSeq = s.last + 1
		x.unsaved.Store(true)
		x.updateLocked(s, func() { s.stored, s.waiting = amount{}, amount{} })
	}
	return nil
}

// expireRecords drops those of the records that are past MaxAge, and reports
// whether later ones may be too.
func (x *index) expireRecords(request *readRequest, records []Record) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := request.segment.lane
	if l.unreadSeq != request.from { // the reader has moved on meanwhile
		return true
	}
	for i := range records {
		l.unreadTime = records[i].Time.UnixNano()
		if !x.limits().expired(l.unreadTime) {
			return false
		}
		x.counts.DroppedAge += x.finishLocked(l, l.advance(&records[i]))
	}
	return len(records) > 0
}

// ledgerSlot encodes what has been delivered, and counts it as saved. If writing
// it fails, the caller sets unsaved.
func (x *index) ledgerSlot(dst []byte, e ledgerEntry, closing bool) []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	if closing {
		e.closedWith = uint64(x.totals.waiting.events) + 1
	}
	e.lanes = make([]laneEntry, 0, 4)
	for _, l := range x.lanes {
		e.lanes = append(e.lanes, laneEntry{l.priority, l.unreadSeq, l.unacked})
	}
	x.unsaved.Store(false)
	return e.appendSlot(dst)
}
