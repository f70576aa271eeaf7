package redact

import "bytes"

// Where a value ends follows from how it begins and from what stands around its
// name. Where that leaves doubt, more is hidden rather than less.

var (
	pairName     = classOf(letterChars + digitChars + "_-.[]@")
	stringPrefix = classOf("bfurNE@") // as Python, SQL and Objective-C write them
	endsLiteral  = classOf(spaceChars + ",}]\"\\")
	startsJSON   = classOf(digitChars + "-tfn{[")
	numberChar   = classOf(digitChars + "-.")
	endsLine     = classOf("\r\n")
	blockMark    = classOf("|>+- \t")
	opener       = classOf("([{")
	closer       = classOf(")]}>")
	trailing     = classOf(`)]}>"'\,;.:`)
	delimiter    = classOf("&,;")
	closingTag   = []byte("</")
)

func stringPrefixEnd(text []byte, i int) int {
	if stringPrefix.at(text, i) && quote.at(text, i+1) {
		return i + 1
	}
	return i
}

// glimpse returns the value's start, at most as far as it takes to judge it: the
// inside of its quotes or its first word.
func (p *pair) glimpse() (start, end int) {
	text := p.near(p.value)
	start = stringPrefixEnd(text, p.value)
	switch {
	case p.link == element:
		start = space.skip(text, p.value)
		if end := indexOf(text, start, closingTag); end >= 0 {
			return start, end
		}
		return start, len(text)
	case quote[text[start]]:
		size := p.quoteSize(start)
		return min(len(text), start+size), p.closingQuote(text, start, size)
	case opener[text[start]] || text[start] == '<':
		_, end = p.appendNested(nil, text, start, false)
	}
	return start, p.wordEnd(text, max(start, end))
}

// appendValue appends the value's span, then those of parts that are secrets
// in their own right.
func (p *pair) appendValue(found []span) []span {
	text, start := p.text, stringPrefixEnd(p.text, p.value)
	switch {
	case p.link == element:
		end := elementEnd(text, p.value, text[p.name:p.nameEnd])
		start = min(space.skip(text, p.value), end)
		return append(found, span{start: start, end: start + len(space.trimEnd(text[start:end]))})
	case p.opensBlock():
		if lines := p.appendBlock(found); len(lines) > len(found) || endsLine[text[start]] {
			return lines
		}
	case quote[text[start]]:
		if len(p.nameQuote) == 0 && p.seenBefore(text[start]) && closesString(text, start) { // as in {"prompt":"password:"}
			return found
		}
		size := p.quoteSize(start)
		end := p.closingQuote(text, start, size)
		found = append(found, span{start: start + size, end: end})
		if next := end + size + len(" -> "); has(text, end+size, " -> ") && quote.at(text, next) { // the old value and the new
			found = append(found, span{start: next + 1, end: p.closingQuote(text, next, 1)})
		}
		return found
	}
	at, end := len(found), start
	found = append(found, span{start: start})
	if opener[text[start]] {
		found, end = p.appendNested(found, text, start, true)
	}
	literal := endsLiteral.seek(text, end)
	if has(p.nameQuote, 0, `"`) && p.operator == ':' && startsJSON[text[start]] && !letter.at(text, blank.skip(text, literal)) {
		found[at].end, found[at].quoteStart, found[at].quoteEnd = literal, p.nameEnd, p.nameEnd+len(p.nameQuote)
		return found
	}
	found, end = p.appendWords(found, end)
	found[at].end = end
	return found
}

// isLive reports whether the character at i is punctuation of the text around
// the pair, and was not escaped as a part of the value.
func (p *pair) isLive(i int) bool {
	if p.widthAt(i) <= p.width {
		return true
	}
	// What parts this pair from the one before parts it from the next too.
	last := p.name - 1
	return last >= 0 && (p.text[i] == p.text[last] || endsLine[p.text[i]] && endsLine[p.text[last]]) && p.widthAt(i) == p.widthAt(last) && !blank[p.text[i]]
}

