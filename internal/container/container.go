// Package container reads the lines that Docker and CRI runtimes wrap around a
// container's output, and the names in their files' paths.
package container

import (
	"bytes"
	"sync"
	"time"

	"github.com/skidway/skidway/event"
)

var (
	logName    = event.NameOf("log")
	streamName = event.NameOf("stream")
	timeName   = event.NameOf("time")
	attrsName  = event.NameOf("attrs")
)

// A Line is one line of a runtime's log file.
type Line struct {
	// Text is what the container wrote, without its line ending.
	Text []byte
	// Partial says that the next Line of the same stream continues Text.
	Partial bool
	Envelope
}

// An Envelope is what the runtime says about some text. Any part may be empty.
type Envelope struct {
	// Time is RFC 3339 in UTC, and Attrs a JSON object.
	Stream, Time, Attrs []byte
}

// CopyFrom makes v a copy of from, reusing v's memory.
func (v *Envelope) CopyFrom(from *Envelope) {
	v.Stream = append(v.Stream[:0], from.Stream...)
	v.Time = append(v.Time[:0], from.Time...)
	v.Attrs = append(v.Attrs[:0], from.Attrs...)
}

// AddTo sets e's @timestamp, stream and attrs.
func (v *Envelope) AddTo(e event.Event) {
	set := func(name event.Name, kind event.Kind, data []byte) {
		if len(data) > 0 {
			e.Set(name, e.Batch().Put(kind, data))
		}
	}
	set(event.Timestamp, event.String, v.Time)
	set(streamName, event.String, v.Stream)
	set(attrsName, event.Object, v.Attrs)
}

// An Unwrapper takes lines apart, for one goroutine. The zero value is ready.
type Unwrapper struct {
	scratch event.Batch
	utc     []byte
}

// Unwrap reads a Docker or CRI line. The result is good until the next call,
// and only while raw is.
func (u *Unwrapper) Unwrap(raw []byte) (line Line, ok bool) {
	if len(raw) > 0 && raw[0] == '{' {
		line, ok = u.docker(raw)
	} else {
		line, ok = cri(raw)
	}
	if !ok || line.Time == nil {
		return line, ok
	}
	var at time.Time
	if at.UnmarshalText(line.Time) != nil {
		return Line{}, false
	}
	if line.Time[len(line.Time)-1] != 'Z' {
		u.utc = at.UTC().AppendFormat(u.utc[:0], time.RFC3339Nano)
		line.Time = u.utc
	}
	return line, true
}

// docker refuses an object with other members: that is an application's own.
func (u *Unwrapper) docker(raw []byte) (line Line, ok bool) {
	const scratchSize = 32 << 10
	b := &u.scratch
	if b.Size() > scratchSize {
		b.Reset()
	}
	e := b.Add(event.ID{})
	if !e.ParseJSON(b.Put(event.String, raw)) {
		return Line{}, false
	}
	for _, f := range e.Fields() {
		data, isText := b.Bytes(f.Value), f.Value.Kind == event.String
		switch {
		case isText && f.Key == b.Key(logName):
			line.Text, ok = data, true
		case isText && f.Key == b.Key(streamName):
			line.Stream = data
		case isText && f.Key == b.Key(timeName):
			line.Time = data
		case f.Value.Kind == event.Object && f.Key == b.Key(attrsName):
			line.Attrs = data
		default:
			return Line{}, false
		}
	}
	text, ended := bytes.CutSuffix(line.Text, []byte("\n"))
	line.Partial = !ended
	if ended {
		line.Text = bytes.TrimSuffix(text, []byte("\r"))
	}
	return line, ok
}

func cri(raw []byte) (line Line, ok bool) {
	space := []byte(" ")
	var tags []byte
	line.Time, raw, _ = bytes.Cut(raw, space)
	line.Stream, raw, _ = bytes.Cut(raw, space)
	tags, line.Text, _ = bytes.Cut(raw, space)
	tag, _, _ := bytes.Cut(tags, []byte(":"))
	line.Partial = string(tag) == "P"
	return line, (line.Partial || string(tag) == "F") && (string(line.Stream) == "stdout" || string(line.Stream) == "stderr")
}

// Parser is the `container` parser for one line by itself. Joining partial
// lines takes state, and is left to the file input.
type Parser struct{}

var unwrappers = sync.Pool{New: func() any { return new(Unwrapper) }}

// Parse sets message, and those of @timestamp, stream and attrs that text has.
func (Parser) Parse(e event.Event, text event.Value) bool {
	u := unwrappers.Get().(*Unwrapper)
	defer unwrappers.Put(u)
	line, ok := u.Unwrap(e.Batch().Bytes(text))
	if ok {
		e.Set(event.Message, e.Batch().Put(event.String, line.Text))
		line.AddTo(e)
	}
	return ok
}
