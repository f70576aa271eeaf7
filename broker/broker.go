// Package broker is the fixed point that collectors, indexers and filters
// connect to. It keeps no event on disk.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Options are a broker's settings. New takes them with their defaults filled
// in, as option.Decode leaves them.
type Options struct {
	Frontend       transport.Address `key:"frontend" required:"true" help:"Where senders, publishers or requesters connect."`
	Backend        transport.Address `key:"backend" required:"true" help:"Where receivers, subscribers or workers connect."`
	Topology       string            `key:"topology" default:"pushpull" oneof:"pushpull,reqrep,pubsub,fleet" help:"Whether a message goes to one receiver, to one worker that replies, or to every subscriber; or whether nodes report here to operators."`
	TLS            *transport.TLS    `key:"tls" help:"Certificates for the tls:// addresses."`
	Allow          Names             `key:"allow" help:"The only certificates that each side lets in, by name, as { frontend = [...], backend = [...] }."`
	Curve          *Curve            `key:"curve" help:"Keys with which both sides encrypt and authenticate by CurveZMQ, as servers."`
	AckTimeout     time.Duration     `key:"ack_timeout" default:"10s" min:"1ms" help:"How long a receiver may hold events unanswered before they go to another."`
	DrainTimeout   time.Duration     `key:"drain_timeout" default:"3s" help:"Longest wait, when stopping, for the answers to what was passed on."`
	BufferSize     option.Size       `key:"buffer_size" default:"8MiB" min:"1MiB" help:"Memory for events on their way through, shared by all senders."`
	MaxEventSize   option.Size       `key:"max_event_size" default:"1MiB" min:"1" max:"32MiB" help:"Where a stock peer's message is cut when it becomes an event for a Skidway peer."`
	MaxConnections int               `key:"max_connections" default:"10000" min:"1" help:"Most peers on each side."`
	StateFile      option.Path       `key:"state_file" help:"Where a fleet broker keeps its members over a restart. In a node, the default is in the data directory."`
	Fleet          *fleet.Options    `key:"fleet" help:"The fleet broker that the broker's process reports to, unless its node names one."`
	wire.KeepAlive
	transport.ProxyProtocol // of the frontend, whose stock peers' addresses go into events
}

// Fleet is the topology of a broker that carries reports and no events.
const Fleet = "fleet"

// Names is a broker's `allow` table.
type Names struct {
	Frontend []string `key:"frontend" help:"The names in the certificates of the senders, publishers, requesters or reporting nodes."`
	Backend  []string `key:"backend" help:"The names in the certificates of the receivers, subscribers, workers or operators."`
}

// Curve is a broker's `curve` table.
type Curve struct {
	SecretKey option.Secret `key:"secret_key" required:"true" help:"The broker's secret key, in Z85."`
	Allow     *Allow        `key:"allow" required:"true" help:"The public keys of the clients, as { frontend = [...], backend = [...] }."`
}

// Allow has a list for each side, so that the right to send events is not also the
// right to take them.
type Allow struct {
	Frontend []string `key:"frontend" required:"true" help:"The public keys, in Z85, of the senders, publishers or requesters that are let in."`
	Backend  []string `key:"backend" required:"true" help:"The public keys, in Z85, of the receivers, subscribers or workers that are let in."`
}

// A Broker passes messages between its two addresses. It is used once: Open,
// Run, Close.
type Broker struct {
	options           Options
	report            *observe.Reporter
	frontend, backend *wire.Socket
}

// socketTypes are the frontend's and the backend's, by topology.
var socketTypes = map[string][2]wire.Type{
	"pushpull": {wire.Pull, wire.Push},
	"pubsub":   {wire.XSub, wire.XPub},
	"reqrep":   {wire.Router, wire.Dealer},
	Fleet:      {}, // it uses only the sockets' listeners
}

// New checks the options, and does no I/O.
func New(o *Options, report *observe.Reporter) (*Broker, error) {
	types, ok := socketTypes[o.Topology]
	if !ok {
		return nil, option.At("topology", errors.New("must be pushpull, reqrep, pubsub or fleet"))
	}
	b := &Broker{options: *o, report: report}
	if o.Topology == Fleet {
		o = &b.options
		o.Frontend.Scheme, o.Backend.Scheme = cmp.Or(o.Frontend.Scheme, "tls"), cmp.Or(o.Backend.Scheme, "tls")
	}
	var frontErr, backErr error
	b.frontend, frontErr = b.side("frontend", o.Frontend, o.Backend, o.Allow.Frontend, types[0])
	b.backend, backErr = b.side("backend", o.Backend, o.Frontend, o.Allow.Backend, types[1])
	if err := errors.Join(frontErr, backErr, b.useCurve(o.Curve)); err != nil {
		return nil, err
	}
	b.backend.Wanted[0].Purpose = transport.ToReceive
	if err := b.checkFleet(); err != nil {
		return nil, err
	}
	if b.frontend.Wanted[0].Target() == b.backend.Wanted[0].Target() {
		return nil, option.At("backend", errors.New("is the same as the frontend; give each its own address"))
	}
	if err := o.ApplyTo(b.frontend.Wanted); err != nil {
		return nil, err
	}
	return b, nil
}

