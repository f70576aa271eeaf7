package multiline

import (
	"bytes"
	"regexp"
	"sync"
)

// Nothing marks the end of an exception's text, so it is taken to run until a line
// looks like the start of a log entry. These limit the lines that are joined by
// mistake in a log whose entries have no such look.
const (
	mostText = 100
	// mostTextUnmarked is for where no frames follow the text, and the record's
	// own first line does not look like an entry.
	mostTextUnmarked = 5
)

// moreText judges an unindented line within an exception's text.
func (s state) moreText(record, line []byte, most int) (state, bool) {
	s.textLines++
	return s, s.textLines <= most && !startsEntry(line) && !startsAlike(record, line)
}

var entryStart = sync.OnceValue(func() *regexp.Regexp {
	const (
		date  = `\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[A-Z][a-z]{2})[-/. ]\d{2}|(?:[A-Z][a-z]{2},? )?[A-Z][a-z]{2}\.? +\d\d?,? \d`
		clock = `\d\d:\d\d:\d\d|\d{10}\b|[IWEF]\d{4} \d\d:`
		level = `(?:TRACE|DEBUG|FINE|FINER|FINEST|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b`
		// A name or a thread may stand before the time or the level.
		prefix = `(?:\[[^]]*\] *|\d+ +(?:\[[^]]*\] *)?|[\w.-]+ (?:[-|] )+\[?)?`
	)
	return regexp.MustCompile(`^(?:\x1b\[[\d;]*m)*(?:<\d+>|(?:time|ts|level)=|` + prefix + `[\[(]?(?:` + date + `|` + clock + `|` + level + `))`)
})

// startsEntry reports whether text begins as log entries usually do, with a time
// or a level.
func startsEntry(text []byte) bool { return entryStart().Match(head(text)) }

var timeOfDay = regexp.MustCompile(`\d:\d\d:\d\d`)

func hasClock(text []byte) bool { return timeOfDay.Match(head(text)) }

// head returns the part of a record's first line in which a time or a level stands.
func head(text []byte) []byte {
	line, _, _ := bytes.Cut(text[:min(len(text), 120)], []byte("\n"))
	return line
}

// startsAlike reports whether line begins as the record's first line does: with
// the same word, or the same first key of a JSON object.
func startsAlike(record, line []byte) bool {
	end := bytes.IndexAny(line, " :")
	return end > 0 && bytes.HasPrefix(record, line[:end+1])
}
