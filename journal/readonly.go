package journal

import (
	"errors"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrReadOnly is what a change gives on a journal that could be opened only for
// reading.
var ErrReadOnly = errors.New("the journal cannot be changed: its filesystem is read-only, or this user may not write there")

func forbidsWriting(err error) bool {
	return errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission)
}

// openReadOnly recovers the journal in memory alone. It takes no lock, since it
// changes nothing. It needs the disk lock.
func (j *Journal) openReadOnly() error {
	j.readOnly, j.fs = true, readOnlyFS{j.fs}
	names, err := j.fs.List(j.dir)
	if ignoreMissing(err) != nil {
		return err
	}
	if _, err := checkFormat(names); err != nil {
		return err
	}
	return j.recover(names)
}

// readOnlyFS refuses the changes that a journal makes, even those that the
// permissions of some one file would allow.
type readOnlyFS struct{ vfs.FS }

func (readOnlyFS) Create(string, vfs.DiskWriteCategory) (vfs.File, error) { return nil, ErrReadOnly }
func (readOnlyFS) Remove(string) error                                    { return ErrReadOnly }
func (readOnlyFS) RemoveAll(string) error                                 { return ErrReadOnly }
func (readOnlyFS) Rename(_, _ string) error                               { return ErrReadOnly }
func (readOnlyFS) MkdirAll(string, os.FileMode) error                     { return ErrReadOnly }

func (readOnlyFS) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, ErrReadOnly
}