// seenBefore reports whether c may stand before the name.
func (p *pair) seenBefore(c byte) bool {
	return p.name > lookAround || bytes.IndexByte(p.before(), c) >= 0
}

// quoteSize returns how many quotes open the string at i: two in CSV, three in Python.
func (p *pair) quoteSize(i int) int {
	text := p.text
	switch {
	case len(p.nameQuote) > 1 && bytes.HasPrefix(text[i:], p.nameQuote):
		return len(p.nameQuote)
	case (has(text, i, `"""`) || has(text, i, "'''")) && p.speltAlike(i, i+1) && p.speltAlike(i, i+2) && alphanumeric.at(text, i+3):
		return 3
	}
	return 1
}

// closingQuote returns where the string ends that size quotes open at open, or
// len(text). It is closed by a quote that was escaped just as the first was. One
// that is doubled or stands inside a word was meant as part of the value.
func (l *layer) closingQuote(text []byte, open, size int) int {
	mark := text[open:min(len(text), open+size)]
	for i := open + size; i < len(text); i++ {
		if text[i] != mark[0] || !bytes.HasPrefix(text[i:], mark) || !l.speltAlike(open, i) {
			continue
		}
		switch after := i + size; {
		case bytes.HasPrefix(text[after:], mark) && l.speltAlike(open, after) && !endsPhrase(text, after):
			i = after + size - 1
		case endsString(text, after):
			return i
		}
	}
	return len(text)
}

var afterString = classOf(spaceChars + ")]}>\"'`\\,;.:&/|+<?")

func endsString(text []byte, i int) bool {
	return i == len(text) || afterString[text[i]] || text[i] >= 0x80
}

// quotedEnd is closingQuote for text that has no escapes.
func quotedEnd(text []byte, open int) int { return (&layer{}).closingQuote(text, open, 1) }

// closesString reports whether the quote at i seems to end a string of JSON.
func closesString(text []byte, i int) bool {
	i = closer.skip(text, i+1)
	return i == len(text) || has(text, i, ",") && has(text, blank.skip(text, i+1), `"`)
}

// appendNested passes a value in brackets. If asked, it appends the strings and numbers inside.
func (p *pair) appendNested(found []span, text []byte, i int, parts bool) ([]span, int) {
	angled := text[i] == '<'
	for depth := 0; i < len(text); i++ {
		part := span{start: i, end: i}
		switch c := text[i]; {
		case opener[c] || angled && c == '<':
			depth++
		case closer[c] && (c != '>' || angled) && p.isLive(i):
			depth--
			if depth == 0 {
				return found, i + 1
			}
		case c == '"' || c == '\'' && !alphanumeric.at(text, i-2):
			i = p.closingQuote(text, i, 1)
			if !has(text, i+1, ":") {
				part.start, part.end = part.start+1, i
			}
		case numberChar[c]:
			part.end = numberChar.skip(text, i)
			i = part.end - 1
		}
		if parts && part.end > part.start {
			found = append(found, part)
		}
	}
	return found, len(text)
}

