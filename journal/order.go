package journal

import (
	"encoding/json"
	"slices"
)

const (
	orderName = "ORDER"
	orderTemp = "order.tmp"
)

// order keeps each source's records in order when its priority changes. Its new
// records go to another lane, where they could overtake its backlog, so the first
// of them raises a barrier between the two lanes.
//
// It needs mu. It is saved before the record that changed it is committed, and
// so holds over a restart.
type order struct {
	Sources  map[string]*source `json:"sources"`
	Barriers []barrier          `json:"barriers"`
	unsaved  bool
}

type source struct {
	Priority int    `json:"priority"`
	end      uint64 // all its records are below this seq
}

// A barrier has the records from Seq on in one lane wait until those below Seq
// in another have been handed out. The oldest record of all never waits, so
// barriers cannot block each other.
type barrier struct {
	Seq     uint64 `json:"seq"`
	Earlier int    `json:"earlier"`
	Later   int    `json:"later"`
}

// noteSource is told of each record as it is queued.
func (j *Journal) noteSource(r *Record) {
	if r.Source == "" {
		return
	}
	o := &j.order
	s := o.Sources[r.Source]
	if s == nil || s.Priority != r.Priority {
		for name, former := range o.Sources {
			// A new source may be one that has left, under another name.
			if former == s || s == nil && !slices.Contains(j.limits.Sources, name) {
				j.raiseBarrier(former, r)
			}
		}
		s = &source{Priority: r.Priority}
		o.Sources[r.Source], o.unsaved = s, true
	}
	s.end = r.Seq + 1
}

func (j *Journal) raiseBarrier(former *source, r *Record) {
	if former.Priority != r.Priority && j.waitsBelow(former.Priority, former.end) {
		j.order.Barriers = append(j.order.Barriers, barrier{r.Seq, former.Priority, r.Priority})
	}
}

// waitsBelow reports whether a lane may have an undelivered record below seq.
func (j *Journal) waitsBelow(priority int, seq uint64) bool {
	l := j.lane(priority)
	if seq > j.syncedSeq || len(l.unacked) > 0 && l.unacked[0].seq < seq {
		return true
	}
	s := l.waitingFrom(l.fresh)
	return s != nil && max(s.first, l.fresh) < seq
}

// peekInOrder is peek, but if a barrier holds the lane's next record back, it
// returns the record that has to go first, and that record's lane.
func (j *Journal) peekInOrder(l *lane) (*lane, Record, bool, error) {
	r, ok, err := j.peek(l)
	if !ok {
		return l, r, ok, err
	}
	for _, b := range j.order.Barriers {
		if b.Later != l.priority || r.Seq < b.Seq {
			continue
		}
		earlier := j.lane(b.Earlier)
		if !earlier.hasNext() || earlier.cursor() >= b.Seq {
			continue
		}
		first, ok, err := j.peek(earlier)
		if !ok {
			return l, Record{}, false, err
		}
		if first.Seq < b.Seq {
			return j.peekInOrder(earlier)
		}
	}
	return l, r, true, nil
}

// saveOrder writes the order if it has changed, without what no longer matters.
// It needs the disk lock and not mu.
func (j *Journal) saveOrder() error {
	j.mu.Lock()
	o := &j.order
	if !o.unsaved {
		j.mu.Unlock()
		return nil
	}
	o.Barriers = slices.DeleteFunc(o.Barriers, func(b barrier) bool { return !j.waitsBelow(b.Earlier, b.Seq) })
	for name, s := range o.Sources {
		if !slices.Contains(j.limits.Sources, name) && !j.waitsBelow(s.Priority, s.end) {
			delete(o.Sources, name)
		}
	}
	text, _ := json.Marshal(o) // numbers and strings always encode
	o.unsaved = false
	j.mu.Unlock()

	err := replaceFile(j.fs, j.path(orderName), j.path(orderTemp), text)
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		o.unsaved = true
	}
	return err
}

// recoverOrder runs once nextSeq is known. Without the file, or with a damaged
// one, nothing is lost but the order across a change of priority.
func (j *Journal) recoverOrder() {
	o := &j.order
	text, _ := readFile(j.fs, j.path(orderName))
	if json.Unmarshal(text, o) != nil || o.Sources == nil {
		*o = order{Sources: map[string]*source{}}
	}
	valid := func(priority int) bool { return priority >= 1 && priority <= maxPriority }
	o.Barriers = slices.DeleteFunc(o.Barriers, func(b barrier) bool { return !valid(b.Earlier) || !valid(b.Later) || b.Earlier == b.Later })
	for name, s := range o.Sources {
		if s == nil || !valid(s.Priority) {
			delete(o.Sources, name)
		} else {
			s.end = j.nextSeq
		}
	}
}
