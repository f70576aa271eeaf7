package relp

import (
	"context"
	"runtime"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/syslog"
)

// Input is the `relp` input.
var Input = component.DeclareInput(component.InputType{
	Name: "relp",
	Help: "Receives syslog over RELP, as rsyslog's omrelp sends it, and acknowledges what is in the journal.",
}, newInput)

type inputOptions struct {
	Address        []transport.Address `key:"address" required:"true" help:"Where to listen, such as tcp://127.0.0.1:2514."`
	TLS            *transport.TLS      `key:"tls" help:"Certificates for a tls:// address."`
	MaxConnections int                 `key:"max_connections" default:"10000" min:"1" help:"Most senders connected to one address."`
	StallTimeout   time.Duration       `key:"stall_timeout" default:"30s" min:"1ms" help:"How long a sender may stall before it opens its session or in the middle of a message, or leave acknowledgements unread."`
	transport.ProxyProtocol
}

func (o *inputOptions) Uses() []transport.Use { return transport.Listening.Uses(o.Address...) }

const (
	// A connection waits with a small buffer, and borrows a large one for a turn.
	smallRead = 1 << 10
	largeRead = 256 << 10
	mostTurns = 4

	// Once half-sent messages total heldTotal, the connections that hold more than
	// heldFreely wait for each other to finish theirs.
	heldTotal  = 32 << 20
	heldFreely = 2 << 10

	// stopGrace is how long a stopping input waits for room in the journal, and
	// then for a sender to read its last answers.
	stopGrace = time.Second
)

type input struct {
	*inputOptions
	env component.InputEnv
	transport.Listeners

	handle  socket.Handler
	limiter *transport.MemoryLimiter
	turns   chan *turn

	intake component.Intake
	// running ends when the input is told to stop, and grace a little later.
	running, grace context.Context
}

// A turn is what a connection needs to make events, so their number bounds memory.
type turn struct {
	builder *component.Builder
	buffer  []byte
}

func newInput(o *inputOptions, env component.InputEnv) (component.Input, error) {
	endpoints, err := o.ListenOn(o.Address, o.TLS, schemes...)
	return &input{
		inputOptions: o, env: env, Listeners: transport.Listeners{Wanted: endpoints},
		handle: syslog.NewMessageHandler(env.Records), limiter: transport.NewMemoryLimiter(heldTotal),
		turns: make(chan *turn, min(runtime.GOMAXPROCS(0), mostTurns)),
	}, err
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	in.intake, in.running, in.grace = intake, ctx, transport.Grace(ctx, stopGrace)
	for range cap(in.turns) {
		in.turns <- &turn{in.env.Records.NewBuilder(""), make([]byte, largeRead)}
	}
	in.ServeAll(ctx, in.MaxConnections, in.env.Report, func(conn *transport.Conn, on transport.Address) {
		in.newSession(conn, socket.PeerAt(on, conn.RemoteAddr())).serve()
	})
	return nil
}
