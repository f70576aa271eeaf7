package tail

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	// Scans that notices ask for take about a fiftieth of the time at most.
	scanRest        = 50
	longestScanRest = 2 * time.Second
	// blindPoll replaces a longer poll_interval where there are no notices.
	blindPoll = time.Second
)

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
	return f.match(f.list())
}

// match gives the files in a survey their tails. The disk may have moved on.
func (f *follower) match(s *survey) (steady bool) {
	lostBefore, tailsBefore := len(f.lost), len(f.tails)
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

	poll := f.PollInterval
	if !f.watcher.endScan() || len(f.waiting) > 0 {
		poll = min(poll, blindPoll)
	}
	done := time.Now()
	f.scanAllowed, f.scanDue = done.Add(rest), done.Add(poll)
	// The copy of a file that was lost or succeeded just now may be newer than
	// the listing.
	return !s.moving && !slices.ContainsFunc(f.lost[lostBefore:], (*tail).gone) && !slices.ContainsFunc(f.tails[tailsBefore:], f.succeeds)
}

func (f *follower) succeeds(t *tail) bool {
	return slices.ContainsFunc(f.byStem[stem(t.Home)], func(other *tail) bool { return other.Sought })
}

// list finds the files that the patterns match.
func (f *follower) list() *survey {
	s := &survey{
		files: make(map[inode]*sighting, len(f.tails)), claimed: make(map[inode]bool, len(f.tails)),
		listings: map[string]*listing{},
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
	if modified := file.info.ModTime().UnixNano(); t.blank() && modified != cmp.Or(t.emptiedAt, t.Modified) {
		// It may have been filled, copied and emptied since.
		t.Sought, t.searchUntil, t.emptiedAt = true, f.now.Add(searchTime), modified
	}
	switch {
	case t.blank() && file.info.Size() > 0:
		// It may turn out to be a copy or an archive, so it is identified afresh.
		s.files[t.Inode] = &sighting{path: cmp.Or(t.Path, t.Source), info: file.info, wanted: true, blank: t}
		return
	case t.blank() && t.checked:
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
	case t.blank():
		t.checked, f.scanWanted = true, f.scanWanted || info.Size() > 0
	default:
		t.checked, t.Finished = true, false
		if t.note(info); t.Packed || t.Size > t.position() {
			f.wake(t)
		}
	}
}
