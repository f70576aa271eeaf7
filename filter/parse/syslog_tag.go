package parse

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event"
)

var appName = classOf(letterBytes + digitBytes + "-_./()@+#~")

// A tag is app:, app[pid]: or app[pid].
type tag struct {
	app, pid span
	end      int // 0 if there is no tag
}

func (t tag) hasPID() bool { return !t.pid.empty() }

func (l *syslogLine) tagAt(i int) tag { return l.tagNamed(span{i, appName.skip(l.text, i)}) }

// tagNamed reads the rest of a tag, given its app.
func (l *syslogLine) tagNamed(app span) tag {
	t, end := tag{app: app}, app.to
	numbered := false
	if at(l.text, end, '[') {
		number := digits.skip(l.text, end+1)
		t.pid = span{end + 1, appName.skip(l.text, number)}
		numbered = number == t.pid.to
		if !t.hasPID() || !at(l.text, t.pid.to, ']') {
			return tag{}
		}
		end = t.pid.to + 1
	}
	colon := at(l.text, end, ':')
	if colon {
		end++
	}
	spaced := end == len(l.text) || l.text[end] == ' '
	isTag := colon && spaced || numbered && (colon || spaced)
	if !isTag || digits.skip(l.text, app.from) == app.to || string(l.bytes(app)) == "CEF" {
		return tag{}
	}
	t.end = end
	if at(l.text, end, ' ') {
		t.end++
	}
	return t
}

const longestApp = 64

// freeTagAt reads a tag whose app has spaces or unusual characters, as macOS's do.
// Prose can look the same, so it needs a numeric pid, and then a colon or one of
// macOS's <Notice> and (service). An app of several words must also end as a title
// does, and not in lower case.
func (l *syslogLine) freeTagAt(i int) tag {
	app := span{i, until(l.text[:min(i+longestApp, len(l.text))], i, '[')}
	name := l.bytes(app)
	pidEnd := digits.skip(l.text, app.to+1)
	closed := has(l.text, pidEnd, "]:") || has(l.text, pidEnd, "] <") || has(l.text, pidEnd, "] (")
	if app.empty() || !at(l.text, app.to, '[') || !closed || name[0] < '0' || name[len(name)-1] == ' ' ||
		bytes.ContainsAny(name, "\"=|{<%\t") || bytes.Contains(name, []byte(": ")) {
		return tag{}
	}
	last := bytes.LastIndexByte(name, ' ') + 1
	if last > 0 && letters[name[last]] && !capitals[name[last]] {
		return tag{}
	}
	return l.tagNamed(app)
}

// tagged reads the tag, if there is one.
func (l *syslogLine) tagged(i int) int { return l.addTag(l.tagAt(i), i) }

// taggedAfterHost is tagged for more forms of tag, which are safe to look for
// where the first word cannot be a host.
func (l *syslogLine) taggedAfterHost(i int) int {
	t := l.tagAt(i)
	if t.end > 0 {
		return l.addTag(t, i)
	}
	word := l.word(i)
	facility, severity, isLevel := levelOf(l.bytes(word))
	if !isLevel {
		return l.addTag(l.freeTagAt(i), i)
	}
	// F5 and BusyBox spell the priority out before the tag.
	t = l.tagAt(min(word.to+1, len(l.text)))
	if t.end == 0 || facility < 0 && !t.hasPID() || !l.addLevel(facility, severity) {
		return i
	}
	return l.addTag(t, i)
}

// addTag adds t, or nothing if there is no tag at i, and returns where MSG starts.
func (l *syslogLine) addTag(t tag, i int) int {
	if t.end > 0 {
		l.addPresent(appField, t.app)
		l.addPresent(pidField, t.pid)
		i = t.end
	}
	l.addPresent(msgidField, l.mnemonicAt(i))
	return i
}

// levelOf reads a word such as notice or daemon.info. A missing facility is -1.
func levelOf(word []byte) (facility, severity int, ok bool) {
	index := func(names []event.Name, name []byte) int {
		return slices.IndexFunc(names, func(n event.Name) bool { return n.String() == string(name) })
	}
	first, second, dotted := bytes.Cut(word, []byte("."))
	facility = -1
	if dotted {
		facility, word = index(facilities, first), second
	}
	if string(word) == "warn" {
		word = []byte("warning")
	}
	severity = index(severities, word)
	return facility, severity, severity >= 0 && dotted == (facility >= 0)
}

// addLevel adds a priority that was spelt out, if the line has none. It returns
// false if the line has another.
func (l *syslogLine) addLevel(facility, severity int) bool {
	if l.hasPriority {
		return l.priorityValue%8 == severity && (facility < 0 || l.priorityValue/8 == facility)
	}
	if facility >= 0 {
		l.add(facilityField, l.batch.Const(facilities[facility]))
	}
	l.add(severityField, l.batch.Const(severities[severity]))
	return true
}
