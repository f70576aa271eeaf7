package rawio

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A File is an open file that is read a little at a time. Whatever might have to wait for
// a disk or a server is left to the ordinary calls.
type File struct {
	*os.File
	// local says that the kernel keeps the file's attributes in memory while it is open.
	local bool
}

// NewFile wraps an open file.
func NewFile(file *os.File) File {
	f := File{File: file}
	var filesystem unix.Statfs_t
	// With a smaller word, the calls below take other arguments.
	if strconv.IntSize == 64 && unix.Fstatfs(int(f.Fd()), &filesystem) == nil {
		switch uint32(filesystem.Type) {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
			f.local = true
		}
	}
	return f
}

// ReadAt is like os.File.ReadAt.
func (f File) ReadAt(buf []byte, offset int64) (int, error) {
	if f.local && len(buf) > 0 {
		part := unix.Iovec{Base: &buf[0]}
		part.SetLen(len(buf))
		n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, f.Fd(), uintptr(unsafe.Pointer(&part)), 1, uintptr(offset), 0, unix.RWF_NOWAIT)
		if errno == 0 {
			more, err := f.File.ReadAt(buf[n:], offset+int64(n))
			return int(n) + more, err
		}
	}
	return f.File.ReadAt(buf, offset)
}

// Stat is like os.File.Stat, but os.SameFile does not take its result.
func (f File) Stat() (fs.FileInfo, error) {
	if f.local {
		info := &fileInfo{name: f.Name()}
		_, _, errno := unix.RawSyscall(unix.SYS_FSTAT, f.Fd(), uintptr(unsafe.Pointer(&info.stat)), 0)
		if errno == 0 && info.stat.Mode&unix.S_IFMT == unix.S_IFREG {
			return info, nil
		}
	}
	return f.File.Stat()
}

// A fileInfo describes a regular file.
type fileInfo struct {
	name string
	stat syscall.Stat_t
}

func (i *fileInfo) Name() string       { return filepath.Base(i.name) }
func (i *fileInfo) Size() int64        { return i.stat.Size }
func (i *fileInfo) Mode() fs.FileMode  { return fs.FileMode(i.stat.Mode).Perm() }
func (i *fileInfo) ModTime() time.Time { return time.Unix(i.stat.Mtim.Unix()) }
func (i *fileInfo) IsDir() bool        { return false }
func (i *fileInfo) Sys() any           { return &i.stat }
