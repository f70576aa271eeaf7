package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal/internal/pebblestore"
)

// The format is stamped as the name of an empty file, which takes no space on
// a full disk and which no damage turns into another version.
const (
	formatVersion = 1
	formatPrefix  = "FORMAT-"
	lockName      = "LOCK"
)

// A directory is the place of a journal's files, and the lock that keeps other
// processes out of it.
type directory struct {
	fs     vfs.FS
	path   string
	onDisk bool      // fs is the real filesystem
	opened bool      // the journal has been recovered from it
	lock   io.Closer // nil until claimed, which a full disk may delay
}

func (d *directory) join(name ...string) string { return d.fs.PathJoin(d.path, d.fs.PathJoin(name...)) }
func (d *directory) list() ([]string, error)    { return d.fs.List(d.path) }
func (d *directory) sync() error                { return pebblestore.SyncDir(d.fs, d.path) }

// isBlank reports whether nothing has ever been stored in the directory.
func (d *directory) isBlank() bool {
	names, err := d.list()
	return ignoreMissing(err) == nil && !slices.ContainsFunc(names, func(name string) bool {
		_, isSegment := parseName(name)
		return isSegment || name == ledgerName || name == headDir || name == editsName
	})
}

// claim makes, locks and stamps the directory.
func (d *directory) claim() error {
	if err := makeDir(d.fs, d.path); err != nil {
		return err
	}
	if err := d.refuseForeign(); err != nil {
		return err
	}
	lock, err := d.takeLock()
	if err != nil {
		return err
	}
	if err := d.stamp(); err != nil {
		_ = lock.Close()
		return err
	}
	d.lock = lock
	return nil
}

// claimLate claims a directory for which there was no room at Open.
func (d *directory) claimLate() error {
	if d.lock != nil {
		return nil
	}
	err := d.claim()
	if err == nil && !d.isBlank() {
		err = errors.Join(errors.New("another process made the journal meanwhile; restart this one"), d.unlock())
	}
	return err
}

func (d *directory) takeLock() (io.Closer, error) {
	path := d.join(lockName)
	if d.onDisk {
		// A volume's root may belong to someone else, and is then left as it is.
		_ = os.Chmod(d.path, 0o700)
		// Within a process a lock is known by its path, so there must be only one.
		dir, err := filepath.Abs(d.path)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return nil, err
		}
		path = filepath.Join(dir, lockName)
	}
	lock, err := d.fs.Lock(path)
	// Failing to create the file is a PathError. Failing to lock it is not.
	_, notCreated := errors.AsType[*os.PathError](err)
	if err == nil || notCreated || durable.NoSpace(err) || errors.Is(err, syscall.ENOLCK) {
		return lock, err
	}
	return nil, ErrLocked
}

func (d *directory) unlock() error { return closeOnce(&d.lock) }

// refuseForeign keeps a journal out of a directory that is used for something
// else, such as /var/log, which it would make private and remove files from.
func (d *directory) refuseForeign() error {
	names, err := d.list()
	foreign := ""
	for _, name := range names {
		if _, isSegment := parseName(name); isSegment || name == ledgerName || strings.HasPrefix(name, formatPrefix) {
			return nil
		}
		// What is left of a running journal that was being deleted is no reason to refuse.
		if !d.opened && name != lockName && name != "lost+found" && !strings.HasPrefix(name, ".") {
			foreign = name
		}
	}
	if foreign != "" {
		return fmt.Errorf("the directory holds other files, such as %q; give the journal one of its own", foreign)
	}
	return err
}

// checkFormat reports whether a directory with these files is stamped.
func checkFormat(names []string) (stamped bool, _ error) {
	for _, name := range names {
		suffix, isStamp := strings.CutPrefix(name, formatPrefix)
		version, err := strconv.Atoi(suffix)
		if !isStamp || err != nil {
			continue
		}
		if version > formatVersion {
			return true, fmt.Errorf("%w (format %d; this one reads %d): upgrade, or move the directory away", ErrNewerFormat, version, formatVersion)
		}
		stamped = true
	}
	return stamped, nil
}

// stamp does not sync the directory. That is done before any record is acknowledged.
func (d *directory) stamp() error {
	names, err := d.list()
	if err != nil {
		return err
	}
	if stamped, err := checkFormat(names); stamped {
		return err
	}
	f, err := d.fs.Create(d.join(formatPrefix+strconv.Itoa(formatVersion)), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return f.Close()
}
