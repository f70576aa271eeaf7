package relp

import (
	"context"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/nodes/syslog"
)

// Output is the `relp` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "relp",
	Help:    "Sends RFC 5424 syslog over RELP, as rsyslog's imrelp takes it, and waits for its acknowledgements.",
	Formats: syslog.Output.Formats,
	Schemes: schemes,
}, func(o *outputOptions, _ component.OutputEnv) (component.Sender, error) {
	return &sender{message: o.Message(), maxSize: o.MaxMessageSize}, nil
})

type outputOptions struct {
	syslog.MessageOptions
	MaxMessageSize option.Size `key:"max_message_size" default:"8096" min:"480" max:"64MiB" help:"Longest message, header included; a longer one becomes a dead letter. The default is rsyslog's maxMessageSize, past which it cuts a message and still acknowledges it. Raise the two together."`
}

type sender struct {
	message socket.Message
	maxSize option.Size
}

// Traits leaves dead peers to ack_timeout, since RELP has no keep-alives.
func (s *sender) Traits() component.Traits { return component.Traits{Payloads: true, Pipelined: true} }

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, to.ConnectTimeout)
	defer cancel()
	dialed, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{sender: s, socket: dialed, opened: make(chan struct{}), broken: make(chan struct{}), number: 1}
	go c.readAnswers()
	if err := c.open(ctx); err != nil {
		dialed.Abort()
		return nil, err
	}
	return c, nil
}
