package appender

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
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

// An answer is a delivery that only takes its result.
type answer struct {
	component.Delivery
	err error
}

func (a *answer) Done(err error) { a.err = err }

func TestADeliveryFailsIfOneOfItsFilesCannotBeSynced(t *testing.T) {
	template, err := format.ParseTemplate("{user}.log")
	testkit.Must(t, err)
	dir := t.TempDir()
	c := newConn(&sender{Options: &Options{MaxOpenFiles: 2, Path: Path{template: *template, base: dir}}, mode: 0o600, report: observe.Discard()}, nil)
	defer c.Close()
	good, err := c.write(t.Context(), filepath.Join(dir, "good.log"), []byte("a\n"))
	testkit.Must(t, err)
	bad, err := c.write(t.Context(), filepath.Join(dir, "private.log"), []byte("a\n"))
	testkit.Must(t, err)
	testkit.Must(t, bad.file.Close())
	spared, failed := &answer{err: errors.New("no answer")}, new(answer)
	c.unsynced = []written{{failed, []*target{bad, good}}, {spared, []*target{good}}}
	c.settle()
	if spared.err != nil || !errors.Is(failed.err, os.ErrClosed) || strings.Contains(failed.err.Error(), "private") {
		t.Errorf("the answers are %v and %v", spared.err, failed.err)
	}
}

func TestAFailedRenameIsLoggedWithoutTheEventsValues(t *testing.T) {
	template, err := format.ParseTemplate("{user}.log")
	testkit.Must(t, err)
	dir := t.TempDir()
	s := &sender{Options: &Options{Path: Path{template: *template, base: dir}}}
	err = s.discreet(os.Rename(filepath.Join(dir, "private.log"), filepath.Join(dir, "private.1")))
	if !errors.Is(err, os.ErrNotExist) || strings.Contains(err.Error(), "private") || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}
