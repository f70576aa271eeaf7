// Package watch tells when files have been saved.
//
// It compares what stat says of each path. That sees a write in place, a rename
// and a swapped symbolic link alike, on any file system.
package watch

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

const (
	// idleInterval is the pause between looks while nothing changes.
	idleInterval = 500 * time.Millisecond
	// quietPeriod is how long changed files must rest to count as saved.
	quietPeriod = 300 * time.Millisecond
)

// A stamp changes whenever a file does. It is zero if there is no regular file.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

// stampOf also takes a directory or a glob, which changes with the names in it.
func stampOf(path string) stamp {
	var info unix.Stat_t
	pattern := path
	switch err := unix.Stat(path, &info); {
	case err == nil && info.Mode&unix.S_IFMT == unix.S_IFREG:
		return stamp{info.Ino, info.Size, info.Mtim, info.Ctim}
	case err == nil:
		pattern = filepath.Join(path, "*")
	}
	var names stamp
	matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	for _, match := range matches {
		if filepath.Base(match)[0] != '.' {
			names.inode, names.size = names.inode+xxh3.HashString(match), names.size+1
		}
	}
	return names
}

// A Watcher follows a set of files. It is for one goroutine.
type Watcher struct {
	// read is the files as they were last read, and seen as they last looked.
	read, seen map[string]stamp
	readAt     time.Time
	writers    writers
}

// Reading says that the files are about to be read.
func (w *Watcher) Reading() {
	w.readAt = time.Now()
	w.read = w.look()
}

// Follow sets the files to watch, which have been read since Reading.
func (w *Watcher) Follow(paths []string) {
	read := map[string]stamp{}
	for _, path := range paths {
		s, known := w.read[path]
		if !known {
			s = stampOf(path)
			if at := time.Unix(s.changed.Unix()); at.After(w.readAt) && at.Before(time.Now()) {
				s = stamp{} // what was read may be older
			}
		}
		read[path] = s
	}
	w.read = read
	w.seen = w.look()
	w.writers.follow(paths)
}

func (w *Watcher) look() map[string]stamp {
	now := make(map[string]stamp, len(w.read))
	for path := range w.read {
		now[path] = stampOf(path)
	}
	return now
}

// Disturbed reports whether a file has changed since Reading, or is being written.
func (w *Watcher) Disturbed() bool {
	return !maps.Equal(w.look(), w.read) || w.writers.unfinished() != ""
}

// Again says that what was read was not used, so the save is still to come.
func (w *Watcher) Again() {
	for path := range w.read {
		w.read[path] = stamp{size: -1}
	}
}

// A Sighting is what Poll found.
type Sighting struct {
	// Saved says that files have changed and are whole.
	Saved bool
	// Unfinished is a file that a program has written to and still holds open.
	Unfinished string
	// Next is when to poll again.
	Next time.Duration
}

// Poll looks at the files.
func (w *Watcher) Poll() Sighting {
	before := w.seen
	w.seen = w.look()
	if !maps.Equal(w.seen, before) {
		w.writers.follow(slices.Collect(maps.Keys(w.read))) // a path may lead somewhere new
		return Sighting{Next: quietPeriod}
	}
	unfinished := w.writers.unfinished()
	if maps.Equal(w.seen, w.read) {
		return Sighting{Next: idleInterval}
	}
	return Sighting{Saved: unfinished == "", Unfinished: unfinished, Next: idleInterval}
}

// Close ends the watching, until the next Follow.
func (w *Watcher) Close() {
	w.writers.close()
	*w = Watcher{}
}
