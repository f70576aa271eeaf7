package lumberjack

import (
	"context"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Input is the `lumberjack` input.
var Input = component.DeclareInput(component.InputType{
	Name:   "lumberjack",
	Help:   "Receives from Beats and other Lumberjack senders, v1 and v2, and acknowledges what is in the journal.",
	Relays: true,
}, newInput)

type inputOptions struct {
	Address           []transport.Address `key:"address" required:"true" help:"Where to listen, such as tcp://127.0.0.1:5044."`
	TLS               *transport.TLS      `key:"tls" help:"Certificates for a tls:// address."`
	Compression       string              `key:"compression" default:"frame" oneof:"frame,socket,none" help:"With socket, each connection is one zlib stream, as a Skidway output with the same setting sends. Compressed and plain frames are always accepted."`
	KeepAliveInterval time.Duration       `key:"keep_alive_interval" default:"3s" min:"1ms" help:"How often a v2 sender is told that its window is still being worked on."`
	KeepAliveTimeout  time.Duration       `key:"keep_alive_timeout" default:"30s" min:"1ms" help:"How long a sender may stall in the middle of a window, or leave acknowledgements unread."`
	MaxConnections    int                 `key:"max_connections" default:"10000" min:"1" help:"Most senders connected to one address."`
	MaxWindow         int                 `key:"max_window" default:"100000" min:"1" help:"Most events in a window."`
	MaxFrameSize      option.Size         `key:"max_frame_size" default:"64MiB" min:"1KiB" help:"Longest frame that a sender may announce."`
	MaxWindowSize     option.Size         `key:"max_window_size" default:"256MiB" min:"1KiB" help:"Most bytes in a window once decompressed."`
}

func (o *inputOptions) Uses() []transport.Use { return transport.Listening.Uses(o.Address...) }

// What all of an input's connections may hold at once.
const (
	mostBatches     = 8
	mostInflaters   = 256
	largeFrameBytes = 32 << 20
)

// stopGrace is how long a stopping input goes on with windows it has begun,
// since a sender repeats the whole of one that is cut short.
const stopGrace = time.Second

type input struct {
	*inputOptions
	env       component.InputEnv
	endpoints []*transport.Endpoint
	listeners []*transport.Listener

	// A connection takes these in this order, and gives up its turn to build a
	// batch before it waits for anything, so none waits in a circle.
	inflaters   *stock[inflater]
	largeFrames *stock[[]byte]
	turns       *stock[struct{}]
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	endpoints, err := transport.Endpoints("address", o.Address, o.TLS, transport.Listening, transport.Streams...)
	if err != nil {
		return nil, err
	}
	return &input{
		inputOptions: o, env: env, endpoints: endpoints,
		inflaters:   newStock[inflater](mostInflaters),
		largeFrames: newStock[[]byte](max(2, largeFrameBytes/(env.Records.MaxEventSize+pairsAllowance))),
		turns:       newStock[struct{}](mostBatches),
	}, nil
}

func (in *input) Endpoints() []*transport.Endpoint { return in.endpoints }

func (in *input) Open() (err error) {
	in.listeners, err = transport.ListenAll(in.endpoints)
	return err
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	grace, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, endGrace) })()
	var servers sync.WaitGroup
	for _, l := range in.listeners {
		servers.Go(func() {
			l.Serve(ctx, in.MaxConnections, in.env.Report, func(conn *transport.Conn) {
				(&session{input: in, conn: conn, intake: intake, running: ctx, grace: grace}).serve(l.Endpoint.Address)
			})
		})
	}
	servers.Wait()
	return nil
}

func (in *input) Close() error {
	for _, l := range in.listeners {
		l.Close()
	}
	return nil
}

// A stock lends a limited number of reusable things.
type stock[T any] struct {
	*transport.Room
	idle sync.Pool
}

func newStock[T any](limit int) *stock[T] {
	return &stock[T]{transport.NewRoom(limit - 1), sync.Pool{New: func() any { return new(T) }}} // a Room lends one more
}

// A loan is one connection's use of a stock.
type loan[T any] struct {
	stock *stock[T]
	share *transport.Share
	thing *T // nil unless it has one
}

func (s *stock[T]) loan(c *transport.Conn) loan[T] { return loan[T]{stock: s, share: s.Share(c)} }

// take borrows a thing. If the session has to wait for one, it first flushes.
func (l *loan[T]) take(s *session) error {
	if err := l.share.Grow(s.grace, 1, func() { _ = s.flush() }); err != nil { // takeTurn reports a refusal
		l.share.Release(0)
		return err
	}
	l.thing = l.stock.idle.Get().(*T)
	return nil
}

func (l *loan[T]) give() {
	l.stock.idle.Put(l.thing)
	l.thing = nil
	l.share.Release(0)
}
