package sandbox

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Disk is a small tmpfs.
type Disk struct {
	dir  string
	size int64

	mu    sync.Mutex
	fills int
}

// Mount puts a Disk on dir.
func (*Sandbox) Mount(dir string, size int64) (*Disk, error) {
	return &Disk{dir: dir, size: size}, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("mode=700,size=", size))
}

// Fill leaves the disk only so many bytes free, until free is called.
func (d *Disk) Fill(leave int64) (free func() error, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for range 100 { // a write in between makes the new size too small
		var stat unix.Statfs_t
		err = unix.Statfs(d.dir, &stat)
		if err == nil {
			err = d.resize(max(int64(stat.Blocks-stat.Bfree)*stat.Bsize+leave, 1))
		}
		if err == nil {
			d.fills++
			return d.free, nil
		}
	}
	return nil, err
}

func (d *Disk) free() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fills--
	if d.fills > 0 {
		return nil
	}
	return d.resize(d.size)
}

func (d *Disk) resize(size int64) error {
	return unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", size))
}

// Unmount discards the disk.
func (d *Disk) Unmount() error { return unix.Unmount(d.dir, unix.MNT_DETACH) }

// DiskUsed returns the bytes allocated to a directory and all that is in it.
func DiskUsed(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			total += stat.Blocks * 512
		}
		return nil // files come and go
	})
	return total
}
