package redact

import "bytes"

// A name may be data itself, with its value in a field beside it:
// {"name":"password","value":"x"}. The first field is called a label here.

var (
	labelWords = wordSet(`name key field header param parameter attribute attr property variable var setting option label type id path column k n`)
	valueWords = wordSet(`value values val v content data`)
)

// lastWordIs reports whether the last word of a name is one of a set.
func lastWordIs(f *folded, set func([]byte) bool) bool {
	return len(f.text) > 0 && set(f.text[f.edgeBefore(len(f.text), wordEdge):])
}

// senseOfLabel returns what a label's text says about the value beside it.
func (w *Worker) senseOfLabel(text []byte) sense {
	const longest, mostSpaces = 128, 2
	if len(text) > longest || bytes.Count(text, []byte(" ")) > mostSpaces {
		return harmless
	}
	w.name.truncate(0)
	w.name.add(text)
	return w.names.senseOfKey(&w.name, 0)
}

var (
	beforeLabel  = classOf("=:>")
	betweenPairs = classOf(spaceChars + "\"',;<>/")
	valueSpelt   = []string{"value", "Value", "VALUE", "val"}
)

// followLabel moves p to the value that belongs to its name, if the text has the
// name as a label or as a column.
func (p *pair) followLabel() {
	text, before := p.near(p.nameEnd), bytes.TrimRight(p.before(), "\"' ")
	after := p.nameEnd + len(p.nameQuote)
	if p.followColumn() || !beforeLabel.at(before, len(before)-1) && !bytes.HasSuffix(before, []byte("name")) && !has(text, p.name-1, "/") {
		return
	}
	switch {
	case len(p.nameQuote) > 0 && has(text, after, ">"): // <property name="password">x</property>
		if size := bytes.IndexByte(text[after:], '<'); size > 1 && has(text, after+size, "</") {
			p.link, p.value, p.nameEnd = element, after+1, p.name
			return
		}
	case len(p.nameQuote) > 0 && (has(text, after, "\r\n\r\n") || has(text, after, "\n\n")): // a part of a multipart form
		p.link, p.value, p.nameQuote = assigned, space.skip(text, after), nil
		return
	}
	if own, isCEF := bytes.CutSuffix(before, []byte("Label=")); isCEF { // cs1Label=password cs1=x
		own = own[len(alphanumeric.trimEnd(own)):]
		if at := blank.skip(text, after); bytes.HasPrefix(text[at:], own) && has(text, at+len(own), "=") {
			p.name, p.nameEnd = at, at+len(own)
			p.readSeparator()
			return
		}
	}
	// The value's own name is one of the next few words, or of those before in the same braces.
	const mostWords = 5
	for n, i := 0, after; n < mostWords; n++ {
		i = betweenPairs.skip(text, i)
		if i >= len(text) || closer[text[i]] {
			break
		}
		end := nameChar.skip(text, i)
		if p.moveToValue(i, end) {
			return
		}
		i = max(end, i+1)
	}
	open := bytes.LastIndexAny(before, "{}<>")
	if at := bytes.LastIndex(before[open+1:], []byte("value")); open >= 0 && at >= 0 && !closer[before[open]] {
		at += max(0, p.name-lookAround) + open + 1
		p.moveToValue(at, at+len("value"))
	}
}

// moveToValue makes p the pair whose name is text[start:end], if that is a value's.
func (p *pair) moveToValue(start, end int) bool {
	for _, spelt := range valueSpelt {
		if bytes.HasSuffix(p.text[start:end], []byte(spelt)) && (spelt != "val" || end-start == len(spelt)) {
			next := pair{layer: p.layer, sense: p.sense, name: start, nameEnd: end}
			next.readSeparator()
			if next.link != unlinked && next.link != adjacent && p.sense > hint {
				*p = next
				return true
			}
		}
	}
	return false
}

var columnChar = classOf(letterChars + digitChars + spaceChars + "_.,\"`[]")

// followColumn moves p to the row of an SQL INSERT that has the name as a column.
func (p *pair) followColumn() bool {
	text := p.near(p.nameEnd)
	end := columnChar.skip(text, p.nameEnd)
	word := space.skip(text, end+1)
	if p.sense < token || !has(text, end, ")") || !bytes.EqualFold(text[word:letter.skip(text, word)], []byte("values")) {
		return false
	}
	row := space.skip(text, word+len("values"))
	if !has(text, row, "(") || bytes.IndexByte(text[row:], '\'') < 0 { // it has only parameters
		return false
	}
	p.link, p.value, p.nameQuote, p.sense = assigned, row, nil, always
	return true
}
