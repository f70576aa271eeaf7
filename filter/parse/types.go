package parse

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/container"
)

// A Type is a kind of parser.
type Type struct {
	Name, Help string
	Options    func() any // a pointer to a new struct of its own options
}

// Types lists every kind of parser.
var Types = []Type{
	{"text", "Keeps the record as `message`.", fixed(plainText{})},
	{"json", "One JSON object.", fixed(jsonObject{})},
	{"syslog", "RFC 5424, RFC 3164 and the dialects of network devices.", timed(func(c clock) component.Parser { return &Syslog{c} })},
	{"access", "The common and combined formats of web servers.", timed(func(c clock) component.Parser { return accessLog{c} })},
	{"logfmt", "Pairs such as level=info msg=\"it works\".", fixed(logfmt{})},
	{"cef", "The Common Event Format, bare or after a syslog header.", timed(func(c clock) component.Parser { return &cef{commonTimes(c)} })},
	{"xml", "One XML element.", fixed(xmlDocument{})},
	{"container", "The lines of Docker's and CRI runtimes' log files.", fixed(container.Parser{})},
	{"csv", "One row of separated values.", func() any { return new(csvOptions) }},
	{"pattern", "Splits a record on the literal text between {names}.", func() any { return new(patternOptions) }},
	{"regex", "A regular expression whose named groups become fields.", func() any { return new(regexOptions) }},
	{"grok", "A regular expression made of named patterns.", func() any { return new(grokOptions) }},
}

// A builder is a kind of parser's options.
type builder interface {
	build(clock) (component.Parser, error)
}

type noOptions struct{ parser func(clock) component.Parser }

func (o *noOptions) build(c clock) (component.Parser, error) { return o.parser(c), nil }

func timed(parser func(clock) component.Parser) func() any {
	return func() any { return &noOptions{parser} }
}

func fixed(p component.Parser) func() any {
	return timed(func(clock) component.Parser { return p })
}

func typeNames() (names []string) {
	for _, t := range Types {
		names = append(names, t.Name)
	}
	return names
}

type plainText struct{}

func (plainText) Parse(e event.Event, text event.Value) bool {
	e.Set(event.Message, text)
	return true
}

type jsonObject struct{}

func (jsonObject) Parse(e event.Event, text event.Value) bool {
	tags, tagged := event.Absent, false
	if len(e.Fields()) > 0 {
		tags, tagged = e.Get(event.Tags)
	}
	parsed := e.ParseJSON(text) ||
		has(e.Batch().Bytes(text), 0, byteOrderMark) && e.ParseJSON(text.Slice(len(byteOrderMark), int(text.Len)))
	if tagged {
		keepTags(e, tags)
	}
	return parsed
}
