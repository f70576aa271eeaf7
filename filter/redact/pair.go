package redact

import (
	"bytes"
	"slices"
)

// A pair is a name and a value in text: name=value, name: value, "name":"value",
// [name] => value, --name value or <name>value</name>. Where the value's end is
// in doubt, more is hidden rather than less.
type pair struct {
	text          []byte
	name, nameEnd int
	nameQuote     []byte // what closes the name, if it is quoted
	separator     byte
	value         int
}

// pairAt reads what stands between a name and its value.
func pairAt(text []byte, name, nameEnd int) (pair, bool) {
	i := quote.skip(text, nameEnd)
	p := pair{text: text, name: name, nameEnd: nameEnd, nameQuote: text[nameEnd:i]}
	gap := blank
	if i > nameEnd {
		gap = space
	}
	i = subscriptsEnd(text, i)
	at := gap.skip(text, plus.skip(text, i))
	switch {
	case has(text, at, "=>"), has(text, at, ":="), has(text, at, "== "), has(text, at, "= ") && at > i:
		p.separator, p.value = '=', gap.skip(text, at+2)
	case has(text, at, "="):
		p.separator, p.value = '=', gap.skip(text, at+1)
		if p.value > at+1 && startsPair(text, p.value) { // an empty value, as in `a= b=1`
			return p, false
		}
	case has(text, at, ":"):
		p.separator, p.value = ':', gap.skip(text, at+1)
	case blank.at(text, nameEnd) && has(text, wordStart(text, name), "-"):
		p.separator, p.value = ' ', at
	default:
		p.separator, p.value = '>', elementStart(text, name, nameEnd)
	}
	// A + is a space in a query string, and else may begin the value.
	if next := plus.skip(text, max(0, p.value)); opensValue.at(text, next) && p.value > 0 {
		p.value = next
	}
	return p, p.value > 0 && p.value < len(text)
}

// subscriptsEnd passes what may follow a name in a form: user[name][0].
func subscriptsEnd(text []byte, i int) int {
	if has(text, i, "]") {
		i++
	}
	for near := text[:min(len(text), i+lookAround)]; has(near, i, "["); {
		end := nameChar.skip(near, i+1)
		if !has(near, end, "]") {
			break
		}
		i = end + 1
	}
	return i
}

// lookAround bounds how far a guess about the form of the text looks.
const lookAround = 256

// wordStart returns where the longer name begins that the one at i is part of.
func wordStart(text []byte, i int) int {
	for first := i - lookAround; i > first && (nameChar.at(text, i-1) || has(text, i-1, ":")); {
		i--
	}
	return i
}

// elementStart returns where an XML element's content starts, or -1 if the
// name is not that of an opening tag.
func elementStart(text []byte, name, nameEnd int) int {
	if !has(text, nameEnd, ">") && !space.at(text, nameEnd) {
		return -1
	}
	size := bytes.IndexByte(text[nameEnd:min(len(text), nameEnd+lookAround)], '>')
	if !has(text, wordStart(text, name)-1, "<") || size < 0 || text[nameEnd+size-1] == '/' {
		return -1
	}
	return nameEnd + size + 1
}

