package zeromq

import (
	"context"
	"errors"
	"sync"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

// OutputOptions are the keys of a zeromq output.
type OutputOptions struct {
	Topology string           `key:"topology" default:"pushpull" oneof:"pushpull,pubsub,pair" help:"The socket pattern; this side is PUSH, PUB or PAIR."`
	Mode     string           `key:"mode" default:"client" oneof:"client,server" help:"Whether to connect to the addresses or listen on them."`
	Topic    *format.Template `key:"topic" help:"With pubsub, the topic to publish under; a template. The default is the empty topic."`
	Curve    *curve.Options   `key:"curve" help:"Keys with which to encrypt and authenticate by CurveZMQ."`
}

// Role says whether the addresses are listened on.
func (o *OutputOptions) Role() transport.Role { return roleOf(o.Mode) }

// Output is the zeromq output.
var Output = component.DeclareOutput(component.OutputType{
	Name: "zeromq", Help: "Sends to other nodes, brokers and ZeroMQ programs.", Formats: format.Text, Schemes: transport.Streams,
}, newSender)

var errClosed = errors.New("the output closed its connection")

// A sender dials one peer for each Conn, and leaves the balancing to the node.
type sender struct {
	component.OutputEnv
	config  wire.Config
	topic   *format.Template // nil unless it depends on the event
	subject wire.Subject
	shared  bool // it is part of a sharedSender
}

func newSender(o *OutputOptions, env component.OutputEnv) (component.Sender, error) {
	pattern := patterns[o.Topology]
	keys, err := o.Curve.Keys()
	s := &sender{OutputEnv: env, subject: wire.Subject{Whole: true}, config: wire.Config{
		Type: pattern.sender, Curve: keys, Timeout: env.ConnectTimeout,
		KeepAlive: wire.KeepAlive{Interval: env.KeepAliveInterval, Timeout: env.KeepAliveTimeout},
	}}
	err = errors.Join(err, pattern.check(len(env.Destinations), o.Topic != nil))
	if o.Topic != nil {
		prefix, whole := o.Topic.Prefix()
		s.subject = wire.Subject{Prefix: []byte(prefix), Whole: whole}
		if !whole {
			s.topic = o.Topic
		}
		err = errors.Join(err, checkTopic(prefix))
	}
	s.shared = o.Role() == transport.Listening || pattern.hasTopics()
	var endpoints []*transport.Endpoint
	var misplaced error
	for _, to := range env.Destinations {
		endpoints = append(endpoints, to.Endpoint)
		if s.shared && (to.Group != "" || to.Weight != 1) {
			misplaced = errors.New(`groups and weights need mode = "client" and topology = "pushpull"`)
		}
	}
	err = errors.Join(err, option.At("destinations", misplaced))
	if !s.shared {
		return s, err
	}
	return &sharedSender{
		sender: s,
		hub:    &wire.Hub{Fanout: pattern.hasTopics(), FailRepeated: !pattern.hasTopics(), AckTimeout: env.AckTimeout, Report: env.Report},
		socket: wire.Socket{
			Config: s.config, Listeners: transport.Listeners{Wanted: endpoints}, Report: env.Report,
			MaxConnections: pattern.peers(transport.DefaultMaxConnections), RetryInterval: env.RetryInterval,
		},
	}, err
}

func (s *sender) Traits() component.Traits {
	return component.Traits{DetectsDeadPeers: true, Payloads: s.Format != format.JSON, SingleConn: s.shared}
}

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	peer, err := wire.Dial(ctx, to.Endpoint, s.config)
	if err != nil {
		wire.CountMismatch(s.Report, to.String(), err)
		return nil, err
	}
	hub := &wire.Hub{Report: s.Report}
	var serving sync.WaitGroup
	serving.Go(func() {
		err := hub.Serve(peer)
		if wire.Left(err) {
			err = errors.New("the peer closed the connection")
		}
		hub.Close(err)
	})
	c := &conn{sender: s, hub: hub, toStock: !peer.Skidway, toSkidway: peer.Skidway, close: func() {
		hub.Close(errClosed)
		serving.Wait()
	}}
	if err := hub.AwaitPeer(ctx, s.subject); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// A sharedSender keeps all its peers in one hub, which outlives each Conn. A
// Conn stands for a time during which there is some peer to send to.
type sharedSender struct {
	*sender
	hub    *wire.Hub
	socket wire.Socket
	stop   func() // nil until the socket is open
}

func (s *sharedSender) Connect(ctx context.Context, _ *component.Destination) (component.Conn, error) {
	if s.stop == nil {
		if err := s.socket.Open(); err != nil {
			return nil, err
		}
		s.stop = async.Background(func(ctx context.Context) { s.socket.Run(ctx, s.hub.Serve) })
	}
	if s.hub.AwaitPeer(ctx, s.subject) != nil {
		return nil, wire.ErrNoPeer
	}
	return &conn{sender: s.sender, hub: s.hub, toStock: true, toSkidway: true, close: func() { s.hub.Withdraw(errClosed) }}, nil
}

func (s *sharedSender) Close() error {
	s.socket.Close()
	s.hub.Close(errClosed)
	if s.stop != nil {
		s.stop()
	}
	return nil
}
