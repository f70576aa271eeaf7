package syntax_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
	"github.com/skidway/skidway/component/option"
)

func TestAMistakeGetsItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"input {\n stdin {}\n":                          "a:1: what opens here has no closing `}`",
		"filter {\r\n mutate { a = 1 } }":               "a:2: expected `=>` after the name, not '='",
		"filter {\n\n grok { a => \"x } }":              "a:3: the \" that opens here is never closed",
		"filter { a { b => [1 2] } }":                   "a:1: expected `,` or `]` in the list, not `2`",
		"filter { a { b => 1, c => 2 } }":               "a:1: only blanks stand between settings; remove the comma",
		"filter { a { b => “x” } }":                     "a:1: expected a value, not the typographic quote “",
		"filter { if status == 1 { } }":                 "a:1: expected a [field], a text in quotes or a number, not `status`",
		"filter { if [a] = 1 { } }":                     "a:1: expected `{` after the condition, not '='",
		"filter { a {}\n else { } }":                    "a:2: this `else` follows no `if`",
		"filters { }":                                   "a:1: expected `input`, `filter` or `output`, not `filters`",
		"\n\xff\xfei\x00":                               "a:2: the file is not UTF-8; save it as UTF-8",
		"filter { if " + strings.Repeat("(", 1_000_000): "a:1: nested more than 100 deep",
	} {
		if _, err := syntax.Parse(syntax.Position{File: "a", Line: 1}, text); err == nil || err.Error() != want {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("\uFEFF# c\ninput { a { b => c { d => 'e' } f => [1, -2.5, {g => \"h\\\"\"}] } }\nfilter { if ![a][b] and ([c] not in [1, 2] or [d] =~ /x\\//) { drop {} } else if 1 {} else {} }")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := syntax.Parse(syntax.Position{File: "a", Line: 1}, text)
		if problem, ok := errors.AsType[option.Problem](err); err != nil && (!ok || problem.Text == "" || problem.Line < 1 || problem.Line > 1+len(text)) {
			t.Errorf("%q gives %v", text, err)
		}
	})
}
