package match

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	octalDigits   = "01234567"
	decimalDigits = octalDigits + "89"
	hexDigits     = decimalDigits + "abcdefABCDEF"
)

// escape reads what follows a backslash outside a class.
func (p *rubyParser) escape(from string) *node {
	boundary := opWordBoundary
	if p.flags.classes == 'a' {
		boundary = opASCIIBoundary
	}
	switch {
	case p.take("A"), p.take("G"):
		return nodeOf(opTextStart)
	case p.take("z"):
		return nodeOf(opTextEnd)
	case p.take("Z"): // nothing follows but perhaps one newline
		return notBefore(nodeOf(opChoice, setNode(newline.complement()), nodeOf(opSequence, setNode(newline), setNode(anyRune))))
	case p.take("b"):
		return nodeOf(boundary)
	case p.take("B"):
		return &node{op: boundary, negated: true}
	case p.take("K"): // It moves the start of the match, which no group depends on.
		return nodeOf(opSequence)
	case p.take("X"):
		return nodeOf(opGrapheme)
	case p.take("R"):
		pair := nodeOf(opSequence, runeNode('\r'), runeNode('\n'))
		return nodeOf(opChoice, pair, nodeOf(opSequence, notBefore(pair), setNode(setOf("\n\r\u0085\u0085\u2028\u2029"))))
	case strings.HasPrefix(p.rest, "k<"), strings.HasPrefix(p.rest, "k'"):
		p.takeRune()
		return &node{op: opBackreference, name: p.name(from), folded: p.flags.ignoreCase}
	case strings.HasPrefix(p.rest, "g<"), strings.HasPrefix(p.rest, "g'"):
		p.takeRune()
		return &node{op: opCall, name: p.name(from)}
	}
	digits := p.takeRun(decimalDigits, 4)
	if number, _ := strconv.Atoi(digits); number > 0 && digits[0] != '0' && number <= max(9, len(p.groups)) {
		return &node{op: opBackreference, name: digits, folded: p.flags.ignoreCase}
	}
	p.rest = from[1:]
	set, ok := p.namedSet(from)
	if ok {
		p.grow(len(set))
		return setNode(set)
	}
	return p.literal(p.escapedRune(from))
}

// namedSet reads the rest of an escape such as \d or \p{Greek}, if it is one.
func (p *rubyParser) namedSet(from string) (set runeSet, ok bool) {
	letter := p.takeRun("dDwWsShHpP", 1)
	negated, unicodeName := letter != strings.ToLower(letter), ""
	switch strings.ToLower(letter) {
	case "":
		return nil, false
	case "d":
		set, unicodeName = setOf("09"), "digit"
	case "w":
		set, unicodeName = setOf("09AZ__az"), "word"
	case "s":
		set, unicodeName = setOf("\t\r  "), "space"
	case "h":
		set = posixSet("xdigit")
	case "p":
		name, closed := string(p.takeRune()), true
		if name == "{" {
			negated = negated != p.take("^")
			name, closed = p.takeUntil("}")
		}
		set = propertySet(name)
		if set == nil || !closed {
			p.fail(from, "there is no such Unicode property")
		}
		if p.flags.ignoreCase {
			set = set.folded(false)
		}
		p.grow(100) // for the search
	}
	if p.flags.classes == 'u' && unicodeName != "" {
		set = posixSet(unicodeName)
	}
	if negated {
		set = set.complement()
	}
	return set, true
}

// escapedRune reads the rest of an escape that stands for one character.
func (p *rubyParser) escapedRune(from string) rune {
	switch {
	case p.rest == "":
		p.fail(from, "the expression ends in a backslash")
		return 0
	case p.take("x{"), p.take("u{"):
		digits, closed := p.takeUntil("}")
		return p.codePoint(from, strings.TrimSpace(digits), closed)
	case p.take("u"):
		digits := p.takeRun(hexDigits, 4)
		return p.codePoint(from, digits, len(digits) == 4)
	case p.take("c"), p.take("C-"):
		return p.takeRune() & 0x1f
	case p.rest[0] == 'x' || strings.IndexByte(octalDigits, p.rest[0]) >= 0:
		return p.escapedBytes(from)
	}
	c := p.takeRune()
	if i := strings.IndexRune("abefnrtv", c); i >= 0 {
		return rune("\a\b\x1b\f\n\r\t\v"[i])
	}
	return c
}

