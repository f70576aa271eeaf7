// Package udp reads and writes text in datagrams.
package udp

import (
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/socket"
)

var schemes = []string{"udp"}

type framing struct {
	Framing frame.Framing `key:"framing" default:"line" oneof:"line,octet,null,none" help:"What marks a record within a datagram, as for tcp; with none, a datagram is one record."`
}

type inputOptions struct {
	socket.Listen
	framing
	Multiline *multiline.Rule `key:"multiline" help:"Joins a peer's lines into one event: \"java\", \"python\", \"go\", or a table with start and timeout."`
}

// Input is the udp input.
var Input = component.DeclareInput(component.InputType{
	Name: "udp", Scheme: schemes[0],
	Help: "Receives records in UDP datagrams.",
}, func(o *inputOptions, env component.InputEnv) (component.Input, error) {
	split := o.Framing != "none"
	if !split && o.Multiline != nil {
		return nil, option.At("multiline", errors.New(`joins lines, and framing = "none" makes none; remove one of the two`))
	}
	return socket.NewInput(socket.Config{
		Listen: o.Listen, Schemes: schemes,
		Framing: o.Framing, SplitDatagrams: split, Multiline: o.Multiline, Datagram: socket.Text,
	}, env)
})

// Output is the udp output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "udp",
	Help:    "Sends each event as one UDP datagram.",
	Formats: format.Text,
	Schemes: schemes,
}, func(o *framing, env component.OutputEnv) (component.Sender, error) {
	return socket.NewSender(socket.Protocol{
		Payloads: true, OneLine: o.Framing == frame.Line,
		Datagrams: socket.Message(socket.Payload).Datagrams(o.Framing),
	}, env), nil
})
