package tail

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// hold opens a tail's file, if it is closed, and returns its present state. It
// may go past the limit on open files, until trim.
func (f *follower) hold(t *tail) (os.FileInfo, error) {
	if t.content != nil {
		return t.content.file.Stat()
	}
	c, err := openContent(t.Path)
	if err != nil {
		return nil, err
	}
	info, err := c.file.Stat()
	born := f.system.born(c.file.File)
	switch {
	case err != nil:
	case inodeOf(info) != t.Inode:
		err = fs.ErrNotExist
	case born != t.Born && born != 0 && t.Born != 0:
		err = errReplaced
	}
	if err != nil {
		c.close()
		return nil, err
	}
	if t.Packed {
		c.decompress()
	}
	f.keep(t, c)
	return info, nil
}

func (f *follower) keep(t *tail, c *content) { t.content, f.held = c, append(f.held, t) }

func (f *follower) release(t *tail) {
	if c := f.detach(t); c != nil {
		c.close()
	}
}

// detach takes a tail's open file from it, if it has one.
func (f *follower) detach(t *tail) *content {
	c := t.content
	if c != nil {
		i := slices.Index(f.held, t)
		t.content, f.held = nil, slices.Delete(f.held, i, i+1)
	}
	if f.unpacking == t {
		f.unpacking = nil
	}
	return c
}

// trim closes files until those open fit both max_open_files and this input's
// share of the process's descriptors.
func (f *follower) trim() {
	for f.descriptors < min(len(f.held), f.MaxOpenFiles) && f.budget.TakeSpare() {
		f.descriptors++
	}
	for len(f.held) > f.descriptors {
		spare := f.spare()
		switch {
		case spare == nil:
			return
		case spare.unread && f.descriptors < f.MaxOpenFiles && f.budget.TryTake():
			f.descriptors++
		default:
			f.closeSpare(spare)
		}
	}
	for ; f.descriptors > len(f.held); f.descriptors-- {
		f.budget.Release()
	}
}

// yieldDescriptors closes files for the sake of components that have fewer.
func (f *follower) yieldDescriptors() {
	for range f.budget.Excess() {
		if spare := f.spare(); spare != nil {
			f.closeSpare(spare)
		}
	}
	f.trim()
}

// spare returns the open file that is least needed. It is never the archive
// being read, nor one that has no name to be opened by again, unless all of
// that one is journaled.
func (f *follower) spare() (spare *tail) {
	for _, t := range f.held {
		if t != f.unpacking && (t.Path != "" || f.journaled(t)) && (spare == nil || moreSpare(t, spare)) {
			spare = t
		}
	}
	return spare
}

func (f *follower) journaled(t *tail) bool {
	saved := f.state.progress(t.Rank)
	return t.ranked && !t.unread && !t.blank() && (saved.Finished || !t.Packed && saved.sentUpTo() >= t.Size)
}

func (f *follower) closeSpare(t *tail) {
	if t.nameless() {
		f.lose(t, errReplaced)
		t.loss.drained, t.Unsettled = true, false
	} else if t.isDeleted() && f.nameless() < f.descriptors {
		f.move(t, "")
		f.wake(t)
	} else {
		f.release(t)
	}
}

func (f *follower) closeFiles() {
	for len(f.held) > 0 {
		f.release(f.held[0])
	}
	f.trim()
	f.budget.Close()
}

// moreSpare prefers the file that has been quiet longest. Among those with
// lines waiting it prefers the newest, which is the last to be deleted.
func moreSpare(t, than *tail) bool {
	switch {
	case t.unread != than.unread:
		return than.unread
	case t.unread:
		return t.Rank > than.Rank
	}
	return t.Modified < than.Modified
}

// nameless counts the deleted files that are still held.
func (f *follower) nameless() (count int) {
	for _, t := range f.held {
		if t.Path == "" {
			count++
		}
	}
	return count
}

// failed deals with an error from opening or reading a tail.
func (f *follower) failed(t *tail, err error) {
	t.unread, t.checked = false, false
	switch {
	case errors.Is(err, errReplaced):
		f.lose(t, err)
	case absent(err):
		f.scanWanted, f.unsteady, t.awaitsScan = true, true, !t.Role.unwanted()
	case t.Role.unwanted():
		f.release(t)
	case t.Packed && t.content != nil && f.mayGrow(t.Modified):
		f.release(t)
		f.scanBy(f.now.Add(restTime))
	case t.Packed && t.content != nil: // damaged, and reading it again would not help
		f.unreadable(t.Path, err)
		f.report.Gap(t.Source, "its archive is damaged: "+err.Error(), "restore the archive")
		t.checked, t.Finished = true, true
		f.reachedEnd(t)
	case t.Path == "":
		f.unreadable(t.Source, err)
		f.lose(t, err)
	default:
		f.unreadable(t.Path, err)
		f.release(t)
	}
}
