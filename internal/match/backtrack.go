package match

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A matcher runs a regular expression's program by backtracking. It gives up
// after work in proportion to the text, so that time stays linear.
type matcher struct {
	steps   []step
	start   uint32
	opening *lookahead
	prefix  []byte // what every match begins with
	// A match can begin only at the start of the text, or of a line.
	anchored, atLines bool
}

// A class is a set of bytes.
type class [256]bool

type step struct {
	syntax.Inst
	// For a rune: the ASCII it takes. For a choice: the ASCII that leads straight back to it.
	ascii *class
	// For a choice: what each branch could go on with.
	first, second *lookahead
	assertion     *assertion
}

// holds tests a step that takes no character.
func (s *step) holds(text []byte, i int) bool {
	if s.Op == instAssertion {
		return s.assertion.holds(text, i)
	}
	return syntax.EmptyOp(s.Arg)&^syntax.EmptyOpContext(byteAsRune(text, i-1), byteAsRune(text, i)) == 0
}

// A mark says what a group of the expression is for, if anything.
type mark struct {
	slot      int // its place in the bounds
	assertion *assertion
}

// A lookahead is a set of next bytes, and of endOfText.
type lookahead [endOfText + 1]bool

const (
	endOfText    = 256
	workPerByte  = 64
	leastWork    = 4096
	mostChoices  = 4096
	farthestLook = 100
)

// newMatcher takes a mark for each of re's groups.
func newMatcher(re *syntax.Regexp, marks []mark) (*matcher, error) {
	program, err := syntax.Compile(re.Simplify())
	if err != nil {
		return nil, err
	}
	m := &matcher{steps: make([]step, len(program.Inst))}
	m.anchored, m.atLines = program.StartCond()&syntax.EmptyBeginText != 0, program.StartCond()&syntax.EmptyBeginLine != 0
	prefix, _ := program.Prefix()
	m.prefix = []byte(prefix)
	for pc, inst := range program.Inst {
		if inst.Op == syntax.InstCapture && inst.Arg%2 == 0 && marks[inst.Arg/2].assertion != nil {
			program.Inst[pc].Op, m.steps[pc].assertion = instAssertion, marks[inst.Arg/2].assertion
		}
	}
	// What does nothing, and groups that nothing uses, are jumped over.
	past := func(pc uint32) uint32 {
		for i := &program.Inst[pc]; i.Op == syntax.InstNop || i.Op == syntax.InstCapture && marks[i.Arg/2].slot == 0; i = &program.Inst[pc] {
			pc = i.Out
		}
		return pc
	}
	m.start = past(uint32(program.Start))
	for pc, inst := range program.Inst {
		inst.Out = past(inst.Out)
		switch inst.Op {
		case syntax.InstAlt:
			inst.Arg = past(inst.Arg)
		case syntax.InstCapture:
			inst.Arg = uint32(2*marks[inst.Arg/2].slot) + inst.Arg%2
		}
		m.steps[pc].Inst = inst
		if takesRune(inst.Op) {
			m.steps[pc].ascii = new(class)
			for c := range rune(utf8.RuneSelf) {
				m.steps[pc].ascii[c] = inst.MatchRune(c)
			}
		}
	}
	m.opening, _ = m.look(m.start)
	for pc := range m.steps {
		if m.steps[pc].Op == syntax.InstAlt {
			m.prepareChoice(uint32(pc))
		}
	}
	return m, nil
}

func takesRune(op syntax.InstOp) bool {
	return op == syntax.InstRune || op == syntax.InstRune1 || op == syntax.InstRuneAny || op == syntax.InstRuneAnyNotNL
}

func (m *matcher) prepareChoice(pc uint32) {
	s := &m.steps[pc]
	var secondMatches bool
	s.first, _ = m.look(s.Out)
	s.second, secondMatches = m.look(s.Arg)
	// In a loop over one class, bytes that cannot end the loop need no choice.
	// Nor do any, if the loop is greedy and nothing after it can fail.
	body, exit, neverBacks := &m.steps[s.Out], s.second, secondMatches
	if !takesRune(body.Op) || body.Out != pc {
		body, exit, neverBacks = &m.steps[s.Arg], s.first, false
	}
	if takesRune(body.Op) && body.Out == pc {
		s.ascii = new(class)
		for c := range utf8.RuneSelf {
			s.ascii[c] = body.ascii[c] && (neverBacks || !exit[c])
		}
	}
}

