// Package wire speaks ZeroMQ for brokers, nodes and filters: single ZMTP
// connections, and on top of them the acknowledged links that
// docs/wire-format.md describes.
package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// A Type is a ZeroMQ socket type.
type Type = zmq4.SocketType

// The socket types.
const (
	Push, Pull     = zmq4.Push, zmq4.Pull
	Pub, Sub       = zmq4.Pub, zmq4.Sub
	XPub, XSub     = zmq4.XPub, zmq4.XSub
	Req, Rep       = zmq4.Req, zmq4.Rep
	Dealer, Router = zmq4.Dealer, zmq4.Router
	Pair           = zmq4.Pair
)

const (
	// MaxMessageSize has room for the largest record, however badly it compresses.
	MaxMessageSize = event.MaxSize + 1<<20

	linkVersion      = "1"
	handshakeTimeout = 10 * time.Second
	maxReadySize     = 8 << 10
	defaultMaxFrames = 1 << 16
)

// The parts of a greeting.
const (
	signatureEnd = 10
	versionEnd   = 11 // of the major version
	mechanismAt  = 12
	asServerAt   = 32
	greetingSize = 64
)

// A Config describes this side of a connection. Only Type is required.
type Config struct {
	Type Type
	// Curve, if set, has the connection use CURVE in place of NULL.
	Curve *curve.Keys
	// Timeout bounds the handshake; the default is 10 s.
	Timeout time.Duration
	// MaxSize bounds one incoming message; the default is MaxMessageSize.
	MaxSize int
	// ReadBuffer is held as long as the connection lives; the default is 1 KiB.
	// Larger frames bypass it, so raise it only to read many small messages.
	ReadBuffer int
	// KeepAlive is applied if the peer is Skidway.
	KeepAlive
}

// KeepAlive says how a silent peer is found out: it is sent a PING every
// Interval, and closed after Interval plus Timeout without a byte.
type KeepAlive struct {
	Interval time.Duration `key:"keep_alive_interval" default:"5s" min:"1ms" help:"How often a Skidway peer is probed."`
	Timeout  time.Duration `key:"keep_alive_timeout" default:"20s" min:"1ms" help:"How long a probe may go unanswered before the connection is closed."`
}

// Dial connects to an endpoint and shakes hands.
func Dial(ctx context.Context, to *transport.Endpoint, config Config) (*Conn, error) {
	socket, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return Open(ctx, socket, config)
}

// Open shakes hands on socket, and closes it if that fails. ctx covers only
// the handshake.
func Open(ctx context.Context, socket *transport.Conn, config Config) (*Conn, error) {
	c := &Conn{
		socket:    socket,
		sink:      socket,
		kind:      config.Type,
		maxSize:   cmp.Or(config.MaxSize, MaxMessageSize),
		maxFrames: defaultMaxFrames,
	}
	c.alive, c.end = context.WithCancel(context.Background())
	c.in = bufio.NewReaderSize(timedReader{c}, cmp.Or(config.ReadBuffer, 1<<10))
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.Timeout, handshakeTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, socket.Abort)
	err := c.shakeHands(config.Curve)
	if !stop() {
		err = fmt.Errorf("no ZeroMQ handshake: %w", ctx.Err())
	}
	if err != nil {
		socket.Abort()
		return nil, err
	}
	// A stock peer is not probed: libzmq answers no PING at its high-water mark.
	if k := config.KeepAlive; c.Skidway && k.Interval > 0 {
		c.limitSilence(k.Interval + k.Timeout)
		c.heartbeat(k.Interval)
	}
	return c, nil
}

// shakeHands is all that zmq4 does here. Its frame reader allocates whatever
// size a header claims, for every frame, and drops the names of commands.
func (c *Conn) shakeHands(keys *curve.Keys) (err error) {
	guard := &guardedHandshake{Conn: c.socket, Security: null.Security(), c: c, keys: keys}
	defer func() {
		if recover() != nil { // zmq4 panics on cut properties and unknown socket types
			err = errors.New("the peer's ZeroMQ handshake is malformed")
		}
	}()
	z, err := zmq4.Open(guard, guard, c.kind, nil, false, nil)
	if err != nil {
		return cmp.Or(guard.err, err)
	}
	c.PeerType = Type(z.Peer.Meta["Socket-Type"])
	_, c.Skidway = z.Peer.Meta["X-Skidway"]
	return nil
}

