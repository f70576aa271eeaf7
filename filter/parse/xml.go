package parse

import (
	"bytes"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
)

// No XML name begins with @ or #, so these never meet one.
var xmlRootField, xmlTextField, xmlRootTextField = []byte("@root"), []byte("#text"), []byte(event.Message.String())

// xmlDocument makes fields of the root element's attributes and children. It
// expands only the standard entities. encoding/xml takes several times as long.
type xmlDocument struct{}

var xmlReaders = sync.Pool{New: func() any { return new(xmlReader) }}

func (xmlDocument) Parse(e event.Event, text event.Value) bool {
	b, x := e.Batch(), xmlReaders.Get().(*xmlReader)
	defer func() { x.rest = nil; xmlReaders.Put(x) }()
	x.rest, x.text = bytes.TrimPrefix(b.Bytes(text), []byte(byteOrderMark)), x.text[:0]
	x.skipMarkup()
	if !x.take("<") {
		return false
	}
	arena, ok := x.appendElement(b.Arena(), x.name(), 1)
	x.skipMarkup()
	return ok && len(x.rest) == 0 && jsonObject{}.Parse(e, b.Commit(event.String, arena))
}

type xmlReader struct {
	rest []byte
	text []byte // that of the open elements, outermost first
}

func (x *xmlReader) take(prefix string) bool {
	found := has(x.rest, 0, prefix)
	if found {
		x.rest = x.rest[len(prefix):]
	}
	return found
}

// between passes a construct that runs from opening to closing, if one is next.
func (x *xmlReader) between(opening, closing string) (inside []byte, found bool) {
	if has(x.rest, 0, opening) {
		var rest []byte
		inside, rest, found = bytes.Cut(x.rest[len(opening):], []byte(closing))
		if found {
			x.rest = rest
		}
	}
	return inside, found
}

func (x *xmlReader) skipBlanks() { x.rest = x.rest[blanks.skip(x.rest, 0):] }

// skipRemark passes a comment or a processing instruction, if one is next.
func (x *xmlReader) skipRemark() bool {
	_, found := x.between("<!--", "-->")
	if !found {
		_, found = x.between("<?", "?>")
	}
	return found
}

// skipMarkup passes what may stand around the root element. A DOCTYPE's own
// declarations are passed one by one, unread.
func (x *xmlReader) skipMarkup() {
	for {
		x.skipBlanks()
		if x.skipRemark() || x.take("]>") {
			continue
		}
		if !has(x.rest, 0, "<!") || capitals.skip(x.rest, 2) == 2 {
			return
		}
		i := 0
		for ; i < len(x.rest) && x.rest[i] != '>' && x.rest[i] != '['; i++ {
			if c := x.rest[i]; c == '"' || c == '\'' {
				i = until(x.rest, i+1, c)
			}
		}
		if i >= len(x.rest) {
			return
		}
		x.rest = x.rest[i+1:]
	}
}

var xmlNameByte = classOf(letterBytes + digitBytes + "_:.-")

// name passes a name, and returns nil if there is none.
func (x *xmlReader) name() []byte {
	end := 0
	for end < len(x.rest) && (xmlNameByte[x.rest[end]] || x.rest[end] >= utf8.RuneSelf) {
		end++
	}
	name := x.rest[:end]
	x.rest = x.rest[end:]
	if end == 0 || digits[name[0]] || name[0] == '.' || name[0] == '-' || !utf8.Valid(name) {
		return nil
	}
	return name
}

// appendElement reads from after an element's name to its end, and appends it
// as JSON: its text, or an object if it has attributes or children.
func (x *xmlReader) appendElement(dst, name []byte, depth int) (_ []byte, ok bool) {
	if name == nil || depth > event.MaxDepth+1 {
		return nil, false
	}
	var members object
	dst = members.open(dst)
	add := func(name, text []byte) { dst = append(event.AppendQuoted(members.member(dst, name), text), ',') }
	textField, start := xmlTextField, len(x.text)
	if depth == 1 {
		add(xmlRootField, name)
		textField = xmlRootTextField
	}
	for x.skipBlanks(); !at(x.rest, 0, '>') && !at(x.rest, 0, '/'); x.skipBlanks() {
		attribute, ok := x.attribute()
		if !ok {
			return nil, false
		}
		add(attribute, x.text[start:])
		x.text = x.text[:start]
	}
	for open := x.take(">"); open || !x.take("/>"); {
		end := until(x.rest, 0, '<')
		if !open || !x.addText(x.rest[:end]) {
			return nil, false
		}
		x.rest = x.rest[end:]
		if x.take("</") {
			closed := x.name()
			x.skipBlanks()
			if !bytes.Equal(closed, name) || !x.take(">") {
				return nil, false
			}
			break
		}
		data, found := x.between("<![CDATA[", "]]>")
		if found {
			x.addLines(data)
		} else if !x.skipRemark() {
			x.take("<")
			child := x.name()
			dst, ok = x.appendElement(members.member(dst, child), child, depth+1)
			if !ok {
				return nil, false
			}
			dst = append(dst, ',')
		}
	}
	text := x.text[start:]
	x.text = x.text[:start]
	if members.count == 0 {
		return event.AppendQuoted(dst[:members.start], text), true
	}
	text = bytes.TrimSpace(text)
	if len(text) > 0 {
		add(textField, text)
	}
	return members.close(dst), true
}

// attribute passes one, and adds its value to x.text.
func (x *xmlReader) attribute() (name []byte, ok bool) {
	name = x.name()
	x.skipBlanks()
	if name == nil || !x.take("=") {
		return nil, false
	}
	x.skipBlanks()
	quote := `"`
	if at(x.rest, 0, '\'') {
		quote = "'"
	}
	value, ok := x.between(quote, quote)
	return name, ok && x.addText(value)
}

var xmlEntities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// addText adds text to x.text with its references expanded.
func (x *xmlReader) addText(text []byte) bool {
	for {
		start := until(text, 0, '&')
		x.addLines(text[:start])
		if start == len(text) {
			return true
		}
		reference, rest, closed := bytes.Cut(text[start+1:], []byte(";"))
		r, known := xmlEntities[string(reference)]
		if number, isNumber := bytes.CutPrefix(reference, []byte("#")); isNumber {
			base := 10
			if at(number, 0, 'x') {
				number, base = number[1:], 16
			}
			n, err := strconv.ParseUint(string(number), base, 21)
			r, known = rune(n), err == nil && n <= utf8.MaxRune
		}
		if !closed || !known {
			return false
		}
		x.text, text = utf8.AppendRune(x.text, r), rest
	}
}

// addLines adds text to x.text with each line end as LF, as XML has it.
func (x *xmlReader) addLines(text []byte) {
	for end := until(text, 0, '\r'); end < len(text); end = until(text, 0, '\r') {
		x.text = append(append(x.text, text[:end]...), '\n')
		text = bytes.TrimPrefix(text[end+1:], []byte("\n"))
	}
	x.text = append(x.text, text...)
}
