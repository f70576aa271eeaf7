// Package tcp reads and writes framed text over TCP, TLS and Unix streams.
package tcp

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/transport"
)

type framing struct {
	Framing frame.Framing `key:"framing" default:"line" oneof:"line,octet,null" help:"What marks a record: a newline after it, its length and a space before it, or a zero byte after it."`
}

type inputOptions struct {
	socket.Listen
	framing
	Multiline *multiline.Rule `key:"multiline" help:"Joins a connection's lines into one event: \"java\", \"python\", \"go\", or a table with start and timeout."`
	socket.Streams
}

// Input is the tcp input.
var Input = component.DeclareInput(component.InputType{
	Name: "tcp",
	Help: "Accepts framed records over TCP, TLS or a Unix stream socket.",
}, func(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return socket.NewInput(socket.Config{
		Listen: o.Listen, Streams: o.Streams, Schemes: transport.Streams,
		Framing: o.Framing, Multiline: o.Multiline, Stream: socket.Text,
	}, env)
})

// Output is the tcp output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "tcp",
	Help:    "Sends framed records over TCP, TLS or a Unix stream socket.",
	Formats: format.Text,
	Schemes: transport.Streams,
}, func(o *framing, env component.OutputEnv) (component.Sender, error) {
	p := socket.Protocol{Payloads: true, OneLine: o.Framing == frame.Line}
	if o.Framing != frame.Line {
		p.Stream = func(dst []byte, _ *component.Destination, d component.Delivery) []byte {
			return socket.Message(socket.Payload).AppendAll(dst, d, o.Framing)
		}
	}
	return socket.NewSender(p, env), nil
})