func (p *rubyParser) codePoint(from, digits string, complete bool) rune {
	c, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || !complete || !utf8.ValidRune(rune(c)) {
		p.fail(from, "this is not the hexadecimal number of one character")
		return 0
	}
	return rune(c)
}

// escapedBytes reads \xHH or \OOO, and those that follow it if together they are
// a character in UTF-8. A byte that begins none is the character of that number.
func (p *rubyParser) escapedBytes(from string) rune {
	first, ok := p.escapedByte()
	if !ok {
		p.fail(from, "this is not the number of a byte")
	}
	afterFirst, encoded := p.rest, []byte{first}
	for ok && !utf8.FullRune(encoded) && p.take(`\`) {
		var next byte
		next, ok = p.escapedByte()
		encoded = append(encoded, next)
	}
	if c, size := utf8.DecodeRune(encoded); size > 1 {
		return c
	}
	p.rest = afterFirst
	return rune(first)
}

func (p *rubyParser) escapedByte() (value byte, ok bool) {
	digits, most, base := octalDigits, 3, 8
	if p.take("x") {
		digits, most, base = hexDigits, 2, 16
	}
	n, err := strconv.ParseUint(p.takeRun(digits, most), base, 8)
	return byte(n), err == nil
}

// class reads what follows an opening bracket.
func (p *rubyParser) class(from string) *node {
	before := *p
	set := p.classMembers(from, true)
	if p.err != nil && before.err == nil { // as for [^[], where RE2 sees no inner class
		asRuby := p.err
		*p = before
		p.grow(len(from) / 100) // for having read it all
		set = p.classMembers(from, false)
		if p.err != nil {
			p.err = asRuby
		}
	}
	return setNode(set)
}

// classMembers reads a class up to its closing bracket.
func (p *rubyParser) classMembers(from string, nests bool) runeSet {
	negated := p.take("^")
	// Ignoring case applies to listed but not to named, which holds \w and the like.
	var listed, named runeSet
	members := func() runeSet {
		if p.flags.ignoreCase {
			return union(union(listed).folded(false), named)
		}
		return union(listed, named)
	}
	common := anyRune
	for first := true; first || !p.take("]"); first = false {
		if p.rest == "" {
			p.fail(from, "a `[` has no closing `]`; write `\\[` for the character itself")
			return nil
		}
		if p.take("&&") {
			common, listed, named = common.intersect(members()), nil, nil
			continue
		}
		at := p.rest
		lo, set, isSet := p.classItem(nests)
		p.grow(1 + len(set))
		if isSet {
			named = append(named, set...)
			continue
		}
		hi := lo
		if len(p.rest) > 1 && p.rest[1] != ']' && !strings.HasPrefix(p.rest, "-&&") && p.take("-") {
			hi, _, isSet = p.classItem(false)
		}
		if isSet || hi < lo {
			p.fail(at, "a range must run from a character to a later one; write `\\-` for the hyphen itself")
		}
		listed = append(listed, runeRange{lo, hi})
	}
	if negated {
		return common.intersect(members()).complement()
	}
	return common.intersect(members())
}

// classItem reads one character of a class, or else a set of them.
func (p *rubyParser) classItem(nests bool) (c rune, set runeSet, isSet bool) {
	from := p.rest
	set, isSet = p.posixClass()
	if isSet {
		return 0, set, true
	}
	c = p.takeRune()
	switch {
	case c == '[' && nests && p.depth < deepestGroup:
		p.depth++
		set = p.classMembers(from, true)
		p.depth--
		return 0, set, true
	case c != '\\':
		return c, nil, false
	}
	set, isSet = p.namedSet(from)
	if isSet {
		return 0, set, true
	}
	return p.escapedRune(from), nil, false
}

// posixClass reads [:name:] or [:^name:], if either comes next.
func (p *rubyParser) posixClass() (set runeSet, ok bool) {
	from := p.rest
	if !p.take("[:") {
		return nil, false
	}
	negated, name := p.take("^"), p.takeRun("abcdefghijklmnopqrstuvwxyz", 10)
	if name == "" || !p.take(":]") {
		p.rest = from
		return nil, false
	}
	set = posixSet(name)
	if set == nil {
		p.fail(from, "there is no such POSIX class")
	}
	if p.flags.classes == 'a' {
		set = set.intersect(anyASCII)
	}
	if p.flags.ignoreCase {
		set = set.folded(p.flags.classes == 'a')
	}
	if negated {
		set = set.complement()
	}
	return set, true
}
