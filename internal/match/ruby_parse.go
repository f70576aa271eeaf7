package match

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on an expression. Its size counts each part and each range of characters.
const (
	deepestGroup  = 500
	largestSize   = 200_000
	largestRepeat = 100_000 // as in Ruby
)

var errTooLarge = errors.New("the expression is too large; split it into several")

// A rubyParser reads an expression in the dialect of Ruby's engine, Onigmo. It
// also takes those forms of RE2 that Ruby refuses or has no use for.
type rubyParser struct {
	rest  string // what is still to be read
	flags flags
	depth int
	size  int
	// groups has every group that could capture, in the order of their openings.
	groups []*node
	// err is the first problem. It empties rest, which ends every loop.
	err error
}

// flags are the options in force.
type flags struct {
	ignoreCase, dotTakesNewline, extended, ungreedy bool
	// classes is 'a' or 'u' to make every class ASCII or Unicode.
	classes byte
}

// fail notes a problem with the text that begins at from.
func (p *rubyParser) fail(from, problem string) *node {
	const shown = 40
	if len(from) > shown {
		from = strings.ToValidUTF8(from[:shown], "") + "..."
	}
	return p.stop(fmt.Errorf("%s, at `%s`", problem, from))
}

func (p *rubyParser) stop(err error) *node {
	p.err, p.rest = cmp.Or(p.err, err), ""
	return nodeOf(opSequence)
}

func (p *rubyParser) grow(size int) {
	p.size += size
	if p.size > largestSize {
		p.stop(errTooLarge)
	}
}

