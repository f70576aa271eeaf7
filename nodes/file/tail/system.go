package tail

import (
	"bytes"
	"os"
	"time"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/internal/budget"
)

// A system is what the follower asks of the machine, apart from files.
type system struct {
	now func() time.Time
	// born returns when a file was made, or 0 if the filesystem does not say.
	born func(*os.File) int64
	// writer looks among the processes for one that has a file open for writing.
	// Its answer may be from a search as old as since.
	writer      func(path string, info os.FileInfo, since time.Time) writerState
	descriptors *budget.Descriptors
	// boot names the machine's present run, if that is known.
	host, boot string
}

func realSystem() system {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has it
	return system{
		now: time.Now, born: birthOf, writer: new(processes).writer, descriptors: budget.ProcessDescriptors(),
		host: format.Hostname(), boot: string(bytes.TrimSpace(boot)),
	}
}

// A writerState says whether some program has a file open for writing.
type writerState uint8

const (
	writerUnknown writerState = iota
	writerOpen
	writerClosed
)

// writerOf asks the processes first. Where not all of them can be seen, as from a
// container, it goes by whether the last notice was of a write or of a close.
func (f *follower) writerOf(t *tail, since time.Time) writerState {
	path := t.Path
	info, err := os.Stat(path)
	if t.content != nil {
		path = t.Home
		info, err = t.content.file.Stat()
	}
	if err != nil || inodeOf(info) != t.Inode {
		return writerUnknown
	}
	if state := f.system.writer(path, info, since); state != writerUnknown {
		return state
	}
	return f.watcher.writers[t.Path]
}
