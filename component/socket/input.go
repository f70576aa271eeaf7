package socket

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Listen holds the options of every input that listens, for embedding.
type Listen struct {
	Address       []transport.Address `key:"address" required:"true" help:"Where to listen: one address or a list."`
	ReceiveBuffer option.Size         `key:"receive_buffer" max:"1GiB" help:"Size of each socket's buffer in the kernel. By default datagrams get up to 8 MiB, and the kernel sizes a connection's."`
}

// Uses makes the options that embed l component.Networked.
func (l Listen) Uses() []transport.Use { return transport.Listening.Uses(l.Address...) }

// Streams holds the options of an input that accepts connections, for embedding.
type Streams struct {
	TLS            *transport.TLS `key:"tls" help:"Certificates for tls:// addresses."`
	MaxConnections int            `key:"max_connections" default:"10000" min:"1" help:"Most connections open at once on each address; one more is closed."`
	PartialTimeout time.Duration  `key:"partial_timeout" default:"1m" min:"1ms" help:"How long a half-sent record waits for its next byte before it is kept as it is, tagged _truncated."`
	SocketMode     Mode           `key:"socket_mode" help:"Permissions of a Unix socket's file, such as \"0666\". By default the umask decides."`
	transport.ProxyProtocol
}

// A Mode is a file's permissions, written in octal.
type Mode fs.FileMode

// UnmarshalOption reads the mode.
func (m *Mode) UnmarshalOption(n *option.Node) error {
	bits, err := strconv.ParseUint(n.Text, 8, 9)
	*m = Mode(bits)
	if err != nil || n.Kind != option.Text || bits == 0 {
		return errors.New(`must be permissions in quotes, such as "0660"`)
	}
	return nil
}

// A Config describes an input.
type Config struct {
	Listen
	Streams
	// Schemes lists what addresses may start with, the default first.
	Schemes []string
	// UnixDatagrams makes unix:// addresses datagram sockets.
	UnixDatagrams bool
	// Framing splits streams.
	Framing frame.Framing
	// SplitDatagrams applies Framing and Multiline to datagrams too. Otherwise
	// each is one record, exactly as it came.
	SplitDatagrams bool
	Multiline      *multiline.Rule
	// Stream and Datagram handle the records of each kind of socket.
	Stream, Datagram Handler
}

type input struct {
	Config
	env       component.InputEnv
	endpoints []*transport.Endpoint
	listeners []*transport.Listener
	receivers []*receiver
}

// NewInput checks c, and returns the input that serves all its addresses.
func NewInput(c Config, env component.InputEnv) (component.Input, error) {
	endpoints, err := c.ListenOn(c.Address, c.TLS, c.Schemes...)
	if err != nil {
		return nil, err
	}
	for _, e := range endpoints {
		if c.SocketMode != 0 && e.Scheme == "unix" && !e.HasFile() {
			return nil, option.At("socket_mode", errors.New("cannot protect an abstract socket, which has no file; give the address a path"))
		}
		e.Datagrams, e.SocketMode = c.UnixDatagrams, fs.FileMode(c.SocketMode)
	}
	return &input{Config: c, env: env, endpoints: endpoints}, nil
}

// Endpoints makes the input a component.Listener.
func (in *input) Endpoints() []*transport.Endpoint { return in.endpoints }

func (in *input) Open() error {
	for _, e := range in.endpoints {
		if err := in.bind(e); err != nil {
			in.Close()
			return err
		}
	}
	return nil
}

func (in *input) bind(e *transport.Endpoint) error {
	if e.Scheme == "udp" || e.Scheme == "unix" && in.UnixDatagrams {
		conn, err := e.ListenPacket()
		if err == nil {
			in.receivers = append(in.receivers, newReceiver(in, e, conn.(packetConn)))
		}
		return err
	}
	l, err := e.Listen()
	if err == nil {
		in.listeners = append(in.listeners, l)
	}
	return err
}

func (in *input) Run(ctx context.Context, intake component.Intake) error {
	var all sync.WaitGroup
	streams := newServer(ctx, in, intake)
	for _, l := range in.listeners {
		all.Go(func() { streams.serve(l) })
	}
	for _, r := range in.receivers {
		all.Go(func() { r.run(ctx, NewSink(ctx, intake, in.env.Records, in.Datagram)) })
	}
	all.Wait()
	return nil
}

func (in *input) Close() error {
	for _, l := range in.listeners {
		l.Close()
	}
	for _, r := range in.receivers {
		r.conn.Close()
	}
	in.listeners, in.receivers = nil, nil
	return nil
}

func (in *input) newSource(peer Peer) *Source {
	return NewSource(peer, in.Framing, in.Multiline, in.env.Records.MaxEventSize)
}

// past is a deadline that interrupts a blocked read or write.
var past = time.Unix(1, 0)
