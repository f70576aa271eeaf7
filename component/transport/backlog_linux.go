package transport

import (
	"net"

	"golang.org/x/sys/unix"
)

// backlogLength returns how many clients wait for l, given that at least one does.
func backlogLength(l net.Listener) int {
	length := 1
	control(l, func(fd int) {
		// For a listening socket, Linux puts the length of its queue in this field.
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			length = int(info.Unacked)
		}
	})
	return length
}
