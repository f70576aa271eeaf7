// Package fluent receives the Forward protocol of Fluentd, Fluent Bit and Docker's
// log driver.
package fluent

import (
	"context"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Input is the `fluent` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "fluent",
	Help:   "Receives the Forward protocol of Fluentd, Fluent Bit and Docker, and acknowledges what is in the journal.",
	Relays: true,
}, newInput)

type options struct {
	Address        []transport.Address `key:"address" required:"true" help:"Where to listen, such as tcp://127.0.0.1:24224."`
	TLS            *transport.TLS      `key:"tls" help:"Certificates for a tls:// address."`
	SharedKey      option.Secret       `key:"shared_key" help:"A key that senders must prove that they have. It encrypts nothing."`
	MaxChunkSize   option.Size         `key:"max_chunk_size" default:"32MiB" min:"1KiB" max:"1GiB" help:"Most bytes in one chunk of events, both as sent and once decompressed."`
	MaxConnections int                 `key:"max_connections" default:"10000" min:"1" help:"Most senders connected to one address."`
	StallTimeout   time.Duration       `key:"stall_timeout" default:"30s" min:"1ms" help:"How long a sender may stall in the handshake or in the middle of a chunk, or leave acknowledgements unread."`
	transport.ProxyProtocol
}

func (o *options) Uses() []transport.Use { return transport.Listening.Uses(o.Address...) }

const (
	// heldTotal is what all connections may hold before they take turns to finish their chunks.
	heldTotal = 32 << 20
	// At a stop a connection is read until it is quiet for stopQuiet, but for at most stopGrace.
	stopQuiet = 100 * time.Millisecond
	stopGrace = time.Second
)

type input struct {
	*options
	env component.InputEnv
	transport.Listeners
	limiter *transport.MemoryLimiter
	// buffers has a *[largeBuffer]byte for each busy connection, and inflaters an *inflater.
	buffers, inflaters sync.Pool
}

func newInput(o *options, env component.InputEnv) (component.Input, error) {
	endpoints, err := o.ListenOn(o.Address, o.TLS, transport.Streams...)
	return &input{
		options: o, env: env, Listeners: transport.Listeners{Wanted: endpoints}, limiter: transport.NewMemoryLimiter(heldTotal),
		buffers:   sync.Pool{New: func() any { return new([largeBuffer]byte) }},
		inflaters: sync.Pool{New: func() any { return new(inflater) }},
	}, err
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	grace := transport.Grace(ctx, stopGrace)
	in.ServeAll(ctx, in.MaxConnections, in.env.Report, func(conn *transport.Conn, on transport.Address) {
		(&session{input: in, conn: conn, intake: intake, running: ctx, grace: grace}).serve(on)
	})
	return nil
}
