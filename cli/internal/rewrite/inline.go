package rewrite

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/skidway/skidway/component/option"
)

const indentStep = "  "

// patch returns a value's text with as little changed as gives the wanted one.
// It starts on a line that has this indent.
func (e editor) patch(text, indent string, old, wanted *option.Node) string {
	switch {
	case equal(old, wanted):
		return text
	case text[0] == '{' && wanted.Kind == option.Table:
		for _, key := range changedKeys(old, wanted) {
			text = e.setMember(text, indent, key, old.Get(key), wanted.Get(key))
		}
		return text
	case text[0] == '[' && wanted.Kind == option.List && strings.Contains(text, "\n"):
		return e.list(text, indent, old.Items, match(old.Items, wanted.Items))
	}
	return e.value(wanted)
}

// match finds each wanted value among the old ones. Failing that, a value is
// taken for a correction of the one whose place it has.
func match(old, wanted []*option.Node) []Item {
	items, left := make([]Item, len(wanted)), slices.Clone(old)
	for i, value := range wanted {
		items[i] = Item{slices.IndexFunc(left, func(had *option.Node) bool { return equal(had, value) }), value}
		if items[i].Origin != New {
			left[items[i].Origin] = nil
		}
	}
	for i := range items {
		if items[i].Origin == New && i < len(left) && left[i] != nil {
			items[i].Origin = i
		}
	}
	return items
}

// rules edits a list of rules, or one that stands by itself.
func (e editor) rules(text, indent string, old []*option.Node, items []Item) string {
	if text[0] == '[' {
		return e.list(text, indent, old, items)
	} else if inPlace(old, items) {
		return e.patch(text, indent, old[0], items[0].Value)
	} else if e.json {
		text = strings.ReplaceAll(text, "\n", "\n"+indentStep)
	}
	return e.list("["+text+"]", indent, old, items)
}

func (e editor) list(text, indent string, old []*option.Node, items []Item) string {
	parts := elements(text)
	if len(parts) != len(old) {
		return text
	}
	if inPlace(old, items) {
		for i, part := range slices.Backward(parts) {
			text = part.replace(text, e.patch(part.of(text), indentAt(text, part.start), old[i], items[i].Value))
		}
		return text
	}
	text = e.onePerLine(text, indent)
	parts = elements(text)
	closing := lineStart(text, len(text))
	slots, lastComma := []span{{closing, closing}}, !e.json
	indent += indentStep
	if len(parts) > 0 {
		slots, lastComma, indent = nil, parts[len(parts)-1].comma > 0, indentAt(text, parts[0].start)
	}
	floor := nextLine(text, 0)
	for _, part := range parts {
		slots = append(slots, part.lines(text).withCommentsAbove(text, floor))
		floor = slots[len(slots)-1].end
	}
	return arrange(text, slots, items, "", func(i int) string {
		item, comma := items[i], ""
		if lastComma || i < len(items)-1 {
			comma = ","
		}
		if item.Origin == New {
			return indent + e.value(item.Value) + comma + e.newline
		}
		slot, part := slots[item.Origin], parts[item.Origin]
		return text[slot.start:part.start] + e.patch(part.of(text), indent, old[item.Origin], item.Value) + comma + text[part.after():slot.end]
	})
}

// onePerLine gives each element of a list, with its comma, lines of its own.
func (e editor) onePerLine(text, indent string) string {
	breakBefore := func(at int, indent string) {
		if lead := text[lineStart(text, at):at]; !isBlank(lead) {
			text = strings.TrimRight(text[:at], " \t") + e.newline + indent + text[at:]
		}
	}
	breakBefore(len(text)-1, indent)
	for _, part := range slices.Backward(elements(text)) {
		if part.comma > part.end {
			text = text[:part.end] + "," + text[part.end:part.comma] + text[part.comma+1:]
		}
	}
	for _, part := range slices.Backward(elements(text)) {
		breakBefore(part.start, indent+indentStep)
	}
	return text
}

