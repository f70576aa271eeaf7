package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Gate starts programs, and decides what becomes of each fsync that they make.
// They die with this process.
type Gate struct {
	// Passed, Failed and Delayed count calls.
	Passed, Failed, Delayed atomic.Int64

	failing, delay atomic.Int64
	thread         chan func()
}

// NewGate returns a Gate. With an error it starts programs all the same, but
// never sees their calls.
func NewGate() (*Gate, error) {
	g, result := &Gate{thread: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the filter is this thread's, and its children inherit it
		listener, err := interceptSyncs()
		result <- err
		if err == nil {
			go g.serve(listener)
		}
		for call := range g.thread {
			call()
		}
	}()
	return g, <-result
}

// Start starts cmd behind the gate.
func (g *Gate) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: true}
	return g.Do(cmd.Start)
}

// Do calls f on the gate's thread, so that the programs it starts are behind the gate.
func (g *Gate) Do(f func() error) error {
	result := make(chan error)
	g.thread <- func() { result <- f() }
	return <-result
}

// Fail makes every fsync return EIO, until mend is called.
func (g *Gate) Fail() (mend func()) {
	g.failing.Add(1)
	return func() { g.failing.Add(-1) }
}

// Slow makes every fsync take longer, until mend is called.
func (g *Gate) Slow(by time.Duration) (mend func()) {
	g.delay.Add(int64(by))
	return func() { g.delay.Add(-int64(by)) }
}

func interceptSyncs() (listener int, err error) {
	const ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: ifEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: ifEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, fmt.Errorf("seccomp user notification: %w", errno)
	}
	return int(fd), nil
}

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id uint64
		_  [72]byte
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

func (g *Gate) serve(listener int) {
	for {
		var call notification
		err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call))
		switch delay := time.Duration(g.delay.Load()); {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ENOENT): // the caller was interrupted or killed
		case err != nil:
			panic(fmt.Errorf("seccomp user notification: %w", err))
		case delay > 0:
			g.Delayed.Add(1)
			time.AfterFunc(delay, func() { g.answer(listener, call.id) })
		default:
			g.answer(listener, call.id)
		}
	}
}

func (g *Gate) answer(listener int, id uint64) {
	r, count := response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}, &g.Passed
	if g.failing.Load() > 0 {
		r, count = response{id: id, errno: -int32(unix.EIO)}, &g.Failed
	}
	count.Add(1)
	for errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)), unix.EINTR) {
	}
}

func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
