package match

import (
	"slices"
	"unicode/utf8"
)

// A node is a part of an expression in Ruby's dialect. Options such as (?i) have
// been applied, so its meaning does not depend on where it stands.
type node struct {
	op       op
	subs     []*node
	set      runeSet // of opSet
	min, max int     // of opRepeat; max is unbounded if there is none
	lazy     bool    // of opRepeat
	negated  bool    // of a lookaround or a word boundary
	folded   bool    // of opBackreference: case is ignored
	// name is a group's name, or the name or number by which a node refers to one.
	name string
	// groups has a group's place in the bounds, or the places that name refers to.
	groups []int
}

type op uint8

const (
	opSequence op = iota
	opChoice
	opSet // one character
	opRepeat
	opGroup
	opAtomic
	opAhead
	opBehind
	opTextStart
	opTextEnd
	opLineStart
	opLineEnd
	opWordBoundary
	opASCIIBoundary
	opGrapheme
	opBackreference
	opCondition // if a group has matched, subs[0], else subs[1]
	opCall      // \g<name>, until it is replaced by the group
)

const unbounded = -1

func nodeOf(op op, subs ...*node) *node { return &node{op: op, subs: subs} }
func setNode(set runeSet) *node         { return &node{op: opSet, set: set} }
func runeNode(c rune) *node             { return setNode(runeSet{{c, c}}) }
func notBefore(n *node) *node           { return &node{op: opAhead, negated: true, subs: []*node{n}} }

// joined returns the sequence or choice of subs, which for one is itself.
func joined(op op, subs []*node) *node {
	if len(subs) == 1 {
		return subs[0]
	}
	return nodeOf(op, subs...)
}

// contains reports whether n or a part of it is one of ops.
func (n *node) contains(ops ...op) bool {
	return slices.Contains(ops, n.op) || slices.ContainsFunc(n.subs, func(sub *node) bool { return sub.contains(ops...) })
}

// emptiness reports whether n may match no text, and if so whether it does that
// only after it has tried every way of matching some.
func (n *node) emptiness() (mayBeEmpty, asLastResort bool) {
	switch n.op {
	case opSet, opGrapheme:
		return false, true
	case opChoice:
		asLastResort = true
		for _, sub := range n.subs {
			empty, last := sub.emptiness()
			asLastResort = asLastResort && last && !mayBeEmpty
			mayBeEmpty = mayBeEmpty || empty
		}
		return mayBeEmpty, asLastResort
	case opRepeat:
		empty, last := n.subs[0].emptiness()
		mayBeEmpty = empty || n.min == 0
		return mayBeEmpty, !mayBeEmpty || last && !n.lazy
	case opSequence, opGroup, opAtomic:
		asLastResort = true
		for _, sub := range n.subs {
			empty, last := sub.emptiness()
			if !empty {
				return false, true
			}
			asLastResort = asLastResort && last
		}
		return true, asLastResort
	}
	return true, true
}

// Limits on a lookaround that the linear matcher tests by itself.
const mostRuns, longestRun = 64, 64

// runs returns every run of characters that n matches, or nil unless they are few and short.
func (n *node) runs() (runs [][]runeSet) {
	switch n.op {
	case opSet:
		return [][]runeSet{{n.set}}
	case opChoice:
		for _, sub := range n.subs {
			more := sub.runs()
			if more == nil || len(runs)+len(more) > mostRuns {
				return nil
			}
			runs = append(runs, more...)
		}
	case opRepeat:
		if n.min != n.max || n.max > longestRun {
			return nil
		}
		once := n.subs[0].runs()
		if once == nil {
			return nil
		}
		runs = [][]runeSet{nil}
		for range n.min {
			runs = followedBy(runs, once)
		}
	case opSequence:
		runs = [][]runeSet{nil}
		for i := 0; runs != nil && i < len(n.subs); i++ {
			runs = followedBy(runs, n.subs[i].runs())
		}
	}
	return runs
}

// followedBy returns nil if either argument is, or the result would be past the limits.
func followedBy(heads, tails [][]runeSet) (runs [][]runeSet) {
	for _, head := range heads {
		for _, tail := range tails {
			if len(runs) == mostRuns || len(head)+len(tail) > longestRun {
				return nil
			}
			runs = append(runs, slices.Concat(head, tail))
		}
	}
	return runs
}

// atomic returns (?>n), without an atomic group where the linear matcher has
// another way to say that nothing is given back.
func atomic(n *node) *node {
	if len(n.runs()) == 1 {
		return n
	}
	if n.op == opRepeat && !n.lazy && n.max == unbounded && n.subs[0].op == opSet {
		return nodeOf(opSequence, n, notBefore(n.subs[0]))
	}
	return nodeOf(opAtomic, n)
}

// steps returns about how long n's program is, or more than mostSteps.
func (n *node) steps() int {
	steps := 1
	for _, sub := range n.subs {
		steps += sub.steps()
	}
	if n.op == opRepeat {
		steps = min(steps, mostSteps+1) * min(max(n.min, n.max, 1), 10_000)
	}
	return min(steps, mostSteps+1)
}

// requiredText returns literals without which n cannot match.
func (n *node) requiredText() literals {
	all := literals{nil}
	var visit func(n *node)
	endLiteral := func() { all = append(all, nil) }
	visit = func(n *node) {
		switch {
		case n.op == opSet && len(n.set) == 1 && n.set[0].lo == n.set[0].hi && n.set[0].lo != utf8.RuneError:
			all[len(all)-1] = utf8.AppendRune(all[len(all)-1], n.set[0].lo)
		case n.op == opSequence || n.op == opGroup || n.op == opAtomic:
			for _, sub := range n.subs {
				visit(sub)
			}
		case n.op == opRepeat && n.min > 0:
			endLiteral()
			visit(n.subs[0])
			endLiteral()
		default:
			endLiteral()
		}
	}
	visit(n)
	return slices.DeleteFunc(all, func(literal []byte) bool { return literal == nil })
}
