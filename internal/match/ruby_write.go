package match

import (
	"fmt"
	"regexp/syntax"
	"strings"
)

// A writer turns a tree into the syntax of Go's regexp, for the linear matcher,
// or into that of regexp2. It spells out every class and anchor, so that nothing
// depends on how either reads \w, $ or (?i).
type writer struct {
	strings.Builder
	linear bool
	// beyond is set if the linear matcher would not give Ruby's result.
	beyond bool
	// marks says what each of Go's groups stands for, in order.
	marks []mark
}

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(w, format, args...) }

func (w *writer) either(linear, backtracking string) {
	if w.linear {
		w.WriteString(linear)
	} else {
		w.WriteString(backtracking)
	}
}

func (w *writer) enclose(opening string, n *node) {
	w.WriteString(opening)
	w.write(n)
	w.WriteString(")")
}

func (w *writer) assert(a assertion, backtracking string) {
	w.marks = append(w.marks, mark{assertion: &a})
	w.either("()", backtracking)
}

func (w *writer) write(n *node) {
	switch n.op {
	case opSequence:
		for _, sub := range n.subs {
			w.write(sub)
		}
	case opChoice:
		separator := "(?:"
		for _, sub := range n.subs {
			w.WriteString(separator)
			w.write(sub)
			separator = "|"
		}
		w.WriteString(")")
	case opSet:
		w.set(n.set)
	case opRepeat:
		w.repeat(n)
	case opGroup:
		w.marks = append(w.marks, mark{slot: n.groups[0]})
		w.either("(", fmt.Sprintf("(?<%d>", n.groups[0]))
		w.enclose("", n.subs[0])
	case opAhead, opBehind:
		w.lookaround(n)
	case opTextStart:
		w.WriteString(`\A`)
	case opTextEnd:
		w.WriteString(`\z`)
	case opLineStart:
		w.either(`(?m:^)`, "") // which tells the matcher to try only the starts of lines
		w.assert(assertion{kind: lineStart}, `(?:\A|(?<=\n)(?!\z))`)
	case opLineEnd:
		w.WriteString(`(?m:$)`)
	case opWordBoundary:
		w.assert(assertion{kind: wordBoundary, negated: n.negated}, boundary(wordClass, n.negated))
	case opASCIIBoundary:
		w.either(map[bool]string{false: `\b`, true: `\B`}[n.negated], boundary(`[0-9A-Z_a-z]`, n.negated))
	default:
		w.beyond = true
		w.backtrackingOnly(n)
	}
}

func (w *writer) backtrackingOnly(n *node) {
	switch n.op {
	case opAtomic:
		w.enclose("(?>", n.subs[0])
	case opGrapheme:
		w.WriteString(`\X`)
	case opBackreference:
		separator := map[bool]string{false: "(?>", true: "(?>(?i)"}[n.folded]
		for _, group := range n.groups {
			w.printf(`%s\k<%d>`, separator, group)
			separator = "|"
		}
		w.WriteString(")")
	case opCondition:
		w.printf("(?(%d)", n.groups[len(n.groups)-1])
		w.enclose("(?:", n.subs[0])
		w.enclose("|(?:", n.subs[1])
		w.WriteString(")")
	}
}

func boundary(word string, negated bool) string {
	if negated {
		return strings.ReplaceAll(`(?>(?<=W)(?=W)|(?<!W)(?!W))`, "W", word)
	}
	return strings.ReplaceAll(`(?>(?<=W)(?!W)|(?<!W)(?=W))`, "W", word)
}

func (w *writer) set(set runeSet) {
	switch {
	case len(set) == 0:
		w.either(`[^\x00-\x{10FFFF}]`, `(?!)`)
	case len(set) == 1 && set[0].lo == set[0].hi:
		w.character(set[0].lo)
	default:
		w.WriteByte('[')
		for _, r := range set {
			w.character(r.lo)
			if r.hi > r.lo {
				w.WriteByte('-')
				w.character(r.hi)
			}
		}
		w.WriteByte(']')
	}
}

func (w *writer) character(c rune) {
	if syntax.IsWordChar(c) {
		w.WriteRune(c)
	} else {
		w.printf(`\x{%x}`, c)
	}
}

func (w *writer) repeat(n *node) {
	body := n.subs[0]
	// Ruby goes round once more, matching nothing, and then leaves the loop. The
	// linear matcher never takes an empty round, which shows in a group, or if the
	// body had other things to try.
	if w.linear && (n.max == unbounded || n.max > 1) {
		empty, lastResort := body.emptiness()
		w.beyond = w.beyond || empty && (!lastResort || n.lazy || body.contains(opGroup))
	}
	w.enclose("(?:", body)
	switch {
	case n.max == unbounded && n.min <= 1:
		w.WriteByte("*+"[n.min])
	case n.max == unbounded:
		w.printf("{%d,}", n.min)
	default:
		w.printf("{%d,%d}", n.min, n.max)
	}
	if n.lazy {
		w.WriteByte('?')
	}
}

func (w *writer) lookaround(n *node) {
	a, opening := assertion{kind: ahead, negated: n.negated}, "(?"
	if n.op == opBehind {
		a.kind, opening = behind, "(?<"
	}
	if !w.linear {
		w.enclose(opening+map[bool]string{false: "=", true: "!"}[n.negated], n.subs[0])
		return
	}
	a.options = n.subs[0].runs()
	w.beyond = w.beyond || a.options == nil
	w.assert(a, "")
}