// look returns at least all that may come next at pc, and whether a match is
// then certain.
func (m *matcher) look(pc uint32) (next *lookahead, matches bool) {
	next = new(lookahead)
	var seen []uint32
	var visit func(pc uint32, certain bool)
	visit = func(pc uint32, certain bool) {
		if slices.Contains(seen, pc) {
			return
		}
		seen = append(seen, pc)
		switch s := &m.steps[pc]; {
		case s.Op == syntax.InstMatch || len(seen) > farthestLook:
			matches = matches || certain && s.Op == syntax.InstMatch
			for c := range next {
				next[c] = true
			}
		case takesRune(s.Op):
			for c := range endOfText {
				next[c] = next[c] || c >= utf8.RuneSelf || s.ascii[c]
			}
		case s.Op == syntax.InstEmptyWidth && syntax.EmptyOp(s.Arg)&(syntax.EmptyEndText|syntax.EmptyEndLine) != 0:
			next[endOfText], next['\n'] = true, true
		case s.Op == syntax.InstAlt:
			visit(s.Out, certain)
			visit(s.Arg, certain)
		case s.Op != syntax.InstFail:
			visit(s.Out, certain && s.Op != syntax.InstEmptyWidth && s.Op != instAssertion)
		}
	}
	visit(pc, true)
	return next, matches
}

// An undo is a choice to come back to, or a group's bound to restore.
type undo struct {
	pc      uint32 // or the bound's index
	at      int32
	isBound bool
}

func workFor(text []byte) int { return leastWork + workPerByte*len(text) }

// find looks for the first match at or after from, and fills bounds, if any, as
// FindSubmatchIndex would. The work left is negative if it gave up.
func (m *matcher) find(text []byte, from int, bounds []int, work int) (found bool, left int) {
	for i := range bounds {
		bounds[i] = -1
	}
	undos := make([]undo, 0, 128)
	for ; from <= len(text) && (from == 0 || !m.anchored) && work >= 0; from = afterRune(text, from) {
		if m.atLines && from > 0 {
			size := bytes.IndexByte(text[from-1:], '\n')
			if size < 0 {
				break
			}
			from += size
		}
		if len(m.prefix) > 0 {
			size := bytes.Index(text[from:], m.prefix)
			from += size
			if size < 0 {
				break
			}
		}
		for opening := m.opening; !m.anchored && from < len(text) && !opening[text[from]]; {
			from++
		}
		var end int
		end, work = m.run(text, from, bounds, undos, work)
		if end >= 0 {
			if bounds != nil {
				bounds[0], bounds[1] = from, end
			}
			return true, work
		}
	}
	return false, work
}

func afterRune(text []byte, i int) int {
	_, size := utf8.DecodeRune(text[i:])
	return i + max(size, 1)
}

// run returns the end of the match that begins at i, or -1, and the work left.
func (m *matcher) run(text []byte, i int, bounds []int, undos []undo, work int) (end, left int) {
	for pc := m.start; work >= 0 && len(undos) < mostChoices; work-- {
		s, ok := &m.steps[pc], true
		switch s.Op {
		case syntax.InstMatch:
			return i, work
		case syntax.InstAlt:
			if s.ascii != nil {
				end, loops := i, s.ascii
				for end < len(text) && loops[text[end]] {
					end++
				}
				work, i = work-(end-i), end
			}
			if c := peek(text, i); !s.first[c] {
				ok = s.second[c]
				if ok {
					pc = s.Arg
					continue
				}
			} else if s.second[c] {
				undos = append(undos, undo{pc: s.Arg, at: int32(i)})
			}
		case syntax.InstCapture:
			if bounds != nil {
				undos = append(undos, undo{s.Arg, int32(bounds[s.Arg]), true})
				bounds[s.Arg] = i
			}
		case syntax.InstEmptyWidth:
			ok = s.holds(text, i)
		case instAssertion:
			ok = s.assertion.holds(text, i)
		case syntax.InstFail:
			ok = false
		default:
			if c := peek(text, i); c < utf8.RuneSelf {
				ok, i = s.ascii[c], i+1
			} else {
				r, size := utf8.DecodeRune(text[i:])
				ok, i = size > 0 && s.MatchRune(r), i+size
			}
		}
		for pc = s.Out; !ok; undos = undos[:len(undos)-1] {
			if len(undos) == 0 {
				return -1, work
			}
			if u := undos[len(undos)-1]; u.isBound {
				bounds[u.pc] = int(u.at)
			} else {
				pc, i, ok = u.pc, int(u.at), true
			}
		}
	}
	return -1, -1
}

func peek(text []byte, i int) int {
	if i < len(text) {
		return int(text[i])
	}
	return endOfText
}

// byteAsRune does for ^, $ and \b, which know only ASCII.
func byteAsRune(text []byte, i int) rune {
	if uint(i) < uint(len(text)) {
		return rune(text[i])
	}
	return -1
}
