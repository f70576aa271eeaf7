package transport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Ports holds the sockets that a node listens on, so that they outlive the
// components that serve them. A component gets a duplicate of the descriptor.
// While one is replaced by another, peers therefore wait in the kernel's queue,
// and neither a refusal nor another program can come between.
//
// The zero value holds none. It is for one goroutine at a time.
type Ports struct{ held map[portKey]*port }

// A portKey is what a socket is bound to. TLS is no part of it.
type portKey struct{ network, target string }

// A PortChange holds the new sockets beside the old, until Commit or Undo.
type PortChange struct {
	ports    *Ports
	next     map[portKey]*port
	requests []request
}

// A request is an endpoint and the component that wants it.
type request struct {
	owner string
	*Endpoint
}

// Change binds those of the endpoints, given by owner, that are not bound yet.
// It closes nothing, and if it fails all is as it was. Afterwards each
// endpoint's Listen or ListenPacket gives the socket that is held for it.
func (p *Ports) Change(wanted map[string][]*Endpoint) (*PortChange, error) {
	c := &PortChange{ports: p, next: map[portKey]*port{}}
	owners := map[portKey]string{}
	for _, owner := range slices.Sorted(maps.Keys(wanted)) {
		for _, e := range wanted[owner] {
			key := e.key()
			if other, taken := owners[key]; taken {
				return nil, fmt.Errorf("%s: cannot listen on %s: address already in use by %s; give each its own", owner, e.Address, other)
			}
			owners[key] = owner
			c.requests = append(c.requests, request{owner, e})
			e.port = p.held[key]
			e.inherited = e.port != nil
			if e.inherited {
				c.next[key] = e.port
			}
		}
	}
	// A socket that overlaps an old one draws its peers at once, so those are
	// bound only when all the others have been.
	for _, overlapping := range []bool{false, true} {
		if err := c.bind(overlapping); err != nil {
			c.Undo()
			return nil, err
		}
	}
	return c, nil
}

// bind binds the new endpoints that overlap an old socket, or else the other new ones.
func (c *PortChange) bind(overlapping bool) error {
	var errs []error
	for _, r := range c.requests {
		leaving := c.inTheWay(r.Endpoint)
		if r.inherited || (len(leaving) > 0) != overlapping {
			continue
		}
		bound, err := bindPort(r.Endpoint, leaving)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.owner, err))
			continue
		}
		r.port, c.next[r.key()] = bound, bound
	}
	return errors.Join(errs...)
}

// inTheWay returns the sockets that the change gives up and that may keep e
// from being bound, as 127.0.0.1:514 does *:514.
func (c *PortChange) inTheWay(e *Endpoint) (leaving []*port) {
	for key, old := range c.ports.held {
		samePlace := old.address.Path == e.Path
		if e.Scheme != "unix" {
			samePlace = key.network == e.key().network && portNumber(key) == portNumber(e.key())
		}
		if samePlace && c.next[key] == nil {
			leaving = append(leaving, old)
		}
	}
	return leaving
}

func portNumber(key portKey) string {
	_, number, _ := net.SplitHostPort(key.target) // Target made it
	return number
}

// Commit closes the sockets that are no longer wanted. Each stays bound until
// its component has closed its duplicate too.
func (c *PortChange) Commit() {
	closeExcept(c.ports.held, c.next)
	c.ports.held = c.next
	for _, e := range c.requests {
		if e.inherited && e.port.file != "" {
			_ = e.port.setMode(cmp.Or(e.SocketMode, e.port.createdMode)) // fails only if someone took the file away
		}
	}
}

// Undo closes the sockets that the change bound.
func (c *PortChange) Undo() {
	closeExcept(c.next, c.ports.held)
	for _, old := range c.ports.held {
		old.moveBack()
	}
}

// Close closes every socket.
func (p *Ports) Close() {
	closeExcept(p.held, nil)
	p.held = nil
}

