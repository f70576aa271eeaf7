package filter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// This file reads a lookup table from JSON or YAML: either a value or an object for
// each key, or a list of objects in which one member is the key.

func (o lookupOptions) readJSON(data []byte) (*lookupTable, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	at := option.Node{File: string(o.File), Line: 1}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
			at.Line += bytes.Count(data[:bad.Offset], []byte("\n"))
		}
		return nil, at.Errorf("not valid JSON: %v", err)
	}
	table := newLookupTable()
	return table, at.Locate(table.addJSON(data, o))
}

func (t *lookupTable) addJSON(text []byte, o lookupOptions) error {
	b := event.NewBatch()
	defer b.Release()
	whole, ok := b.ParseJSONValue(b.Put(event.String, text))
	if !ok || whole.Kind < event.Object {
		return errors.New("the table must give a value or fields for each key, or be a list of rows")
	}
	if whole.Kind == event.Object {
		for key, value := range event.Members(b.Bytes(whole)) {
			if err := t.add(string(key), t.rowOf(value)); err != nil {
				return err
			}
		}
		return nil
	}
	keyName, number := cmp.Or(o.Column, o.Key.ref().Path()), 0
	for element := range event.Elements(b.Bytes(whole)) {
		number++
		key, rest := cutMember(element, keyName)
		if key == nil {
			return fmt.Errorf("row %d has no `%s`; name the member that holds the keys with `column`", number, keyName)
		}
		if err := t.add(string(key), t.rowOf(rest)); err != nil {
			return fmt.Errorf("row %d: %w", number, err)
		}
	}
	return nil
}

// cutMember returns the text of one member of an object, or nil, and the rest.
func cutMember(object event.Item, name string) (text []byte, rest event.Item) {
	if object.Kind != event.Object {
		return nil, object
	}
	others := []byte{'{'}
	for own, member := range event.Members(object.JSON) {
		if string(own) == name {
			text = member.Text()
		} else {
			others = append(append(append(event.AppendQuoted(others, own), ':'), member.JSON...), ',')
		}
	}
	return text, event.Item{Kind: event.Object, JSON: event.CloseJSON(others, '}')}
}

func (o lookupOptions) readYAML(data []byte) (*lookupTable, error) {
	at, table := option.Node{File: string(o.File), Line: 1}, newLookupTable()
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, at.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 {
		return table, nil
	}
	const mostAliasGrowth = 100
	w := yamlWriter{limit: mostAliasGrowth * len(data)}
	w.write(document.Content[0], 0)
	if len(w.json) > w.limit {
		return nil, at.Errorf("the file's aliases make it more than %d times as large, or never end", mostAliasGrowth)
	}
	return table, at.Locate(table.addJSON(w.json, o))
}

// A yamlWriter makes JSON of YAML. Keys and numbers stay as they are written, so that
// 007 and 1.10 do not change.
type yamlWriter struct {
	json  []byte
	limit int
}

func (w *yamlWriter) write(n *yaml.Node, depth int) {
	if depth > event.MaxDepth {
		w.limit = -1
	}
	switch tag := n.ShortTag(); {
	case len(w.json) > w.limit:
	case n.Kind == yaml.AliasNode:
		w.write(n.Alias, depth+1)
	case n.Kind == yaml.SequenceNode:
		w.json = append(w.json, '[')
		for _, element := range n.Content {
			w.write(element, depth+1)
			w.json = append(w.json, ',')
		}
		w.json = event.CloseJSON(w.json, ']')
	case n.Kind == yaml.MappingNode:
		w.json = append(w.json, '{')
		w.writeMembers(n, depth)
		w.json = event.CloseJSON(w.json, '}')
	case tag == "!!null":
		w.json = append(w.json, "null"...)
	case tag == "!!bool":
		w.json = append(w.json, strings.ToLower(n.Value)...)
	case (tag == "!!int" || tag == "!!float") && event.IsNumber([]byte(n.Value)):
		w.json = append(w.json, n.Value...)
	default:
		w.json = event.AppendQuoted(w.json, []byte(n.Value))
	}
}

func (w *yamlWriter) writeMembers(mapping *yaml.Node, depth int) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" && value.Kind == yaml.AliasNode && value.Alias.Kind == yaml.MappingNode && depth <= event.MaxDepth && len(w.json) <= w.limit {
			w.writeMembers(value.Alias, depth+1)
			continue
		}
		w.json = append(event.AppendQuoted(w.json, []byte(key.Value)), ':')
		w.write(value, depth+1)
		w.json = append(w.json, ',')
	}
}
