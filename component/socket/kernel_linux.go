package socket

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const unreadBytes = unix.SIOCINQ

// unacknowledged returns the bytes written that the peer's kernel does not have.
func unacknowledged(fd int) (int, error) { return unix.IoctlGetInt(fd, unix.SIOCOUTQ) }

// limitSilence has a full peer probed often enough to notice its death within
// about limit, on Linux 6.15 or later. TCP_USER_TIMEOUT would not do: it also
// ends a peer that answers but stays full.
func limitSilence(fd int, limit time.Duration) {
	interval := min(max(limit/4, time.Second), 2*time.Minute)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS, int(interval.Milliseconds()))
}

// silence returns how long ago the peer last answered, if it owes an answer. A
// live one may ignore two probes in a row, since it limits its rate of answers.
func silence(fd int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err == nil && (info.Probes > 2 || info.Unacked > 0 && info.Last_data_sent < info.Last_ack_recv) {
		return time.Duration(info.Last_ack_recv) * time.Millisecond
	}
	return 0
}

// kernelDrops returns how many datagrams the socket has had no room for.
func kernelDrops(fd int) (uint32, bool) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info[unix.SK_MEMINFO_DROPS], errno == 0
}

// A burstReader reads many datagrams a call. x/net/ipv4 does too, but allocates
// each one's address, and takes no Unix socket.
type burstReader struct {
	headers []multiHeader
	names   []unix.RawSockaddrAny
	burst   []datagram
}

// multiHeader is struct mmsghdr.
type multiHeader struct {
	unix.Msghdr
	size uint32
}

func newBurstReader(count, size int) *burstReader {
	r := &burstReader{make([]multiHeader, count), make([]unix.RawSockaddrAny, count), make([]datagram, count)}
	for i := range count {
		r.burst[i].data = make([]byte, size)
		h := &r.headers[i]
		h.Name, h.Namelen, h.Iov = (*byte)(unsafe.Pointer(&r.names[i])), unix.SizeofSockaddrAny, &unix.Iovec{Base: &r.burst[i].data[0]}
		h.Iov.SetLen(size)
		h.SetIovlen(1)
	}
	return r
}

func (r *burstReader) read(fd int) ([]datagram, error) {
	n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&r.headers[0])), uintptr(len(r.headers)), 0, 0, 0)
	if errno != 0 {
		return nil, errno
	}
	for i := range n {
		h, d := &r.headers[i], &r.burst[i]
		*d = datagram{d.data[:h.size], addressOf(&r.names[i]), h.Flags&unix.MSG_TRUNC != 0}
		h.Namelen = unix.SizeofSockaddrAny
	}
	return r.burst[:n], nil
}

func addressOf(name *unix.RawSockaddrAny) netip.AddrPort {
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&name.Addr.Data))[:])
	switch name.Addr.Family {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(name)).Addr), port)
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16((*unix.RawSockaddrInet6)(unsafe.Pointer(name)).Addr), port)
	}
	return netip.AddrPort{}
}

// keepErrors has the kernel queue what the network says about sent datagrams,
// and report those that a full interface drops.
func keepErrors(fd int) { // each fails on a socket of another family
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_RECVERR, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVERR, 1)
}

// A burstWriter sends many datagrams a call.
type burstWriter struct {
	headers [burstDatagrams]multiHeader
	parts   [burstDatagrams]unix.Iovec
}

func (w *burstWriter) write(fd int, datagrams [][]byte) (int, error) {
	for i, d := range datagrams {
		w.parts[i].Base, w.headers[i].Iov = unsafe.SliceData(d), &w.parts[i]
		w.parts[i].SetLen(len(d))
		w.headers[i].SetIovlen(1)
	}
	// It never blocks, so the scheduler need not start another thread for it.
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, uintptr(fd), uintptr(unsafe.Pointer(&w.headers)), uintptr(len(datagrams)), 0, 0, 0)
	switch {
	case errno != 0:
		return 0, cmp.Or(queuedError(fd), error(errno))
	case int(n) < len(datagrams): // sendmmsg discards the error that stopped it
		return int(n), queuedError(fd)
	}
	return int(n), nil
}

// queuedError returns the network's first complaint, such as a refused port.
func queuedError(fd int) error {
	var control struct {
		unix.Cmsghdr
		unix.SockExtendedErr
	}
	for {
		_, size, _, _, err := unix.Recvmsg(fd, nil, (*[unsafe.Sizeof(control)]byte)(unsafe.Pointer(&control))[:], unix.MSG_ERRQUEUE)
		switch {
		case err != nil || size == 0:
			return nil
		case control.Origin != unix.SO_EE_ORIGIN_LOCAL:
			return errors.New("the network returned a datagram: " + unix.Errno(control.Errno).Error()) // not wrapped: it is about an earlier one
		}
	}
}
