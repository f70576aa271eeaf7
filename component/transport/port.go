package transport

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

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
		config.Control = func(_, _ string, raw syscall.RawConn) error { return setReusePort(raw, 1) }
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
	raw, err := bound.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	closed := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	err = errors.Join(closed, err)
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
func (p *port) share(on int) {
	if raw, err := p.socket.SyscallConn(); err == nil {
		_ = setReusePort(raw, on)
	}
}

func setReusePort(raw syscall.RawConn, on int) (err error) {
	closed := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, on) })
	return errors.Join(closed, err)
}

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
