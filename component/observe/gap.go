package observe

import "time"

// GapCounter names the counter of the gaps that a component has reported.
const GapCounter = "gaps"

// mostGaps is how many gaps are logged in a noticeInterval.
const mostGaps = 20

// A Gap is a place where an input may have missed events that it cannot fetch
// again. Unlike a fault it never heals, and unlike a drop its size may be unknown.
type Gap struct {
	// Where names the file, socket or the like.
	Where  string    `json:"where"`
	Cause  string    `json:"cause"`
	Remedy string    `json:"remedy"`
	Time   time.Time `json:"time"`
}

// Gap reports that events may have been missed. The log gets a line, the
// metrics a count, and `top` shows the latest gap for a day.
func (r *Reporter) Gap(where, cause, remedy string) {
	const message = "events may be missing"
	r.Counter(GapCounter).Add(1)
	now := time.Now()
	attrs := []any{"cause", where + ": " + cause, "remedy", remedy}

	r.mu.Lock()
	r.lastGap, r.last = Gap{where, cause, remedy, now}, Failure{message + ": " + where + ": " + cause, now}
	if now.Sub(r.gapsSince) >= noticeInterval {
		r.gapsSince, r.recentGaps = now, 0
	}
	r.recentGaps++
	recent := r.recentGaps
	r.mu.Unlock()

	switch {
	case recent <= mostGaps:
		r.Log.Warn(message, attrs...)
	case recent == mostGaps+1:
		r.Log.Warn(message + " in more places, which for a minute are counted but not logged")
	}
}
