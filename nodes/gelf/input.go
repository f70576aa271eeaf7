// Package gelf reads and writes the Graylog Extended Log Format over UDP and TCP.
package gelf

import (
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/transport"
)

var schemes = []string{"udp", "tcp", "tls"}

// Input is the `gelf` input.
var Input = component.DeclareInput(component.InputType{
	Name: "gelf", Scheme: schemes[0],
	Help:   "Receives GELF over UDP, chunked and compressed or not, and over TCP.",
	Relays: true,
}, newInput)

type inputOptions struct {
	socket.Listen
	socket.Streams
	Framing      frame.Framing `key:"framing" default:"null" oneof:"null,line" help:"What ends a message on a TCP connection."`
	ChunkTimeout time.Duration `key:"chunk_timeout" default:"30s" min:"1ms" help:"How long a message's first chunk waits for the others."`
}

type input struct {
	component.Input
	chunks *assembler
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	in := &input{chunks: newAssembler(o.ChunkTimeout, env.Report)}
	var err error
	in.Input, err = socket.NewInput(socket.Config{
		Listen: o.Listen, Streams: o.Streams, Schemes: schemes, Framing: o.Framing,
		Stream: addMessage, Datagram: in.addDatagram,
	}, env)
	return in, err
}

func (in *input) Close() error {
	in.chunks.close()
	return in.Input.Close()
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func addMessage(b *component.Builder, r socket.Record) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.add(b, r)
}

func (in *input) addDatagram(b *component.Builder, r socket.Record) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	if c, ok := parseChunk(r.Data); ok {
		d.joined, ok = in.chunks.add(d.joined[:0], r.Peer.Host, c)
		if !ok {
			return
		}
		r.Data = d.joined
	}
	r.Data, r.Cut = d.inflate(r.Data, b.MaxEventSize+1)
	d.add(b, r)
}

func (in *input) Endpoints() []*transport.Endpoint { return in.Input.(component.Listener).Endpoints() }
