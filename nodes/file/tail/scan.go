package tail

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// searchTime covers a rotation that was under way during a scan.
	searchTime = 10 * time.Second
	// A vanished file is remembered, in case it or an archive of it turns up.
	rememberFor    = 7 * 24 * time.Hour
	mostRemembered = 10_000
	// Scans that notices ask for take about a fiftieth of the time at most.
	scanRest        = 50
	longestScanRest = 2 * time.Second
	// blindPoll replaces a longer poll_interval where there are no notices.
	blindPoll = time.Second
)

// A sighting is a file that a scan came across.
type sighting struct {
	path string
	info os.FileInfo
	// wanted is false for a file that was only found beside a rotated one.
	wanted bool
	// blank is the tail that it had while it was empty.
	blank *tail
	// rank is for its tail, if it needs a new one.
	rank uint64
}

// A survey is one scan's view of the disk.
type survey struct {
	// files has one sighting for each inode; claimed says which have a tail.
	files   map[inode]*sighting
	claimed map[inode]bool
	// listings has the directories searched for rotated files.
	listings map[string]*listing
	// emptied keep their old times until their copies have been looked for.
	emptied map[*tail]os.FileInfo
	// moving says that a file was gone by the time it was looked at.
	moving bool
}

type listing struct {
	byNumber map[uint64]*sighting
	// byOriginal is by the paths that each file could be a rotation of.
	byOriginal map[string][]*sighting
}

func look(path string) *sighting {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return &sighting{path: path, info: info}
	}
	return nil
}

func (s *survey) add(file *sighting) {
	if file != nil && s.files[inodeOf(file.info)] == nil {
		s.files[inodeOf(file.info)] = file
	}
}

func (s *survey) beside(path string) *listing {
	dir := filepath.Dir(path)
	if s.listings[dir] == nil {
		l := &listing{map[uint64]*sighting{}, map[string][]*sighting{}}
		entries, _ := os.ReadDir(dir) // nothing can be found in one that cannot be read
		for _, entry := range entries {
			if file := look(filepath.Join(dir, entry.Name())); file != nil {
				l.byNumber[inodeOf(file.info).Number] = file
				for _, original := range originals(file.path) {
					l.byOriginal[original] = append(l.byOriginal[original], file)
				}
			} else if entry.Type().IsRegular() {
				s.moving = true
			}
		}
		s.listings[dir] = l
	}
	return s.listings[dir]
}

// scan brings the tails into line with the disk. If files move under it, it
// looks again before anything is read, so that old lines still go first.
func (f *follower) scan() {
	for tries := 0; !f.scanOnce() && tries < 2; tries++ {
	}
	f.settle()
	f.skipExisting = false
}

func (f *follower) scanOnce() (steady bool) {
	f.now, f.scanWanted = time.Now(), false
	s := f.list()
	rest := min(scanRest*time.Since(f.now), longestScanRest)

	for _, gone := range []bool{false, true} {
		for _, t := range f.tails {
			if t.gone() == gone && t.Inode != (inode{}) {
				f.reconcile(t, s)
			}
		}
	}
	for _, t := range f.tails {
		if t.Sought {
			rotations := s.beside(t.Home).byOriginal
			for _, file := range slices.Concat(rotations[t.Home], rotations[stem(t.Home)]) {
				s.add(file)
			}
		}
	}
	f.identifyAll(s)
	for t, info := range s.emptied {
		t.note(info)
	}

	poll := f.PollInterval
	if !f.watcher.endScan() || len(f.waiting) > 0 {
		poll = min(poll, blindPoll)
	}
	done := time.Now()
	f.scanAllowed, f.scanDue = done.Add(rest), done.Add(poll)
	return !s.moving
}

// list finds the files that the patterns match.
func (f *follower) list() *survey {
	s := &survey{
		files: make(map[inode]*sighting, len(f.tails)), claimed: make(map[inode]bool, len(f.tails)),
		listings: map[string]*listing{}, emptied: map[*tail]os.FileInfo{},
	}
	for _, p := range f.Paths {
		matched := false
		f.watcher.watch(p.dir)
		p.walk(f.watcher.watch, func(path string) {
			if f.excluded(path) {
				return
			}
			if file := look(path); file != nil {
				file.wanted, matched = true, true
				s.add(file)
			}
		}, f.unreadable)
		if !matched && f.scanDue.IsZero() {
			if err := p.checkLiteral(); err != nil && !absent(err) {
				f.report.Log.Warn("a path cannot be read", "cause", err.Error())
			} else {
				f.report.Log.Warn("no file matches", "path", filepath.Join(p.dir, p.rest))
			}
		}
	}
	for _, w := range f.waiting {
		s.add(look(w.path))
	}
	return s
}

