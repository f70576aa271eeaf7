package journal

import (
	"context"
	"slices"
	"time"
)

// readAhead is how many bytes are read from disk at once, over all lanes.
const readAhead = 512 << 10

// Next returns the next synced record that has not been handed out, waiting
// for one if need be. The caller owns its Memo, if it has one.
func (j *Journal) Next(ctx context.Context) (Record, error) {
	for {
		r, ok, err := j.next()
		if ok {
			return r, nil
		}
		var retry <-chan time.Time
		if err != nil {
			retry = time.After(lastRetry)
		}
		select {
		case <-j.readable:
		case <-retry:
		case <-j.stopped:
			return Record{}, ErrClosed
		case <-ctx.Done():
			return Record{}, ctx.Err()
		}
	}
}

// TryNext is like Next, but does not wait for a record to be written.
func (j *Journal) TryNext() (Record, bool) {
	r, ok, _ := j.next()
	return r, ok
}

func (j *Journal) next() (Record, bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for !j.closed {
		turn := j.nextLane()
		if turn == nil {
			break
		}
		l, r, ok, err := j.peekInOrder(turn)
		if err != nil {
			return Record{}, false, err
		}
		if !ok {
			continue
		}
		l.claim(&r)
		if _, acked := j.early[r.Seq]; acked {
			delete(j.early, r.Seq)
			j.counts.Delivered += j.finish(l, len(l.unacked)-l.redo-1)
		} else if j.limits.MaxAge > 0 && j.limits.expired(r.Time.UnixNano()) {
			j.counts.DroppedAge += j.finish(l, len(l.unacked)-l.redo-1)
		} else {
			turn.pass += int64(r.Count) * int64(turn.priority)
			r.Memo = j.memos.take(r.Seq)
			signal(j.taken)
			return r, true, nil
		}
		signal(j.work)
	}
	return Record{}, false, nil
}

// nextLane returns the lane that is furthest behind its share. One that has
// nothing to hand out is kept level with it, so that it saves up no turns.
func (j *Journal) nextLane() *lane {
	var next *lane
	for _, l := range j.lanes {
		if l.hasNext() && (next == nil || l.pass < next.pass) {
			next = l
		}
	}
	if next != nil {
		level := next.pass
		for _, l := range j.lanes {
			l.pass = max(l.pass-level, 0)
		}
	}
	return next
}

// peek returns the record at the lane's cursor. If that is not in memory it
// lets go of mu to read it, and the caller has to look again.
func (j *Journal) peek(l *lane) (Record, bool, error) {
	from := l.cursor()
	s := l.waitingFrom(from)
	for len(l.ahead) > 0 && l.ahead[0].Seq < from {
		l.ahead[0], l.ahead = Record{}, l.ahead[1:]
	}
	if len(l.ahead) > 0 {
		return l.ahead[0], true, nil
	}
	l.ahead = nil
	if held := s.heldFrom(from); len(held) > 0 && !held[0].onlyInLog() {
		return held[0], true, nil
	}
	version, budget := l.version, min(readAhead, j.memory.readAhead()/4)/len(j.lanes)
	records, err := j.fetch(s, from, budget)
	if l.version == version {
		l.ahead = records
	}
	return Record{}, false, err
}

// fetch is load for a caller that holds mu, which it lets go of meanwhile. It
// keeps out of the writer's way unless the file has moved or is damaged.
func (j *Journal) fetch(s *segment, from uint64, budget int) ([]Record, error) {
	if !s.sealed {
		records := s.copyHeld(from, budget)
		if !slices.ContainsFunc(records, func(r Record) bool { return r.onlyInLog() }) {
			return records, nil
		}
	}
	name, direct := s.summary, s.sealed && !s.damaged && len(j.edits.bySeq) == 0
	j.mu.Unlock()
	defer j.mu.Lock()
	if direct {
		if records, err := j.readSegment(name, from, budget, nil); err == nil && len(records) > 0 {
			j.readWorked(s)
			return records, nil
		}
	}
	j.disk.Lock()
	defer j.disk.Unlock()
	return j.load(s, from, budget)
}

// load returns records of s from a seq on, at least one if there is any, and
// about budget bytes at most. It needs the disk lock and not mu.
func (j *Journal) load(s *segment, from uint64, budget int) ([]Record, error) {
	if s.gone {
		return nil, nil
	}
	if !s.sealed {
		return j.loadHeld(s, from, budget)
	}
	if !s.damaged {
		// Finding nothing where something is expected is damage too.
		records, err := j.readSegment(s.summary, from, budget, &j.edits)
		if err == nil && (len(records) > 0 || !j.expects(s, from)) {
			j.readWorked(s)
			return records, nil
		}
	}
	records, err := j.salvage(s)
	return within(recordsFrom(records, from), budget), err
}

// expects reports whether the reader is going to look in s from this seq.
func (j *Journal) expects(s *segment, from uint64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return s.lane.hasNext() && s.lane.cursor() == from && s.lane.waitingFrom(from) == s
}

// copyHeld needs mu.
func (s *segment) copyHeld(from uint64, budget int) []Record {
	held := s.heldFrom(from)
	for len(held) > 0 && held[0].Count == 0 {
		held = held[1:]
	}
	return slices.DeleteFunc(slices.Clone(within(held, budget)), func(r Record) bool { return r.Count == 0 })
}

func within(records []Record, budget int) []Record {
	for i := range records {
		if budget -= int(cost(&records[i])); budget <= 0 {
			return records[:i+1]
		}
	}
	return records
}

func (j *Journal) readSegment(name summary, from uint64, budget int, edits *edits) ([]Record, error) {
	var records []Record
	err := readTable(j.fs, j.path(name.name()), appendKey(nil, name.priority, from), func(r Record) bool {
		if edits != nil {
			r = edits.apply(r)
		}
		if r.Count == 0 {
			return true
		}
		r.Data = slices.Clone(r.Data)
		records = append(records, r)
		budget -= int(cost(&r))
		return budget > 0
	})
	return records, err
}

// Rewind has everything that is unacknowledged handed out again.
func (j *Journal) Rewind() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, l := range j.lanes {
		l.redo = len(l.unacked)
		l.invalidate()
	}
	signal(j.readable)
}

// Owes reports whether a record that Next handed out is still to be delivered,
// and has not been dropped for its age or to make room.
func (j *Journal) Owes(r Record) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	l := j.lane(r.Priority)
	i, found := searchStubs(l.unacked, r.Seq)
	if found && j.limits.expired(r.Time.UnixNano()) {
		j.counts.DroppedAge += j.finish(l, i)
		signal(j.work)
		return false
	}
	return found
}

// Ack marks records as delivered, in any order, and ignores unknown ones. One
// that Next has not handed out (it came from Scan) is removed shortly after,
// and is not retained.
func (j *Journal) Ack(seqs ...uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	for _, seq := range seqs {
		j.ack(seq)
	}
	signal(j.work)
}

func (j *Journal) ack(seq uint64) {
	for _, l := range j.lanes {
		if i, found := searchStubs(l.unacked, seq); found {
			j.counts.Delivered += j.finish(l, i)
			return
		}
	}
	for _, l := range j.lanes {
		if seq >= l.fresh && l.covering(seq) != nil {
			j.early[seq] = struct{}{}
		}
	}
}
