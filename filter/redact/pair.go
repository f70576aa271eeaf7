package redact

import (
	"bytes"
)

// A pair is a name, a separator and a value in decoded text. This file finds the
// names and reads the separators, and extent.go finds where the values end.
type pair struct {
	*layer
	sense              sense
	name, nameEnd      int
	nameQuote          []byte // what closes the name, if it is quoted
	link               link
	operator           byte // = or :, where link is assigned
	operatorEnd, value int
	// width is how many bytes the separator was written with. A character that was
	// escaped more than that belongs to the value.
	width int
}

// A link is the kind of separator between a name and its value.
type link uint8

const (
	unlinked link = iota
	assigned      // name=v, name: v, "name" => v, name("v"), ("name", "v")
	element       // <name>v</name>
	flag          // --name v
	adjacent      // name v, name is v, name for bob: v
)

// lookAround bounds how far a guess about the form of the text looks, which
// keeps time linear.
const lookAround = 256

var (
	afterName  = classOf("=:\"'` \t\r\n[](),<>+-\xef")
	opensName  = classOf("\"'[<")
	nameJoiner = classOf(" []/:")
)

// findPairs appends the spans of the values that follow the rule's names in l.
// It passes over the names for which wanted, if it is given, is false.
func (w *Worker) findPairs(found []span, l *layer, wanted func(text []byte, name int) bool) []span {
	const mostWords = 4
	text, search := l.text, w.names.search
	var parents uint64
	seen, hiddenTo := 0, 0
	for at := search.next(text, 0); at >= 0; at = search.next(text, at) {
		start, end := nameAround(text, at, seen)
		at = max(end, at+1)
		// The sample may have fallen in an early word of a name such as "date of birth".
		for words := 1; ; words++ {
			if end > seen && (wanted == nil || wanted(text, start)) {
				p := pair{layer: l, name: start, nameEnd: start + len(bytes.TrimRight(text[start:end], ".-"))}
				if p.sense = w.senseAt(text, p.name, p.nameEnd, &parents); p.sense != harmless {
					found, hiddenTo = w.appendPair(found, p, hiddenTo)
				}
			}
			seen = max(seen, end)
			next := nameJoiner.skip(text[:min(len(text), end+2)], end)
			if !w.names.spaced || words == mostWords || next == end || next == len(text) || !alphanumeric[text[next]] && text[next] < 0x80 {
				break
			}
			start, end = nameAround(text, next, next)
		}
	}
	return found
}

// senseAt returns what the name at text[start:end] says, with the words before it.
func (w *Worker) senseAt(text []byte, start, end int, parents *uint64) sense {
	const reach = 32
	if !afterName.at(text, end) {
		return harmless
	}
	from := start
	for w.names.spaced && from > max(0, start-reach) {
		c := text[from-1]
		if !nameChar[c] && c < 0x80 && (!nameJoiner[c] || nameJoiner[text[from]] && c != ']') {
			break
		}
		from--
	}
	if from == start && has(text, start-1, "#") || has(text, from-1, "@") {
		from--
	}
	f := &w.name
	f.truncate(0)
	f.add(text[from:end])
	return w.names.senseInText(f, max(0, len(f.text)-(end-start)), opensName.at(text, start-1), parents)
}

// appendPair appends the value that belongs to p's name, if it is a secret and
// does not start before hiddenTo. It returns how far the text is hidden then.
func (w *Worker) appendPair(found []span, p pair, hiddenTo int) ([]span, int) {
	if p.nameEnd < hiddenTo-lookAround {
		return found, hiddenTo
	}
	if p.readSeparator(); p.link == unlinked || p.link == adjacent {
		p.followLabel()
	}
	if p.link == unlinked || p.value >= len(p.text) || p.value < hiddenTo {
		return found, hiddenTo
	}
	p.width = p.widthAt(p.operatorEnd - 1)
	start, end := p.glimpse()
	if w.isReplacement(p.text, start, end) && end > start || !p.isSecret(start, end) {
		return found, hiddenTo
	}
	had := len(found)
	if found = p.appendValue(found); len(found) > had {
		hiddenTo = max(hiddenTo, found[had].end)
	}
	return found, hiddenTo
}

var (
	plus       = classOf("+")
	opensValue = classOf("\"'[{")
	operators  = []string{"=>", ":=", "=== ", "== ", "->", "：", "=", ":"}
)

