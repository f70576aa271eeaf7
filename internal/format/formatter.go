package format

import (
	"bytes"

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

	isJSON bool
}

// AppendLines appends each event's payload and a newline, and to ends where each
// of those ends.
func (f Formatter) AppendLines(dst []byte, ends []int, b *event.Batch) ([]byte, []int) {
	if f.isJSON {
		return b.AppendJSONLines(dst, ends)
	}
	for _, e := range b.All() {
		dst = append(f.Append(dst, e), '\n')
		ends = append(ends, len(dst))
	}
	return dst, ends
}

// New returns the formatter called name. With oneLine, no value from an event
// can break the payload's line.
func New(name string, template *Template, oneLine bool) Formatter {
	escape := Escape(func(dst, value []byte) []byte { return append(dst, value...) })
	if oneLine {
		escape = OneLine
	}
	field := func(n event.Name) Formatter {
		return Formatter{
			Append: func(dst []byte, e event.Event) []byte { return escape(dst, e.Text(n)) },
			Skips:  func(e event.Event) bool { return len(textOf(e, n)) == 0 },
		}
	}
	switch name {
	case Pretty:
		return Formatter{Append: appendPretty}
	case Message:
		return Formatter{Append: func(dst []byte, e event.Event) []byte {
			if message := textOf(e, event.Message); len(message) > 0 {
				return escape(dst, message)
			}
			return e.AppendJSON(dst) // rather than lose the event
		}}
	case FullMessage:
		return field(event.FullMessage)
	case PipelineOutput:
		return field(event.PipelineOutput)
	case Templated:
		return Formatter{Append: func(dst []byte, e event.Event) []byte { return template.Append(dst, e, escape) }}
	}
	return Formatter{Append: func(dst []byte, e event.Event) []byte { return e.AppendJSON(dst) }, isJSON: true}
}

// textOf returns a field's text, which a null has none of.
func textOf(e event.Event, n event.Name) []byte {
	if v, _ := e.Get(n); v.Kind != event.Null {
		return e.Batch().Bytes(v)
	}
	return nil
}

func appendPretty(dst []byte, e event.Event) []byte {
	// Indented after the compact form, then moved over it.
	start := len(dst)
	dst = e.AppendJSON(dst)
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
			if dst = append(dst, c); compact[i+1] == '}' || compact[i+1] == ']' {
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
