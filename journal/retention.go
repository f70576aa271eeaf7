package journal

import (
	"slices"
	"time"
)

// An obsoleteFile is to be removed.
type obsoleteFile struct {
	name    string
	segment *segment // whose size counts until then, if any
}

// sweep retains or removes the segments that have been delivered, and removes
// those that have been retained for long enough.
func (t *tables) sweep() {
	t.sortEmptied()
	if now := time.Now(); !t.retainedDue.IsZero() && !now.Before(t.retainedDue) {
		t.retainedDue = time.Time{}
		t.retained = slices.DeleteFunc(t.retained, func(s *segment) bool {
			if until := t.retainedUntil(s); now.Before(until) {
				t.retainedDue = earliest(t.retainedDue, until)
			} else {
				t.discard(s)
			}
			return s.removed
		})
	}
	if t.failing.Load() { // the disk may be full, and new records come first
		t.evictRetained()
	}
	t.removeObsolete()
}

// sortEmptied retains or discards each segment that has been delivered since the
// last call, and reports whether there was any.
func (t *tables) sortEmptied() bool {
	emptied := t.index.takeEmptied()
	for _, s := range emptied {
		switch {
		case s.removed:
		case t.limits().Retain > 0 && t.markFinished(s):
			t.retained = append(t.retained, s)
			t.retainedDue = earliest(t.retainedDue, t.retainedUntil(s))
		default:
			t.discard(s)
		}
	}
	return len(emptied) > 0
}

// markFinished puts the time of delivery in the name of s, where a restart finds
// it, and reports whether that worked.
func (t *tables) markFinished(s *segment) bool {
	if s.finished != 0 {
		return true
	}
	renamed := s.summary
	renamed.finished = time.Now().UnixNano()
	if t.dir.fs.Rename(t.dir.join(s.name()), t.dir.join(renamed.name())) != nil {
		return false
	}
	t.index.update(s, func() { s.finished = renamed.finished })
	return true
}

func (t *tables) retainedUntil(s *segment) time.Time {
	lim := t.limits()
	until := time.Unix(0, s.finished).Add(lim.Retain)
	if lim.MaxAge > 0 {
		return earliest(until, time.Unix(0, s.newest).Add(lim.MaxAge))
	}
	return until
}

// evictRetained discards the oldest retained segment, and reports whether there was one.
func (t *tables) evictRetained() bool {
	if len(t.retained) == 0 {
		return false
	}
	t.discard(t.retained[0])
	t.retained = t.retained[1:]
	return true
}

// discard marks a sealed segment for removal, and returns the events that were
// waiting in it.
func (t *tables) discard(s *segment) int64 {
	if s.removed {
		return 0
	}
	t.obsolete = append(t.obsolete, obsoleteFile{s.name(), s})
	return t.index.remove(s)
}

// removeObsolete reports whether all the obsolete files are gone. A damaged one
// is kept for inspection.
func (t *tables) removeObsolete() bool {
	t.obsolete = slices.DeleteFunc(t.obsolete, func(f obsoleteFile) bool {
		path := t.dir.join(f.name)
		if f.segment != nil && f.segment.damaged {
			t.damaged.keep(path)
		}
		if err := ignoreMissing(t.dir.fs.Remove(path)); err != nil {
			t.report.Warn("the journal could not remove a file and will try again", "cause", err.Error())
			return false
		}
		if f.segment != nil {
			t.index.releaseDisk(f.segment)
		}
		return true
	})
	return len(t.obsolete) == 0
}
