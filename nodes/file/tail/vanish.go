package tail

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

const (
	// A vanished file is remembered, in case it or an archive of it turns up.
	rememberFor    = 7 * 24 * time.Hour
	mostRemembered = 10_000
	// retiredAfter is how long a log must have been quiet for its deletion to be
	// taken for tidying up.
	retiredAfter = 24 * time.Hour
)

const keepRemedy = "keep rotated files longer and beside the log, or add the place where they are kept to `paths`"

// A loss is how a tail came to have no file.
type loss struct {
	// pending says that scans are still looking for its text, and awaitsCopy that
	// a file which may have it is still being written.
	pending, awaitsCopy bool
	// at is when it was lost, and heardAt when it last had something new before that.
	at, heardAt time.Time
	// from and inode are the file's last path and inode.
	from  string
	inode inode
	// unseen says that text may have been added to it after the last look.
	unseen bool
	// superseded says that its writer was known to have gone on to another file.
	superseded bool
	// drained says that it was read to its very end, and cutShort that it is not
	// known where its last line goes on.
	drained, cutShort bool
}

// save has a tail's identity saved soon.
func (f *follower) save(t *tail) {
	if t.ranked {
		f.state.update(t.Rank, func(r *record) { r.identity = t.identity })
	}
}

// move gives a tail its file's new path, or none if the file has lost its name.
func (f *follower) move(t *tail, path string) {
	if f.byPath[t.Path] == t {
		delete(f.byPath, t.Path)
	}
	if t.Path == t.Home && path != t.Home {
		f.noteRotation(t)
		t.heardAt = f.now
	}
	if path != "" && path != t.Home && t.Role == written && filepath.Base(path) == filepath.Base(t.Home) && f.matches(t.seenAs) {
		// Its directory has moved, and it is written and rotated there now.
		if o := f.origins.of(t); o != nil {
			f.origins.remove(o)
		}
		t.Home = path
		f.origins.set(t)
	}
	if path == "" && t.Path != "" {
		t.loss.from = t.Path
	}
	t.Path = path
	if path != "" {
		f.byPath[path] = t
	} else if !t.gone() {
		t.markEnd()
		f.setDeadline(t, f.now)
	}
	f.save(t)
}

// lose parts a tail from its file. The next scan finds a copy or settles it.
func (f *follower) lose(t *tail, cause error) {
	replaced := errors.Is(cause, errReplaced)
	busy := f.now.Sub(t.heardAt) < restTime || t.notices > 1
	t.loss = loss{
		pending: true, at: f.now, heardAt: t.heardAt, superseded: f.wasSuperseded(t), from: t.loss.from, inode: t.Inode,
		unseen: f.scans <= 1 && !t.checked || !f.watching || replaced && busy || !replaced && t.notices > 0,
	}
	f.release(t)
	f.setDeadline(t, time.Time{})
	if replaced { // else it may only be out of sight
		t.Inode = inode{}
	}
	t.Gone, t.unread, t.checked, t.awaitsScan = f.now.Unix(), false, false, !t.Role.unwanted()
	t.sought, t.Unsettled = false, t.loss.unseen && !t.loss.superseded && t.Role == written && t.hasText()
	f.move(t, "")
	f.scanWanted, f.unsteady = true, true
}

// settle gives up on the tails that no file turned up for, and forgets those
// that have long been gone.
func (f *follower) settle() {
	remembered := 0
	for _, t := range slices.Backward(f.tails) {
		if !t.gone() || t.Forgotten {
			t.loss.pending = false
			continue
		}
		if t.loss.pending && (t.loss.awaitsCopy || f.unsteady && f.now.Sub(t.loss.at) < restTime) {
			t.loss.awaitsCopy = false
			continue
		}
		if t.loss.pending {
			f.giveUp(t)
		}
		remembered++
		age := f.now.Sub(time.Unix(t.Gone, 0))
		needless := t.blank() && f.origins.of(t) == nil
		if needless || remembered > mostRemembered || age > rememberFor {
			f.forget(t)
		}
	}
	f.tails = slices.DeleteFunc(f.tails, func(t *tail) bool { return t.Forgotten })
	f.yieldDescriptors()
	f.report.Counter("open_files").Store(int64(len(f.held)))
	f.report.Counter("deleted_files_held").Store(int64(f.nameless()))
}

