package journal

import (
	"slices"
	"time"
)

// shareGrace is how long room is kept for a writer that is between writes.
const shareGrace = 500 * time.Millisecond

// shares divide the room of a full journal among the priorities that compete
// for it. Room comes a segment at a time, and would all go to whoever happened
// to be waiting then; so each priority's part is set aside for it.
type shares struct{ contenders []*contender }

type contender struct {
	priority int
	large    bool  // writes of more than a segment save up apart from small ones
	owed     int64 // room set aside
	most     int64 // the most that is set aside
	waiters  int
	seen     time.Time
}

func (c *contender) leave() {
	c.waiters--
	c.seen = time.Now()
}

func (s *shares) find(d *demand, segment int64) *contender {
	for _, c := range s.contenders {
		if c.priority == d.priority && c.large == (d.bytes > segment) {
			return c
		}
	}
	return nil
}

// join enters a writer that found no room. It must leave after its wait.
func (s *shares) join(d *demand, segment int64) *contender {
	c := s.find(d, segment)
	if c == nil {
		c = &contender{priority: d.priority, large: d.bytes > segment}
		s.contenders = append(s.contenders, c)
	}
	c.most = max(c.most, d.bytes+4*segment)
	c.waiters++
	return c
}

// allow reports whether d fits in free without taking what others are owed.
func (s *shares) allow(d *demand, free, segment int64) bool {
	if len(s.contenders) == 0 {
		return d.bytes <= free
	}
	s.contenders = slices.DeleteFunc(s.contenders, func(c *contender) bool {
		return c.waiters == 0 && time.Since(c.seen) >= shareGrace
	})
	available := s.divide(free)
	if c := s.find(d, segment); c != nil {
		available += c.owed
	}
	return d.bytes <= min(available, free)
}

// divide shares out the room that is owed to nobody, and returns what is over.
func (s *shares) divide(free int64) int64 {
	for _, c := range s.contenders {
		free -= c.owed
	}
	for free > 0 {
		var weights float64
		for _, c := range s.contenders {
			if c.owed < c.most {
				weights += 1 / float64(c.priority)
			}
		}
		var given int64
		for _, c := range s.contenders {
			if c.owed < c.most {
				part := min(int64(float64(free)/weights/float64(c.priority)), c.most-c.owed)
				c.owed += part
				given += part
			}
		}
		if given == 0 {
			break
		}
		free -= given
	}
	return max(free, 0)
}

func (s *shares) spend(d *demand, segment int64) {
	if c := s.find(d, segment); c != nil {
		c.owed = max(c.owed-d.bytes, 0)
		c.seen = time.Now()
	}
}
