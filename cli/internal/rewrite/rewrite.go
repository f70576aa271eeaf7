// Package rewrite changes a pipeline's rules in the text of a file, and leaves
// every other byte as it was. A rule's comments, which are those inside it,
// beside it and directly above it, go where the rule goes.
package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
)

// New is the Origin of a rule that the file does not have yet.
const New = -1

// An Item is one rule of the wanted list.
type Item struct {
	// Origin is the rule's place, from 0, in the list that the file has now.
	Origin int
	Value  *option.Node
}

var errLayout = errors.New("these rules are laid out in a way that cannot be rewritten safely; edit the file by hand")

// Topology returns a topology file's text with these rules in one pipeline.
func Topology(data []byte, pipeline string, rules []Item) ([]byte, error) {
	root, err := option.ParseTOML("", data)
	if err != nil {
		return nil, err
	}
	table := root.Get("pipelines").Get(pipeline)
	if table == nil || table.Kind != option.Table {
		return nil, fmt.Errorf("there is no pipeline `%s`", pipeline)
	}
	old := table.Get("rules").AsList()
	result, err := change(data, old, rules, false, func(e editor, text string) string {
		return e.pipeline(text, []string{"pipelines", pipeline}, table, rules)
	})
	if err != nil {
		return nil, err
	}
	after, err := option.ParseTOML("", result)
	if problem, ok := errors.AsType[option.Problem](err); ok {
		return nil, fmt.Errorf("the result would be %s", problem.Text)
	}
	written := after.Get("pipelines").Get(pipeline)
	if written == nil || !same(written.Get("rules").AsList(), rules) {
		return nil, errLayout
	}
	*table, *written = *Without(table, "rules"), *Without(written, "rules")
	if !equal(root, after) {
		return nil, errLayout
	}
	return result, nil
}

// RulesFile returns a JSON rules file's text with these rules.
func RulesFile(data []byte, rules []Item) ([]byte, error) {
	root, err := option.ParseJSON("", data)
	if err != nil {
		return nil, err
	}
	result, err := change(data, root.AsList(), rules, true, func(e editor, text string) string {
		body := strings.TrimSpace(text)
		return strings.Replace(text, body, e.rules(body, "", root.AsList(), rules), 1)
	})
	if err != nil {
		return nil, err
	}
	if after, err := option.ParseJSON("", result); err != nil || !same(after.AsList(), rules) {
		return nil, errLayout
	}
	return result, nil
}

// change calls edit with text that has no byte order mark and ends its last line.
func change(data []byte, old []*option.Node, rules []Item, isJSON bool, edit func(editor, string) string) ([]byte, error) {
	taken := make([]bool, len(old))
	for _, rule := range rules {
		if rule.Value.Kind != option.Table {
			return nil, errors.New("a rule must be a table")
		} else if rule.Origin == New {
			continue
		} else if rule.Origin < 0 || rule.Origin >= len(old) || taken[rule.Origin] {
			return nil, fmt.Errorf("the file has no rule %d, or it is listed twice", rule.Origin+1)
		}
		taken[rule.Origin] = true
	}
	if inPlace(old, rules) && same(old, rules) {
		return data, nil
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	mark := string(data[:len(data)-len(text)])
	e := editor{json: isJSON, newline: "\n"}
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	if strings.HasSuffix(text, "\n") {
		return []byte(mark + edit(e, text)), nil
	}
	return []byte(mark + strings.TrimSuffix(edit(e, text+e.newline), e.newline)), nil
}

// An editor edits text in one file's language and line ending. What it cannot
// make sense of it leaves alone, for the callers above to notice.
type editor struct {
	json    bool
	newline string
}

// Without returns a copy of table that lacks some keys.
func Without(table *option.Node, keys ...string) *option.Node {
	rest := &option.Node{File: table.File, Line: table.Line, Kind: option.Table}
	for i, key := range table.Keys {
		if !slices.Contains(keys, key) {
			rest.Keys, rest.Items = append(rest.Keys, key), append(rest.Items, table.Items[i])
		}
	}
	return rest
}

// equal ignores the order of keys. A nil value equals only another.
func equal(a, b *option.Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Kind != b.Kind:
		return false
	case a.Kind == option.Table:
		return len(changedKeys(a, b)) == 0
	case a.Kind == option.List:
		return slices.EqualFunc(a.Items, b.Items, equal)
	}
	return a.Text == b.Text
}

func changedKeys(old, wanted *option.Node) (keys []string) {
	for i, key := range wanted.Keys {
		if !equal(old.Get(key), wanted.Items[i]) {
			keys = append(keys, key)
		}
	}
	return append(keys, Without(old, wanted.Keys...).Keys...)
}

func same(values []*option.Node, items []Item) bool {
	return slices.EqualFunc(values, items, func(value *option.Node, item Item) bool { return equal(value, item.Value) })
}

// inPlace reports whether nothing is added, removed or moved.
func inPlace(old []*option.Node, items []Item) bool {
	for i, item := range items {
		if item.Origin != i {
			return false
		}
	}
	return len(old) == len(items)
}

// AddPipeline returns a topology file's text with a new pipeline of these rules
// as the last step of a route.
func AddPipeline(data []byte, route, pipeline string, rules []Item) ([]byte, error) {
	old, err := option.ParseTOML("", data)
	if err != nil {
		return nil, err
	}
	wanted, _ := option.ParseTOML("", data) // it has just been parsed
	routePath := []string{"routes", route, "path"}
	path := valueAt(wanted, routePath)
	if path == nil || !strings.Contains(path.Text, "=>") || len(rules) == 0 {
		return nil, fmt.Errorf("a new pipeline needs a rule, and a `=>` in the path of route `%s`", route)
	}
	last := strings.LastIndex(path.Text, "=>")
	path.Text = path.Text[:last] + "=> " + pipeline + " " + path.Text[last:]

	list := &option.Node{Kind: option.List}
	for _, rule := range rules {
		list.Items = append(list.Items, rule.Value)
	}
	if wanted.Get("pipelines") == nil {
		addMember(wanted, "pipelines", &option.Node{Kind: option.Table})
	}
	addMember(wanted.Get("pipelines"), pipeline, &option.Node{Kind: option.Table, Keys: []string{"rules"}, Items: []*option.Node{list}})

	result, err := change(data, nil, rules, false, func(e editor, text string) string {
		text, _ = e.patchAround(text, routePath, old, wanted)
		text, inBraces := e.patchAround(text, []string{"pipelines"}, old, wanted)
		for i := 0; !inBraces && i < len(rules); i++ {
			text += e.newline + e.block([]string{"pipelines", pipeline, "rules"}, "", rules[i].Value)
		}
		return text
	})
	if err != nil {
		return nil, err
	}
	after, err := option.ParseTOML("", result)
	if err != nil || !equal(after, wanted) {
		return nil, errLayout
	}
	return result, nil
}

// patchAround edits the statement whose value is, or holds, what path leads to.
// It reports whether there is one.
func (e editor) patchAround(text string, path []string, old, wanted *option.Node) (string, bool) {
	for _, s := range statements(text) {
		if !s.isHeader() && hasPrefix(path, s.path) {
			value := valueIn(text, s.span)
			return value.replace(text, e.patch(value.of(text), indentAt(text, s.start), valueAt(old, s.path), valueAt(wanted, s.path))), true
		}
	}
	return text, false
}

func valueAt(n *option.Node, path []string) *option.Node {
	for _, key := range path {
		n = n.Get(key)
	}
	return n
}

func addMember(table *option.Node, key string, value *option.Node) {
	table.Keys, table.Items = append(table.Keys, key), append(table.Items, value)
}
