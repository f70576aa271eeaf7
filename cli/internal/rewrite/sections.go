package rewrite

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/skidway/skidway/component/option"
)

// A statement is a TOML header, or a key with its value.
type statement struct {
	span // of a header, only its keys
	kind unstable.Kind
	// path leads from the top of the file. Its first depth keys are the header's.
	path  []string
	depth int
}

func (s statement) isHeader() bool           { return s.kind != unstable.KeyValue }
func (s statement) is(path []string) bool    { return slices.Equal(s.path, path) }
func (s statement) under(path []string) bool { return hasPrefix(s.path, path) }

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func below(path []string, key string) []string { return append(slices.Clone(path), key) }

func statements(text string) (all []statement) {
	var parser unstable.Parser
	var header []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expr := parser.Expression()
		s := statement{kind: expr.Kind, span: span{start: len(text)}}
		for keys := expr.Key(); keys.Next(); {
			raw := keys.Node().Raw
			s.path = append(s.path, string(keys.Node().Data))
			s.span = span{min(s.start, int(raw.Offset)), int(raw.Offset + raw.Length)}
		}
		if s.isHeader() {
			header = s.path
		} else {
			s.path, s.end = slices.Concat(header, s.path), int(expr.Raw.Offset+expr.Raw.Length)
		}
		s.depth = len(header)
		all = append(all, s)
	}
	return all
}

// pipeline edits the rules of the table at path, however they are written.
func (e editor) pipeline(text string, path []string, table *option.Node, items []Item) string {
	all, rules, old := statements(text), below(path, "rules"), table.Get("rules").AsList()
	for _, s := range all {
		if s.isHeader() && s.is(rules) {
			return e.blocks(text, rules, old, items)
		} else if !s.isHeader() && hasPrefix(rules, s.path) {
			value := valueIn(text, s.span)
			return value.replace(text, e.inside(value.of(text), indentAt(text, s.start), rules[len(s.path):], old, items))
		}
	}
	for _, s := range slices.Backward(all) {
		if s.under(path) && len(old) == 0 {
			end := nextLine(text, s.end)
			return arrange(text, []span{{end, end}}, items, "", func(i int) string { return e.newline + e.block(rules, "", items[i].Value) })
		}
	}
	return text
}

// inside edits the rules that path leads to within a value.
func (e editor) inside(text, indent string, path []string, old []*option.Node, items []Item) string {
	if len(path) == 0 {
		return e.rules(text, indent, old, items)
	}
	found, simple := e.members(text, path[0])
	if len(found) == 0 {
		text = e.setMember(text, indent, path[0], nil, &option.Node{Kind: option.List})
		found, simple = e.members(text, path[0])
	}
	if !simple {
		return text
	}
	value := valueIn(text, found[0].span)
	return value.replace(text, e.inside(value.of(text), indent, path[1:], old, items))
}

// blocks edits rules that each have a header.
func (e editor) blocks(text string, path []string, old []*option.Node, items []Item) string {
	var slots []span
	floor, declared, open, indent := 0, false, false, ""
	for _, s := range statements(text) {
		lines := s.lines(text)
		switch {
		case s.isHeader() && s.is(path):
			if s.kind == unstable.Table { // one rule by itself becomes a list of one
				keys := span{strings.LastIndexByte(text[:s.start], '[') + 1, s.end + strings.IndexByte(text[s.end:], ']')}
				return e.blocks(keys.replace(text, "["+keys.of(text)+"]"), path, old, items)
			}
			slots, open, indent = append(slots, lines.withCommentsAbove(text, floor)), true, indentAt(text, s.start)
		case open && s.under(path):
			slots[len(slots)-1].end = lines.end
		default:
			open, declared = false, declared || s.under(path[:len(path)-1])
		}
		floor = lines.end
	}
	if len(slots) != len(old) {
		return text
	}
	for i := range slots {
		slots[i].end = closingComments(text, slots[i].end)
	}
	if len(items) == 0 && !declared { // or the pipeline would go with its last rule
		return arrange(text, slots, []Item{{Origin: New}}, "", func(int) string { return "[" + e.dotted(path[:len(path)-1]...) + "]" + e.newline })
	}
	return arrange(text, slots, items, e.newline, func(i int) string {
		item := items[i]
		if item.Origin == New {
			return e.block(path, indent, item.Value)
		}
		return e.section(slots[item.Origin].of(text), path, old[item.Origin], item.Value)
	})
}

// closingComments returns the end of the comments that start at end, unless
// they lead straight on to something else.
func closingComments(text string, end int) int {
	at := end
	for isComment(text[at:nextLine(text, at)]) {
		at = nextLine(text, at)
	}
	if isBlank(text[at:nextLine(text, at)]) {
		return at
	}
	return end
}

func (e editor) block(path []string, indent string, rule *option.Node) string {
	text := indent + "[[" + e.dotted(path...) + "]]" + e.newline
	for i, key := range rule.Keys {
		text += indent + e.pair(key, rule.Items[i]) + e.newline
	}
	return text
}

// section edits the table whose header in text is path.
func (e editor) section(text string, path []string, old, wanted *option.Node) string {
	for _, key := range changedKeys(old, wanted) {
		text = e.setKey(text, below(path, key), old.Get(key), wanted.Get(key))
	}
	return text
}

func (e editor) setKey(text string, path []string, old, wanted *option.Node) string {
	own := slices.DeleteFunc(statements(text), func(s statement) bool { return !s.under(path) })
	if len(own) > 0 && own[0].is(path) && wanted != nil {
		if s := own[0]; !s.isHeader() {
			value := valueIn(text, s.span)
			return value.replace(text, e.patch(value.of(text), indentAt(text, s.start), old, wanted))
		} else if s.kind == unstable.Table && wanted.Kind == option.Table {
			return e.section(text, path, old, wanted)
		}
	}
	var notes []string // comments outlive a key that is only written anew
	for _, s := range slices.Backward(own) {
		lines := s.lines(text)
		notes, text = append(comments(lines.of(text)), notes...), lines.replace(text, "")
	}
	if wanted == nil {
		return text
	}
	table := path[:len(path)-1]
	for _, s := range slices.Backward(statements(text)) {
		if s.depth == len(table) && s.under(table) {
			indent, end := indentAt(text, s.start), nextLine(text, s.end)
			lines := append(notes, e.pair(path[len(table)], wanted))
			return text[:end] + indent + strings.Join(lines, e.newline+indent) + e.newline + text[end:]
		}
	}
	return text
}