// giveUp says what may have been missed of a tail whose text is nowhere to be
// found, and sends what it holds.
func (f *follower) giveUp(t *tail) {
	t.loss.pending, t.Unsettled, t.awaitsScan = false, false, false
	missed := t.unreadBytes()
	switch {
	case t.Role.unwanted() && !f.wasLastKnown(t):
	case missed > 0 && !t.Role.unwanted():
		f.abandon(t, missed, "it vanished or was truncated before it was read to its end", keepRemedy)
	case f.mayHaveGrown(t):
		f.report.Gap(t.Source, "it was rotated or deleted unseen, and no file was found with the lines that it may have gained", keepRemedy)
	case f.wasLastKnown(t):
		f.report.Gap(t.Source, "every rotation that was known has been deleted, and so may later ones that were never seen", keepRemedy)
	}
	if t.Role.unwanted() {
		return
	}
	next := f.successor(t)
	t.loss.cutShort = missed > 0 || next != nil && !t.loss.drained && !t.Packed && f.writerOf(next, f.now) != writerOpen
	t.Size, t.Finished = min(t.Size, max(t.position(), t.sentUpTo())), t.Packed
	f.reachedEnd(t)
	if !t.unfinished() {
		for _, part := range t.inherited {
			f.confirmFragment(part)
		}
		t.inherited = nil
	}
	if t.reader != nil && !t.unfinished() && t.handedOver == 0 {
		t.progress, t.reader = t.checkpoint(), nil
	}
	f.save(t)
}

// mayHaveGrown reports whether a lost tail may have had text that was never seen.
func (f *follower) mayHaveGrown(t *tail) bool {
	if !t.loss.unseen || t.loss.drained || t.Packed || t.Role != written || t.loss.superseded {
		return false
	}
	if t.blank() && f.foundRotationAfter(t) {
		return false // with nothing to know it by, that file stands for it
	}
	succeeded := slices.ContainsFunc(f.later(t), func(later *tail) bool { return later.Home == t.Home })
	return succeeded || f.Follow && time.Duration(f.looked-t.Modified) < retiredAfter
}

// foundRotationAfter reports whether a rotation of t's log was found later than t.
func (f *follower) foundRotationAfter(t *tail) bool {
	for _, d := range f.duplicates {
		if d.original.Series == t.Series && !d.since.Before(t.loss.at) {
			return true
		}
	}
	return slices.ContainsFunc(f.tails, func(other *tail) bool {
		isArchive := other.Packed && uncompressed(other.Path) == t.loss.from
		return isArchive || other.Series == t.Series && other.Rank > t.Rank && (other.Role != written || other.Packed) && !other.Role.unwanted()
	})
}

// wasLastKnown reports whether t was the last file of its series that was known
// by its text, while rotations have appeared that follow no known file.
func (f *follower) wasLastKnown(t *tail) bool {
	unknown := false
	for _, later := range f.later(t) {
		isNew := later.Rank >= f.rankBeforeScan
		if !isNew && !later.blank() && later.Role != likely && later.Role != foreign {
			return false
		}
		unknown = unknown || later.Role == likely || isNew && later.Role == rotated
	}
	return unknown && t.loss.unseen && t.Role != foreign && !t.blank()
}

// abandon reports text that was seen, and can no longer be read.
func (f *follower) abandon(t *tail, bytes int64, cause, remedy string) {
	f.report.Counter("abandoned_bytes").Add(bytes)
	f.report.Gap(t.Source, fmt.Sprintf("%s (%d bytes)", cause, bytes), remedy)
}

// dropBlank forgets a blank tail whose file turned out to be another's. If it is
// the last of its origin it stays as one that is gone, for what it knows of the log.
func (f *follower) dropBlank(t *tail) {
	if f.origins.of(t) == nil {
		f.forget(t)
		return
	}
	f.lose(t, errReplaced)
	t.loss.pending, t.awaitsScan = false, false
}

func (f *follower) forget(t *tail) {
	f.release(t)
	f.setDeadline(t, time.Time{})
	if f.byPath[t.Path] == t {
		delete(f.byPath, t.Path)
	}
	if o := f.origins.of(t); o != nil {
		f.origins.remove(o)
	}
	f.series[t.Series] = slices.DeleteFunc(f.series[t.Series], func(other *tail) bool { return other == t })
	if len(f.series[t.Series]) == 0 {
		delete(f.series, t.Series)
	}
	t.Forgotten, t.unread, t.awaitsScan = true, false, false
	if t.ranked {
		f.state.update(t.Rank, func(r *record) { r.Forgotten = true })
	}
}
