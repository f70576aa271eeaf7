package tail

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/internal/plaintext"
)

// headSize is how much of a file is read when it is found.
const headSize = 4 << 10

// errIncomplete says that a file cannot be judged until its writer has gone on.
var errIncomplete = errors.New("the file is still being written")

// A candidate is an open file that no tail has claimed.
type candidate struct {
	*unknown
	*content
	// home is its path without links, or empty if it was deleted while it was open.
	home   string
	born   int64
	packed bool
	// head is the start of its text, past any hole.
	head textRange
	// taken says that a tail now has the content.
	taken bool
}

func (f *follower) mayGrow(modified int64) bool {
	return f.Follow && f.now.Sub(time.Unix(0, modified)).Abs() < restTime
}

// examine opens a file and lets decide say what it is.
func (f *follower) examine(u *unknown, decide func(*candidate) error) error {
	defer f.trim()
	c := &candidate{unknown: u}
	err := f.openCandidate(c)
	if err == nil {
		err = decide(c)
	}
	if c.content != nil {
		c.known = textRange{}
		switch {
		case c.taken:
		case c.blank != nil && !c.blank.Forgotten && !c.blank.gone():
			c.ReaderAt = c.file
			f.keep(c.blank, c.content)
		default:
			c.close()
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) && f.mayGrow(modified(c.info)) {
		return errIncomplete
	}
	return err
}

func (f *follower) openCandidate(c *candidate) (err error) {
	if t := c.blank; t != nil {
		_, err = f.hold(t)
		if err != nil {
			return err
		}
		c.content, c.home = f.detach(t), t.Path
	} else {
		c.home, err = filepath.EvalSymlinks(c.path)
		if err != nil {
			return err
		}
		c.content, err = openContent(c.home)
		if err != nil {
			return err
		}
	}
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	if inodeOf(info) != inodeOf(c.info) { // renamed since the scan saw it
		return fs.ErrNotExist
	}
	c.info, c.born = info, f.system.born(c.file.File)
	if err := c.readHead(f.buffer); err != nil && (len(c.head.text) == 0 || f.mayGrow(modified(info))) {
		return err
	}
	c.known = c.head
	return nil // if an archive is damaged, its turn says so after reading what there is
}

// readHead also finds out whether the file is compressed.
func (c *candidate) readHead(scratch []byte) (err error) {
	// No mark may cover text that is newer than the time saved with it.
	buf := make([]byte, min(headSize, c.info.Size()))
	c.head, err = c.read(0, buf)
	if err != nil {
		return err
	}
	c.packed = plaintext.CompressionOf(c.head.text) != nil
	if c.packed {
		c.decompress()
		c.head, err = c.read(0, make([]byte, headSize))
		return err
	}
	if len(buf) > 0 && leadingZeros(c.head.text) == len(c.head.text) {
		from, found, err := c.nextText(0, scratch)
		if !found || from >= c.info.Size() {
			c.head.text = nil
			return err
		}
		c.head, err = c.read(from, buf[:min(int64(len(buf)), c.info.Size()-from)])
		if err != nil {
			return err
		}
	}
	c.head.text = bytes.TrimRight(c.head.text, "\x00")
	return nil
}

// beginsLike reports whether c has the first text that is known of t. A file that was
// empty when it was opened does not, since the other checks go by its head.
func (c *candidate) beginsLike(t *tail) bool {
	if len(t.Marks) == 0 || len(c.head.text) == 0 {
		return false
	}
	result, _ := c.check(t.Marks[0])
	return result == hasAll
}

// oneLine reports whether ms, which c agrees with, cover no more than a line.
func (c *candidate) oneLine(ms marks) bool {
	size := ms.end() - c.head.from
	return size <= int64(len(c.head.text)) && bytes.IndexByte(c.head.text[:max(0, size-2)], '\n') < 0
}

// compareWith compares the plain file at path with ms. It reports false if the
// file has no text.
func compareWith(path string, ms marks) (match, bool) {
	c, err := openContent(path)
	if err != nil {
		return differs, false
	}
	defer c.close()
	size, _ := c.length()
	result, _, err := ms.compare(c)
	return result, size > 0 && err == nil
}

// mayMatchByChance reports whether c is too short for its text alone to make it a
// copy of t's rotated file. A job may well log the same few lines every day.
func (c *candidate) mayMatchByChance(t *tail) bool {
	switch {
	case c.head.end() >= windowSize || t.Path == t.Home || c.home == "":
		return false
	case t.unlinked():
		return c.head.end() != t.Marks.end()
	}
	return uncompressed(t.Path) != uncompressed(c.home)
}

// isCopyOf reports whether all of c's text is also in the plain file at path.
func (c *candidate) isCopyOf(path string) bool {
	if result, _ := compareWith(path, marks{}.with(c.head, 0, 0)); result != hasAll {
		return false
	}
	ends, err := c.ends()
	result, _ := compareWith(path, ends)
	return err == nil && result == hasAll
}

// ends returns marks for the start and the end of c's text.
func (c *candidate) ends() (marks, error) {
	length, err := c.length()
	if err != nil {
		return nil, err
	}
	ending, err := c.ending(length)
	return marks{}.with(c.head, 0, 0).with(ending, 0, 0), err
}

// repeats reports whether all of c's text is also in the file of t.
func (f *follower) repeats(c *candidate, t *tail) (bool, error) {
	if t.Packed && !c.packed { // the archive was found first, and its original is about to go
		result, _, _ := t.Marks.compare(c.content)
		switch {
		case result != hasAll:
			return false, nil
		case uncompressed(t.Path) == cmp.Or(c.home, c.path):
			return true, nil
		case c.home != "" || c.info.Size() == t.Marks.end():
			return c.home == "", nil
		}
		// The original is deleted and the archive has not been read as far, so look into it.
	}
	if result, _, err := t.Marks.compare(c.content); result == differs {
		return false, err
	}
	ends, err := c.ends()
	if err != nil {
		return false, err
	}
	if _, err := f.hold(t); err == nil && t.verify(ends) == nil {
		return true, nil
	}
	// The original may have been truncated or moved since this pass looked at it.
	f.refresh(t, true)
	if t.gone() || t.awaitsScan {
		return false, os.ErrNotExist
	}
	return false, nil
}