// operatorAt returns the size of the operator at i, or 0.
func operatorAt(text []byte, i int) int {
	if has(text, i, "::") && !space.at(text, i+2) || has(text, i, "://") {
		return 0
	}
	for _, operator := range operators {
		if has(text, i, operator) {
			return len(operator)
		}
	}
	return 0
}

// readSeparator reads what stands between the name and its value.
func (p *pair) readSeparator() {
	text := p.text[:min(len(p.text), p.nameEnd+lookAround)]
	i := quote.skip(text, p.nameEnd)
	p.nameQuote, p.link, p.operator = text[p.nameEnd:i], unlinked, 0
	gap := blank
	if len(p.nameQuote) > 0 {
		gap = space
	}
	i = subscriptsEnd(text, i)
	at := gap.skip(p.text, plus.skip(text, i))
	next := space.skip(text, at+1)
	p.operatorEnd = at
	isFlag := has(text, p.name, "-") && !alphanumeric.at(text, p.name-1)
	switch size := operatorAt(p.text, at); {
	case size > 0:
		p.link, p.operator, p.value = assigned, '=', gap.skip(p.text, at+size)
		p.operatorEnd = at + size
		if p.text[at+size-1] == ':' || size == len("：") && p.text[at] != '=' {
			p.operator = ':'
		}
		// An empty value, as in `a= b=1`.
		if at == i && has(text, at, "= ") && (startsPair(text, p.value) || connectives(wordAt(text, p.value))) {
			p.link = unlinked
		}
	case p.readElement():
	case len(p.nameQuote) > 0 && has(text, at, ",") && quote.at(text, stringPrefixEnd(text, next)):
		if p.link, p.value = adjacent, next; isFlag || p.startsTuple() {
			p.link = assigned
		}
	case len(p.nameQuote) > 0 && has(text, at, ";s:"): // PHP's serialize
		p.link, p.value = assigned, digit.skip(text, at+len(";s:"))+1
	case at == p.nameEnd && has(text, at, "(") && quote.at(text, at+1) && p.sense >= password:
		p.link, p.value = assigned, at+1
	case at > i && isFlag && !has(text, at, "--"):
		p.link, p.value = flag, at
	case at > i && at < len(text):
		p.link, p.value = adjacent, phraseEnd(text, at)
	}
	// A + is a space in a query string, and else may begin the value.
	if next := plus.skip(text, p.value); opensValue.at(text, next) {
		p.value = next
	}
}

// startsTuple reports whether the quoted name is the first of a pair in brackets,
// and not of a list of names.
func (p *pair) startsTuple() bool {
	before := bytes.TrimRight(p.before(), "\"'b ")
	last := len(before) - 1
	end := quotedEnd(p.near(p.value), stringPrefixEnd(p.text, p.value))
	isInner := has(before, last, "[") && (has(before, last-1, "[") || bytes.HasSuffix(bytes.TrimRight(before[:last], " "), []byte("],")))
	return (has(before, last, "(") || has(before, last, "{") || isInner) && (closer.at(p.text, end+1) || end >= p.value+lookAround)
}

// subscriptsEnd passes what may follow a name in a form: user[name][0].
func subscriptsEnd(text []byte, i int) int {
	if has(text, i, "]") {
		i++
	}
	for has(text, i, "[") {
		end := nameChar.skip(text, i+1)
		if !has(text, end, "]") {
			break
		}
		i = end + 1
	}
	return i
}

var (
	opensPhrase = wordSet(`for of is was has been set reset changed updated used entered generated with now`)
	endsInValue = wordSet(`is was =`)
	leadsToTo   = wordSet(`set reset changed updated`)
)

func wordAt(text []byte, i int) []byte {
	return text[min(i, len(text)):space.seek(text, min(i, len(text)))]
}

// phraseEnd passes the words at i that lead from a name to its value, such as
// "for bob is" and "was set to". It returns i if they lead to none.
func phraseEnd(text []byte, i int) int {
	const mostWords = 7
	if has(text, i, "| ") || has(text, i, "- ") { // a table
		return blank.skip(text, i+1)
	}
	end, last := i, []byte(nil)
	for n, at := 0, i; n < mostWords && opensPhrase(bytes.TrimSuffix(wordAt(text, i), []byte(":"))); n++ {
		word := wordAt(text, at)
		if len(word) == 0 || end > i && !opensPhrase(word) && !has(word, 0, "to") {
			break
		}
		at = blank.skip(text, at+len(word))
		if endsInValue(word) || word[len(word)-1] == ':' || string(word) == "to" && leadsToTo(last) || string(word) == "now" {
			end = at
		}
		last = word
	}
	return end
}

