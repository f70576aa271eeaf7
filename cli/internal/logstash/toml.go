package logstash

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skidway/skidway/event"
)

// This file writes the topology. No TOML library places comments inside a list.

const lineWidth = 120

var sectionOrder = []string{"inputs", "parsers", "pipelines", "filters", "outputs", "routes"}

// A topology has, for each section, a table of its members.
type topology struct {
	sections map[string]*table
	// secrets has the variable for each secret that the original spells out.
	secrets map[string]string
}

func newTopology() *topology {
	t := &topology{sections: map[string]*table{}, secrets: map[string]string{}}
	for _, section := range sectionOrder {
		t.sections[section] = new(table)
	}
	return t
}

// add returns the name.
func (t *topology) add(section, name string, member *table) string {
	t.sections[section].set(name, member)
	return name
}

// findEqual returns the name of a member that says the same, or "".
func (t *topology) findEqual(section string, member *table) string {
	w, members := writer{topology: t}, t.sections[section]
	if i := slices.IndexFunc(members.values, func(other any) bool { return w.value(other, "") == w.value(member, "") }); i >= 0 {
		return members.keys[i]
	}
	return ""
}

func (t *topology) text(programDir string) string {
	w := writer{t, programDir}
	var text strings.Builder
	text.WriteString("# Converted from Logstash by `skidway import logstash`.\n")
	for _, section := range sectionOrder {
		for i, name := range t.sections[section].keys {
			member := t.sections[section].values[i].(*table)
			fmt.Fprintf(&text, "\n%s[%s.%s]\n", w.comments(member, ""), section, quoteKey(name))
			for j, key := range member.keys {
				fmt.Fprintf(&text, "%s = %s\n", quoteKey(key), w.value(member.values[j], ""))
			}
		}
	}
	return text.String()
}

type writer struct {
	*topology
	programDir string
}

// secretInComment finds a setting that was turned into a comment, or a URL's password.
var secretInComment = lazyRegexp(`(?i)((?:passw|secret|token|passphrase|\bpwd|jaas|authorization|cloud_auth|\bkey|_key)\w*["']?\s*(?:=>|[=:])\s*)\S.*|(://[^/\s:@]+:)[^/\s]+(@)`)

func (w writer) comments(t *table, indent string) (text string) {
	for _, comment := range t.comments {
		comment = secretInComment().ReplaceAllString(comment, "$1$2...$3")
		// The longest go first, since one may hold another.
		for _, secret := range slices.SortedFunc(maps.Keys(w.secrets), func(a, b string) int { return len(b) - len(a) }) {
			if len(secret) >= 4 {
				comment = strings.ReplaceAll(comment, secret, "...")
			}
		}
		text += indent + "#" + strings.Map(withoutControl, comment) + "\n"
	}
	return text
}

func withoutControl(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return ' '
	}
	return r
}

// value writes one that starts on a line with this indent.
func (w writer) value(value any, indent string) string {
	switch v := value.(type) {
	case string:
		return quote(convertVariables(v))
	case program:
		return `["ruby", ` + quote(strings.ReplaceAll(filepath.Join(w.programDir, string(v)), "${", "$${")) + "]"
	case []string:
		var parts []string
		for _, text := range v {
			parts = append(parts, w.value(text, ""))
		}
		return enclose("[", parts, "]", indent)
	case []*table:
		return w.tables(v, indent)
	case *table:
		return w.table(v, indent)
	}
	return fmt.Sprint(value)
}

func (w writer) tables(all []*table, indent string) string {
	if len(all) == 0 {
		return "[]"
	}
	var text strings.Builder
	inner := indent + "  "
	for _, t := range all {
		text.WriteString(w.comments(t, inner))
		if !t.isComment() {
			text.WriteString(inner + w.table(t, inner) + ",\n")
		}
	}
	return "[\n" + text.String() + indent + "]"
}

// table keeps a table on one line if that is short, but for a list of rules at its end.
func (w writer) table(t *table, indent string) string {
	if len(t.keys) == 0 {
		return "{}"
	}
	last := len(t.keys) - 1
	var parts []string
	for i, key := range t.keys[:last] {
		parts = append(parts, quoteKey(key)+" = "+w.value(t.values[i], indent+"  "))
	}
	lastKey := quoteKey(t.keys[last]) + " = "
	if _, isRules := t.values[last].([]*table); isRules && fits(append(parts, lastKey), indent) {
		return "{ " + strings.Join(append(parts, lastKey+w.value(t.values[last], indent)), ", ") + " }"
	}
	return enclose("{ ", append(parts, lastKey+w.value(t.values[last], indent+"  ")), " }", indent)
}

func fits(parts []string, indent string) bool {
	line := indent + strings.Join(parts, ", ")
	return utf8.RuneCountInString(line) <= lineWidth && !strings.Contains(line, "\n")
}

func enclose(open string, parts []string, end, indent string) string {
	if len(parts) == 0 || fits(parts, indent) {
		return open + strings.Join(parts, ", ") + end
	}
	inner := "\n" + indent + "  "
	return strings.TrimSpace(open) + inner + strings.Join(parts, ","+inner) + ",\n" + indent + strings.TrimSpace(end)
}

var bareKey = lazyRegexp(`^[\w-]+$`)

func quoteKey(key string) string {
	if bareKey().MatchString(key) {
		return key
	}
	return quote(key)
}

// quote prefers the forms in which backslashes and quotes stand for themselves.
func quote(text string) string {
	switch {
	case !strings.ContainsAny(text, `"\`) || strings.ContainsFunc(text, unicode.IsControl):
	case !strings.Contains(text, "'"):
		return "'" + text + "'"
	case !strings.Contains(text, "''") && !strings.HasSuffix(text, "'"):
		return "'''" + text + "'''"
	}
	return strings.ReplaceAll(string(event.AppendQuoted(nil, []byte(text))), "\x7f", `\u007f`)
}

const variableForm = `\$\{([a-zA-Z_.][\w.]*)(:([^}]*))?\}`

var (
	variablePattern = lazyRegexp(variableForm)
	variableOrText  = lazyRegexp(variableForm + `|\$\x00?\{`)
)

// notAVariable stands between a dollar sign and a brace that begins a template's hole.
const notAVariable = "\x00"

func hasVariable(text string) bool { return variablePattern().MatchString(text) }

func convertVariables(text string) string {
	return variableOrText().ReplaceAllStringFunc(text, func(found string) string {
		if !strings.HasSuffix(found, "}") {
			return "$${"
		}
		return strings.Replace(found, ":", ":-", 1)
	})
}