// side returns a socket even beside an error, so that its keys can be checked too.
func (b *Broker) side(key string, address, other transport.Address, allow []string, kind wire.Type) (_ *wire.Socket, err error) {
	socket := &wire.Socket{
		Config:         wire.Config{Type: kind, KeepAlive: b.options.KeepAlive},
		MaxConnections: b.options.MaxConnections,
		Report:         b.report,
	}
	settings := b.options.TLS
	if other.Secure() && !address.Secure() {
		settings = nil
	}
	if allow != nil {
		if settings == nil {
			return socket, option.At("allow", fmt.Errorf("names certificates, but the %s has no TLS; start its address with tls://", key))
		}
		settings = new(*settings)
		settings.Allow = allow
	}
	schemes := transport.Streams
	if b.options.Topology == Fleet {
		schemes = fleet.Schemes
	}
	socket.Wanted, err = transport.Endpoints(key, []transport.Address{address}, settings, transport.Listening, schemes...)
	return socket, err
}

// checkFleet checks the keys that are about a fleet, and readies a fleet broker's sides.
func (b *Broker) checkFleet() (err error) {
	o, front, back := &b.options, b.frontend.Wanted[0], b.backend.Wanted[0]
	if o.Fleet != nil {
		_, err = o.Fleet.Endpoints()
		err = option.At("fleet", err)
	}
	switch {
	case o.Topology != Fleet && o.StateFile != "":
		return option.At("state_file", errors.New("is only for a fleet broker; the others keep nothing on disk"))
	case o.Topology != Fleet:
		return err
	case back.Secure() && o.TLS != nil && o.TLS.Allow != nil && o.Allow.Backend == nil:
		return option.At("tls", errors.New("its `allow` would let each of those nodes operate; use allow = { frontend = [...], backend = [...] } beside it"))
	case o.Curve != nil:
		return option.At("curve", errors.New("does not work with a fleet broker, which knows each peer by its certificate"))
	}
	front.Purpose, back.Purpose = transport.ToReport, transport.ToOperate
	back.SocketMode = 0o600 // whoever can open it is an operator
	return errors.Join(err, cmp.Or(option.At("frontend", fleet.CheckSide(front, o.TLS)), option.At("backend", fleet.CheckSide(back, o.TLS))))
}

func (b *Broker) useCurve(o *Curve) error {
	if o == nil {
		return nil
	}
	var frontErr, backErr error
	b.frontend.Curve, frontErr = curve.ServerKeys(o.SecretKey, "curve.allow.frontend", o.Allow.Frontend)
	b.backend.Curve, backErr = curve.ServerKeys(o.SecretKey, "curve.allow.backend", o.Allow.Backend)
	return errors.Join(frontErr, backErr)
}

// Endpoints returns the addresses that Open binds.
func (b *Broker) Endpoints() []*transport.Endpoint {
	return slices.Concat(b.frontend.Wanted, b.backend.Wanted)
}

// Open binds both addresses, or neither.
func (b *Broker) Open() error {
	err := b.frontend.Open()
	if err == nil {
		err = b.backend.Open()
		if err != nil {
			b.frontend.Close()
		}
	}
	return err
}

// Run serves until ctx ends, and then for at most drain_timeout.
func (b *Broker) Run(ctx context.Context) error {
	switch o := &b.options; o.Topology {
	case "reqrep":
		b.runReqRep(ctx)
	case Fleet:
		server := fleet.Server{Frontend: b.frontend.Bound[0], Backend: b.backend.Bound[0], MaxConnections: o.MaxConnections, StateFile: string(o.StateFile), Report: b.report}
		server.Run(ctx)
	default:
		b.runRelay(ctx)
	}
	return nil
}

// asReceiver counts the peers of the backend while they are served.
func (b *Broker) asReceiver(serve func(*wire.Conn) error) func(*wire.Conn) error {
	receivers := b.report.Counter(observe.Receivers)
	return func(c *wire.Conn) error {
		receivers.Add(1)
		defer receivers.Add(-1)
		return serve(c)
	}
}

// Close frees what Open took, whether or not Run was called.
func (b *Broker) Close() error {
	return errors.Join(b.frontend.Close(), b.backend.Close())
}
