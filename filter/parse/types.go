package parse

import (
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/container"
)

// A Type is one value of a parser's `type`. Declare makes one.
type Type struct {
	Name, Help string
	// Options returns a pointer to a new struct of the type's own options.
	Options func() any

	build func(options any, c timestamp.Clock) (component.Parser, error)
}

// Declare joins a type's name to its options, a struct that package option can
// fill, and to its constructor. The clock has the zone for times that name none.
// If *O has a method Files() []string, the node watches those files.
//
// A type with no required options can be named directly in an input's `parser`.
func Declare[O any](name, help string, build func(*O, timestamp.Clock) (component.Parser, error)) Type {
	return Type{name, help, func() any { return new(O) }, func(o any, c clock) (component.Parser, error) { return build(o.(*O), c) }}
}

// Types lists the types that are built in.
var Types = []Type{
	plain("text", "Keeps the record as `message`.", func(clock) component.Parser { return plainText{} }),
	plain("json", "One JSON object.", func(clock) component.Parser { return jsonObject{} }),
	plain("syslog", "RFC 5424, RFC 3164 and the dialects of network devices.", func(c clock) component.Parser { return &Syslog{c} }),
	plain("access", "The common and combined formats of web servers.", func(c clock) component.Parser { return accessLog{c} }),
	plain("logfmt", "Pairs such as level=info msg=\"it works\".", func(clock) component.Parser { return logfmt{} }),
	Declare("cef", "The Common Event Format, bare or after a syslog header.", (*cefOptions).build),
	plain("xml", "One XML element.", func(clock) component.Parser { return xmlDocument{} }),
	plain("container", "The lines of Docker's and CRI runtimes' log files.", func(clock) component.Parser { return container.Parser{} }),
	plain("url", "A URL or a request's path, with its query, percent-decoded.", func(clock) component.Parser { return urlParser{} }),
	Declare("kv", "Pairs such as user=ann, anywhere in a text.", (*kvOptions).build),
	Declare("csv", "One row of separated values.", (*csvOptions).build),
	Declare("pattern", "Splits a record on the literal text between {names}.", (*patternOptions).build),
	Declare("regex", "A regular expression whose named groups become fields.", (*regexOptions).build),
	Declare("grok", "A regular expression made of named patterns.", (*grokOptions).build),
}

// plain declares a type that has no options.
func plain(name, help string, build func(clock) component.Parser) Type {
	return Declare(name, help, func(_ *struct{}, c clock) (component.Parser, error) { return build(c), nil })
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

// These are short names for what nearly every parser uses.
type (
	clock = timestamp.Clock
	stamp = timestamp.Parts
	// A TimeReader rewrites times as RFC 3339 in UTC.
	TimeReader = timestamp.Reader
	// A Zone is a `timezone` setting.
	Zone = timestamp.Zone
)

func newClock(zone *time.Location) clock { return timestamp.NewClock(zone) }

func commonTimes(c clock) TimeReader { return timestamp.Common(c) }
