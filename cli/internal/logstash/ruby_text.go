package logstash

import (
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// This file writes values as Ruby. A variable is read when the program runs, so its value
// is only ever data.

var (
	singleQuoteEscaper = strings.NewReplacer(`\`, `\\`, "'", `\'`)
	doubleQuoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "#", `\#`)
	singleQuoteReader  = strings.NewReplacer(`\\`, `\`, `\'`, "'")
	// rubyPart finds a comment, a string, a regular expression or a variable outside those.
	rubyPart = lazyRegexp(`(?s)#[^\n]*|"(?:\\.|#\{[^}]*\}|[^"\\])*"|'(?:\\.|[^'\\])*'|[~(,=] */(?:\\.|[^/\\\n])+/|` + variableForm)
)

// rubyFetch returns the code that reads a variable.
func rubyFetch(variable string) string {
	parts := variablePattern().FindStringSubmatch(variable)
	if parts[2] == "" {
		return "ENV.fetch('" + parts[1] + "')"
	}
	return "ENV.fetch('" + parts[1] + "', '" + singleQuoteEscaper.Replace(parts[3]) + "')"
}

func interpolate(text string) string {
	return variablePattern().ReplaceAllStringFunc(text, func(variable string) string { return "#{" + rubyFetch(variable) + "}" })
}

// rubyText returns a string that has this text.
func rubyText(text string) string {
	if !hasVariable(text) {
		return "'" + singleQuoteEscaper.Replace(text) + "'"
	}
	code, done := `"`, 0
	for _, at := range variablePattern().FindAllStringIndex(text, -1) {
		code, done = code+doubleQuoteEscaper.Replace(text[done:at[0]])+interpolate(text[at[0]:at[1]]), at[1]
	}
	return code + doubleQuoteEscaper.Replace(text[done:]) + `"`
}

// rubyVariables has a user's code read the variables that Logstash would paste into it.
func rubyVariables(code string) string {
	return rubyPart().ReplaceAllStringFunc(code, func(part string) string {
		switch {
		case part[0] == '#' || !hasVariable(part):
			return part
		case part[0] == '\'':
			return rubyText(singleQuoteReader.Replace(part[1 : len(part)-1]))
		case part[0] == '$':
			return "JSON.parse(" + rubyFetch(part) + ")"
		}
		return interpolate(part)
	})
}

func (c *converter) rubyValue(v syntax.Value) string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, c.rubyValue(item))
	}
	for _, pair := range v.Pairs {
		parts = append(parts, rubyText(pair.Key)+" => "+c.rubyValue(pair.Value))
	}
	switch v.Kind {
	case syntax.Number:
		return string(number(v.Text))
	case syntax.List:
		return "[" + strings.Join(parts, ", ") + "]"
	case syntax.Hash:
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return rubyText(c.textOf(v))
}