func closeExcept(ports, kept map[portKey]*port) {
	for key, p := range ports {
		if kept[key] == nil {
			p.close()
		}
	}
}

func (e *Endpoint) key() portKey {
	if e.Scheme == "unix" && e.Datagrams {
		return portKey{"unixgram", e.Target()}
	}
	return portKey{e.Network(), e.Target()}
}

// Listens reports whether the endpoint is listened on, rather than dialed.
func (e *Endpoint) Listens() bool { return e.role == Listening }

// Inherited reports whether the endpoint's socket was bound before the change
// that gave it to the endpoint, so that another component may still serve it.
func (e *Endpoint) Inherited() bool { return e.inherited }

// A port is one bound socket of Ports. Nothing reads from it, and it is kept
// out of Go's poller, which would otherwise wake twice for each datagram.
type port struct {
	address Address
	socket  *os.File
	// file is where a Unix socket's file is now, and createdMode the permissions
	// that the umask gave it.
	file        string
	createdMode fs.FileMode
}

// bindPort binds e although the leaving sockets, which are still served, overlap
// it. An IP socket allows that while both have SO_REUSEPORT, and another
// program's socket still refuses it. A Unix socket's file is moved aside.
func bindPort(e *Endpoint, leaving []*port) (*port, error) {
	var config net.ListenConfig
	shares := len(leaving) > 0 && e.Scheme != "unix"
	if shares {
		config.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { setReusePort(int(fd), 1) })
		}
	}
	for _, old := range leaving {
		old.moveAside()
		if shares {
			old.share(1)
			defer old.share(0)
		}
	}
	var bound io.Closer
	var err error
	if network := e.key().network; network == "udp" || network == "unixgram" {
		bound, err = bind(e.Address, network, config.ListenPacket)
	} else {
		bound, err = bind(e.Address, network, config.Listen)
	}
	if err != nil {
		return nil, err
	}
	p, err := keep(e, bound)
	if err != nil {
		return nil, e.BindError(err)
	}
	if shares {
		p.share(0)
	}
	return p, nil
}

// keep makes a port of a socket that package net has bound, and closes that.
func keep(e *Endpoint, bound io.Closer) (*port, error) {
	defer bound.Close()
	fd, err := -1, net.ErrClosed
	control(bound, func(original int) { fd, err = unix.FcntlInt(uintptr(original), unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil {
		return nil, err
	}
	// os.NewFile leaves a blocking descriptor out of the poller. Nothing else has
	// this socket yet, so nothing notices that it blocks for a moment.
	_ = unix.SetNonblock(fd, false)
	p := &port{address: e.Address, socket: os.NewFile(uintptr(fd), e.Target())}
	_ = unix.SetNonblock(fd, true)
	if !e.HasFile() {
		return p, nil
	}
	if l, ok := bound.(*net.UnixListener); ok {
		l.SetUnlinkOnClose(false)
	}
	p.file = e.Path
	info, err := os.Lstat(p.file)
	if err == nil {
		p.createdMode = info.Mode().Perm()
		if e.SocketMode != 0 {
			err = p.setMode(e.SocketMode)
		}
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// share sets or clears SO_REUSEPORT. If that fails, so does the bind after it.
func (p *port) share(on int) { control(p.socket, func(fd int) { setReusePort(fd, on) }) }

func setReusePort(fd, on int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, on) }

func (p *port) setMode(mode fs.FileMode) error { return os.Chmod(p.file, mode) }

func (p *port) moveAside() {
	if p.file != "" {
		p.move(p.address.Path + ".old")
	}
}

func (p *port) moveBack() {
	if p.file != "" && p.file != p.address.Path {
		p.move(p.address.Path)
	}
}

// move renames a Unix socket's file, but never over another file.
func (p *port) move(to string) {
	if os.Link(p.file, to) == nil {
		os.Remove(p.file)
		p.file = to
	}
}

func (p *port) close() {
	if p.file != "" {
		os.Remove(p.file)
	}
	p.socket.Close()
}
