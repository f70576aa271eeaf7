package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A socket is a connection that can be read without waiting, underneath TLS.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	noWait  bool
	written atomic.Int64
	// ticket is its place in every MemoryLimiter's queue, from a wait until a Release.
	ticket uint64
	// closed, if set, gives the descriptor back to the budget.
	closed func()
	// client, if set, is the address in the peer's PROXY header.
	client atomic.Pointer[net.TCPAddr]
	// yields lets other goroutines run after each large read. HTTP/2 buffers what it
	// reads, so with many senders it would fill every window before any handler ran.
	yields bool

	mu                   sync.Mutex
	received             int64
	reading, interrupted bool
}

// largeRead is half of an HTTP/2 frame of the usual size.
const largeRead = 8 << 10

// ErrSlow is what a Read gives when its peer holds up a MemoryLimiter. The read deadline
// has then passed; with a new one the connection can go on.
var ErrSlow error = slowError{}

// A slowError is temporary, which crypto/tls recovers from.
type slowError struct{}

func (slowError) Timeout() bool   { return false }
func (slowError) Temporary() bool { return true }
func (slowError) Error() string {
	return "the peer stalled in the middle of a message while others waited for the memory it held"
}

func newSocket(c net.Conn) *socket {
	raw, _ := c.(syscall.Conn).SyscallConn() // fails only on a nil connection
	return &socket{Conn: c, raw: raw}
}

func (s *socket) Read(p []byte) (n int, err error) {
	if s.noWait && len(p) > 0 {
		n, err = s.readNow(p)
	} else {
		s.mu.Lock()
		s.reading = true
		s.mu.Unlock()
		n, err = s.Conn.Read(p)
	}
	if s.yields && n >= largeRead {
		defer runtime.Gosched()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.interrupted {
		err = ErrSlow
	}
	s.received, s.reading, s.interrupted = s.received+int64(n), false, false
	return n, err
}

func (s *socket) progress() (received int64, reading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.received, s.reading
}

// interrupt ends the Read that is waiting, if one is, with ErrSlow.
func (s *socket) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupted = s.reading
	if s.reading {
		_ = s.SetReadDeadline(time.Unix(1, 0)) // if it is closed, the read has ended
	}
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

func (s *socket) Close() error {
	if s.closed != nil {
		defer s.closed()
	}
	return s.Conn.Close()
}

// halves is what TCP and Unix connections have beyond a net.Conn.
type halves interface {
	CloseRead() error
	CloseWrite() error
}

// CloseWrite closes the sending half.
func (s *socket) CloseWrite() error { return s.Conn.(halves).CloseWrite() }

func (s *socket) closeRead() { _ = s.Conn.(halves).CloseRead() } // it fails only once the peer has gone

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

// EndWrites closes the sending half, underneath any TLS.
func (c *Conn) EndWrites() error { return c.socket.CloseWrite() }

// WriteWithin writes data, unless that takes longer than timeout.
func (c *Conn) WriteWithin(data []byte, timeout time.Duration) error {
	_ = c.SetWriteDeadline(time.Now().Add(timeout)) // fails only as Write will
	_, err := c.Write(data)
	return err
}

// Linger gives a peer that is still writing up to d to read our last answers.
// Closing on unread bytes would reset the connection instead.
func (c *Conn) Linger(d time.Duration) {
	_ = c.SetReadDeadline(time.Now().Add(d))
	if n, _ := c.ReadReady(make([]byte, 1)); n > 0 && c.EndWrites() == nil {
		_, _ = io.Copy(io.Discard, c.Plain())
	}
}

// Abort closes the connection at once. Close, with TLS, first says goodbye,
// which can wait on a peer that has stopped reading.
func (c *Conn) Abort() { c.socket.Close() }
