package socket

import (
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// unreadBytes is FIONREAD.
const unreadBytes = 0x4004667f

// unacknowledged returns the bytes written that the peer's kernel does not have.
func unacknowledged(fd int) (int, error) {
	return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
}

// limitSilence has the kernel end a connection that is silent for limit.
func limitSilence(fd int, limit time.Duration) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, max(1, int(limit.Seconds()))) // fails if not TCP
}

// silence is 0: the kernel keeps that watch.
func silence(int) time.Duration { return 0 }

// kernelDrops reports false: macOS keeps no count for a socket.
func kernelDrops(int) (uint32, bool) { return 0, false }

// A burstReader reads the datagrams that are ready, one a call.
type burstReader struct{ burst []datagram }

func newBurstReader(count, size int) *burstReader {
	r := &burstReader{make([]datagram, count)}
	for i := range count {
		r.burst[i].data = make([]byte, size)
	}
	return r
}

func (r *burstReader) read(fd int) ([]datagram, error) {
	for i := range r.burst {
		d := &r.burst[i]
		n, _, flags, from, err := unix.Recvmsg(fd, d.data[:cap(d.data)], nil, 0)
		if err != nil {
			return r.burst[:i], err
		}
		*d = datagram{data: d.data[:n], cut: flags&unix.MSG_TRUNC != 0}
		switch from := from.(type) {
		case *unix.SockaddrInet4:
			d.from = netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port))
		case *unix.SockaddrInet6:
			d.from = netip.AddrPortFrom(netip.AddrFrom16(from.Addr), uint16(from.Port))
		}
	}
	return r.burst, nil
}

// keepErrors does nothing: a call that sends one datagram discards no error.
func keepErrors(int) {}

// A burstWriter sends one datagram a call.
type burstWriter struct{}

func (burstWriter) write(fd int, datagrams [][]byte) (int, error) {
	if _, err := unix.Write(fd, datagrams[0]); err != nil {
		return 0, err
	}
	return 1, nil
}
