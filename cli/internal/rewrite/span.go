package rewrite

import (
	"regexp"
	"slices"
	"strings"
)

// A span is a stretch of text.
type span struct{ start, end int }

func (s span) of(text string) string            { return text[s.start:s.end] }
func (s span) replace(text, with string) string { return text[:s.start] + with + text[s.end:] }

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// nextLine returns where the line after at's begins.
func nextLine(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// lines widens s to whole lines.
func (s span) lines(text string) span { return span{lineStart(text, s.start), nextLine(text, s.end)} }

func indentAt(text string, at int) string {
	line := text[lineStart(text, at):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func isBlank(text string) bool   { return strings.TrimSpace(text) == "" }
func isComment(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "#") }

// withCommentsAbove widens whole lines upwards, but not past floor.
func (s span) withCommentsAbove(text string, floor int) span {
	for s.start > floor && isComment(text[lineStart(text, s.start-1):s.start]) {
		s.start = lineStart(text, s.start-1)
	}
	return s
}

// arrange rewrites the items that stand in slots, which are whole lines.
// Items that stay trade slots, so what lies between slots stays too. A new one
// follows its predecessor, with gap between them.
func arrange(text string, slots []span, items []Item, gap string, write func(int) string) string {
	var kept []int
	for _, item := range items {
		if item.Origin != New {
			kept = append(kept, item.Origin)
		}
	}
	slices.Sort(kept)
	filled, turn := make([][]string, len(slots)), -1
	for i, item := range items {
		if item.Origin != New {
			turn++
		}
		slot := 0
		if len(kept) > 0 {
			slot = kept[max(turn, 0)]
		}
		filled[slot] = append(filled[slot], write(i))
	}
	for i, slot := range slices.Backward(slots) {
		if next := nextLine(text, slot.end); filled[i] == nil && slot.start > 0 {
			// Of the empty lines around a removed item, one is enough.
			if above := lineStart(text, slot.start-1); isBlank(text[above:slot.start]) && isBlank(text[slot.end:next]) {
				slot.start = above
			}
		}
		text = slot.replace(text, strings.Join(filled[i], gap))
	}
	return text
}

// token matches a string, a comment, a word or a sign, in valid TOML or JSON.
var token = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\r\n]*|[\w.+-]+|\S`)

func tokens(text string) (all []span) {
	for _, at := range token.FindAllStringIndex(text, -1) {
		all = append(all, span{at[0], at[1]})
	}
	return all
}

func comments(text string) (all []string) {
	for _, t := range tokens(text) {
		if text[t.start] == '#' {
			all = append(all, t.of(text))
		}
	}
	return all
}

// An element is one part of a value in brackets or braces.
type element struct {
	span
	comma int // where the comma after it is, or 0
}

// after returns where the element and its comma end.
func (e element) after() int { return max(e.end, e.comma+1) }

// elements splits a value in brackets or braces at its own commas.
func elements(text string) (all []element) {
	depth, open := 0, false
	for _, t := range tokens(text) {
		c := text[t.start]
		if c == ']' || c == '}' {
			depth--
		}
		switch {
		case c == '#' || depth == 0:
		case c == ',' && depth == 1:
			all[len(all)-1].comma, open = t.start, false
		case open:
			all[len(all)-1].end = t.end
		default:
			all, open = append(all, element{span: t}), true
		}
		if c == '[' || c == '{' {
			depth++
		}
	}
	return all
}

// valueIn returns the value of the key and value that stand in pair.
func valueIn(text string, pair span) span {
	parts := tokens(pair.of(text))
	sign := slices.IndexFunc(parts, func(t span) bool { return strings.IndexByte("=:", text[pair.start+t.start]) >= 0 })
	return span{pair.start + parts[sign+1].start, pair.end}
}
