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
	greetingSize     = 64
	maxReadySize     = 8 << 10
	defaultMaxFrames = 1 << 16
)

// A Config describes this side of a connection. Only Type is required.
type Config struct {
	Type Type
	// Timeout bounds the handshake; the default is 10 s.
	Timeout time.Duration
	// MaxSize and MaxFrames bound one incoming message. The defaults are
	// MaxMessageSize and 65,536.
	MaxSize, MaxFrames int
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
		kind:      config.Type,
		maxSize:   cmp.Or(config.MaxSize, MaxMessageSize),
		maxFrames: cmp.Or(config.MaxFrames, defaultMaxFrames),
	}
	c.alive, c.end = context.WithCancel(context.Background())
	c.in = bufio.NewReaderSize(timedReader{c}, cmp.Or(config.ReadBuffer, 1<<10))
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.Timeout, handshakeTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, socket.Abort)
	err := c.shakeHands()
	if !stop() {
		err = fmt.Errorf("no ZeroMQ handshake: %w", ctx.Err())
	}
	if err != nil {
		socket.Abort()
		return nil, err
	}
	if c.Skidway && config.Interval > 0 {
		c.Heartbeat(config.KeepAlive)
	}
	return c, nil
}

// shakeHands is all that zmq4 does here. Its frame reader allocates whatever
// size a header claims, for every frame, and drops the names of commands.
func (c *Conn) shakeHands() (err error) {
	guard := &guardedHandshake{Conn: c.socket, c: c}
	defer func() {
		if recover() != nil { // zmq4 panics on cut properties and unknown socket types
			err = errors.New("the peer's ZeroMQ handshake is malformed")
		}
	}()
	z, err := zmq4.Open(guard, announcer{null.Security()}, c.kind, nil, false, nil)
	if err != nil {
		return cmp.Or(guard.err, err)
	}
	c.PeerType = Type(z.Peer.Meta["Socket-Type"])
	_, c.Skidway = z.Peer.Meta["X-Skidway"]
	return nil
}

// An announcer adds Skidway's property to the handshake.
type announcer struct{ zmq4.Security }

func (a announcer) Handshake(z *zmq4.Conn, server bool) error {
	z.Meta["Skidway"] = linkVersion
	return a.Security.Handshake(z, server)
}

// A guardedHandshake checks the greeting and READY before zmq4 sees them.
type guardedHandshake struct {
	net.Conn
	c       *Conn
	checked bytes.Buffer
	greeted bool
	err     error
}

func (g *guardedHandshake) Read(p []byte) (int, error) {
	if g.checked.Len() == 0 {
		if g.greeted {
			g.err = g.readReady()
		} else {
			g.greeted, g.err = true, g.readGreeting()
		}
		if g.err != nil {
			return 0, g.err
		}
	}
	return g.checked.Read(p)
}

func (g *guardedHandshake) readGreeting() error {
	first, err := g.c.in.Peek(1)
	if err != nil {
		return err
	}
	if first[0] != 0xFF {
		return errors.New("the peer does not speak ZeroMQ (ZMTP 3), or only one side uses TLS")
	}
	_, err = io.CopyN(&g.checked, g.c.in, greetingSize)
	return err
}

func (g *guardedHandshake) readReady() error {
	h, err := g.c.readHeader()
	if err != nil {
		return err
	}
	if !h.command() || h.size > maxReadySize {
		return fmt.Errorf("the peer sent a frame of %d bytes in place of its ZeroMQ handshake", h.size)
	}
	g.checked.Write(appendHeader(nil, h.flags, int(h.size)))
	_, err = io.CopyN(&g.checked, g.c.in, int64(h.size))
	return err
}
