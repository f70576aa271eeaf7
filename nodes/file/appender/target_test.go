package appender

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

// A limit on file size cuts a write short, as a full disk does.
func TestAWriteCutShortLeavesNothing(t *testing.T) {
	var before syscall.Rlimit
	testkit.Must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: before.Max}))
	defer func() { testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }()
	tooMuch := make([]byte, 5<<20)
	_, _ = rand.Read(tooMuch)
	for _, p := range []*packer{nil, newGzip()} {
		c := newConn(&sender{Options: &Options{MaxOpenFiles: 1}, mode: 0o600, report: observe.Discard()}, p)
		path := filepath.Join(t.TempDir(), "out")
		_, err := c.write(t.Context(), path, []byte("a\n"))
		testkit.Must(t, err)
		want, _ := os.ReadFile(path)
		_, err = c.write(t.Context(), path, tooMuch)
		if got, _ := os.ReadFile(path); !errors.Is(err, syscall.EFBIG) || string(got) != string(want) {
			t.Errorf("got %v, and %d bytes where there were %d", err, len(got), len(want))
		}
		testkit.Must(t, c.Close())
	}
}
