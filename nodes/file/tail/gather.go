package tail

import (
	"slices"
	"time"
)

// Lines are read as soon as they are written, since a truncation would destroy them. But an
// fsync costs as much as hundreds of lines and nobody waits for a file's acknowledgement, so
// the batch of a steady trickle stays open for a while.

const (
	// longestGathering leaves a line time to arrive within a second.
	longestGathering = 900 * time.Millisecond
	// After a pause this long, the next line begins a new trickle.
	silence = time.Second
)

// A trickle is lines that have come without a silence, and were read as they came. A batch
// stays open for as long as the trickle had lasted before it. So a lone line or a short
// burst goes at once.
type trickle struct {
	began, last time.Time
	// batchDue is when the open batch must be closed.
	batchDue time.Time
}

// add notes that something went into the batch, which is the first of it if opens is set.
func (tr *trickle) add(now time.Time, opens bool) {
	if now.Sub(tr.last) >= silence {
		tr.restart(now)
	}
	tr.last = now
	if opens {
		tr.batchDue = now.Add(min(now.Sub(tr.began), longestGathering))
	}
}

func (tr *trickle) restart(now time.Time) { tr.began, tr.batchDue = now, now }

// mayGather reports whether the open batch can wait for more lines. It cannot if it may be
// their only copy, because a file has been truncated, renamed or deleted.
func (f *follower) mayGather() bool {
	return f.Follow && f.now.Before(f.trickle.batchDue) && !f.scanWanted && (f.patient == nil || f.patient.MayGather()) &&
		!slices.ContainsFunc(f.touched, func(t *tail) bool { return t.Path != t.Home })
}
