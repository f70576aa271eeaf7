package tail

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/fsnotify/fsnotify"

	"github.com/skidway/skidway/internal/observe"
)

// noticeBuffer is small because the kernel merges repeats only in its own queue.
const noticeBuffer = 64

// A watcher has the system announce changes in the directories of each scan.
type watcher struct {
	report  *observe.Reporter
	notify  *fsnotify.Watcher // nil if there are no announcements
	notices <-chan fsnotify.Event
	missed  <-chan error
	// watched is by real path. asked and needed cover the scan in progress.
	watched       map[string]inode
	asked, needed map[string]bool
	incomplete    bool
}

func newWatcher(wanted bool, report *observe.Reporter) *watcher {
	w := &watcher{report: report, watched: map[string]inode{}, asked: map[string]bool{}, needed: map[string]bool{}}
	if wanted && runtime.GOOS == "linux" { // kqueue would take a descriptor for every file
		notify, err := fsnotify.NewBufferedWatcher(noticeBuffer)
		if err != nil {
			w.warn(err)
			return w
		}
		w.notify, w.notices, w.missed = notify, notify.Events, notify.Errors
	}
	return w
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
	if err := w.notify.Add(resolved); err == nil {
		w.watched[resolved] = inodeOf(info)
	} else if !absent(err) && !os.IsPermission(err) {
		w.incomplete = true
		w.warn(err)
	}
}

// forget ends the watch of a directory that was removed, moved or not needed.
func (w *watcher) forget(dir string) {
	if _, ok := w.watched[dir]; ok {
		_ = w.notify.Remove(dir) // the system may have dropped it already
		delete(w.watched, dir)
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
		_ = w.notify.Close()
	}
}
