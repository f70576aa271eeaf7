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
	blindPoll  = time.Second
	mostPasses = 5
)

// scan brings the tails into line with the disk. If files move under it, it
// looks again before anything is read, so that old lines still go first.
func (f *follower) scan() {
	started := f.system.now()
	f.scans, f.rankBeforeScan = f.scans+1, f.nextRank
	f.scanDue = started.Add(f.PollInterval)
	var listTime time.Duration
	for f.passes = 1; f.passes <= mostPasses; f.passes++ {
		f.now, f.unsteady = f.system.now(), false
		s := f.list()
		listTime = f.system.now().Sub(f.now)
		f.match(s)
		f.watching = f.watcher.endScan()
		if !f.unsteady {
			break
		}
	}
	f.scanWanted = f.unsteady
	f.rankNewTails()
	for _, t := range f.tails {
		if t.Role.onTrial() && !t.gone() {
			f.review(t)
		} else if t.unread && t.Size > t.Marks.end() && !t.Packed && (t.content != nil || t.Marks.end() < fullyMarked) {
			if _, err := f.hold(t); err == nil {
				t.markEnd()
				f.save(t)
			}
			f.trim()
		}
	}
	f.settle()
	f.queue, f.parked = append(f.parked, f.queue...), nil // those that waited for this scan go first
	if !f.hadUnreadable {
		f.report.Healed(subjectReading)
	}
	f.hadUnreadable = false
	if !f.unsteady || f.looked == 0 {
		f.looked = started.UnixNano()
		f.state.setLooked(f.looked)
	}
	if !f.watching {
		f.scanBy(f.now.Add(blindPoll))
	}
	f.scanAllowed = f.system.now().Add(min(scanRest*listTime, longestScanRest))
	f.scanDue = slices.MaxFunc([]time.Time{f.scanDue, f.system.now().Add(listTime)}, time.Time.Compare)
}

// scanBy asks for a scan no later than at.
func (f *follower) scanBy(at time.Time) {
	if at.Before(f.scanDue) {
		f.scanDue = at
	}
}

// match gives the files in a listing their tails. The disk may have moved on.
func (f *follower) match(s *listing) {
	for _, gone := range []bool{false, true} {
		for _, t := range f.tails {
			if t.gone() == gone && t.Inode != (inode{}) && !t.Forgotten {
				f.reconcile(t, s)
			}
		}
	}
	// The copy of a file that was lost just now may be newer than the listing.
	if !f.unsteady || f.passes == mostPasses {
		f.identifyAll(s)
	}
}

// locate finds the file with a tail's inode, under any name.
func (f *follower) locate(t *tail, s *listing) *foundFile {
	if file := s.files[t.Inode]; file != nil {
		return file
	}
	if t.gone() && !t.loss.pending {
		return nil
	}
	// In one directory the number is enough: devices are renumbered at boot.
	if file := statFile(t.Path); file != nil && inodeOf(file.info).Number == t.Inode.Number {
		return cmp.Or(s.files[inodeOf(file.info)], file)
	}
	if t.Role.unwanted() {
		return nil
	}
	if t.content != nil {
		if info, err := t.content.file.Stat(); err != nil || deleted(info) {
			return nil
		}
		path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(t.content.file.Fd()))) // only Linux has it
		if file := statFile(path); file != nil && inodeOf(file.info) == t.Inode {
			return file
		}
	}
	return s.search(filepath.Dir(cmp.Or(t.Path, t.Home)), t.Inode.Number)
}

// reconcile updates a tail from what has become of its file.
func (f *follower) reconcile(t *tail, s *listing) {
	file, before := f.locate(t, s), t.Path
	switch {
	case file != nil && file.wanted && t.Role.unwanted():
		f.forget(t)
		return
	case file != nil && !s.claimed[inodeOf(file.info)]:
		if !f.follow(t, file, s) {
			return
		}
	case t.content != nil && file == nil:
		if t.Path != "" {
			f.move(t, "")
		}
		info, err := t.content.file.Stat()
		if err != nil {
			return
		}
		file = &foundFile{path: t.Source, info: info}
	default:
		if !t.gone() {
			f.lose(t, fs.ErrNotExist)
		}
		return
	}
	t.awaitsScan = false
	if !t.checked || t.changed(file.info) || t.Path != before {
		f.refresh(t, true)
	}
	if t.gone() {
		return
	}
	if t.Path != before && t.checked {
		f.learnScheme(t)
	}
	if t.blank() && f.gainedText(t, file.info) {
		// It may turn out to be a copy or an archive, so it is identified afresh.
		// It may also have been filled, copied and emptied since the last look.
		f.noteRotation(t)
		s.files[t.Inode] = &foundFile{path: cmp.Or(t.Path, t.Source), info: file.info, wanted: true, blank: t}
		return
	}
	s.claimed[t.Inode] = true
}

// follow moves a tail to the file that has its inode number, and reports whether
// it did.
func (f *follower) follow(t *tail, file *foundFile, s *listing) bool {
	path, ok := resolve(file.path, t)
	if !ok {
		f.unsteady = true
		return false
	}
	if path != t.Path && t.content == nil && t.Born == 0 && t.changed(file.info) {
		// A new file may have been given the number, so its text has to decide.
		if !t.gone() {
			f.lose(t, fs.ErrNotExist)
		}
		s.add(file)
		s.files[inodeOf(file.info)].hint = t
		return false
	}
	if path != t.Path || t.gone() || t.Inode != inodeOf(file.info) {
		t.Inode, t.Gone = inodeOf(file.info), 0
		f.move(t, path)
	}
	if !t.Role.unwanted() {
		f.watcher.watch(filepath.Dir(t.Path))
	}
	return true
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

// gainedText reports whether a blank tail's file has been written to.
func (f *follower) gainedText(t *tail, info os.FileInfo) bool {
	if t.changed(info) || info.Size() == 0 {
		return t.changed(info)
	}
	// It is all padding, and a memory map may fill that without changing its time.
	defer f.trim()
	if _, err := f.hold(t); err != nil {
		return false
	}
	head, _ := t.content.read(0, f.buffer[:holeSize])
	return leadingZeros(head.text) < len(head.text)
}

// refresh checks a tail's file now, against all its marks if thorough, and wakes
// it if it has more.
func (f *follower) refresh(t *tail, thorough bool) {
	defer f.trim()
	info, err := f.hold(t)
	switch {
	case err != nil || t.blank():
	case t.Packed && t.Role.unwanted() && t.changed(info):
		err = errReplaced
	case t.Packed && !t.changed(info):
	case t.Packed:
		t.content.decompress()
		err = t.verify(t.Marks)
		if err == nil {
			t.Finished = false
		}
	case thorough: // after Stat, so that its times are this text's
		err = t.verify(t.Marks)
	default:
		err = t.verifyEnds(textRange{})
	}
	if err != nil {
		f.failed(t, err)
		return
	}
	t.checked = true
	if t.blank() {
		f.scanWanted = f.scanWanted || t.changed(info)
		return
	}
	if t.Role.unwanted() && info.Size() > t.Size {
		t.Role = foreign
	}
	changed := t.changed(info)
	t.note(info)
	if t.Path != t.Home && t.Role != foreign { // at its home, a scan must first rule out an unseen rotation
		t.markEnd()
	}
	if changed {
		f.save(t)
	}
	switch {
	case t.Role.unwanted() || t.Finished && !t.nameless():
		f.release(t)
	case t.Packed:
		t.content.decompress() // frees the decompressor until its turn
		f.wake(t)
	case t.Size > t.position() || t.Rescued:
		f.wake(t)
	}
}
