package appender

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// syncfsReportsErrors is true from Linux 5.8 on.
var syncfsReportsErrors = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major, minor int
	if unix.Uname(&system) != nil {
		return false
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor) // or they stay 0
	return major > 5 || major == 5 && minor >= 8
})

// openFilesystem returns t's directory if syncing its filesystem is as good as
// syncing t, and otherwise nil. That is not so for FUSE or a network filesystem.
func openFilesystem(t *target) *os.File {
	var filesystem unix.Statfs_t
	if !syncfsReportsErrors() || unix.Fstatfs(int(t.file.Fd()), &filesystem) != nil {
		return nil
	}
	switch uint32(filesystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
	default:
		return nil
	}
	dir, err := os.Open(filepath.Dir(t.path))
	if err != nil {
		return nil
	}
	if info, err := dir.Stat(); err != nil || idOf(info).device != idOf(t.info).device { // t is a link to elsewhere
		_ = dir.Close()
		return nil
	}
	return dir
}

func syncFilesystem(dir *os.File) error {
	if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return &os.PathError{Op: "sync", Path: dir.Name(), Err: err}
	}
	return nil
}