// appendWords passes a value without quotes, of which all up to from is read. It
// may hold spaces, so it runs on to the next pair, the closing bracket or the end
// of the line. It ends sooner only where its first word is plainly all of it.
func (p *pair) appendWords(found []span, from int) ([]span, int) {
	text, start := p.text, p.value
	end := p.wordEnd(text, from)
	if next := blank.skip(text, end); next > end && next < len(text) && (isScheme(text[start:end]) || isWord(text[start:end]) && p.operator == ':' && p.nameEndsIn(authorization)) {
		start, end = next, p.wordEnd(text, next)
		for has(text, end, "&") && !p.inQuery() { // a signed token has parameters of its own
			end = p.wordEnd(text, end+1)
		}
	}
	first := text[start:end]
	if p.link == flag || p.link == nearby || p.inQuery() {
		return found, end
	}
	found = append(found, span{start: start, end: end})
	isList := p.operator == ':' && bytes.IndexByte(bytes.TrimRight(first, "="), '=') > 0 // cookies and digests
	sample := first[:min(len(first), lookAround)]
	complete, bounded := !isWord(sample) || p.nameEndsIn(identifierNames), p.isBounded()
	for {
		gap := end
		if has(text, gap, ",") || has(text, gap, ";") {
			gap++
		}
		next := blank.skip(text, gap)
		if next == len(text) || endsLine[text[next]] && p.isLive(next) || next == end {
			return found, end
		}
		word := wordAt(p.near(next), next)
		switch {
		case isList && gap > end:
		case next == gap, startsPair(text, next), startsNew(word), closer[text[next]] && endsPhrase(text, next):
			return found, end
		case quote[text[next]], opener[text[next]] && closer[text[end-1]]: // after a type, as in string(3) "abc"
		case isList, start > p.value && !isWord(sample), from > p.value && end == from, has(text, end-2, `")`):
			return found, end
		case complete && !bounded && (isRandom(sample) || continuesSentence(word)):
			return found, end
		}
		stop := p.wordEnd(text, next)
		if stop == next {
			return found, end
		}
		if quote[text[next]] {
			found = append(found, span{start: next + 1, end: max(next+1, stop-1)})
		}
		end = stop
	}
}

var (
	identifierNames = wordSet(`user username login id uid email account ip host`)
	authorization   = wordSet(`authorization`)
)

// nameEndsIn reports whether the last word of the pair's name is in a set.
func (p *pair) nameEndsIn(set func([]byte) bool) bool {
	return set(p.text[max(p.name, letter.skipBack(p.text, p.nameEnd)):p.nameEnd])
}

// startsNew reports whether word is a flag, or divides the columns of a line or the commands of a shell.
func startsNew(word []byte) bool {
	return has(word, 0, "--") || has(word, 0, "-") && isWord(word[1:]) || string(word) == "|" || string(word) == "&&" || string(word) == ";"
}

func continuesSentence(word []byte) bool {
	word = trailing.trimEnd(word)
	return connectives(word) || statusWords(word) || len(word) > 5 && lowerCase.skip(word, 0) == len(word) && bytes.HasSuffix(word, []byte("ed"))
}

// isBounded reports whether the pair is a line of its own or a member of a
// record, so that no sentence goes on after it.
func (p *pair) isBounded() bool {
	before := bytes.TrimRight(p.before(), " \t->")
	last := len(before) - 1
	if last < 0 || endsLine[before[last]] {
		return p.link == assigned && (!has(p.text, p.value-1, "=") || last >= 0 || upperCase[p.text[p.nameEnd-1]])
	}
	return opener[before[last]] || before[last] == ';' || before[last] == ',' && bytes.ContainsAny(before, "({[") || len(p.nameQuote) > 0
}

// wordEnd returns the end of the value's word that goes on at i. A secret may
// hold punctuation, which ends it only if what follows looks new.
func (p *pair) wordEnd(text []byte, i int) int {
	open, start := 0, i // brackets that the word itself opened
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case alphanumeric[c]:
		case quote[c]:
			if (i == start && i > p.value && blank[text[i-1]] || i > start && (text[i-1] == '=' || text[i-1] == '(') && p.isLiveQuote(i) && !p.inQuery()) && !endsPhrase(text, i) {
				i = p.closingQuote(text, i, 1) // a quoted part, as in realm="a b" and Some("a b")
			} else if p.isLiveQuote(i) && p.seenBefore(c) && endsPhrase(text, i) {
				return i
			}
		case !p.isLive(i):
		case space[c]:
			return i
		case delimiter[c]:
			if p.endsAtDelimiter(text, i) {
				return i
			}
		case c == '<' && has(text, i, "</") && p.seenBefore('<'):
			return i
		case opener[c] || c == '<':
			open++
		case closer[c]:
			open--
			if open < 0 && i > p.value && endsPhrase(text, i) && p.seenBefore(openerOf(c)) {
				return i
			}
		}
	}
	return min(i, len(text))
}

