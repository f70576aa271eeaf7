package tail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func birthOf(file *os.File) int64 {
	var stat unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}

// processes is what one search of /proc found. A search serves every file, and
// is made only when one ends in an unfinished line or has been deleted.
type processes struct {
	searched time.Time
	// writers has the links in /proc of the descriptors that are open for writing.
	writers map[inode][]string
	// hidden has the users with a process whose descriptors could not be read.
	hidden map[uint32]bool
}

func (p *processes) writer(path string, info os.FileInfo, since time.Time) writerState {
	if !p.searched.After(since) {
		p.search()
	}
	id := inodeOf(info)
	switch {
	case slices.ContainsFunc(p.writers[id], func(link string) bool { return writtenThrough(link) == id }):
		return writerOpen
	case p.seesAllWriters(path, info):
		return writerClosed
	}
	return writerUnknown
}

func (p *processes) search() {
	p.searched, p.writers, p.hidden = time.Now(), map[inode][]string{}, map[uint32]bool{}
	for _, pid := range namesIn("/proc") {
		if !isDigit(pid[0]) {
			continue
		}
		dir := "/proc/" + pid + "/fd/"
		links := namesIn(dir)
		for _, name := range links {
			if id := writtenThrough(dir + name); id != (inode{}) {
				p.writers[id] = append(p.writers[id], dir+name)
			}
		}
		_, err := os.Readlink("/proc/" + pid + "/cwd") // it needs the same permission
		if info, statErr := os.Stat(dir); errors.Is(err, fs.ErrPermission) && statErr == nil {
			p.hidden[info.Sys().(*syscall.Stat_t).Uid] = true
		}
	}
}

// writtenThrough returns the file that a descriptor's link in /proc can write to.
func writtenThrough(link string) inode {
	var own unix.Stat_t
	if unix.Lstat(link, &own) != nil || own.Mode&unix.S_IWUSR == 0 {
		return inode{}
	}
	// AT_STATX_DONT_SYNC keeps a dead NFS server from holding the search up.
	var file unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return inode{}
	}
	return inode{unix.Mkdev(file.Dev_major, file.Dev_minor), file.Ino}
}

// seesAllWriters reports whether a file's writer would have been found. It takes
// the file's owner for the user who writes it.
func (p *processes) seesAllWriters(path string, info os.FileInfo) bool {
	owner, user := info.Sys().(*syscall.Stat_t).Uid, uint32(os.Geteuid())
	if user != 0 && user != owner || p.hidden[owner] {
		return false
	}
	var filesystem unix.Statfs_t
	if unix.Statfs(filepath.Dir(path), &filesystem) != nil {
		return false
	}
	switch uint32(filesystem.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC:
		return false
	}
	// A container sees only its own processes, and only its root filesystem is its own.
	const firstPIDNamespace = "pid:[4026531836]"
	namespace, err := os.Readlink("/proc/self/ns/pid")
	dir, dirErr := os.Stat(filepath.Dir(path))
	root, rootErr := os.Stat("/")
	return errors.Join(err, dirErr, rootErr) == nil && (namespace == firstPIDNamespace || inodeOf(dir).Device == inodeOf(root).Device)
}
