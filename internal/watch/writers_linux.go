package watch

import (
	"encoding/binary"
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writers knows which files were written to and not yet closed, so that a slow
// writer's pause is not taken for the end of its file. Fsnotify does not
// announce closing.
type writers struct {
	inotify int // 0 if there is none
	paths   map[spot]string
	open    map[spot]bool
	buffer  [4096]byte
}

// A spot is a name in a watched directory or, with no name, a watched file.
type spot struct {
	watch int32
	name  string
}

const notices = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK

// follow does what the kernel's limits allow. The quiet period covers the rest.
func (w *writers) follow(paths []string) {
	if w.inotify == 0 {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return
		}
		w.inotify, w.open = fd, map[spot]bool{}
	}
	w.drain()
	old, kept := w.paths, map[int32]bool{}
	w.paths = map[spot]string{}
	for _, path := range paths {
		target := path
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			target = resolved
		}
		// The directory tells of a file made anew, and the file of a write from
		// the far side of a bind mount.
		for watched, name := range map[string]string{filepath.Dir(target): filepath.Base(target), target: ""} {
			if watch, err := unix.InotifyAddWatch(w.inotify, watched, notices); err == nil {
				w.paths[spot{int32(watch), name}], kept[int32(watch)] = path, true
			}
		}
	}
	for s := range old {
		if !kept[s.watch] {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(s.watch)) // it may have gone with its file
		}
	}
	maps.DeleteFunc(w.open, func(s spot, _ bool) bool { return !kept[s.watch] })
}

func (w *writers) drain() {
	for w.inotify != 0 {
		n, err := unix.Read(w.inotify, w.buffer[:])
		if err != nil {
			return
		}
		for rest := w.buffer[:n]; len(rest) > 0; {
			var notice unix.InotifyEvent
			size, _ := binary.Decode(rest, binary.NativeEndian, &notice) // the kernel gives whole ones
			end := size + int(notice.Len)
			switch s := (spot{notice.Wd, unix.ByteSliceToString(rest[size:end])}); {
			case notice.Mask&unix.IN_Q_OVERFLOW != 0:
				clear(w.open) // a close may be among what was lost
			case notice.Mask&unix.IN_MODIFY != 0:
				w.open[s] = true
			default:
				delete(w.open, s)
			}
			rest = rest[end:]
		}
	}
}

func (w *writers) unfinished() string {
	w.drain()
	for s, path := range w.paths {
		if w.open[s] {
			return path
		}
	}
	return ""
}

func (w *writers) close() {
	if w.inotify != 0 {
		unix.Close(w.inotify)
	}
}
