package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
)

// A socket is a connection that can be read without waiting, underneath TLS.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	noWait  bool
	written atomic.Int64
}

func newSocket(c net.Conn) (*socket, error) {
	raw, err := c.(syscall.Conn).SyscallConn()
	return &socket{Conn: c, raw: raw}, err
}

func (s *socket) Read(p []byte) (int, error) {
	if !s.noWait || len(p) == 0 {
		return s.Conn.Read(p)
	}
	return s.readNow(p)
}

// readNow gives EAGAIN as a temporary error, which crypto/tls recovers from.
func (s *socket) readNow(p []byte) (n int, err error) {
	var readErr error
	if err := s.raw.Read(func(fd uintptr) bool {
		n, readErr = syscall.Read(int(fd), p)
		return true
	}); err != nil {
		return 0, err
	}
	switch {
	case errors.Is(readErr, syscall.EAGAIN) || errors.Is(readErr, syscall.EINTR):
		return 0, syscall.EAGAIN
	case readErr != nil:
		return 0, os.NewSyscallError("read", readErr)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	return n, err
}

// Written returns the bytes that finished writes gave the kernel, TLS's own
// included.
func (c *Conn) Written() int64 { return c.socket.written.Load() }

// Control runs f on the connection's descriptor, unless it is closed.
func (c *Conn) Control(f func(fd int)) error {
	return c.socket.raw.Control(func(fd uintptr) { f(int(fd)) })
}

// ReadReady fills p with what has already arrived and never waits, so that a
// reader need hold a large buffer only while it has data. It returns 0 and nil
// if there is nothing, and may return both bytes and an error. It must not
// run at the same time as Read.
func (c *Conn) ReadReady(p []byte) (total int, err error) {
	c.socket.noWait = true
	defer func() { c.socket.noWait = false }()
	for total < len(p) && err == nil {
		var n int
		n, err = c.Read(p[total:])
		total += n
		if c.Conn == net.Conn(c.socket) { // only TLS returns less than there is
			break
		}
	}
	if errors.Is(err, syscall.EAGAIN) {
		err = nil
	}
	return total, err
}

// Plain returns the connection underneath any TLS, for its socket options.
func (c *Conn) Plain() net.Conn { return c.socket.Conn }

// Abort closes the connection at once. Close, with TLS, first says goodbye,
// which can wait on a peer that has stopped reading.
func (c *Conn) Abort() { c.socket.Close() }
