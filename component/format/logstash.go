package format

import (
	"fmt"
	"regexp"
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

// These find a date pattern in Java's letters, as in {+yyyy.MM} and {time:yyyy.MM}.
var (
	bareJavaDate = regexp.MustCompile(`^\+((?:yy|YY|xxxx|uuuu)[^{}]*)\}`)
	javaDate     = regexp.MustCompile(`^([^:]*):\+?(.*(?:yyyy|YYYY|xxxx|uuuu).*)`)
)

// refuseJavaDate is given a hole's name, in two parts. If a layout was meant to be
// in it, the name would find no field, and every result would have the fallback.
func refuseJavaDate(brackets, name string) error {
	if parts := javaDate.FindStringSubmatch(name); parts != nil {
		return fmt.Errorf("has `{%s%s}`, but a time's layout is strftime's; write `{%[1]s%[3]s:%[4]s}`", brackets, name, parts[1], strftimeOf(parts[2]))
	}
	if strings.HasPrefix(name, "@timestamp:") {
		return fmt.Errorf("has `{%s}`, but a time's layout begins with %%, as in `{@timestamp:%%Y.%%m.%%d}`", name)
	}
	return nil
}

// strftimeOf translates the usual parts of a Joda or Java date pattern.
func strftimeOf(pattern string) string {
	return strings.NewReplacer(
		"YYYY", "%Y", "yyyy", "%Y", "uuuu", "%Y", "xxxx", "%G", "YY", "%y", "yy", "%y", "MMMM", "%B", "MMM", "%b", "MM", "%m",
		"ww", "%V", "dd", "%d", "HH", "%H", "mm", "%M", "ss", "%S", "SSS", "%L", "'", "",
	).Replace(pattern)
}
