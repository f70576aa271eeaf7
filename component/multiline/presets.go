package multiline

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/skidway/skidway/event/swar"
)

// A grammar says whether a line that is not empty continues a record, and what
// the record's state then is. It is also shown each record's first line, with
// record empty.
type grammar func(now state, record, line []byte) (next state, follows bool)

// A state is how far into a stack trace a record is.
type state struct {
	part part
	// textLines counts the unindented lines that an exception's text has had.
	textLines int
}

type part uint8

const (
	plain part = iota
	// inText is within an exception's own text, which may have any number of lines.
	inText
	inTrace
	afterTrace
	inQuotes
)

var presets = map[string]grammar{"csv": csv, "go": golang, "java": java, "python": python}

func indented(line []byte) bool { return line[0] == ' ' || line[0] == '\t' }

var (
	javaException = regexp.MustCompile(`^(?:[a-zA-Z_][\w$]*\.)+[\w$]*(?:Exception|Error|Throwable|Failure|Fault)[\w$]*(?::|$)`)
	javaClass     = regexp.MustCompile(`^(?:[a-z_]\w*\.)+[A-Z][\w$]*(?::|$)`)
	// java.util.logging writes an entry's time and method on a line before its level.
	javaLoggingHead = regexp.MustCompile(`^[A-Z][a-z]{2} \d\d?, \d{4} [\d:]+[ \x{202F}][AP]M [\w.$]+(?: [\w$<>]+)?$`)
)

// namesException also takes a class of any name, where entries do not begin with one.
func namesException(record, line []byte) bool {
	return javaException.Match(line) || javaClass.Match(line) && startsEntry(record) && !startsEntry(line)
}

// java gives an exception to the log line above it, unless that has its own.
func java(now state, record, line []byte) (state, bool) {
	text := bytes.TrimLeft(line, " \t")
	switch {
	case swar.StartsWith(text, "Caused by:", "Suppressed:", "Wrapped by:"):
		_, cause, _ := bytes.Cut(text, []byte(":"))
		return exception(cause, inTrace), true
	case indented(line) && swar.StartsWith(text, "at ", "... "):
		return state{part: inTrace}, true
	case indented(line):
		return now, true
	case swar.StartsWith(line, "Exception in thread "):
		return exception(line, plain), false
	case len(record) == 0 && bytes.Contains(line, []byte("Exception: ")) && startsEntry(line): // logged on the record's first line
		return state{part: inText}, false
	case now.part != inTrace && namesException(record, line):
		return exception(line, plain), true
	case now.part == inText:
		// Frames are still to come, so a line such as a database's "ERROR: ..." is
		// text if it lacks the time that this log's entries have.
		next, follows := now.moreText(record, line, mostText)
		return next, follows || next.textLines <= mostTextUnmarked && hasClock(record) && !hasClock(line)
	case swar.StartsWith(line, "SEVERE: ", "WARNING: ", "INFO: ", "CONFIG: ", "FINE: ", "FINER: ", "FINEST: "):
		return state{}, javaLoggingHead.Match(record)
	}
	return state{}, false
}

// exception returns the state after a line that names an exception. Only one with
// a colon has any text.
func exception(line []byte, withoutText part) state {
	if bytes.IndexByte(line, ':') >= 0 {
		return state{part: inText}
	}
	return state{part: withoutText}
}

// python gives a traceback to the log line above it, and follows its chain.
func python(now state, record, line []byte) (state, bool) {
	switch {
	case indented(line):
		return now, true
	case swar.StartsWith(line, "Traceback (most recent call last):"):
		return state{part: inTrace}, now.part == plain
	case swar.StartsWith(line, "During handling of the above exception", "The above exception was the direct cause"):
		return state{}, true
	case now.part == inTrace: // the exception itself
		return exception(line, afterTrace), true
	case now.part == inText && startsEntry(record):
		return now.moreText(record, line, mostText)
	case now.part == inText:
		return now.moreText(record, line, mostTextUnmarked)
	}
	return state{}, false
}

var (
	goroutine = regexp.MustCompile(`^goroutine \d+ .*\]:$`)
	goCall    = regexp.MustCompile(`^[^ ]+\(.*\)$`)
)

// golang starts a record at a panic, and gives a bare stack to the line above.
func golang(now state, record, line []byte) (state, bool) {
	switch {
	case indented(line):
		return now, true
	case swar.StartsWith(line, "panic: ", "fatal error: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: "):
		return state{part: inText}, false
	case goroutine.Match(line):
		return state{part: inTrace}, true
	case now.part != plain && (goCall.Match(line) || swar.StartsWith(line, "created by ", "[signal ", "runtime stack:", "PC=", "...", "exit status ")):
		return state{part: inTrace}, true
	case now.part == inText:
		return now.moreText(record, line, mostText)
	}
	return state{}, false
}

// csv continues a row while a quoted cell is open. A quote opens one only at the
// start of a cell, so that the one in 5" disk does not.
func csv(now state, _, line []byte) (state, bool) {
	quoted, cellStart := now.part == inQuotes, true
	for _, c := range bytes.TrimPrefix(line, []byte("\uFEFF")) {
		switch {
		case c == '"' && (quoted || cellStart):
			quoted, cellStart = !quoted, true // a doubled quote closes, and opens again
		case c != ' ':
			cellStart = c == ',' || c == ';' || c == '\t' || c == '|'
		}
	}
	if quoted {
		return state{part: inQuotes}, now.part == inQuotes
	}
	return state{}, now.part == inQuotes
}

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
