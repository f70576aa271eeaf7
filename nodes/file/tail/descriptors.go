package tail

import (
	"errors"
	"io/fs"
	"slices"
)

// hold opens a tail's file, if it is closed, and checks that it is the same.
// It may go one past the limit, until trim.
func (f *follower) hold(t *tail) error {
	if t.content != nil {
		return nil
	}
	c, err := openContent(t.Path)
	if err != nil {
		return err
	}
	info, err := c.file.Stat()
	switch {
	case err != nil:
	case inodeOf(info) != t.Inode:
		err = fs.ErrNotExist
	case c.born != t.Born && c.born != 0 && t.Born != 0:
		err = errReplaced
	}
	if err != nil {
		c.close()
		return err
	}
	if t.Packed {
		c.unpack()
	}
	f.keep(t, c)
	return t.verify()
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

// trim closes files until the limit holds. It never closes one that has no name
// to be opened by again, nor the archive being read.
func (f *follower) trim() {
	for len(f.held) > f.MaxOpenFiles {
		var spare *tail
		for _, t := range f.held {
			if t.Path != "" && t != f.unpacking && (spare == nil || moreSpare(t, spare)) {
				spare = t
			}
		}
		if spare == nil {
			return
		}
		if info, err := spare.content.file.Stat(); err == nil && deleted(info) && f.nameless() < f.MaxOpenFiles {
			f.move(spare, "")
		} else {
			f.release(spare)
		}
	}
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
		f.scanWanted = true
	case t.Packed && t.content != nil: // damaged, and reading it again would not help
		f.unreadable(t.Path, err)
		t.checked = true
		f.reachedEnd(t)
	case t.Path == "":
		f.unreadable(t.Source, err)
		f.lose(t, err)
	default:
		f.unreadable(t.Path, err)
		f.release(t)
	}
}
