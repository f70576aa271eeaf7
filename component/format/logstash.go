package format

import (
	"fmt"
	"strings"
)

// refuseLogstashSyntax is given what follows "%{" in a template. If that is a
// field or a date as Logstash writes them, the error says how to write it here.
// It would otherwise leave a stray percent sign, or a date's letters, in every result.
func refuseLogstashSyntax(rest string) error {
	inside, after, closed := strings.Cut(rest, "}")
	var remedy string
	switch {
	case !closed:
		return nil
	case strings.HasPrefix(inside, "+"):
		remedy = "@timestamp:" + strftimeOf(inside[1:])
	case strings.HasPrefix(inside, "{") && strings.HasPrefix(after, "}"):
		inside, remedy = inside+"}", "@timestamp:"+strftimeOf(inside[1:])
	case startsWithName(inside):
		remedy = inside
	default:
		return nil
	}
	return fmt.Errorf("has `%%{%s}`, which is Logstash's syntax; write `{%s}`. For a percent sign before a field, write `{%%}`", inside, remedy)
}

// strftimeOf translates the usual parts of a Joda or Java date pattern.
func strftimeOf(pattern string) string {
	return strings.NewReplacer(
		"YYYY", "%Y", "yyyy", "%Y", "uuuu", "%Y", "xxxx", "%G", "YY", "%y", "yy", "%y", "MMMM", "%B", "MMM", "%b", "MM", "%m",
		"ww", "%V", "dd", "%d", "HH", "%H", "mm", "%M", "ss", "%S", "SSS", "%L", "'", "",
	).Replace(pattern)
}