func (f *follower) excluded(path string) bool {
	return filepath.Dir(path) == f.state.dir || slices.ContainsFunc(f.Exclude, func(p Pattern) bool { return p.excludes(path) })
}

// locate finds a tail's file by its inode, under any name.
func (f *follower) locate(t *tail, s *survey) *sighting {
	if file := s.files[t.Inode]; file != nil {
		return file
	}
	if t.gone() && !t.Sought {
		return nil
	}
	// In one directory the number is enough: devices are renumbered at boot.
	if file := look(t.Path); file != nil && inodeOf(file.info).Number == t.Inode.Number {
		return file
	}
	if t.content == nil {
		return s.beside(cmp.Or(t.Path, t.Home)).byNumber[t.Inode.Number]
	}
	if info, err := t.content.file.Stat(); err != nil || deleted(info) {
		return nil
	}
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(t.content.file.Fd()))) // only Linux has it
	if file := look(path); file != nil && inodeOf(file.info) == t.Inode {
		return file
	}
	return s.beside(cmp.Or(t.Path, t.Home)).byNumber[t.Inode.Number]
}

// reconcile updates a tail from what has become of its file.
func (f *follower) reconcile(t *tail, s *survey) {
	file := f.locate(t, s)
	switch {
	case file != nil && !s.claimed[inodeOf(file.info)]:
		if resolved, ok := resolve(file.path, t); ok && (resolved != t.Path || t.gone() || t.Inode != inodeOf(file.info)) {
			t.Inode, t.Gone = inodeOf(file.info), 0
			f.move(t, resolved)
		}
		f.watcher.watch(filepath.Dir(cmp.Or(t.Path, t.Home)))
	case t.content != nil && file == nil:
		if t.Path != "" {
			f.move(t, "")
		}
		info, err := t.content.file.Stat()
		if err != nil {
			return
		}
		file = &sighting{path: t.Source, info: info}
	default:
		if !t.gone() {
			f.lose(t, fs.ErrNotExist)
		}
		return
	}
	if t.blank() && t.changed(file.info) { // it may have been filled, copied and emptied since
		t.Sought, t.searchUntil = true, f.now.Add(searchTime)
	}
	switch {
	case t.blank() && file.info.Size() > 0:
		// It may turn out to be a copy or an archive, so it is identified afresh.
		s.files[t.Inode] = &sighting{path: cmp.Or(t.Path, t.Source), info: file.info, wanted: true, blank: t}
		return
	case t.blank() && t.changed(file.info):
		s.emptied[t] = file.info
	case t.Packed && !t.changed(file.info):
		if !t.Finished && !t.checked {
			t.checked = true
			f.wake(t)
		}
	case !t.checked || t.changed(file.info):
		f.refresh(t)
	}
	if !t.gone() {
		s.claimed[t.Inode] = true
	}
}

// resolve returns path without links, which costs nothing if t was last seen there.
func resolve(path string, t *tail) (string, bool) {
	if path == t.seenAs && t.Path != "" && t.checked {
		return t.Path, true
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		t.seenAs = path
	}
	return resolved, err == nil
}

// refresh checks a tail's file now, and wakes it if it has more.
func (f *follower) refresh(t *tail) {
	defer f.trim()
	wasOpen := t.content != nil
	err := f.hold(t)
	var info os.FileInfo
	if err == nil {
		info, err = t.content.file.Stat()
	}
	if err == nil && (wasOpen || !t.Packed) { // after Stat, so that its times are this text's
		err = t.verify()
	}
	switch {
	case err != nil:
		f.failed(t, err)
	case t.blank() && info.Size() > 0:
		f.scanWanted = true
	default:
		t.checked, t.Finished = true, false
		if t.note(info); t.Packed || t.Size > t.position() {
			f.wake(t)
		}
	}
}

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

// byAge orders files as they were written: app.log.2, app.log.1, app.log.
func byAge(a, b *sighting) int {
	if order := a.info.ModTime().Compare(b.info.ModTime()); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(stem(a.path), stem(b.path)), len(b.path)-len(a.path), strings.Compare(b.path, a.path))
}