// readElement reports whether the name is that of an opening XML tag, and if so
// moves to the element's content.
func (p *pair) readElement() bool {
	tag := p.before()
	for len(tag) > 0 && (nameChar[tag[len(tag)-1]] || tag[len(tag)-1] == ':') { // a namespace
		tag = tag[:len(tag)-1]
	}
	rest := p.near(p.nameEnd)[p.nameEnd:]
	if !has(tag, len(tag)-1, "<") || !has(rest, 0, ">") && !space.at(rest, 0) {
		return false
	}
	size := bytes.IndexByte(rest, '>')
	if size < 0 || has(rest, size-1, "/") {
		return false
	}
	p.link, p.value = element, p.nameEnd+size+1
	return true
}

// before returns the text just before the name.
func (p *pair) before() []byte { return p.text[max(0, p.name-lookAround):p.name] }

// near returns the text up to a little past i.
func (p *pair) near(i int) []byte { return p.text[:min(len(p.text), i+lookAround)] }

// inQuery reports whether the name is a parameter of a URL or a form.
func (p *pair) inQuery() bool {
	before := pairName.trimEnd(p.before())
	return (has(before, len(before)-1, "?") || has(before, len(before)-1, "&")) && !has(before, len(before)-2, " ")
}

// inSentence reports whether a word and a space stand before the name.
func (p *pair) inSentence() bool { return has(p.text, p.name-1, " ") && lowerCase.at(p.text, p.name-2) }

// isSecret judges the value by the name's sense and by its start, text[start:end].
func (p *pair) isSecret(start, end int) bool {
	text := p.near(p.value)
	value, quoted := text[start:end], start > p.value && quote[text[start-1]]
	if p.link == adjacent {
		if !quoted {
			value = bytes.TrimRight(bytes.TrimLeft(value, "[(<"), ".,:;)]>")
		}
		direct := blank.skip(text, p.nameEnd) == p.value || has(text, p.value-2, "= ") || has(text, p.value-3, "is ") || has(text, p.value-3, "to ")
		return p.sense.suggests(value) && (quoted || !startsPair(text, start)) || quoted && direct && p.sense >= password && password.covers(value)
	}
	// The words that follow tell a report from a secret.
	phrase, isProse := value, p.operator == ':' && len(p.nameQuote) == 0 && !quoted
	if !quoted && p.link != element && (isWord(value) || digit.at(value, 0) || has(value, 0, "+") || has(value, 0, "(")) && blank.at(text, end) {
		phrase = text[start:endsLine.seek(text, end)]
	}
	switch {
	case p.sense == always:
		return !isProse || !p.inSentence() || !statusWords(value) || len(phrase) == len(value)
	case p.link == element:
		return p.sense.covers(value) && (!space.at(text, p.value) || bytes.Contains(text[p.value:], []byte("</")))
	case p.opensBlock():
		return p.sense >= token
	case isPlaceholder(value), p.link == flag && connectives(value), isWorkingDirectory(text[p.name:p.nameEnd], value):
		return false
	case isProse && (pathMark.at(text, p.name-1) || has(text, p.nameEnd, "[")): // a path, an ARN, or a program and its process id
		return min(p.sense, token).suggests(value)
	case isProse && p.inSentence() && p.sense < password && !isScheme(value) && (isWord(value) || p.sense == token && isSlug(value)):
		return false
	case isProse && p.inSentence() && has(value, len(value)-1, ":") && isSlug(value): // a chain of errors
		return false
	}
	if !quoted && p.sense != phoneNumber && !isScheme(value) && !isProse {
		phrase = value
	}
	return p.sense.covers(phrase)
}

var pathMark = classOf("/:(")

// isWorkingDirectory reports whether the pair is the shell's PWD, and no password.
func isWorkingDirectory(name, value []byte) bool {
	return bytes.EqualFold(name, []byte("pwd")) && (isPath(value) || string(value) == "/")
}
