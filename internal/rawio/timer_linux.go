package rawio

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Timer is for short and frequent sleeps of one goroutine. It takes a descriptor.
type Timer struct {
	file *os.File
	conn syscall.RawConn
}

// NewTimer returns a Timer, which must be closed.
func NewTimer() (*Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	t := &Timer{file: os.NewFile(uintptr(fd), "timer")}
	t.conn, err = t.file.SyscallConn()
	return t, err
}

// Sleep waits for d, or until the timer is closed.
func (t *Timer) Sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	set := false
	_ = t.conn.Read(func(fd uintptr) bool {
		if set {
			var expiries [8]byte
			_, err := Read(int(fd), expiries[:])
			return err != unix.EAGAIN //nolint:errorlint // it is an Errno
		}
		set = true
		when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
		_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
		return errno != 0
	})
}

// Close may be called during Sleep.
func (t *Timer) Close() { _ = t.file.Close() }
