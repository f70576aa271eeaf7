package tail

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// namesakes returns the tails that path is named like a rotation of. An archive
// may also have been renumbered.
func (f *follower) namesakes(path string, archive bool) (tails []*tail) {
	for _, original := range originals(path) {
		for _, t := range f.byStem[original] {
			if archive || t.Home == original {
				tails = append(tails, t)
			}
		}
	}
	return tails
}

// kin returns the tails whose text c may repeat. Alike beginnings alone make no
// copy: it must also be named like one, or be an archive.
func (f *follower) kin(c *candidate) []*tail {
	path := c.home
	if path == "" { // deleted since it was opened
		path = c.blank.Home
	}
	kin := f.namesakes(path, c.packed)
	if original := stem(path); len(c.head) == markSize && (c.packed || original != path) {
		head, name := markOf(c.head, markSize), filepath.Base(original)
		for _, t := range f.tails {
			if t.Head == head && (c.packed || filepath.Base(t.Home) == name) && !slices.Contains(kin, t) {
				kin = append(kin, t)
			}
		}
	}
	return slices.DeleteFunc(kin, func(t *tail) bool { return t.Head.End == 0 })
}

// overtakes reports whether c may be a copy of a file that was empty when this
// scan saw it. That must get its tail first, or both would be read.
func (f *follower) overtakes(c *candidate) bool {
	return slices.ContainsFunc(f.namesakes(c.home, false), func(t *tail) bool {
		if !t.blank() || t.gone() {
			return false
		}
		original := look(t.Path)
		return original != nil && original.info.Size() > 0 && inodeOf(original.info) == t.Inode
	})
}

// predates reports whether c could have been copied before t's last lines were
// written. A write is dated when it begins, so one that the disk held up looks
// older than a copy that lacks it.
func (c *candidate) predates(t *tail) bool {
	later := time.Duration(c.info.ModTime().UnixNano() - t.Modified)
	return later <= 0 || later < archiveRest && t.Head.heads(c.head) && t.Head.End == markSize && c.info.ModTime().Before(t.heardAt)
}

// repeats reports whether all of c's text is also in a tail's own file.
func (f *follower) repeats(c *candidate, t *tail) (bool, error) {
	if t.Packed { // the archive was found first, and its original is about to go
		return t.Path == c.home+".gz" && t.Head.heads(c.head), nil
	}
	if len(c.head) >= int(t.First.End) && !t.First.heads(c.head) {
		return false, nil
	}
	length, err := c.length(c.info.Size())
	if err != nil && f.mayGrow(c.info.ModTime().UnixNano()) {
		return false, err
	}
	end, _, _ := c.markAt(length)
	if f.hold(t) == nil {
		head, _ := t.content.window(0, make([]byte, len(c.head)))
		if same, ok, _ := t.content.markAt(length); ok && same == end && bytes.Equal(head, c.head) {
			return true, nil
		}
	}
	// It may have been truncated or deleted since this scan looked at it.
	if f.refresh(t); !t.gone() && !t.checked && look(t.Path) == nil {
		f.lose(t, os.ErrNotExist)
	}
	return false, nil
}

// A match is how a file's text compares with a tail's marks.
type match uint8

const (
	differs match = iota
	hasPart       // it agrees as far as it goes
	hasAll
)

func (c *candidate) compare(t *tail) (match, error) {
	for _, m := range []mark{t.Head, t.Last} {
		switch found, ok, err := c.markAt(m.End); {
		case err != nil:
			return differs, err
		case !ok:
			return hasPart, nil
		case m.End > 0 && found != m:
			return differs, nil
		}
	}
	return hasAll, nil
}
