package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
)

// A Role says which side opens the connection.
type Role bool

// The roles.
const (
	Dialing   Role = false
	Listening Role = true
)

// A Use is an address that a component listens on or dials.
type Use struct {
	Address
	Role Role
	// Topics are what it reads or writes there, if the address alone does not say.
	Topics []string
}

// Uses returns a Use in this role for each address.
func (r Role) Uses(addresses ...Address) (uses []Use) {
	for _, a := range addresses {
		uses = append(uses, Use{Address: a, Role: r})
	}
	return uses
}

// Streams are the schemes of a protocol that runs over a byte stream.
var Streams = []string{"tcp", "tls", "unix"}

// handshakeTimeout bounds a TLS handshake, and a dial with no timeout of its own.
const handshakeTimeout = 10 * time.Second

// An Endpoint is a checked address with its TLS settings.
type Endpoint struct {
	Address
	// ConnectTimeout bounds Dial, TLS handshake included.
	ConnectTimeout time.Duration
	// KeepAlive is how the kernel probes an idle TCP connection.
	KeepAlive net.KeepAliveConfig
	// Datagrams makes a unix:// address a datagram socket.
	Datagrams bool
	// SocketMode, unless 0, is the permissions that Ports gives a Unix socket's file.
	SocketMode fs.FileMode
	// Purpose is what the peers of a listener come for.
	Purpose Purpose

	role        Role
	credentials *credentials
	// balancers are the peers that send a PROXY header.
	balancers []Network
	// port and inherited are set by Ports.Change.
	port      *port
	inherited bool
}

// Endpoints checks the addresses under key against the schemes allowed and the
// `tls` table, which is nil if absent. It does no I/O. Its errors are blamed
// on their keys.
func Endpoints(key string, addresses []Address, settings *TLS, role Role, schemes ...string) ([]*Endpoint, error) {
	shared := new(credentials)
	if settings != nil {
		shared.TLS = *settings
	}
	var endpoints []*Endpoint
	var errs []error
	for _, a := range addresses {
		errs = append(errs, option.At(key, a.Settle(schemes...)))
		if role == Dialing && a.Host == "*" {
			errs = append(errs, option.At(key, errors.New("* is for listening; name the host to connect to")))
		}
		endpoints = append(endpoints, &Endpoint{Address: a, ConnectTimeout: handshakeTimeout, role: role, credentials: shared})
	}
	if slices.ContainsFunc(endpoints, (*Endpoint).Secure) {
		errs = append(errs, option.At("tls", shared.check(role)))
	} else if settings != nil {
		errs = append(errs, option.At("tls", errors.New("is set, but nothing would be encrypted; start the address with tls:// or https://")))
	}
	return endpoints, errors.Join(errs...)
}

// DialPlain connects without TLS, for a client library that adds it from
// ClientTLS. The name is resolved anew each time.
func (e *Endpoint) DialPlain(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: e.ConnectTimeout, KeepAliveConfig: e.KeepAlive}
	return dialer.DialContext(ctx, e.Network(), e.Target())
}

// Dial connects, with TLS if the scheme asks for it.
func (e *Endpoint) Dial(ctx context.Context) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.ConnectTimeout)
	defer cancel()
	var config *tls.Config
	if e.Secure() {
		var err error
		config, err = e.ClientTLS()
		if err != nil {
			return nil, err
		}
	}
	plain, err := e.DialPlain(ctx)
	if err != nil {
		return nil, err
	}
	return newConn(ctx, newSocket(plain), config, tls.Client)
}

// A Conn is a connection, with or without TLS.
type Conn struct {
	net.Conn
	socket *socket
}

func newConn(ctx context.Context, s *socket, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) (*Conn, error) {
	if config == nil {
		return &Conn{s, s}, nil
	}
	secure := side(s, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return &Conn{secure, s}, nil
}