// members returns the parts of a table in braces that set key, and whether
// that is one part with no dot in its key.
func (e editor) members(text, key string) (found []element, simple bool) {
	for _, part := range elements(text) {
		name := text[part.start:valueIn(text, part.span).start] + "0"
		table, err := option.ParseTOML("", []byte(name))
		if e.json {
			table, err = option.ParseJSON("", []byte("{"+name+"}"))
		}
		if err == nil && table.Get(key) != nil {
			found, simple = append(found, part), table.Get(key).Kind == option.Number
		}
	}
	return found, simple && len(found) == 1
}

// setMember changes one key of a table in braces. A nil value is an absent one.
func (e editor) setMember(text, indent, key string, old, wanted *option.Node) string {
	found, simple := e.members(text, key)
	if simple && old != nil && wanted != nil {
		value := valueIn(text, found[0].span)
		if lineStart(text, value.start) > 0 {
			indent = indentAt(text, value.start)
		}
		return value.replace(text, e.patch(value.of(text), indent, old, wanted))
	}
	for _, part := range slices.Backward(found) {
		text = removeMember(text, part.start)
	}
	if wanted == nil {
		return text
	}
	parts := elements(text)
	if len(parts) == 0 {
		return "{ " + e.pair(key, wanted) + text[1:]
	}
	last := parts[len(parts)-1]
	if !isBlank(text[lineStart(text, last.start):last.start]) {
		return text[:last.end] + ", " + e.pair(key, wanted) + text[last.end:]
	}
	return e.addLine(text, last, e.pair(key, wanted))
}

// addLine puts a new element on a line below the last, and below its comment.
func (e editor) addLine(text string, last element, added string) string {
	at := last.after()
	if rest := text[at:nextLine(text, at)]; isComment(rest) {
		at += len(strings.TrimRight(rest, "\r\n"))
	}
	added = e.newline + indentAt(text, last.start) + added
	if last.comma > 0 {
		return text[:at] + added + "," + text[at:]
	}
	return text[:last.end] + "," + text[last.end:at] + added + text[at:]
}

func removeMember(text string, start int) string {
	parts := elements(text)
	i := slices.IndexFunc(parts, func(part element) bool { return part.start == start })
	cut := span{len(strings.TrimRight(text[:start], " \t")), parts[i].after()}
	if line := cut.lines(text); cut.start == line.start && isBlank(text[cut.end:line.end]) {
		cut = line
	}
	text = cut.replace(text, "")
	if parts[i].comma == 0 && i > 0 {
		text = span{parts[i-1].comma, parts[i-1].comma + 1}.replace(text, "")
	}
	return text
}

// value writes a value on one line.
func (e editor) value(n *option.Node) string {
	var parts []string
	switch n.Kind {
	case option.Text:
		return e.quote(n.Text)
	case option.List:
		for _, item := range n.Items {
			parts = append(parts, e.value(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case option.Table:
		for i, item := range n.Items {
			parts = append(parts, e.pair(n.Keys[i], item))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return n.Text
}

func (e editor) pair(key string, value *option.Node) string {
	if e.json {
		return e.quote(key) + ": " + e.value(value)
	}
	return e.dotted(key) + " = " + e.value(value)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func (e editor) dotted(path ...string) string {
	parts := slices.Clone(path)
	for i, key := range parts {
		if !bareKey.MatchString(key) {
			parts[i] = e.quote(key)
		}
	}
	return strings.Join(parts, ".")
}

// quote prefers, in TOML, the form in which a regular expression stays readable.
func (e editor) quote(text string) string {
	if !e.json && strings.ContainsAny(text, `\"`) && !strings.Contains(text, "'") && !strings.ContainsFunc(text, unicode.IsControl) {
		return "'" + text + "'"
	}
	quoted := (&option.Node{Text: text}).AppendJSON(nil)
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`) // which TOML wants escaped
}
