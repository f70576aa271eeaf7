package rewrite

import (
	"fmt"
	"strings"

	"github.com/skidway/skidway/component/option"
)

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
