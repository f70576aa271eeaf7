package rawio

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Read reads from a descriptor that is in non-blocking mode.
func Read(fd int, buf []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// Unread returns how many bytes a descriptor has ready, or 0 if it cannot say.
func Unread(fd int) int {
	var n int32
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCINQ, uintptr(unsafe.Pointer(&n)))
	return int(n)
}