// startsPair reports whether another name and its separator stand at i.
func startsPair(text []byte, i int) bool {
	text = text[:min(len(text), i+lookAround)]
	if quote.at(text, i) {
		i++
	}
	end := pairName.skip(text, i)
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

var (
	pairName     = classOf(letterChars + digitChars + "_-.[]@")
	stringPrefix = classOf("bur") // as Python prints them
	endsLiteral  = classOf(spaceChars + ",}]\"\\")
	numberChar   = classOf(digitChars + "-.")
	escapeRun    = classOf(`\`)
	endsLine     = classOf("\r\n")
	plus         = classOf("+")
	opensValue   = classOf("\"'\\[{")
	endsSetting  = classOf(";=\r\n")
	blockMark    = classOf("|>+- \t")
	closer       = classOf(")]}>")
)

// appendValue appends the value's span, then those of parts that are secrets
// in their own right.
func (p pair) appendValue(found []span) []span {
	text, start := p.text, p.value
	if stringPrefix.at(text, start) && has(text, start+1, "'") {
		start++
	}
	s := span{start: start}
	isJSON := len(p.nameQuote) > 0 && p.nameQuote[0] == '"' && p.separator == ':'
	switch c := text[start]; {
	case p.separator == '>':
		s.end = elementEnd(text, start, text[p.name:p.nameEnd])
		s.start = min(space.skip(text, start), s.end)
		s.end = s.start + len(bytes.TrimRight(text[s.start:s.end], spaceChars))
		return append(found, s)
	case p.separator == ':' && endsLine.at(text, blockMark.skip(text, start)):
		if lines := p.appendBlock(found); len(lines) > len(found) || endsLine[c] {
			return lines
		}
	case quote.at(text, escapeRun.skip(text, start)) && c == '\\':
		return found // the next layer reads it
	case quote[c]:
		if len(p.nameQuote) == 0 && closesString(text, start) { // as in {"prompt":"password:"}
			return found
		}
		delimiter := text[start : start+1]
		if bytes.HasPrefix(text[start:], p.nameQuote) && len(p.nameQuote) > 1 { // doubled, as in CSV
			delimiter = p.nameQuote
		}
		s.start += len(delimiter)
		s.end, s.exact = quotedEnd(text, s.start, delimiter), string(delimiter) == `"`
		s.opened = s.exact
		return append(found, s)
	case isJSON:
		s.quoteStart, s.quoteEnd = p.nameEnd, p.nameEnd+len(p.nameQuote)
	}
	s.opened = text[start-1] == '='
	at := len(found)
	found = append(found, s)
	end := start
	if c := text[start]; c == '{' || c == '[' || c == '(' {
		found, end = appendNested(found, text, start)
	}
	if isJSON {
		end = endsLiteral.seek(text, end)
	} else {
		found, end = p.appendWords(found, end)
	}
	found[at].end = end
	return found
}

// appendBlock appends the lines below a name that are indented further, as in
// YAML: first all of them, then each alone.
func (p pair) appendBlock(found []span) []span {
	text, at := p.text, len(found)
	before := text[max(0, p.name-lookAround):p.name]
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
		if end = endsLine.seek(text, start); len(found) == at {
			found = append(found, span{start: start})
		}
		found[at].end = end
		found = append(found, span{start: start, end: end})
	}
}

// elementEnd returns where the closing tag starts, or len(text).
func elementEnd(text []byte, i int, name []byte) int {
	for {
		size := bytes.Index(text[i:], []byte("</"))
		if size < 0 {
			return len(text)
		}
		i += size
		tag, _, _ := bytes.Cut(text[i:min(len(text), i+lookAround)], []byte(">"))
		if bytes.HasSuffix(tag, name) {
			return i
		}
		i += len("</")
	}
}

// closesString reports whether the quote at i seems to end a string of JSON.
func closesString(text []byte, i int) bool {
	i = closer.skip(text, i+1)
	return i == len(text) || has(text, i, ",") && has(text, blank.skip(text, i+1), `"`)
}

// quotedEnd returns the index of the closing delimiter, or len(text). One that
// is doubled or stands inside a word was meant as part of the value.
func quotedEnd(text []byte, i int, delimiter []byte) int {
	for ; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if text[i] == delimiter[0] && bytes.HasPrefix(text[i:], delimiter) {
			after := i + len(delimiter)
			switch {
			case bytes.HasPrefix(text[after:], delimiter) && !endsPhrase(text, after):
				i = after + len(delimiter) - 1
			case !alphanumeric.at(text, after):
				return i
			}
		}
	}
	return len(text)
}

