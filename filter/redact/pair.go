package redact

import "bytes"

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
	nearby        // name, and a few words on something that looks like a password
	adjacent      // name v, name is v, name for bob: v
)

// lookAround bounds how far a guess about the form of the text looks, which
// keeps time linear.
const lookAround = 256

var (
	afterName  = classOf("?=:\"'` \t\r\n[](),<>+-./\xef")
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
				p.sense = w.senseAt(text, p.name, p.nameEnd, &parents)
				if p.sense != harmless {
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
	key := max(0, len(f.text)-(end-start))
	if has(text, start-1, " ") && from < start { // it may only qualify the word before, as in "Key 1"
		key = 0
	}
	return w.names.senseInText(f, key, opensName.at(text, start-1), parents)
}

// appendPair appends the value that belongs to p's name, if it is a secret and
// does not start before hiddenTo. It returns how far the text is hidden then.
func (w *Worker) appendPair(found []span, p pair, hiddenTo int) ([]span, int) {
	if p.nameEnd < hiddenTo-lookAround {
		return found, hiddenTo
	}
	p.readSeparator()
	if p.link == unlinked || p.link == adjacent {
		p.followLabel()
	}
	if !w.hasSecret(&p) && (!p.findNearby() || !w.hasSecret(&p)) || p.value < hiddenTo {
		return found, hiddenTo
	}
	had := len(found)
	found = p.appendValue(found)
	if len(found) > had {
		hiddenTo = max(hiddenTo, found[had].end)
	}
	return found, hiddenTo
}

// hasSecret reports whether p has a value that is a secret, and is not hidden yet.
func (w *Worker) hasSecret(p *pair) bool {
	if p.link == unlinked || p.value >= len(p.text) {
		return false
	}
	p.width = p.widthAt(p.operatorEnd - 1)
	start, end := p.glimpse()
	if end > start && w.isReplacement(p.text, start, end) {
		p.sense = harmless
		return false
	}
	return p.link == nearby || p.isSecret(start, end)
}

var (
	plus       = classOf("+")
	dots       = classOf(".")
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
	text := p.near(p.nameEnd)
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
		if pid := digit.skip(text, p.nameEnd+1); has(text, p.nameEnd, "[") && pid > p.nameEnd+2 && p.operator == ':' { // passwd[3021]:
			p.link, p.sense = unlinked, harmless
		}
		// An empty value, as in `a= b=1`.
		if at == i && has(text, at, "= ") && (startsPair(text, p.value) || connectives(wordAt(text, p.value))) {
			p.link = unlinked
		}
	case has(text, at, "..."):
		p.link, p.value = flag, blank.skip(text, dots.skip(text, at))
	case p.readElement():
	case len(p.nameQuote) > 0 && has(text, at, ",") && quote.at(text, stringPrefixEnd(text, next)):
		p.link, p.value = adjacent, next
		if isFlag || p.startsTuple() {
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
		if len(word) == 0 || end > i && !opensPhrase(word) && !has(word, 0, "to") && string(last) != "for" {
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

var tagChar = classOf(letterChars + digitChars + "_-.:") // the colon ends a namespace

// readElement reports whether the name is that of an opening XML tag, and if so
// moves to the element's content.
func (p *pair) readElement() bool {
	tag := tagChar.trimEnd(p.before())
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
		direct := p.operatorEnd == p.value || has(text, p.value-2, "= ") || has(text, p.value-3, "is ") || has(text, p.value-3, "to ")
		if !quoted && p.announcesWord(value, end) {
			return p.sense.covers(value)
		}
		return p.sense.suggests(value) && (quoted || !startsPair(text, start)) || quoted && direct && p.sense >= password && password.covers(value)
	}
	// The words that follow tell a report from a secret.
	phrase, isProse := value, p.operator == ':' && len(p.nameQuote) == 0 && !quoted
	if !quoted && p.link != element && (isWord(value) || digit.at(value, 0) || has(value, 0, "+") || has(value, 0, "(")) && blank.at(text, end) {
		phrase = text[start:endsLine.seek(text, end)]
	}
	switch {
	case p.sense == always:
		return (quoted || !isParameter(value)) && (!isProse || !p.inSentence() || !statusWords(value) || len(phrase) == len(value))
	case p.link == element:
		return p.sense.covers(value) && (!space.at(text, p.value) || bytes.Contains(text[p.value:], []byte("</")))
	case p.opensBlock():
		return p.sense >= token
	case has(text, start, "(") && (has(text, end, " (") || has(text, end, ` "`)): // a type, and then the value
		return p.sense >= token
	case p.sense == token && isSymbol(text[p.name:p.nameEnd], value):
		return false
	case !quoted && (bytes.Equal(value, text[p.name:p.nameEnd]) && bytes.IndexByte(p.before(), '(') > 0 || isCode(text[p.name:p.nameEnd]) && isWord(value)): // a call in source code: f(password=password)
		return false
	case isPlaceholder(value), p.link == flag && connectives(value), isWorkingDirectory(text[p.name:p.nameEnd], value):
		return false
	case len(p.nameQuote) > 0 && !quoted && p.operator == ':' && has(text, p.name-1, "/"): // what went wrong with a file
		return false
	case isProse && isWord(value) && isSentence(phrase) && bytes.Contains(bytes.ToLower(phrase), bytes.ToLower(text[p.name:p.nameEnd])):
		return false
	case isProse && pathMark.at(text, p.name-1): // a path or an ARN
		return min(p.sense, token).suggests(value)
	case isProse && p.inSentence() && p.sense < password && !isScheme(value) && (isWord(value) || p.sense == token && isSlug(value)):
		return false
	case isProse && p.sense < password && isSentence(phrase):
		return false
	case isProse && p.inSentence() && has(value, len(value)-1, ":") && isSlug(value): // a chain of errors
		return false
	}
	if !quoted && p.sense != phoneNumber && p.sense != password && !isScheme(value) && !isProse {
		phrase = value
	}
	return p.sense.covers(phrase)
}

// announcesWord reports whether even a plain word, which ends at end, is the
// value of a name that has no operator.
func (p *pair) announcesWord(word []byte, end int) bool {
	text, name := p.text, p.text[p.name:p.nameEnd]
	if p.sense < token || p.sense == always || !lowerCase.at(word, 0) || len(word) < 4 || continuesSentence(word) || qualityWords(word) || bytes.HasSuffix(word, []byte("ing")) {
		return false
	}
	isLast := end == len(text) || endsLine[text[end]]
	before := bytes.TrimRight(p.before(), " ")
	before = bytes.TrimRight(before[:max(0, bytes.LastIndexByte(before, ' '))], " ")
	switch gap := text[p.nameEnd:p.value]; {
	case string(gap) == " is ":
		return isLast && p.sense == password
	case blank.skip(gap, 0) < len(gap):
		return false
	case p.sense == password && accountWords(before[len(letter.trimEnd(before)):]) && has(text, p.name-1, " "): // login ann password x
		return isLast && !has(text, p.name-2, ":") && !bytes.HasSuffix(word, []byte("s")) && !aboutPasswords(word)
	}
	// ENV DB_PASSWORD x, and the row of a table.
	return isLast && (bytes.IndexByte(name, '_') > 0 && count(name, lowerCase) == 0 || p.value-p.nameEnd > 1 || text[p.nameEnd] == '\t')
}

var (
	accountWords   = wordSet(`login user username`)
	aboutPasswords = wordSet(`reset change update check expiry expiration rotation recovery policy history prompt login hash verification validation`)
)

// isParameter reports whether value is the parameter of a prepared statement.
func isParameter(value []byte) bool {
	return string(value) == "?" || string(value) == "%s" || has(value, 0, "$") && len(value) <= len("$99") && len(value) > 1 && digit.skip(value, 1) == len(value)
}

// isSentence reports whether text starts with plain words, one of which joins them.
func isSentence(text []byte) bool {
	for i := 0; i < len(text); i = blank.skip(text, i) {
		word := wordAt(text, i)
		if !isWord(trailing.trimEnd(word)) {
			break
		}
		i += len(word)
		if i > len(word) && connectives(word) {
			return true
		}
	}
	return false
}

var (
	betweenNear = classOf(spaceChars + "\"'`,()[]{}<>")
	// namesSomethingElse come before a user, a host or an id.
	namesSomethingElse = wordSet(`for user username account from on at in of id host server client request session name named version class via as
		commit hash sha digest checksum fingerprint trace job reference ref`)
)

// findNearby moves p to the first of the next few words that looks like a
// password. That is how most statements and calls give one: LOGIN "ann" "x",
// secret 0 x, connect(host, user, x).
func (p *pair) findNearby() bool {
	const mostWords = 6
	text, i := p.near(p.nameEnd), p.nameEnd
	if p.sense == always || p.sense == harmless || p.sense == phoneNumber || p.link == assigned && p.sense != hint || p.link == element {
		return false
	}
	if equals := nameChar.skip(text, i+1); has(text, i, "?") && has(text, equals, "=") { // as in /verify?t=x
		p.link, p.value, p.operatorEnd = nearby, equals+1, equals+1
		return isGenerated(text[equals+1:issuedChar.skip(text, equals+1)]) && resetWords(text[p.name:i])
	}
	if has(text, i, "/") { // as in /reset-password/x
		p.link, p.value, p.operatorEnd = nearby, i+1, i+1
		return isRandom(text[i+1:issuedChar.skip(text, i+1)]) && (p.sense >= token || bytes.Contains(p.before(), []byte("/")) && resetWords(text[p.name:i]))
	}
	var last []byte
	for n := 0; n < mostWords && p.sense != generated; n++ {
		start := betweenNear.skip(text, i)
		if start == len(text) || n == 0 && start == i && !has(text, i, "->") && !has(text, i, ":") || bytes.ContainsAny(text[i:start], "\r\n") {
			break
		}
		i = betweenNear.seek(text, start)
		word := bytes.TrimRight(text[start:i], ".;:")
		if user, rest, joined := bytes.Cut(word, []byte(":")); joined && p.sense >= token && isWord(user) && !namesSomethingElse(user) && looksLikePassword(rest) {
			start, word = start+len(user)+1, rest
		}
		isAnnounced := p.sense >= token && has(last, len(last)-1, ":") && i == len(p.text) && isGenerated(word)
		isOwn := !namesSomethingElse(bytes.TrimSuffix(last, []byte(":"))) && !has(last, len(last)-1, "=") && (n > 0 || p.sense > hint || isRandom(word))
		// Further on in a sentence, and after a hint, such a word is more often the name of something.
		inSentence := n >= 2 && isWord(last) && lowerCase[last[0]] && !leadsToValue(last)
		isSet := (p.sense > hint || i == len(p.text)) && !inSentence || quote[text[start-1]] || hasSign(word)
		if isOwn && !startsPair(text, start) && (isAnnounced || isSet && looksLikePassword(word)) {
			p.link, p.value, p.operator, p.nameQuote = nearby, start, 0, nil
			if quote[text[start-1]] {
				p.value--
			}
			p.operatorEnd = p.value
			return true
		}
		last = text[start:i]
	}
	return false
}

var leadsToValue = wordSet(`is was to by now ascii-text plain`)

var resetWords = wordSet(`reset invite magic-link verify`)

// isSymbol reports whether the pair is a parser's token or a currency's: token=EOF.
func isSymbol(name, value []byte) bool {
	return bytes.EqualFold(digit.trimEnd(name), []byte("token")) && len(value) >= 3 && len(value) <= 5 && upperCase.skip(value, 0) == len(value)
}

var pathMark = classOf("/:(")

// isWorkingDirectory reports whether the pair is the shell's PWD, and no password.
func isWorkingDirectory(name, value []byte) bool {
	return bytes.EqualFold(name, []byte("pwd")) && (isPath(value) || string(value) == "/")
}
