// Package http takes events from HTTP requests, and posts them to a URL.
package http

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

// Input is the `http` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "http",
	Help:   "Receives JSON, JSON Lines or text by POST, and answers 200 once it is in the journal.",
	Parser: "json",
}, newInput)

type inputOptions struct {
	web.Listen
	MaxBodySize option.Size `key:"max_body_size" default:"10MiB" min:"1KiB" max:"256MiB" help:"Longest request body, once decompressed."`
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return web.NewServer(o.Listen, web.Service{Serve: o.serve}, env)
}

func (o *inputOptions) serve(x *web.Exchange) error {
	media := x.MediaType()
	if strings.HasPrefix(media, "multipart/") || strings.HasSuffix(media, "protobuf") {
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body must be JSON, JSON Lines or text"}
	}
	err := x.Ingest(o.MaxBodySize, "http", func(body []byte, events *web.Events) error {
		return decode(body, strings.HasSuffix(media, "json"), events)
	})
	if err == nil {
		x.Reply(http.StatusOK, "text/plain", nil)
	}
	return err
}

// decode does not go by Content-Type alone: curl calls everything a form.
func decode(body []byte, labelledJSON bool, events *web.Events) (err error) {
	switch string(body[:min(len(body), 2)]) {
	case "\xff\xfe", "\xfe\xff":
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body is UTF-16; send UTF-8"}
	case "\x1f\x8b":
		return &web.Failure{Status: http.StatusUnsupportedMediaType, Text: "the body is gzip; say so with Content-Encoding: gzip"}
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	split := lines
	if (labelledJSON || events.Parser != nil) && !startsWithObjectLine(body) && values(body, func([]byte) bool { return true }) {
		split = values
	}
	split(body, func(record []byte) bool {
		events.Add(events.NewID(), record)
		err = events.Pass()
		return err == nil
	})
	return err
}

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
