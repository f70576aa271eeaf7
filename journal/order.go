package journal

import (
	"encoding/json"
	"maps"
	"slices"
)

const (
	orderName = "ORDER"
	orderTemp = "order.tmp"
)

// order keeps each source's records in order when its priority changes. Its new
// records go to another lane, where they could overtake its backlog, so the first
// of them puts a barrier between the two lanes.
//
// It is part of the index. It is saved before the record that changed it is
// committed, and so holds over a restart.
type order struct {
	Sources  map[string]*source `json:"sources"`
	Barriers []barrier          `json:"barriers"`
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

// parseOrder reads the file, for a journal whose records are all below nextSeq.
// A missing or damaged file costs nothing but the order across a change of priority.
func parseOrder(text []byte, nextSeq uint64) (o order) {
	if json.Unmarshal(text, &o) != nil || o.Sources == nil {
		o = order{Sources: map[string]*source{}}
	}
	o.Barriers = slices.DeleteFunc(o.Barriers, func(b barrier) bool {
		return !validPriority(b.Earlier) || !validPriority(b.Later) || b.Earlier == b.Later
	})
	for name, s := range o.Sources {
		if s == nil || !validPriority(s.Priority) {
			delete(o.Sources, name)
		} else {
			s.end = nextSeq
		}
	}
	return o
}

// noteSourceLocked adds a barrier if r's source had another priority before.
func (x *index) noteSourceLocked(r *Record) {
	if r.Source == "" {
		return
	}
	o := &x.order
	s := o.Sources[r.Source]
	if s == nil || s.Priority != r.Priority {
		for name, former := range o.Sources {
			// A new source may be one that has left, under another name.
			same := former == s || s == nil && !slices.Contains(x.limits().Sources, name)
			if same && former.Priority != r.Priority && x.waitsBelowLocked(former.Priority, former.end) {
				o.Barriers = append(o.Barriers, barrier{r.Seq, former.Priority, r.Priority})
			}
		}
		s = &source{Priority: r.Priority}
		o.Sources[r.Source] = s
		x.orderUnsaved.Store(true)
	}
	s.end = r.Seq + 1
}

// waitsBelowLocked reports whether a lane may have an undelivered record below seq.
func (x *index) waitsBelowLocked(priority int, seq uint64) bool {
	l := x.laneLocked(priority)
	if seq > x.syncedSeq || len(l.unacked) > 0 && l.unacked[0].seq < seq {
		return true
	}
	s := l.waitingFrom(l.unreadSeq)
	return s != nil && max(s.first, l.unreadSeq) < seq
}

// peekInOrderLocked is peekLocked, but if a barrier holds the lane's next record
// back, it returns the record that has to go first, and that record's lane.
func (x *index) peekInOrderLocked(l *lane) (*lane, Record, *readRequest) {
	r, request := x.peekLocked(l)
	if request != nil {
		return l, r, request
	}
	for _, b := range x.order.Barriers {
		if b.Later != l.priority || r.Seq < b.Seq {
			continue
		}
		earlier := x.laneLocked(b.Earlier)
		if earlier.unread() <= 0 || earlier.cursor() >= b.Seq {
			continue
		}
		if first, request := x.peekLocked(earlier); request != nil || first.Seq < b.Seq {
			return x.peekInOrderLocked(earlier)
		}
	}
	return l, r, nil
}

// orderText returns the contents for the file, without what no longer matters, and counts
// them as saved.
func (x *index) orderText() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	o := &x.order
	x.orderUnsaved.Store(false)
	o.Barriers = slices.DeleteFunc(o.Barriers, func(b barrier) bool { return !x.waitsBelowLocked(b.Earlier, b.Seq) })
	maps.DeleteFunc(o.Sources, func(name string, s *source) bool {
		return !slices.Contains(x.limits().Sources, name) && !x.waitsBelowLocked(s.Priority, s.end)
	})
	text, _ := json.Marshal(o) // numbers and strings always encode
	return text
}
