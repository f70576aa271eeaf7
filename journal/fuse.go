package journal

import (
	"io"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fuse is the filesystem that Pebble sees. Pebble answers a failed write by
// ending the process or by retrying in a tight loop, so it is never told of
// one. The first failure blows the fuse instead: from then on nothing reaches
// the disk, as after a crash. Whoever calls Pebble must then ask the fuse.
type fuse struct {
	vfs.FS
	dir     string // the store's
	failure atomic.Pointer[error]
	log     atomic.Pointer[namedFile] // the newest
	// Pebble syncs more than the journal needs. These say when it does need to.
	committing atomic.Bool // a log is taking records, and not just deletions
	newLog     atomic.Bool // a log has been made since the directory was synced
	// spareLog, if set, is written over in place of the next new log. Its name is
	// durable already, and salvage takes a log under any name.
	spareLog string
}

func (f *fuse) err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// try runs op unless the fuse has blown, and always reports success.
func (f *fuse) try(op func() error) error {
	if f.failure.Load() == nil {
		if err := op(); err != nil {
			f.blow(err)
		}
	}
	return nil
}

func (f *fuse) blow(err error) { f.failure.CompareAndSwap(nil, &err) }

func isLog(name string) bool   { return strings.HasSuffix(name, ".log") }
func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var file vfs.File
	err := f.try(func() (err error) {
		if isLog(name) && f.spareLog != "" {
			spare := f.spareLog
			f.spareLog = ""
			file, err = f.FS.ReuseForWrite(spare, name, category)
			return err
		}
		if isLog(name) {
			f.newLog.Store(true)
		}
		file, err = f.FS.Create(name, category)
		return err
	})
	if file == nil {
		file, err = vfs.NewMem().Create("nowhere", category)
	}
	// A store is never reopened, so only the files with records need syncing.
	needsSync := func() bool { return isTable(name) }
	if isLog(name) {
		needsSync = f.committing.Load
		f.log.Store(new(nameOf(f.FS, name)))
	}
	return &fusedFile{file, f, needsSync}, err
}

// ReuseForWrite is not left to Pebble, which cannot know when a log is spent.
func (f *fuse) ReuseForWrite(_, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.Create(name, category)
}

// OpenDir takes no descriptor: Pebble keeps several directories open, and all
// that it does with them is an occasional sync.
func (f *fuse) OpenDir(name string) (vfs.File, error) {
	placeholder, err := vfs.NewMem().OpenDir("")
	return &fusedDir{placeholder, f, name}, err
}

type fusedDir struct {
	vfs.File
	fuse *fuse
	name string
}

func (d *fusedDir) Sync() error {
	f := d.fuse
	// A table's name need not last here: its log stays until it has been moved out.
	if d.name == f.dir && !f.newLog.Swap(false) {
		return nil
	}
	return f.try(func() error { return syncDir(f.FS, d.name) })
}

// Remove spares logs: they are needed until their tables have been moved out.
func (f *fuse) Remove(name string) error {
	if isLog(name) {
		return nil
	}
	return f.try(func() error { return ignoreMissing(f.FS.Remove(name)) })
}

func (f *fuse) Rename(from, to string) error {
	return f.try(func() error { return f.FS.Rename(from, to) })
}

// Lock does nothing, because the journal has locked the directory above.
func (f *fuse) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *fuse) Unwrap() vfs.FS { return f.FS }

type fusedFile struct {
	vfs.File
	fuse      *fuse
	needsSync func() bool
}

func (f *fusedFile) Write(b []byte) (int, error) {
	return len(b), f.fuse.try(func() error {
		_, err := f.File.Write(b)
		return err
	})
}

func (f *fusedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *fusedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *fusedFile) sync(op func() error) error {
	if !f.needsSync() {
		return nil
	}
	return f.fuse.try(op)
}

// SyncTo and Preallocate are hints, and the second would count against MaxSize.
func (f *fusedFile) SyncTo(int64) (bool, error)   { return false, nil }
func (f *fusedFile) Preallocate(_, _ int64) error { return nil }

func (f *fusedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fuse.blow(err)
	}
	return nil
}
