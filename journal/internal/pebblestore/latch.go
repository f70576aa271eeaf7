package pebblestore

import (
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// An errorLatchFS is the filesystem that Pebble sees. Pebble answers a failed
// write by ending the process or by retrying in a tight loop, so it is never told
// of one. The first error is kept instead, and from then on nothing reaches the
// disk, as after a crash. The Store looks for that error after each call.
//
// It also skips the syncs that the journal does not need: a store is never
// reopened, so only the files that hold records have to be durable.
type errorLatchFS struct {
	vfs.FS
	dir      string
	onNewLog func(path string)
	spareLog string // the next log is written over this one, unless it is empty

	failure    atomic.Pointer[error]
	committing atomic.Bool // the log is taking records, and not just deletions
	log        atomic.Pointer[latchedLog]
}

func (f *errorLatchFS) err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *errorLatchFS) latch(err error) {
	if err != nil {
		f.failure.CompareAndSwap(nil, new(err))
	}
}

// try runs op unless an earlier one has failed, and always reports success.
func (f *errorLatchFS) try(op func() error) error {
	if f.failure.Load() == nil {
		f.latch(op())
	}
	return nil
}

func (f *errorLatchFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var file vfs.File
	err := f.try(func() (err error) {
		if IsLog(name) && f.spareLog != "" {
			// Its new name need not be durable: a restart reads logs of any name.
			file, err = f.FS.ReuseForWrite(f.spareLog, name, category)
			f.spareLog = ""
			return err
		}
		file, err = f.FS.Create(name, category)
		if err != nil || !IsLog(name) {
			return err
		}
		return SyncDir(f.FS, f.dir) // or a power cut could take the log's name, and so its records
	})
	if file == nil {
		file, err = vfs.NewMem().Create("nowhere", category)
	}
	latched := &latchedFile{File: file, fs: f, needsSync: IsTable(name)}
	if !IsLog(name) {
		return latched, err
	}
	log := &latchedLog{latchedFile: latched}
	f.log.Store(log)
	f.onNewLog(name)
	return log, err
}

// ReuseForWrite makes a new file. Pebble cannot know when an old log is no longer
// needed, so that is left to Store.Reuse.
func (f *errorLatchFS) ReuseForWrite(_, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.Create(name, category)
}

// OpenDir returns a placeholder, since all that Pebble does with a directory is to sync it.
// Only a log's name has to last, and Create sees to that. A table's need not, because its
// log stays until the table has been moved out.
func (f *errorLatchFS) OpenDir(string) (vfs.File, error) { return vfs.NewMem().OpenDir("") }

// Remove spares logs, which are needed until their tables have been moved out.
func (f *errorLatchFS) Remove(name string) error {
	if IsLog(name) {
		return nil
	}
	return f.try(func() error {
		if err := f.FS.Remove(name); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	})
}

func (f *errorLatchFS) Rename(from, to string) error {
	return f.try(func() error { return f.FS.Rename(from, to) })
}

// Lock does nothing, because the journal has locked the directory above.
func (f *errorLatchFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *errorLatchFS) Unwrap() vfs.FS { return f.FS }

// SyncDir makes the names in a directory durable.
func SyncDir(fs vfs.FS, dir string) error {
	f, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

type latchedFile struct {
	vfs.File
	fs        *errorLatchFS
	needsSync bool
}

func (f *latchedFile) Write(b []byte) (int, error) {
	return len(b), f.fs.try(func() error {
		_, err := f.File.Write(b)
		return err
	})
}

func (f *latchedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *latchedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *latchedFile) sync(op func() error) error {
	if !f.needsSync {
		return nil
	}
	return f.fs.try(op)
}

// SyncTo and Preallocate are hints, and the second would count against max_size.
func (f *latchedFile) SyncTo(int64) (bool, error)   { return false, nil }
func (f *latchedFile) Preallocate(_, _ int64) error { return nil }

func (f *latchedFile) Close() error {
	f.fs.latch(f.File.Close())
	return nil
}

// A latchedLog puts off the syncs that Pebble asks for until Store.Sync, so that several
// writes can share one. A log that Pebble leaves for a new one is synced at once.
type latchedLog struct {
	*latchedFile
	owesSync atomic.Bool
}

func (l *latchedLog) Write(b []byte) (int, error) {
	if l.fs.committing.Load() {
		l.owesSync.Store(true)
	}
	return l.latchedFile.Write(b)
}

func (l *latchedLog) syncIfOwed() {
	if l.owesSync.Swap(false) {
		_ = l.fs.try(l.File.SyncData) // the latch has the error
	}
}

func (l *latchedLog) Close() error {
	l.syncIfOwed()
	return l.latchedFile.Close()
}