// A guardedHandshake checks the greeting and READY before zmq4 sees them. It is
// both the connection and the security mechanism that zmq4 is given.
type guardedHandshake struct {
	net.Conn
	zmq4.Security // NULL
	c             *Conn
	keys          *curve.Keys // nil for NULL
	checked       bytes.Buffer
	greeted       bool
	err           error
}

func (g *guardedHandshake) Type() zmq4.SecurityType {
	if g.keys != nil {
		return zmq4.CurveSecurity
	}
	return zmq4.NullSecurity
}

// Handshake follows the greetings, and adds Skidway's property.
func (g *guardedHandshake) Handshake(z *zmq4.Conn, server bool) error {
	z.Meta["Skidway"] = linkVersion
	if g.keys == nil {
		return g.Security.Handshake(z, server)
	}
	metadata, err := z.Meta.MarshalZMTP()
	if err != nil {
		return err
	}
	var session *curve.Session
	session, metadata, g.err = g.keys.Handshake(g, metadata)
	if g.err != nil {
		return g.err
	}
	g.c.seal(session)
	return z.Peer.Meta.UnmarshalZMTP(metadata)
}

func (g *guardedHandshake) Write(p []byte) (int, error) {
	if g.greeted {
		return g.Conn.Write(p)
	}
	g.greeted, g.err = true, g.greet(bytes.Clone(p))
	return len(p), g.err
}

func (g *guardedHandshake) Read(p []byte) (int, error) {
	if g.checked.Len() == 0 {
		var ready []byte
		ready, g.err = g.ReadCommand()
		if g.err != nil {
			return 0, g.err
		}
		g.checked.Write(commandFrame(ready))
	}
	return g.checked.Read(p)
}

// greet exchanges the greetings in two steps, as ZMTP allows. Given all of ours at
// once, libzmq would leave over a different mechanism without naming its own.
func (g *guardedHandshake) greet(own []byte) error {
	if g.keys != nil && g.keys.IsServer() {
		own[asServerAt] = 1
	}
	if _, err := g.Conn.Write(own[:versionEnd]); err != nil {
		return err
	}
	first, err := g.c.in.Peek(1)
	if err != nil {
		return err
	}
	if first[0] != 0xFF {
		return errors.New("the peer does not speak ZeroMQ (ZMTP 3), or only one side uses TLS")
	}
	if _, err := io.CopyN(&g.checked, g.c.in, versionEnd); err != nil {
		return err
	}
	if _, err := g.Conn.Write(own[versionEnd:]); err != nil {
		return err
	}
	if _, err := io.CopyN(&g.checked, g.c.in, greetingSize-versionEnd); err != nil {
		return err
	}
	return compareGreetings(own, g.checked.Bytes())
}

func compareGreetings(own, peer []byte) error {
	mechanism := func(greeting []byte) string { return string(bytes.TrimRight(greeting[mechanismAt:asServerAt], "\x00")) }
	switch ours, theirs := mechanism(own), mechanism(peer); {
	case peer[signatureEnd-1] != own[signatureEnd-1]:
		return nil // zmq4 says that it is no greeting
	case ours == theirs && own[asServerAt] == 1 && peer[asServerAt] == 1:
		return curve.Mismatch("both sides are CURVE servers; one needs `server_key` in place of `allow`")
	case ours == theirs:
		return nil
	case theirs == "NULL":
		return curve.Mismatch("the peer does not use CURVE, and this side has `curve`")
	case theirs == "CURVE":
		return curve.Mismatch("the peer uses CURVE, and this side has no `curve`")
	default:
		return curve.Mismatch(fmt.Sprintf("the peer uses the mechanism %q, and this side %s", theirs, ours))
	}
}

// ReadCommand returns the next command of the handshake, with its name.
func (g *guardedHandshake) ReadCommand() ([]byte, error) {
	h, err := g.c.readHeader()
	if err != nil {
		return nil, err
	}
	if !h.command() || h.more() || h.size > maxReadySize {
		return nil, fmt.Errorf("the peer sent a frame of %d bytes in place of its ZeroMQ handshake", h.size)
	}
	return g.c.readBody(nil, int(h.size))
}

// WriteCommand sends a command of the handshake, which starts with its name.
func (g *guardedHandshake) WriteCommand(command []byte) error {
	_, err := g.Conn.Write(commandFrame(command))
	return err
}

func commandFrame(command []byte) []byte {
	return append(appendHeader(nil, flagCommand, len(command)), command...)
}