// appendNested passes a value in brackets, and appends the strings and numbers inside it.
func appendNested(found []span, text []byte, i int) ([]span, int) {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{', '[', '(':
			depth++
		case '}', ']', ')':
			if depth--; depth == 0 {
				return found, i + 1
			}
		case '"', '\'':
			start := i + 1
			if i = quotedEnd(text, start, text[i:start]); !has(text, i+1, ":") {
				found = append(found, span{start: start, end: i})
			}
		default:
			if end := numberChar.skip(text, i); end > i {
				found, i = append(found, span{start: i, end: end}), end-1
			}
		}
	}
	return found, len(text)
}

// appendWords passes a value without quotes, of which all up to from is read.
// That is one word, but for a header's value and a line of its own.
func (p pair) appendWords(found []span, from int) ([]span, int) {
	text := p.text
	end := wordEnd(text, p.value, from)
	if next := blank.skip(text, end); next > end && isScheme(text[p.value:end]) {
		end = wordEnd(text, next, next)
	}
	if p.separator != ':' {
		if rest := text[end:min(len(text), end+lookAround)]; has(text, p.name-1, ";") && blank.at(rest, 0) {
			// In a connection string, only a semicolon ends it.
			if size := endsSetting.seek(rest, 0); has(rest, size, ";") {
				found, end = append(found, span{start: p.value, end: end}), end+size
			}
		}
		return found, end
	}
	found = append(found, span{start: p.value, end: end})
	// Cookies and digests are lists of pairs.
	for isList := bytes.IndexByte(text[p.value:end], '=') > 0; isList && (has(text, end, ";") || has(text, end, ",")); {
		next := blank.skip(text, end+1)
		if !startsPair(text, next) {
			break
		}
		end = wordEnd(text, next, next)
	}
	before := bytes.TrimRight(text[max(0, p.name-lookAround):p.name], " \t->")
	for ownsLine := len(before) == 0 || endsLine.at(before, len(before)-1); ownsLine; {
		next := blank.skip(text, end)
		if next == end || next == len(text) || endsLine[text[next]] || startsPair(text, next) {
			break
		}
		end = space.seek(text, next)
	}
	return found, end
}

var schemes = bytes.Fields([]byte("bearer basic digest token negotiate ntlm oauth apikey splunk aws4-hmac-sha256 api-key key sharedkey ssws dpop jwt hawk signature bot"))

// isScheme reports whether word names a kind of HTTP credential.
func isScheme(word []byte) bool {
	return slices.ContainsFunc(schemes, func(s []byte) bool { return len(s) == len(word) && bytes.EqualFold(s, word) })
}

// wordEnd returns the end of the unquoted value at start, reading on at i. A
// secret may hold punctuation, which ends it only if what follows looks new.
func wordEnd(text []byte, start, i int) int {
	open := 0 // brackets that the value itself opened
	for ; i < len(text) && !space[text[i]]; i++ {
		switch c := text[i]; c {
		case '&', ',', ';':
			if startsPair(text, i+1) || i > start && c != '&' && (i+1 == len(text) || space[text[i+1]]) {
				return i
			}
		case '(', '[', '{', '<':
			open++
		case ')', ']', '}', '>':
			if open--; open < 0 && i > start && endsPhrase(text, i) {
				return i
			}
		case '\\':
			const ampersand = "u0026"
			next := escapeRun.skip(text, i)
			if quote.at(text, next) && endsPhrase(text, next) || has(text, next, ampersand) && startsPair(text, next+len(ampersand)) {
				return i
			}
			i = next - 1
		case '"', '\'':
			if i > start && (text[i-1] == '=' || text[i-1] == '(') && !endsPhrase(text, i) { // a quoted part, as in realm="a b" and Some("a b")
				i = quotedEnd(text, i+1, text[i:i+1])
			} else if endsPhrase(text, i) {
				return i
			}
		}
	}
	return min(i, len(text))
}

var trailing = classOf(`)]}>"'\,;.`)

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
