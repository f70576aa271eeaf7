package multiline

import (
	"bytes"
	"regexp"
)

// A grammar says whether a line that is not empty continues a record, and what
// the record's state then is. It is also shown each record's first line.
type grammar func(now state, line []byte) (next state, follows bool)

// A state is how far into a stack trace a record is.
type state uint8

const (
	plain state = iota
	inTrace
	afterTrace
)

var presets = map[string]grammar{"go": golang, "java": java, "python": python}

func indented(line []byte) bool { return line[0] == ' ' || line[0] == '\t' }

func startsWith(line []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}

var javaException = regexp.MustCompile(`^(?:[a-zA-Z_][\w$]*\.)+[\w$]*(?:Exception|Error|Throwable|Failure|Fault)[\w$]*(?::|$)`)

// java gives an exception to the log line above it, unless that has its own.
func java(now state, line []byte) (state, bool) {
	switch {
	case indented(line):
		if startsWith(bytes.TrimLeft(line, " \t"), "at ") {
			return inTrace, true
		}
		return now, true
	case startsWith(line, "Caused by:", "Suppressed:"):
		return inTrace, true
	}
	return plain, now == plain && javaException.Match(line)
}

// python gives a traceback to the log line above it, and follows its chain.
func python(now state, line []byte) (state, bool) {
	switch {
	case indented(line):
		return now, true
	case startsWith(line, "Traceback (most recent call last):"):
		return inTrace, now == plain
	case startsWith(line, "During handling of the above exception", "The above exception was the direct cause"):
		return plain, true
	case now == inTrace: // the exception itself
		return afterTrace, true
	}
	return plain, false
}

var (
	goroutine = regexp.MustCompile(`^goroutine \d+ .*\]:$`)
	goCall    = regexp.MustCompile(`^[^ ]+\(.*\)$`)
)

// golang starts a record at a panic, and gives a bare stack to the line above.
func golang(now state, line []byte) (state, bool) {
	switch {
	case indented(line):
		return now, true
	case startsWith(line, "panic: ", "fatal error: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: "):
		return inTrace, false
	case goroutine.Match(line):
		return inTrace, true
	case now == inTrace && (goCall.Match(line) || startsWith(line, "created by ", "[signal ", "runtime stack:", "PC=", "...", "exit status ")):
		return inTrace, true
	}
	return plain, false
}
