package tail

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/rawio"
)

// wakeInterval is the least time between two wakings by notices, so that a fast
// writer's every line does not cost a read of its own.
const wakeInterval = 5 * time.Millisecond

// A notifier is an inotify instance. The follower reads it itself, so that it
// has every notice before it reads a file; a goroutine only says when to.
type notifier struct {
	fd      int
	file    *os.File
	timer   *rawio.Timer
	stop    func() // ends the goroutine
	taken   async.Signal
	dirs    map[int32]string
	watches map[string]int32
	buffer  [16 << 10]byte
}

func newNotifier(ready chan<- struct{}) (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	n := &notifier{
		fd: fd, file: os.NewFile(uintptr(fd), "inotify"),
		taken: async.NewSignal(), dirs: map[int32]string{}, watches: map[string]int32{},
	}
	n.timer, err = rawio.NewTimer()
	if err != nil {
		return nil, errors.Join(err, n.file.Close())
	}
	n.stop = async.Background(func(ctx context.Context) { n.signal(ctx, ready) })
	return n, nil
}

func (n *notifier) signal(ctx context.Context, ready chan<- struct{}) {
	conn, err := n.file.SyscallConn()
	for woken := (time.Time{}); err == nil; woken = time.Now() {
		err = conn.Read(func(fd uintptr) bool { return rawio.Unread(int(fd)) > 0 })
		n.timer.Sleep(time.Until(woken.Add(wakeInterval)))
		select {
		case <-n.taken: // of earlier notices
		default:
		}
		select {
		case ready <- struct{}{}:
			n.taken.Wait(ctx)
		case <-ctx.Done():
			return
		}
	}
}

var noticeKinds = [...]struct {
	mask uint32
	kind noticeKind
}{
	{unix.IN_MODIFY, modifiedNotice},
	{unix.IN_CLOSE_WRITE, closedNotice},
	{unix.IN_CREATE, createdNotice},
	{unix.IN_DELETE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF, removedNotice},
	{unix.IN_MOVED_FROM, movedAwayNotice},
	{unix.IN_MOVED_TO, movedHereNotice},
}

func (n *notifier) add(dir string) error {
	// Without IN_EXCL_UNLINK, writes to a deleted file would seem to be to its successor.
	mask := uint32(unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK)
	for _, k := range noticeKinds {
		mask |= k.mask
	}
	watch, err := unix.InotifyAddWatch(n.fd, dir, mask)
	if err == nil {
		n.dirs[int32(watch)], n.watches[dir] = dir, int32(watch)
	}
	return err
}

func (n *notifier) remove(dir string) {
	watch := n.watches[dir]
	delete(n.watches, dir)
	if n.dirs[watch] == dir { // else the directory is watched under a new name
		delete(n.dirs, watch)
		_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // the system may have dropped it already
	}
}

func (n *notifier) take(handle func(notice)) {
	defer n.taken.Raise()
	// The reads are limited, so that a storm of notices cannot keep files from their turns.
	for range 64 {
		size, _ := rawio.Read(n.fd, n.buffer[:])
		for data := n.buffer[:size]; len(data) >= unix.SizeofInotifyEvent; {
			watch, mask := int32(binary.NativeEndian.Uint32(data)), binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			data = data[end:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				handle(notice{kind: overflowNotice})
			}
			for _, k := range noticeKinds {
				if dir, watched := n.dirs[watch]; watched && mask&k.mask != 0 {
					handle(notice{filepath.Join(dir, string(name)), k.kind})
				}
			}
		}
		if size < len(n.buffer)/2 {
			return
		}
	}
}

func (n *notifier) close() {
	n.timer.Close()
	_ = n.file.Close()
	n.stop()
}
