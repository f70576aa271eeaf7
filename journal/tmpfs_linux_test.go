package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
)

func mountedVolume(t *testing.T) volume {
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, fmt.Sprint("size=", volumeSize)); err != nil {
		t.Skipf("mounting a small filesystem takes root: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(root, 0)) })
	filler := filepath.Join(root, "filler")
	return volume{
		Options: Options{Dir: filepath.Join(root, "journal"), FS: vfs.Default, SegmentSize: 256 << 10, Report: observe.Discard()},
		exhaust: func() {
			f, err := os.OpenFile(filler, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
			must(t, err)
			defer f.Close()
			for err == nil {
				_, err = f.Write(make([]byte, 4096))
			}
		},
		relieve: func() { must(t, os.Remove(filler)) },
	}
}
