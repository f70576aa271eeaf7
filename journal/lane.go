package journal

import (
	"slices"
	"sort"
)

// A lane is the records of one priority. They are handed out in order, so a
// cursor and the few unacknowledged records behind it say what was delivered.
// The index's lock guards it.
type lane struct {
	priority int
	segments []*segment // in order of seq
	waiting  int64      // records

	unreadSeq  uint64       // the first seq that was never handed out
	unreadTime int64        // about when that record was written
	unacked    []recordInfo // in order of seq, and all below unreadSeq
	rewound    int          // how many of the last unacked are to be handed out again

	readAhead []Record // read from disk, and not yet handed out
	version   int      // changes when records that were read earlier may be out of date
	served    int64    // events handed out lately, weighted by priority
}

// search returns the index of the first segment that ends at or after seq.
func (l *lane) search(seq uint64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].last >= seq })
}

// covering returns the segment whose range has seq, or nil.
func (l *lane) covering(seq uint64) *segment {
	if i := l.search(seq); i < len(l.segments) && l.segments[i].first <= seq {
		return l.segments[i]
	}
	return nil
}

// waitingFrom returns the first segment with a record waiting at or after seq,
// which is at most unreadSeq, or nil. It goes by counts and not by ranges, since
// a segment's last records may have been lost.
func (l *lane) waitingFrom(seq uint64) *segment {
	end, _ := searchInfos(l.unacked, seq)
	for _, s := range l.segments[l.search(seq):] {
		start, _ := searchInfos(l.unacked[:end], s.first)
		if s.waiting.records > int64(end-start) {
			return s
		}
	}
	return nil
}

func (l *lane) isDelivered(seq uint64) bool {
	_, unacked := searchInfos(l.unacked, seq)
	return seq < l.unreadSeq && !unacked
}

// cursor returns the seq from which the next record to hand out is sought.
func (l *lane) cursor() uint64 {
	if l.rewound > 0 {
		return l.unacked[len(l.unacked)-l.rewound].seq
	}
	return l.unreadSeq
}

// unread returns how many records are still to be handed out.
func (l *lane) unread() int64 { return l.waiting - int64(len(l.unacked)-l.rewound) }

// advance moves the cursor past r, and returns r's place among the unacked.
func (l *lane) advance(r *Record) int {
	if l.rewound > 0 {
		l.rewound--
	} else {
		l.unacked = append(l.unacked, r.info())
		l.unreadSeq, l.unreadTime = r.Seq+1, r.Time.UnixNano()
	}
	return len(l.unacked) - l.rewound - 1
}

// invalidate drops what was read ahead, and any read that is under way.
func (l *lane) invalidate() {
	l.readAhead = nil
	l.version++
}

func (l *lane) removeUnacked(i int) {
	if i >= len(l.unacked)-l.rewound {
		l.rewound--
	}
	if i == 0 { // the usual case, which needs no copy
		l.unacked = l.unacked[1:]
	} else {
		l.unacked = slices.Delete(l.unacked, i, i+1)
	}
}

// oldest returns when the first waiting record was written. If finding that out
// would take a read, it returns the time of the record before.
func (l *lane) oldest() (int64, bool) {
	if len(l.unacked) > 0 {
		return l.unacked[0].time, true
	}
	s := l.waitingFrom(l.unreadSeq)
	if s == nil {
		return 0, false
	}
	if held := s.heldFrom(l.unreadSeq); len(held) > 0 {
		return held[0].Time.UnixNano(), true
	}
	if l.unreadSeq > s.first {
		return max(s.oldest, l.unreadTime), true
	}
	return s.oldest, true
}
