package http

import (
	"bytes"
	"encoding/json"

	"github.com/skidway/skidway/event"
)

const space = " \t\r\n"

// lines yields each line, and reports whether it got to the end.
func lines(body []byte, yield func(record []byte) bool) bool {
	for line := range bytes.Lines(body) {
		if !yield(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) {
			return false
		}
	}
	return true
}

// startsWithObjectLine reports whether body looks like JSON Lines, in which a
// bad line spoils only itself.
func startsWithObjectLine(body []byte) bool {
	body = bytes.TrimLeft(body, space)
	line, _, _ := bytes.Cut(body, []byte("\n"))
	return len(line) > 0 && line[0] == '{' && valueEnd(line) == len(bytes.TrimRight(line, space))
}

// values yields the objects that stand in body and the elements of its arrays,
// a string as its text. It reports whether body holds nothing else.
func values(body []byte, yield func(record []byte) bool) bool {
	for body = bytes.TrimLeft(body, space); len(body) > 0; body = bytes.TrimLeft(body, space) {
		ok := false
		switch body[0] {
		case '{':
			body, ok = value(body, yield)
		case '[':
			body, ok = elements(body, yield)
		}
		if !ok {
			return false
		}
	}
	return true
}

func elements(text []byte, yield func([]byte) bool) (rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(bytes.TrimLeft(text[1:], space), []byte("]"))
	if ok {
		return rest, true
	}
	for {
		rest, ok = value(rest, yield)
		rest = bytes.TrimLeft(rest, space)
		if !ok || len(rest) == 0 {
			return nil, false
		}
		if rest[0] != ',' {
			return rest[1:], rest[0] == ']'
		}
		rest = bytes.TrimLeft(rest[1:], space)
	}
}

// value leaves the checking of an object to the parser, so that a bad one is
// tagged alone.
func value(text []byte, yield func([]byte) bool) (rest []byte, ok bool) {
	end := valueEnd(text)
	if end <= 0 || text[0] != '{' && !json.Valid(text[:end]) {
		return nil, false
	}
	record := text[:end]
	if text[0] == '"' {
		record = event.Item{Kind: event.String, JSON: record}.Text()
	}
	return text[end:], yield(record)
}

// valueEnd returns the length of the JSON value that text starts with, going
// only by quotes and brackets, or -1.
func valueEnd(text []byte) int {
	if len(text) > 0 && text[0] != '{' && text[0] != '[' && text[0] != '"' {
		return bytes.IndexAny(text, ",]"+space)
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 && i < len(text) {
			return i + 1
		}
	}
	return -1
}
