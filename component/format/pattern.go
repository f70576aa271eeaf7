package format

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
)

// A PathPattern recognizes the paths that a template makes on any host, if no value
// from an event has a slash in it.
type PathPattern struct {
	// Prefix is the text that all of them begin with.
	Prefix string
	// A path can often be read in several ways. These are the two extremes.
	greedy, lazy *regexp.Regexp
}

// PathPattern returns the template's pattern. The function tail is given the text
// after the last hole, and returns a regular expression for it.
func (t *Template) PathPattern(tail func(text string) string) *PathPattern {
	if anyHost, err := ParseTemplate(strings.ReplaceAll(t.source, "{@host}", "{host}")); err == nil {
		t = anyHost
	}
	var body strings.Builder
	for _, h := range t.holes {
		value := `[^/]*`
		if h.layout != nil {
			value = layoutPattern(h.layout.written, h.field.Path() == event.Timestamp.String())
		}
		body.WriteString(regexp.QuoteMeta(h.before) + "(?:" + value + "|" + regexp.QuoteMeta(h.fallback) + ")")
	}
	whole := "^" + body.String() + tail(t.tail) + "$"
	prefix, _ := t.Prefix()
	return &PathPattern{prefix, regexp.MustCompile(whole), regexp.MustCompile("(?U)" + whole)}
}

// layoutPattern returns a regular expression for a strftime layout. For the event's own
// time, it has groups that are named after the letters Y, m, d and H.
func layoutPattern(written string, isEventTime bool) (pattern string) {
	for rest := strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%x", "%m/%d/%y").Replace(written); rest != ""; {
		text, after, _ := strings.Cut(rest, "%")
		pattern += regexp.QuoteMeta(text)
		flagged := strings.TrimLeft(after, "-_0^#:EO")
		rest = flagged[min(1, len(flagged)):]
		switch letter := after[:len(after)-len(rest)]; {
		case letter == "":
		case isEventTime && letter == "Y":
			pattern += `(?:(?P<Y>\d{4})|10000|-0*1)` // an offset can take a time out of the years of four digits
		case isEventTime && (letter == "m" || letter == "d" || letter == "H"):
			pattern += `(?P<` + letter + `>\d\d)`
		default:
			pattern += `[^/]*`
		}
	}
	return pattern
}

// Match reports whether the template can have made path. If the path tells beyond doubt
// the year, month, day or hour of its events, since and until bound that. Otherwise they are zero.
func (p *PathPattern) Match(path string) (since, until time.Time, ok bool) {
	groups := p.greedy.FindStringSubmatch(path)
	if groups == nil {
		return since, until, false
	}
	since, until = p.period(groups)
	if otherSince, otherUntil := p.period(p.lazy.FindStringSubmatch(path)); !since.Equal(otherSince) || !until.Equal(otherUntil) {
		return time.Time{}, time.Time{}, true
	}
	return since, until, true
}

func (p *PathPattern) period(groups []string) (since, until time.Time) {
	date := func(n [4]int) time.Time { return time.Date(n[0], time.Month(n[1]), n[2], n[3], 0, 0, 0, time.UTC) }
	first := [4]int{0, 1, 1, 0}
	for i, letter := range []string{"Y", "m", "d", "H"} {
		group := p.greedy.SubexpIndex(letter)
		if group < 0 || groups[group] == "" {
			break
		}
		first[i], _ = strconv.Atoi(groups[group]) // it is digits
		next := first
		next[i]++
		since, until = date(first), date(next)
	}
	return since, until
}
