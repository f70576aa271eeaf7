package transport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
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
