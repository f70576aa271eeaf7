package option

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/skidway/skidway/event"
)

// ParseJSON reads a JSON settings file. A null counts as a missing key.
func ParseJSON(file string, data []byte) (*Node, error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	r := jsonReader{file: file, lines: lineStarts(data), dec: json.NewDecoder(bytes.NewReader(data))}
	r.dec.UseNumber()
	root, err := r.value(0)
	if err == nil {
		if _, more := r.dec.Token(); !errors.Is(more, io.EOF) {
			err = errors.New("more follows the first value; put several in a list")
		}
	}
	if errors.Is(err, io.EOF) || err == nil && root == nil {
		err = errors.New("the text ends before a whole value")
	}
	if err != nil {
		return nil, r.here().Errorf("not valid JSON: %v", err)
	}
	return root, nil
}

type jsonReader struct {
	file  string
	lines lines
	dec   *json.Decoder
}

func (r *jsonReader) here() *Node {
	return &Node{File: r.file, Line: r.lines.at(int(r.dec.InputOffset()))}
}

func (r *jsonReader) value(depth int) (*Node, error) {
	if depth > event.MaxDepth {
		return nil, fmt.Errorf("nested more than %d deep", event.MaxDepth)
	}
	token, err := r.dec.Token()
	if err != nil || token == nil {
		return nil, err
	}
	n := r.here()
	switch token.(type) {
	case json.Delim:
		return n, r.container(n, token == json.Delim('{'), depth)
	case json.Number:
		n.Kind = Number
	case bool:
		n.Kind = Bool
	}
	n.Text = fmt.Sprint(token)
	return n, nil
}

func (r *jsonReader) container(n *Node, isTable bool, depth int) error {
	n.Kind = List
	if isTable {
		n.Kind = Table
	}
	for r.dec.More() {
		var key string
		if isTable {
			token, err := r.dec.Token()
			if err != nil {
				return err
			}
			key = fmt.Sprint(token)
			if n.Get(key) != nil {
				return fmt.Errorf("key `%s` is given twice", key)
			} else if len(n.Keys) == MaxKeys {
				return errTooManyKeys
			}
		}
		switch item, err := r.value(depth + 1); {
		case err != nil:
			return err
		case item != nil && isTable:
			n.add(key, item)
		case item != nil:
			n.Items = append(n.Items, item)
		}
	}
	_, err := r.dec.Token()
	return err
}

// AppendJSON appends the value as compact JSON, with keys in the file's order.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch n.Kind {
	case Text:
		return event.AppendQuoted(dst, []byte(n.Text))
	case List:
		dst = append(dst, '[')
		for _, item := range n.Items {
			dst = append(item.AppendJSON(dst), ',')
		}
		return event.CloseJSON(dst, ']')
	case Table:
		dst = append(dst, '{')
		for i, item := range n.Items {
			dst = append(item.AppendJSON(append(event.AppendQuoted(dst, []byte(n.Keys[i])), ':')), ',')
		}
		return event.CloseJSON(dst, '}')
	}
	return append(dst, n.Text...)
}

// A Constant is a field that a setting adds to events.
type Constant struct {
	Name event.Name
	Kind event.Kind
	Data []byte
}

// Constants is a table of constant fields, in the file's order.
type Constants []Constant

// UnmarshalOption reads the table.
func (c *Constants) UnmarshalOption(n *Node) error {
	if n.Kind != Table {
		return errors.New(`must be a table, such as { env = "prod" }`)
	}
	kinds := [...]event.Kind{Text: event.String, Number: event.Number, Bool: event.Bool, List: event.Array, Table: event.Object}
	for i, item := range n.Items {
		data := []byte(item.Text)
		if item.Kind >= List {
			data = item.AppendJSON(nil)
		}
		*c = append(*c, Constant{event.NameOf(n.Keys[i]), kinds[item.Kind], data})
	}
	return nil
}
