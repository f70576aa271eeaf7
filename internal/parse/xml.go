package parse

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"

	"github.com/skidway/skidway/event"
)

// No XML name begins with @ or #, so these never meet one.
const (
	xmlRootField = "@root"
	xmlTextField = "#text"
)

// xmlDocument makes fields of the root element's attributes and children.
// encoding/xml expands only the standard entities, and fetches nothing.
type xmlDocument struct{}

func (xmlDocument) Parse(e event.Event, text event.Value) bool {
	b := e.Batch()
	document := bytes.TrimSpace(bytes.TrimPrefix(b.Bytes(text), []byte(byteOrderMark)))
	if !at(document, 0, '<') || !at(document, len(document)-1, '>') {
		return false
	}
	d := xml.NewDecoder(bytes.NewReader(document))
	// Whatever a declaration says, the input has already decoded the text.
	d.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	var arena []byte
	for {
		token, err := d.RawToken()
		if err != nil {
			return errors.Is(err, io.EOF) && arena != nil && e.ParseJSON(b.Commit(event.String, arena))
		}
		ok := true
		switch token := token.(type) {
		case xml.StartElement:
			if ok = arena == nil; ok {
				arena, ok = appendElement(b.Arena(), d, token, 1)
			}
		case xml.EndElement:
			ok = false
		case xml.CharData:
			ok = len(bytes.TrimSpace(token)) == 0
		}
		if !ok {
			return false
		}
	}
}

// appendElement reads up to the end of an element and appends it as JSON: its
// text, or an object if it has attributes or children.
func appendElement(dst []byte, d *xml.Decoder, start xml.StartElement, depth int) ([]byte, bool) {
	if depth > event.MaxDepth+1 {
		return nil, false
	}
	var members object
	dst = members.open(dst)
	add := func(name string, text []byte) {
		dst = append(event.AppendQuoted(members.member(dst, []byte(name)), text), ',')
	}
	textField := xmlTextField
	if depth == 1 {
		add(xmlRootField, []byte(xmlName(start.Name)))
		textField = event.Message.String()
	}
	for _, attribute := range start.Attr {
		add(xmlName(attribute.Name), []byte(attribute.Value))
	}
	var text []byte
	for {
		token, err := d.RawToken()
		if err != nil {
			return nil, false
		}
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			var ok bool
			if dst, ok = appendElement(members.member(dst, []byte(xmlName(token.Name))), d, token, depth+1); !ok {
				return nil, false
			}
			dst = append(dst, ',')
		case xml.EndElement:
			if members.count == 0 {
				return event.AppendQuoted(dst[:members.start], text), token.Name == start.Name
			}
			if text = bytes.TrimSpace(text); len(text) > 0 {
				add(textField, text)
			}
			return members.close(dst), token.Name == start.Name
		}
	}
}

func xmlName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}
