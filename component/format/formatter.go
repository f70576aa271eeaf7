package format

import (
	"bytes"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// The values of an output's `format`.
const (
	JSON           = "json"
	Pretty         = "pretty"
	Message        = "message"
	FullMessage    = "full_message"
	PipelineOutput = "pipeline_output"
	Templated      = "template"
	Passthrough    = "passthrough"
)

// Text lists the formats that make a payload, JSON first.
var Text = []string{JSON, Pretty, Message, FullMessage, PipelineOutput, Templated}

// A Formatter makes an event's payload. It only reads events, and is safe for
// concurrent use.
type Formatter struct {
	// Append appends e's payload.
	Append func(dst []byte, e event.Event) []byte
	// Skips, if not nil, reports whether e has no payload in this format.
	Skips func(e event.Event) bool

	isJSON, withMetadata bool
}

// AppendLines appends each event's payload and a newline, and to ends where each
// of those ends.
func (f Formatter) AppendLines(dst []byte, ends []int, b *event.Batch) ([]byte, []int) {
	if f.isJSON && (f.withMetadata || !wellknown.HasMetadata(b)) {
		return b.AppendJSONLines(dst, ends)
	}
	for _, e := range b.All() {
		dst = append(f.Append(dst, e), '\n')
		ends = append(ends, len(dst))
	}
	return dst, ends
}

// Options say what a Formatter makes.
type Options struct {
	// Name is the format's, and Template goes with Templated.
	Name     string
	Template *Template
	// OneLine keeps values from an event from breaking the payload's line.
	OneLine bool
	// Metadata has @metadata written wherever a whole event is.
	Metadata bool
}

// Formatter returns the formatter that o describes.
func (o Options) Formatter() Formatter {
	appendJSON := wellknown.AppendJSON
	if o.Metadata {
		appendJSON = func(dst []byte, e event.Event) []byte { return e.AppendJSON(dst) }
	}
	escape := Escape(func(dst, value []byte) []byte { return append(dst, value...) })
	if o.OneLine {
		escape = OneLine
	}
	field := func(n event.Name) Formatter {
		return Formatter{
			Append: func(dst []byte, e event.Event) []byte { return escape(dst, e.Text(n)) },
			Skips: func(e event.Event) bool {
				v, _ := e.Get(n)
				return v.Len == 0 || v.Kind == event.Null
			},
		}
	}
	switch o.Name {
	case Pretty:
		return Formatter{Append: func(dst []byte, e event.Event) []byte { return indent(appendJSON(dst, e), len(dst)) }}
	case Message:
		return Formatter{Append: func(dst []byte, e event.Event) []byte {
			if message, ok := wellknown.Message(e); ok {
				return escape(dst, message)
			}
			return appendJSON(dst, e) // rather than lose the event
		}}
	case FullMessage:
		return field(event.FullMessage)
	case PipelineOutput:
		return field(event.PipelineOutput)
	case Templated:
		return Formatter{Append: func(dst []byte, e event.Event) []byte { return o.Template.append(dst, e, escape, appendJSON) }}
	}
	return Formatter{Append: appendJSON, isJSON: true, withMetadata: o.Metadata}
}

// indent indents the compact JSON at dst[start:]. The result is written after
// it, and then moved over it. With json.Indent, a node that writes this format is half as fast.
func indent(dst []byte, start int) []byte {
	compact, depth := dst[start:], 0
	newLine := func() {
		dst = append(dst, '\n')
		for range depth {
			dst = append(dst, ' ', ' ')
		}
	}
	for i := 0; i < len(compact); i++ {
		switch c := compact[i]; c {
		case '"':
			end := closingQuote(compact, i)
			dst, i = append(dst, compact[i:end+1]...), end
		case ':':
			dst = append(dst, ':', ' ')
		case '{', '[':
			dst = append(dst, c)
			if compact[i+1] == '}' || compact[i+1] == ']' {
				dst, i = append(dst, compact[i+1]), i+1
			} else {
				depth++
				newLine()
			}
		case ',':
			dst = append(dst, c)
			newLine()
		case '}', ']':
			depth--
			newLine()
			fallthrough
		default:
			dst = append(dst, c)
		}
	}
	return append(dst[:start], dst[start+len(compact):]...)
}

func closingQuote(json []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(json[i+1:], '"')
		run := i
		for json[run-1] == '\\' {
			run--
		}
		if (i-run)%2 == 0 {
			return i
		}
	}
}

// OneLine is the Escape that writes line breaks as \n and \r.
func OneLine(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return append(dst, value...)
	}
	for _, c := range value {
		switch c {
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
