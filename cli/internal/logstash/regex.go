package logstash

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

var (
	// rubyToken finds an escape, a class, a group's flags, an anchor or a count with no minimum.
	rubyToken = lazyRegexp(`(?s)\\u[0-9a-fA-F]{4}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\(\?[imx-]+[:)]|[$^]|\{,\d+\}`)
	// classToken also finds the nested classes and intersections that RE2 would take as text.
	classToken = lazyRegexp(`(?s)\\u[0-9a-fA-F]{4}|\\.|\[:\^?\w+:\]|\[|&&`)
)

// re2 converts a regular expression of Ruby's. It returns false if RE2 cannot say the same.
func re2(expr string) (_ string, ok bool) {
	var hasAnchor bool
	ok = true
	expr = rubyToken().ReplaceAllStringFunc(expr, func(token string) string {
		switch token[0] {
		case '\\':
			return re2Escape(token, "[[:xdigit:]]")
		case '[':
			return "[" + classToken().ReplaceAllStringFunc(token[1:], func(inner string) string {
				ok = ok && inner != "[" && inner != "&&"
				return re2Escape(inner, "[:xdigit:]")
			})
		case '(':
			return strings.ReplaceAll(token, "m", "s")
		case '{':
			return "{0" + token[1:]
		}
		hasAnchor = true
		return token
	})
	if hasAnchor { // in Ruby they match at every line
		expr = "(?m)" + expr
	}
	_, err := regexp.Compile(expr)
	return expr, ok && err == nil
}

func re2Escape(token, hexDigit string) string {
	if len(token) == len(`\u0000`) && token[1] == 'u' {
		return `\x{` + token[2:] + "}"
	}
	return cmp.Or(map[string]string{`\h`: hexDigit, `\e`: `\x1b`, `\Z`: `\n?\z`, `\/`: "/"}[token], token)
}

var rubyReference = lazyRegexp(variableForm + `|\\[0-9&\\]|\\k<\w+>|\$`)

// replacement converts what Ruby's gsub puts in place of a match.
func replacement(text string) string {
	return rubyReference().ReplaceAllStringFunc(text, func(found string) string {
		switch {
		case found == "$":
			return "$$"
		case found[0] == '$':
			return found
		case found == `\\`:
			return `\`
		case found == `\&`:
			return "$0"
		}
		return "$" + strings.TrimPrefix(found[1:], "k")
	})
}

var classEscapes = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\s`, " \t\r\n", `\\`, `\`, `\`, "")

// characters returns the characters of a setting that Logstash puts inside a class.
func (p *plugin) characters(name string) string {
	text := p.text(name)
	if classRange().MatchString(text) {
		p.refuse("`%s` has a range of characters; list them in the parser", name)
	}
	return classEscapes.Replace(text)
}

var classRange = lazyRegexp(`\w-\w|\\[dwDWS]|^\^.`)

var literalRegex = lazyRegexp(`^(\^)?((?:[\pL\pN_@ -]|\\[.]|\.\*)+)(\$)?$`)

// glob converts a regular expression for a field's name, if it is that simple.
func glob(expr string) (string, bool) {
	parts := literalRegex().FindStringSubmatch(expr)
	if parts == nil {
		return "", false
	}
	name := strings.NewReplacer(`\.`, ".", ".*", "*").Replace(parts[2])
	if parts[1] == "" {
		name = "*" + strings.TrimPrefix(name, "*")
	}
	if parts[3] == "" {
		name = strings.TrimSuffix(name, "*") + "*"
	}
	switch {
	case !strings.Contains(name, "*"):
		return field(name), true
	case strings.ContainsAny(name, ". "): // with a wildcard, @a means only @a
		return exactField(name), true
	}
	return name, true
}

// lazyRegexp compiles at first use, so that other commands start no slower.
func lazyRegexp(form string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(form) })
}
