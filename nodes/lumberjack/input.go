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
	transport.ProxyProtocol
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
	env component.InputEnv
	transport.Listeners

	// A connection takes these in this order, and gives up its turn to build a
	// batch before it waits for anything, so none waits in a circle.
	inflaters   *pool[inflater]
	largeFrames *pool[[]byte]
	turns       *pool[struct{}]
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	endpoints, err := o.ListenOn(o.Address, o.TLS, transport.Streams...)
	return &input{
		inputOptions: o, env: env, Listeners: transport.Listeners{Wanted: endpoints},
		inflaters:   newPool[inflater](mostInflaters),
		largeFrames: newPool[[]byte](max(2, largeFrameBytes/(env.Records.MaxEventSize+pairsAllowance))),
		turns:       newPool[struct{}](mostBatches),
	}, err
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	grace := transport.Grace(ctx, stopGrace)
	in.ServeAll(ctx, in.MaxConnections, in.env.Report, func(conn *transport.Conn, on transport.Address) {
		(&session{input: in, conn: conn, intake: intake, running: ctx, grace: grace}).serve(on)
	})
	return nil
}

// A pool lends a limited number of reusable things.
type pool[T any] struct {
	*transport.MemoryLimiter
	idle sync.Pool
}

func newPool[T any](limit int) *pool[T] {
	return &pool[T]{transport.NewMemoryLimiter(limit - 1), sync.Pool{New: func() any { return new(T) }}} // a MemoryLimiter lends one more
}

// A lease is one connection's use of a pool.
type lease[T any] struct {
	pool        *pool[T]
	reservation *transport.Reservation
	item        *T // nil unless it has one
}

func (s *pool[T]) lease(c *transport.Conn) lease[T] {
	return lease[T]{pool: s, reservation: s.ReserveFor(c)}
}

// take borrows a thing. If the session has to wait for one, it first flushes.
func (l *lease[T]) take(s *session) error {
	if err := l.reservation.Grow(s.grace, 1, func() { _ = s.flush() }); err != nil { // takeTurn reports a refusal
		l.reservation.Release(0)
		return err
	}
	l.item = l.pool.idle.Get().(*T)
	return nil
}

func (l *lease[T]) release() {
	l.pool.idle.Put(l.item)
	l.item = nil
	l.reservation.Release(0)
}
