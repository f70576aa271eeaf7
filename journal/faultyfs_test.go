package journal

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A faultyFS has a size, fails on request, and measures what is done to it.
type faultyFS struct {
	vfs.FS
	syncs, tables, reuses atomic.Int64
	// slowEvery, unless zero, has one in so many changes let other goroutines run first.
	slowEvery int64
	changes   atomic.Int64

	mu       sync.Mutex
	before   func(op string) error // runs before each change, and may fail it
	readErr  error
	capacity int64 // 0: unlimited
	sizes    map[string]*int64
	used     int64
	peak     int64
}

func newFaultyFS(fs vfs.FS) *faultyFS {
	f := &faultyFS{FS: fs, sizes: map[string]*int64{}}
	for _, path := range files(fs, testDir) {
		if info, err := fs.Stat(path); err == nil {
			f.sizes[path] = new(info.Size())
			f.used += onDisk(info.Size())
		}
	}
	return f
}

func (f *faultyFS) Unwrap() vfs.FS { return f.FS }

func (f *faultyFS) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *faultyFS) peakUsed() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.peak
}

// change runs one operation at a time, so that before sees a still filesystem.
func (f *faultyFS) change(op string, do func() error) error {
	if f.slowEvery > 0 && f.changes.Add(1)%f.slowEvery == 0 {
		for range 2000 {
			runtime.Gosched()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.before != nil {
		if err := f.before(op); err != nil {
			return err
		}
	}
	return do()
}

func (f *faultyFS) forget(name string) {
	if size := f.sizes[name]; size != nil {
		f.used -= onDisk(*size)
		delete(f.sizes, name)
	}
}

func (f *faultyFS) openFile(name string, fresh bool, open func() (vfs.File, error)) (file vfs.File, err error) {
	err = f.change("create", func() error {
		inner, err := open()
		if err != nil {
			return err
		}
		if fresh || f.sizes[name] == nil {
			f.forget(name)
			f.sizes[name] = new(int64)
		}
		file = &faultyFile{File: inner, fs: f, size: f.sizes[name]}
		return nil
	})
	return file, err
}

func (f *faultyFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	if isTable(name) {
		f.tables.Add(1)
	}
	return f.openFile(name, true, func() (vfs.File, error) { return f.FS.Create(name, c) })
}

func (f *faultyFS) OpenReadWrite(name string, c vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.openFile(name, false, func() (vfs.File, error) { return f.FS.OpenReadWrite(name, c) })
}

func (f *faultyFS) ReuseForWrite(old, name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	if err := f.Rename(old, name); err != nil {
		return nil, err
	}
	f.reuses.Add(1)
	return f.OpenReadWrite(name, c)
}

func (f *faultyFS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.wrap(f.FS.Open(name))
}

func (f *faultyFS) OpenDir(name string) (vfs.File, error) { return f.wrap(f.FS.OpenDir(name)) }

func (f *faultyFS) wrap(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &faultyFile{File: file, fs: f}, nil
}

func (f *faultyFS) Remove(name string) error {
	return f.change("remove", func() error {
		f.forget(name)
		return f.FS.Remove(name)
	})
}

func (f *faultyFS) RemoveAll(name string) error {
	for _, path := range files(f.FS, name) {
		if err := f.Remove(path); err != nil {
			return err
		}
	}
	return f.change("remove", func() error { return f.FS.RemoveAll(name) })
}

func (f *faultyFS) Rename(from, to string) error {
	return f.change("rename", func() error {
		if err := f.FS.Rename(from, to); err != nil {
			return err
		}
		f.forget(to)
		f.sizes[to] = f.sizes[from]
		delete(f.sizes, from)
		return nil
	})
}

type faultyFile struct {
	vfs.File
	fs       *faultyFS
	size     *int64
	position int64
	appended int64 // MemFS appends much faster with Write than with WriteAt
}

func (f *faultyFile) Write(b []byte) (int, error) {
	n, err := f.WriteAt(b, f.position)
	f.position += int64(n)
	return n, err
}

// WriteAt writes as much as there is space for.
func (f *faultyFile) WriteAt(b []byte, offset int64) (n int, err error) {
	fs := f.fs
	err = fs.change("write", func() error {
		end := offset + int64(len(b))
		if fs.capacity > 0 {
			end = max(min(end, onDisk(*f.size)+max(fs.capacity-fs.used, 0)&^4095), offset)
		}
		var err error
		if offset == *f.size && offset == f.appended {
			n, err = f.File.Write(b[:end-offset])
			f.appended = end
		} else {
			n, err = f.File.WriteAt(b[:end-offset], offset)
		}
		if end > *f.size {
			fs.used += onDisk(end) - onDisk(*f.size)
			fs.peak, *f.size = max(fs.peak, fs.used), end
		}
		if err == nil && n < len(b) {
			err = &os.PathError{Op: "write", Err: syscall.ENOSPC}
		}
		return err
	})
	return n, err
}

func (f *faultyFile) ReadAt(b []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	err := f.fs.readErr
	f.fs.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return f.File.ReadAt(b, offset)
}

func (f *faultyFile) Sync() error {
	f.fs.syncs.Add(1)
	return f.fs.change("sync", f.File.Sync)
}

func (f *faultyFile) SyncData() error { return f.Sync() }
