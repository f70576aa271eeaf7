package journal

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/durable"
)

// The format is stamped as the name of an empty file, which takes no space on
// a full disk and which no damage turns into another version.
const (
	formatVersion = 1
	formatPrefix  = "FORMAT-"
	lockName      = "LOCK"
)

var lastID atomic.Uint64

// Open opens the journal in a directory, creating it if need be. Damage and a
// full disk do not make it fail.
func Open(o Options) (*Journal, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	j := &Journal{
		id:       lastID.Add(1),
		dir:      o.Dir,
		fs:       cmp.Or(o.FS, vfs.Default),
		onDisk:   o.FS == nil,
		report:   cmp.Or(o.Report, observe.Discard()),
		work:     make(chan struct{}, 1),
		readable: make(chan struct{}, 1), taken: make(chan struct{}, 1),
		stopped: make(chan struct{}),
		limits:  newLimits(o),
		memory:  newMemory(o.Memory),
		edits:   edits{bySeq: map[uint64]Record{}, segments: map[*segment]struct{}{}},
		early:   map[uint64]struct{}{},
	}
	if err := j.open(o.Access); err != nil {
		if j.lock != nil {
			_ = j.lock.Close()
		}
		return nil, fmt.Errorf("journal %s: %w", o.Dir, err)
	}
	go j.run()
	return j, nil
}

// Exists reports whether a directory on disk holds a journal.
func Exists(dir string) bool {
	names, _ := vfs.Default.List(dir)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, formatPrefix) })
}

func (j *Journal) open(access Access) error {
	j.lockDisk()
	defer j.disk.Unlock()
	if access == ReadOnly {
		return j.openReadOnly()
	}
	switch err := j.claim(); {
	case durable.NoSpace(err) && j.blank():
		return j.recover(nil) // claimLate makes it when there is room
	case access == WriteIfAllowed && forbidsWriting(err):
		return j.openReadOnly()
	case err != nil:
		return err
	}
	names, err := j.fs.List(j.dir)
	if err != nil {
		return err
	}
	return j.recover(names)
}

// blank reports whether nothing has ever been stored in the directory.
func (j *Journal) blank() bool {
	names, err := j.fs.List(j.dir)
	return ignoreMissing(err) == nil && !slices.ContainsFunc(names, func(name string) bool {
		_, isSegment := parseName(name)
		return isSegment || name == ledgerName || name == headDir || name == editsName
	})
}

// claimLate claims a directory for which there was no room at Open. It needs
// the disk lock.
func (j *Journal) claimLate() error {
	if j.readOnly {
		return ErrReadOnly
	}
	if j.lock != nil {
		return nil
	}
	err := j.claim()
	if err == nil && !j.blank() {
		err = errors.Join(errors.New("another process made the journal meanwhile; restart this one"), j.lock.Close())
		j.lock = nil
	}
	return err
}

// claim makes, locks and stamps the directory.
func (j *Journal) claim() (err error) {
	if err := makeDir(j.fs, j.dir); err != nil {
		return err
	}
	if err := j.refuseForeign(); err != nil {
		return err
	}
	lockPath := j.path(lockName)
	if j.onDisk {
		// A volume's root may belong to someone else, and is then left as it is.
		_ = os.Chmod(j.dir, 0o700)
		// Within a process a lock is known by its path, so there must be only one.
		if lockPath, err = canonical(j.dir, lockName); err != nil {
			return err
		}
	}
	lock, err := j.fs.Lock(lockPath)
	if err != nil {
		// Failing to create the file is a PathError; failing to lock it is not.
		if _, create := errors.AsType[*os.PathError](err); create || durable.NoSpace(err) || errors.Is(err, syscall.ENOLCK) {
			return err
		}
		return ErrLocked
	}
	names, err := j.fs.List(j.dir)
	if err == nil {
		err = j.stamp(names)
	}
	if err != nil {
		_ = lock.Close()
		return err
	}
	j.lock = lock
	return nil
}

// refuseForeign keeps a journal out of a directory that is used for something
// else, such as /var/log, which it would make private and remove files from.
func (j *Journal) refuseForeign() error {
	names, err := j.fs.List(j.dir)
	foreign := ""
	for _, name := range names {
		if _, isSegment := parseName(name); isSegment || name == ledgerName || strings.HasPrefix(name, formatPrefix) {
			return nil
		}
		// What is left of a journal that was being deleted is no reason to refuse.
		if j.ledger == nil && name != lockName && name != "lost+found" && !strings.HasPrefix(name, ".") {
			foreign = name
		}
	}
	if foreign != "" {
		return fmt.Errorf("the directory holds other files, such as %q; give the journal one of its own", foreign)
	}
	return err
}

func canonical(dir, name string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return filepath.Join(dir, name), err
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

func (j *Journal) stamp(names []string) error {
	if stamped, err := checkFormat(names); stamped {
		return err
	}
	// The directory is synced before any record is acknowledged.
	f, err := j.fs.Create(j.path(formatPrefix+strconv.Itoa(formatVersion)), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return f.Close()
}
