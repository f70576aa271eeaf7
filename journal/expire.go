package journal

import "time"

// expire drops waiting records that are past MaxAge, and returns when it is
// next needed. It needs the disk lock.
func (j *Journal) expire() time.Time {
	c := &j.chores
	maxAge := c.limits.MaxAge
	if maxAge <= 0 {
		return time.Time{}
	}
	now := time.Now()
	if now.Before(c.ageDue) {
		return c.ageDue
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, l := range j.lanes {
		for j.expireFront(l) {
		}
	}
	c.ageDue = time.Time{}
	if oldest, ok := j.oldestWaiting(); ok {
		// In steps, or a backlog would wake the journal for each record.
		wait := max(time.Unix(0, oldest).Add(maxAge).Sub(now), min(maxAge/16, time.Second))
		c.ageDue = now.Add(wait)
	}
	return c.ageDue
}

// expireFront drops some of a lane's oldest records, and reports whether more
// may be due. It needs both locks, and lets go of mu to read.
func (j *Journal) expireFront(l *lane) bool {
	lim := &j.chores.limits
	if oldest, ok := l.oldest(); !ok || !lim.expired(oldest) {
		return false
	}
	if len(l.unacked) > 0 {
		j.counts.DroppedAge += j.finish(l, 0)
		return true
	}
	from := l.fresh
	s := l.waitingFrom(from)
	if lim.expired(s.newest) {
		j.counts.DroppedAge += s.waiting.events
		j.forget(l, s.first, s.last, func(uint64) bool { return true })
		l.fresh, j.unsaved = s.last+1, true
		j.update(s, func() { s.stored, s.waiting = tally{}, tally{} })
		return true
	}
	j.mu.Unlock()
	records, err := j.load(s, from, readAhead)
	j.mu.Lock()
	if err != nil || l.fresh != from {
		return err == nil
	}
	for i := range records {
		r := &records[i]
		if l.freshTime = r.Time.UnixNano(); !lim.expired(l.freshTime) {
			return false
		}
		l.claim(r)
		j.counts.DroppedAge += j.finish(l, len(l.unacked)-1)
	}
	return len(records) > 0
}
