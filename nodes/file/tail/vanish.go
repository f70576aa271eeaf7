package tail

import (
	"errors"
	"slices"
	"time"
)

const (
	// searchTime covers a rotation that was under way during a scan.
	searchTime = 10 * time.Second
	// A vanished file is remembered, in case it or an archive of it turns up.
	rememberFor    = 7 * 24 * time.Hour
	mostRemembered = 10_000
)

// move gives a tail its file's new path, or none if the file has lost its name.
func (f *follower) move(t *tail, path string) {
	if f.byPath[t.Path] == t {
		delete(f.byPath, t.Path)
	}
	t.Path, t.Sought, t.searchUntil = path, true, f.now.Add(searchTime)
	if path != "" {
		f.byPath[path] = t
	} else if !t.gone() {
		t.heardAt, f.deadlines[t] = f.now, f.now
	}
	identity := t.identity
	f.state.update(t.Rank, func(r *record) { r.identity = identity })
}

// lose parts a tail from its file. The next scan finds a copy or settles it.
func (f *follower) lose(t *tail, cause error) {
	f.release(t)
	delete(f.deadlines, t)
	if errors.Is(cause, errReplaced) { // else it may only be out of sight
		t.Inode = inode{}
	}
	t.Gone, t.unread, t.checked = f.now.Unix(), false, false
	f.move(t, "")
	f.lost, f.scanWanted = append(f.lost, t), true
}

// settle closes the books on tails that no file turned up for, and forgets
// those that have long been gone.
func (f *follower) settle() {
	for _, t := range f.lost {
		if !t.gone() {
			continue
		}
		f.flush(t)
		if missed := t.unreadBytes(); missed > 0 {
			f.report.Counter("abandoned_bytes").Add(missed)
			f.report.Warn("a file vanished or was truncated before it was read to its end", "file", t.Source, "bytes", missed,
				"remedy", "keep rotated files longer, beside the original")
		}
		t.progress, t.reader = t.checkpoint(), nil
	}
	f.lost = nil
	remembered := 0
	for _, t := range slices.Backward(f.tails) {
		if t.Sought && f.now.After(t.searchUntil) {
			t.Sought = false
			f.state.update(t.Rank, func(r *record) { r.Sought = false })
		}
		if t.gone() {
			remembered++
			if remembered > mostRemembered || f.now.Sub(time.Unix(t.Gone, 0)) > rememberFor || t.blank() && !t.Sought {
				f.forget(t)
			}
		}
	}
	f.tails = slices.DeleteFunc(f.tails, func(t *tail) bool { return t.Forgotten })
	f.report.Counter("open_files").Store(int64(len(f.held)))
	f.report.Counter("deleted_files_held").Store(int64(f.nameless()))
}

func (f *follower) forget(t *tail) {
	f.release(t)
	delete(f.deadlines, t)
	if f.byPath[t.Path] == t {
		delete(f.byPath, t.Path)
	}
	for _, key := range t.stems() {
		if f.byStem[key] = slices.DeleteFunc(f.byStem[key], func(other *tail) bool { return other == t }); len(f.byStem[key]) == 0 {
			delete(f.byStem, key)
		}
	}
	t.Forgotten, t.unread = true, false
	f.state.update(t.Rank, func(r *record) { r.Forgotten = true })
}

func (t *tail) stems() []string { return slices.Compact([]string{stem(t.Source), stem(t.Home)}) }