// isLiveQuote is isLive, but also true of \", which ends a string inside a string.
func (p *pair) isLiveQuote(i int) bool {
	return p.isLive(i) || p.raw[p.from[i].start] == '\\' && p.raw[p.from[i].end-1] == p.text[i]
}

func openerOf(c byte) byte { return "([{<"[bytes.IndexByte([]byte(")]}>"), c)] }

// endsAtDelimiter reports whether the & , or ; at i ends a word of the value.
func (p *pair) endsAtDelimiter(text []byte, i int) bool {
	c := text[i]
	if i+1 == len(text) || space[text[i+1]] {
		return c != '&' && i > p.value
	}
	text = text[:min(len(text), i+lookAround)]
	name := i + 1
	if gap := letter.skip(text, name); c == ';' && gap > name && has(text, gap, " ") && upperCase[text[name]] { // as in ;User Id=
		name = gap + 1
	}
	if !startsPair(text, name) {
		return false
	}
	// Unless the same delimiter led to this pair, the next name must look like one.
	next := text[name:pairName.skip(text, name)]
	return has(text, p.name-1, string(c)) || c == '&' && (p.inQuery() || bytes.IndexByte(next, '[') > 0) || quote[text[name]] || len(next) > 1 && isSlug(next)
}

// startsPair reports whether another name and its separator stand at i.
func startsPair(text []byte, i int) bool {
	text = text[:min(len(text), i+lookAround)]
	if quote.at(text, i) || has(text, i, ":") {
		i++
	}
	end := i
	for end < len(text) && (pairName[text[end]] || text[end] >= 0x80) {
		end++
	}
	if end == i || digit.at(text, i) {
		return false
	}
	if quote.at(text, end) {
		end++
	}
	// A value in base64 ends in = too.
	padding := has(text, end, "==") || end+1 == len(text) || space.at(text, end+1)
	return has(text, end, ":") || has(text, end, "=") && !padding
}

// endsPhrase reports whether the closing quote or bracket at i has only more
// punctuation between it and a space, the end, or the next pair.
func endsPhrase(text []byte, i int) bool {
	const mostTrailing = 16
	for end := i + 1; end <= i+mostTrailing; end++ {
		if end == len(text) || space[text[end]] || text[end-1] == ',' && (quote[text[end]] || text[end] == '{' || startsPair(text, end)) {
			return true
		}
		if !trailing[text[end]] {
			break
		}
	}
	return false
}

// opensBlock reports whether the value stands on the lines below, as in YAML.
func (p *pair) opensBlock() bool {
	return p.operator == ':' && endsLine.at(p.text, blockMark.skip(p.near(p.value), p.value))
}

// appendBlock appends the lines below the name that are indented further: first
// all of them, then each alone.
func (p *pair) appendBlock(found []span) []span {
	text, at, before := p.text, len(found), p.before()
	before = before[bytes.LastIndexAny(before, "\r\n")+1:]
	words := bytes.TrimLeft(before, " \t-")
	if blank.seek(words, 0) < len(words) { // prose, as above a stack trace
		return found
	}
	indent := len(before) - len(words)
	for end := endsLine.seek(text, p.value); ; {
		start := space.skip(text, end)
		depth := start - end - bytes.LastIndexAny(text[end:start], "\r\n") - 1
		if start == len(text) || depth < indent || depth == indent && !has(text, start, "- ") {
			return found
		}
		end = endsLine.seek(text, start)
		if len(found) == at {
			found = append(found, span{start: start})
		}
		found[at].end = end
		found = append(found, span{start: start, end: end})
	}
}

// elementEnd returns where the closing tag starts, or len(text).
func elementEnd(text []byte, i int, name []byte) int {
	for i = indexOf(text, i, closingTag); i >= 0; i = indexOf(text, i+len(closingTag), closingTag) {
		tag, _, _ := bytes.Cut(text[i:min(len(text), i+lookAround)], []byte(">"))
		if bytes.HasSuffix(tag, name) {
			return i
		}
	}
	return len(text)
}
