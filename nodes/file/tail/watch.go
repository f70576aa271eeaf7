package tail

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/skidway/skidway/component/observe"
)

// A notice announces a change to the file or directory at path.
type notice struct {
	path string
	kind noticeKind
}

type noticeKind uint8

const (
	modifiedNotice noticeKind = iota
	closedNotice              // by a writer
	createdNotice
	removedNotice
	movedAwayNotice
	movedHereNotice // follows movedAwayNotice, if that was from a watched directory
	overflowNotice  // some notices were lost
)

// A watcher has the system announce changes in the directories of each scan.
type watcher struct {
	report *observe.Reporter
	notify *notifier // nil if there are no announcements
	// ready receives when there may be notices to take. It has no buffer, so that the
	// kernel merges repeats until it is received from.
	ready chan struct{}
	// watched is by real path. asked and needed cover the scan in progress.
	watched       map[string]inode
	asked, needed map[string]bool
	incomplete    bool
	// writers has what notices have shown of each file's writer, by path.
	writers map[string]writerState
}

func newWatcher(wanted bool, report *observe.Reporter) *watcher {
	w := &watcher{
		report: report, watched: map[string]inode{}, asked: map[string]bool{}, needed: map[string]bool{},
		writers: map[string]writerState{}, ready: make(chan struct{}),
	}
	if wanted {
		var err error
		w.notify, err = newNotifier(w.ready)
		if err != nil {
			w.warn(err)
		}
	}
	return w
}

// take calls handle with each notice that is waiting, and does not block.
func (w *watcher) take(handle func(notice)) {
	if w.notify == nil {
		return
	}
	moved := writerUnknown
	w.notify.take(func(n notice) {
		was := w.writers[n.path]
		switch n.kind {
		case modifiedNotice:
			w.writers[n.path] = writerOpen
		case closedNotice:
			w.writers[n.path] = writerClosed
		case movedHereNotice:
			w.writers[n.path] = moved
		case overflowNotice:
			clear(w.writers)
		default:
			delete(w.writers, n.path)
		}
		moved = writerUnknown
		if n.kind == movedAwayNotice {
			moved = was
		}
		if n.kind == removedNotice || n.kind == movedAwayNotice {
			w.forget(n.path)
		}
		handle(n)
	})
}

func (w *watcher) warn(err error) {
	w.report.Warn("changes to files are not announced, so they are found by polling",
		"cause", err.Error(), "remedy", "raise fs.inotify.max_user_watches and max_user_instances")
}

// watch covers dir, or the nearest directory above it that exists.
func (w *watcher) watch(dir string) {
	if w.notify == nil || w.asked[dir] {
		return
	}
	w.asked[dir] = true
	resolved, err := filepath.EvalSymlinks(dir)
	var info os.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if err != nil {
		w.watch(filepath.Dir(dir))
		return
	}
	w.needed[resolved] = true
	if w.watched[resolved] == inodeOf(info) {
		return
	}
	w.forget(resolved)
	if err := w.notify.add(resolved); err == nil {
		w.watched[resolved] = inodeOf(info)
	} else if !absent(err) && !os.IsPermission(err) {
		w.incomplete = true
		w.warn(err)
	}
}

// forget ends the watch of a directory that was removed, moved or not needed.
func (w *watcher) forget(dir string) {
	if _, ok := w.watched[dir]; ok {
		w.notify.remove(dir)
		delete(w.watched, dir)
		maps.DeleteFunc(w.writers, func(path string, _ writerState) bool { return filepath.Dir(path) == dir })
	}
}

// endScan drops the watches that the scan did not ask for, and reports whether
// it got all those that it did.
func (w *watcher) endScan() (complete bool) {
	for dir := range w.watched {
		if !w.needed[dir] {
			w.forget(dir)
		}
	}
	clear(w.asked)
	clear(w.needed)
	complete, w.incomplete = w.notify != nil && !w.incomplete, false
	return complete
}

func (w *watcher) close() {
	if w.notify != nil {
		w.notify.close()
	}
}
