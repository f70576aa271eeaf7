package tail

import (
	"os"

	"golang.org/x/sys/unix"
)

// birthOf returns when a file was made, or 0 if the filesystem does not say.
func birthOf(file *os.File) int64 {
	var stat unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
