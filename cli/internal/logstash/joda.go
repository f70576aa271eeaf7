package logstash

import (
	"fmt"
	"strings"
)

// This file converts the date patterns of Joda-Time, and those of java.time.

// jodaToken finds a quoted text or a run of one letter.
var jodaToken = lazyRegexp(`''|'(?:[^']|'')*'|%|y+|Y+|x+|u+|M+|d+|D+|H+|k+|h+|K+|m+|s+|S+|E+|e+|w+|Z+|z+|X+|[a-zA-Z]`)

// strftime converts a pattern, given the directive for a run of one letter or "".
func strftime(pattern string, directive func(letter byte, count int) string) (layout string, err error) {
	layout = jodaToken().ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case token == "''":
			return "'"
		case token == "%":
			return "%%"
		case token[0] == '\'':
			return strings.NewReplacer("''", "'", "%", "%%").Replace(token[1 : len(token)-1])
		case directive(token[0], len(token)) == "":
			err = fmt.Errorf("the `%s` in the date pattern %q has no counterpart", token, pattern)
		}
		return directive(token[0], len(token))
	})
	return layout, err
}

func readingDirective(letter byte, count int) string {
	switch {
	case (letter == 'y' || letter == 'Y') && count == 2:
		return "%y"
	case letter == 'Z' && count >= 3: // a name such as Europe/Paris, which only the common formats have
		return ""
	case letter == 'M' && count >= 3:
		return "%b"
	}
	return map[byte]string{
		'y': "%Y", 'Y': "%Y", 'M': "%m", 'd': "%d", 'D': "%j", 'H': "%H", 'k': "%H", 'h': "%I", 'K': "%I", 'm': "%M", 's': "%S", 'S': "%f",
		'a': "%p", 'E': "%a", 'Z': "%z", 'z': "%Z",
	}[letter]
}

var writingDirectives = map[string]string{
	"y": "%Y", "Y": "%Y", "yyy": "%Y", "YYY": "%Y", "yyyy": "%Y", "YYYY": "%Y", "uuuu": "%Y", "yy": "%y", "YY": "%y", "x": "%G", "xxxx": "%G", "xx": "%g",
	"M": "%-m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%-d", "dd": "%d", "DDD": "%j", "ww": "%V", "w": "%-V", "e": "%u",
	"H": "%-H", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%L", "a": "%p", "E": "%a", "EEE": "%a", "EEEE": "%A",
	"Z": "+0000", "ZZ": "+00:00", "z": "UTC", "ZZZ": "UTC", "X": "Z", "XXX": "Z",
}

// timeHole converts the pattern of %{+pattern}, or of Java's %{{pattern}}.
func (p *plugin) timeHole(pattern string, isJava bool) string {
	layout, err := strftime(pattern, func(letter byte, count int) string {
		if isJava && letter == 'Y' { // the year of the week
			letter = 'x'
		}
		return writingDirectives[strings.Repeat(string(letter), count)]
	})
	if err != nil {
		p.refuse("%v; write the time with a strftime layout", err)
	}
	before, rest, found := strings.Cut(layout, "%")
	if !found {
		return before
	}
	return before + "{@timestamp:%" + rest + "}"
}

func (p *plugin) timeFormat(pattern string) string {
	if name := map[string]string{"ISO8601": "iso8601", "UNIX": "unix", "UNIX_MS": "unix_ms"}[pattern]; name != "" {
		return name
	}
	layout, err := strftime(pattern, func(letter byte, count int) string {
		if hour, differs := map[byte]int{'k': 24, 'K': 0}[letter]; differs {
			p.note("`%c` is read as an ordinary hour, so a time whose hour is %d fails; put a `replace` rule first if there are any", letter, hour)
		}
		return readingDirective(letter, count)
	})
	if err != nil {
		p.refuse("%v; give the `timestamp` rule a strftime layout, or no `formats` if the spelling is a common one", err)
	}
	return layout
}
