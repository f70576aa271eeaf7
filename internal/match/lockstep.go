package match

import (
	"regexp/syntax"
	"sync"
	"unicode/utf8"
)

// A lockstep runs a matcher's steps by following every choice at once, one
// character at a time, as in Pike's machine. It is slower than backtracking on
// ordinary lines, but visits each step at most once a character, so it never
// gives up. Package regexp does the same, but knows none of our assertions.
type lockstep struct {
	*matcher
	text      []byte
	visited   []int // for each step, 1 + the last position at which it was reached
	now, next threads
}

// threads are the ways of matching that are still open, the preferred first.
// Each has a step that waits for a character, and a copy of the bounds.
type threads struct {
	steps  []uint32
	bounds []int
}

func (t *threads) reset() { t.steps, t.bounds = t.steps[:0], t.bounds[:0] }

var locksteps = sync.Pool{New: func() any { return new(lockstep) }}

// findInLockstep fills bounds with those of the first match.
func (m *matcher) findInLockstep(text []byte, bounds []int) (found bool) {
	l := locksteps.Get().(*lockstep)
	l.matcher, l.text = m, text
	l.visited = append(l.visited[:0], make([]int, len(m.steps))...)
	l.now.reset()
	for i := 0; ; {
		if !found && m.opening[peek(text, i)] {
			for n := range bounds {
				bounds[n] = -1
			}
			bounds[0] = i
			l.add(&l.now, m.start, i, bounds)
		}
		c, size := utf8.DecodeRune(text[i:])
		l.next.reset()
		for n, pc := range l.now.steps {
			s, own := &m.steps[pc], l.now.bounds[n*len(bounds):][:len(bounds)]
			if s.Op == syntax.InstMatch { // the threads after this one are less preferred
				copy(bounds, own)
				bounds[1], found = i, true
				break
			}
			if c < utf8.RuneSelf && s.ascii[c] || c >= utf8.RuneSelf && size > 0 && s.MatchRune(c) {
				l.add(&l.next, s.Out, i+size, own)
			}
		}
		l.now, l.next, i = l.next, l.now, i+size
		if size == 0 || found && len(l.now.steps) == 0 {
			break
		}
	}
	l.matcher, l.text = nil, nil
	locksteps.Put(l)
	return found
}

// add follows pc, at position i, to each step that takes a character or ends
// the match. It leaves bounds as they were.
func (l *lockstep) add(to *threads, pc uint32, i int, bounds []int) {
	if l.visited[pc] == i+1 {
		return
	}
	l.visited[pc] = i + 1
	switch s := &l.steps[pc]; s.Op {
	case syntax.InstFail:
	case syntax.InstAlt:
		c := peek(l.text, i)
		if s.first[c] {
			l.add(to, s.Out, i, bounds)
		}
		if s.second[c] {
			l.add(to, s.Arg, i, bounds)
		}
	case syntax.InstCapture:
		old := bounds[s.Arg]
		bounds[s.Arg] = i
		l.add(to, s.Out, i, bounds)
		bounds[s.Arg] = old
	case syntax.InstEmptyWidth, instAssertion:
		if s.holds(l.text, i) {
			l.add(to, s.Out, i, bounds)
		}
	default:
		to.steps, to.bounds = append(to.steps, pc), append(to.bounds, bounds...)
	}
}