// take reads prefix if it comes next.
func (p *rubyParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// takeUntil reads up to and including end, and returns what came before it.
func (p *rubyParser) takeUntil(end string) (text string, found bool) {
	text, p.rest, found = strings.Cut(p.rest, end)
	return text, found
}

// takeRun reads up to most bytes that are in members.
func (p *rubyParser) takeRun(members string, most int) string {
	n := 0
	for n < min(most, len(p.rest)) && strings.IndexByte(members, p.rest[n]) >= 0 {
		n++
	}
	run := p.rest[:n]
	p.rest = p.rest[n:]
	return run
}

func (p *rubyParser) takeRune() rune {
	c, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return c
}

// choice reads alternatives up to a closing parenthesis or the end.
func (p *rubyParser) choice() *node {
	if p.depth == deepestGroup {
		return p.fail(p.rest, "groups are nested too deeply")
	}
	p.depth++
	options := []*node{p.sequence()}
	for p.take("|") {
		options = append(options, p.sequence())
	}
	p.depth--
	return joined(opChoice, options)
}

func (p *rubyParser) sequence() *node {
	var parts []*node
	for p.skipComments(); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; p.skipComments() {
		if p.take(`\Q`) {
			quoted, _ := p.takeUntil(`\E`)
			for _, c := range quoted {
				parts = append(parts, p.literal(c))
			}
			if quoted != "" {
				parts[len(parts)-1] = p.repeated(parts[len(parts)-1])
			}
		} else {
			parts = append(parts, p.repeated(p.atom()))
		}
		p.grow(1)
	}
	return joined(opSequence, parts)
}

func (p *rubyParser) skipComments() {
	for {
		from := p.rest
		switch {
		case p.take("(?#"):
			for !p.take(")") {
				if p.rest == "" {
					p.fail(from, "a comment has no closing `)`")
					return
				}
				p.take(`\`)
				p.takeRune()
			}
		case p.flags.extended && p.take("#"):
			p.takeUntil("\n")
		case !p.flags.extended || p.takeRun(" \t\n\r\f", len(p.rest)) == "":
			return
		}
	}
}

// repeated applies to n the quantifiers that follow it.
func (p *rubyParser) repeated(n *node) *node {
	for stacked := 0; ; stacked++ {
		p.skipComments()
		from, repeat := p.rest, nodeOf(opRepeat, n)
		// In Ruby the + of x{1,2}+ and the ? of x{2}? are quantifiers of their own.
		mayBeLazy, mayBePossessive := true, true
		switch {
		case stacked > 8:
			return p.fail(from, "too many quantifiers follow each other")
		case p.take("*"):
			repeat.max = unbounded
		case p.take("+"):
			repeat.min, repeat.max = 1, unbounded
		case p.take("?"):
			repeat.max = 1
		case p.interval(repeat):
			mayBeLazy, mayBePossessive = strings.Contains(from[:len(from)-len(p.rest)], ","), false
		default:
			return n
		}
		n = repeat
		switch {
		case mayBeLazy && p.take("?"):
			repeat.lazy = !p.flags.ungreedy
		case mayBePossessive && p.take("+"):
			n = atomic(repeat)
		default:
			repeat.lazy = p.flags.ungreedy
		}
	}
}

// interval reads {n}, {n,}, {,m} or {n,m}. Any other brace is a plain character.
func (p *rubyParser) interval(repeat *node) bool {
	from := p.rest
	if !p.take("{") {
		return false
	}
	least := p.takeRun(decimalDigits, len(p.rest))
	most := least
	if p.take(",") {
		most = p.takeRun(decimalDigits, len(p.rest))
	}
	if least+most == "" || !p.take("}") {
		p.rest = from
		return false
	}
	repeat.min, _ = strconv.Atoi(least) // 0 if absent, and the largest int if too long
	repeat.max, _ = strconv.Atoi(most)
	switch {
	case max(repeat.min, repeat.max) > largestRepeat:
		p.fail(from, "a count is over 100,000")
	case most == "":
		repeat.max = unbounded
	case repeat.max < repeat.min:
		p.fail(from, "the second count is smaller than the first")
	}
	return true
}

func (p *rubyParser) atom() *node {
	from := p.rest
	if p.interval(new(node)) || strings.IndexByte("*+?", from[0]) >= 0 {
		return p.fail(from, "there is nothing to repeat; put `\\` before the character itself")
	}
	c := p.takeRune()
	switch c {
	case '(':
		return p.group(from)
	case '[':
		return p.class(from)
	case '\\':
		return p.escape(from)
	case '^':
		return nodeOf(opLineStart)
	case '$':
		return nodeOf(opLineEnd)
	case '.':
		if p.flags.dotTakesNewline {
			return setNode(anyRune)
		}
		return setNode(newline.complement())
	default:
		return p.literal(c)
	}
}

func (p *rubyParser) literal(c rune) *node {
	n := runeNode(c)
	if p.flags.ignoreCase {
		n.set = n.set.folded(false)
	}
	return n
}

// group reads what follows an opening parenthesis.
func (p *rubyParser) group(from string) *node {
	outer := p.flags
	defer func() { p.flags = outer }()
	switch {
	case !p.take("?"):
		return p.capture(from, "")
	case p.take(">"):
		return atomic(p.body(from))
	case p.take("="):
		return nodeOf(opAhead, p.body(from))
	case p.take("!"):
		return notBefore(p.body(from))
	case p.take("<="):
		return nodeOf(opBehind, p.body(from))
	case p.take("<!"):
		return &node{op: opBehind, negated: true, subs: []*node{p.body(from)}}
	case p.take("~"):
		return p.fail(from, "the absence operator is not supported; write `(?:(?!x).)*`")
	case p.take("("):
		return p.condition(from)
	case p.take("P<"):
		return p.capture(from, p.nameUntil(from, ">"))
	}
	if name := p.name(from); name != "" {
		return p.capture(from, name)
	}
	p.options()
	switch {
	case p.take(":"):
		return p.body(from)
	case p.take(")"): // In Ruby a(?i)b|c is a(?i:b|c).
		return p.choice()
	}
	return p.fail(from, "there is no such kind of group or option")
}

// body reads the inside of a group, and its closing parenthesis.
func (p *rubyParser) body(from string) *node {
	n := p.choice()
	if !p.take(")") {
		return p.fail(from, "a `(` has no closing `)`; write `\\(` for the character itself")
	}
	return n
}

func (p *rubyParser) capture(from, name string) *node {
	n := &node{op: opGroup, name: name}
	p.groups = append(p.groups, n)
	n.subs = []*node{p.body(from)}
	return n
}

// name reads <name> or 'name', if either comes next.
func (p *rubyParser) name(from string) string {
	switch {
	case p.take("<"):
		return p.nameUntil(from, ">")
	case p.take("'"):
		return p.nameUntil(from, "'")
	}
	return ""
}

func (p *rubyParser) nameUntil(from, end string) string {
	name, closed := p.takeUntil(end)
	if !closed || name == "" || strings.Contains(name, ")") {
		p.fail(from, "a group's name is empty or has no closing `"+end+"`")
	}
	return name
}

func (p *rubyParser) condition(from string) *node {
	n := &node{op: opCondition, name: p.name(from)}
	if n.name == "" {
		n.name = p.takeRun(decimalDigits, len(p.rest))
	}
	if n.name == "" || !p.take(")") {
		return p.fail(from, "a condition must name a group, as in `(?(<name>)yes|no)`")
	}
	if p.depth == deepestGroup {
		return p.fail(from, "groups are nested too deeply")
	}
	p.depth++
	n.subs = []*node{p.sequence(), nodeOf(opSequence)}
	if p.take("|") {
		n.subs[1] = p.sequence()
	}
	p.depth--
	if !p.take(")") {
		return p.fail(from, "a condition takes two branches and a closing `)`")
	}
	return n
}

func (p *rubyParser) options() {
	on := true
	for _, c := range []byte(p.takeRun("-imsxUadu", len(p.rest))) {
		switch c {
		case '-':
			on = false
		case 'i':
			p.flags.ignoreCase = on
		case 'm', 's':
			p.flags.dotTakesNewline = on
		case 'x':
			p.flags.extended = on
		case 'U':
			p.flags.ungreedy = on
		default:
			p.flags.classes = c
		}
	}
}
