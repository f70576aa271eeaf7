package appender

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
)

// A target is one open file.
type target struct {
	name, path string
	file       *os.File
	info       os.FileInfo
	// end is the file's size after the last write, when it was known to be whole.
	end    int64
	usedAt time.Time
	// judged says that `keep` has decided whether this output created the file.
	judged bool

	dirty atomic.Bool
	// mu covers syncing and closing. After a failed sync the system may have
	// dropped the data, so the failure stands.
	mu      sync.Mutex
	listed  bool
	failure error
}

var errPipe = errors.New("it is a pipe, which cannot be synced; use a stdout output")

func (s *sender) open(path string) (*target, error) {
	if err := durable.MkdirAll(filepath.Dir(path), s.dirMode()); err != nil {
		return nil, err
	}
	file, err := s.retention.open(path, s.mode)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		err = &os.PathError{Op: "open", Path: path, Err: errPipe}
	}
	if err != nil {
		s.retention.release(path)
		return nil, errors.Join(err, file.Close())
	}
	return &target{path: path, file: file, info: info}, nil
}

// errMoved says that the path now names another file, or none.
var errMoved = errors.New("the file was moved")

// lock keeps other processes' writes and repairs apart from this one's.
func lock(ctx context.Context, file *os.File) error {
	for !durable.TryLock(file) {
		if !async.Sleep(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// append writes whole lines, or one write of a packer's, at the end of a file.
func (c *conn) append(ctx context.Context, t *target, data []byte) error {
	if !t.info.Mode().IsRegular() { // a device, such as /dev/null
		_, err := t.file.Write(data)
		return err
	}
	if err := lock(ctx, t.file); err != nil {
		return err
	}
	defer func() { _ = syscall.Flock(int(t.file.Fd()), syscall.LOCK_UN) }()
	info, err := os.Stat(t.path)
	if err != nil || !os.SameFile(info, t.info) {
		return errMoved
	}
	if info.Size() != t.end {
		if err := c.mend(t, info.Size()); err != nil {
			return err
		}
	}
	c.retention.claim(t, data)
	if c.overfills(t, len(data)) {
		return c.rotate(t)
	}
	defer t.dirty.Store(true)
	if _, err := t.file.Write(data); err != nil {
		return errors.Join(err, t.undo(data))
	}
	t.end += int64(len(data))
	return nil
}

// undo removes the part of data that a failed write left, if nothing else has
// been added. Otherwise the next write mends the file.
func (t *target) undo(data []byte) error {
	tail := make([]byte, len(data))
	n, _ := t.file.ReadAt(tail, t.end) // it ends early
	if n == 0 || n == len(data) || string(tail[:n]) != string(data[:n]) {
		return nil
	}
	return t.file.Truncate(t.end)
}

// mend readies a file whose end this connection did not write.
func (c *conn) mend(t *target, size int64) error {
	if c.packer == nil {
		return c.endLine(t, size)
	}
	whole, err := int64(0), errForeign
	if 0 < t.end && t.end < size {
		whole, err = c.packer.wholeUpTo(t.file, t.end, size)
	}
	if errors.Is(err, errForeign) {
		whole, err = c.packer.wholeUpTo(t.file, 0, size)
	}
	switch {
	case errors.Is(err, errForeign):
		aside := t.path + time.Now().UTC().Format(".060102-150405.000.damaged")
		if err := os.Rename(t.path, aside); err != nil {
			return err
		}
		c.report.CountAndWarn("files_set_aside", "a file was set aside, since nothing added to it could be read", "directory", c.Path.root(), "cause", err.Error())
		return errMoved
	case err == nil && whole < size:
		c.report.Counter("torn_writes").Add(1)
		err = t.file.Truncate(whole)
	}
	t.end = whole
	return err
}

// endLine ends an unfinished last line. It is kept, as it may be another's.
func (c *conn) endLine(t *target, size int64) error {
	last := []byte{'\n'}
	if size > 0 {
		if _, err := t.file.ReadAt(last, size-1); err != nil {
			return err
		}
	}
	if last[0] != '\n' {
		if _, err := t.file.WriteString("\n"); err != nil {
			return err
		}
		c.report.Counter("torn_writes").Add(1)
		size++
	}
	t.end = size
	return nil
}

// mostSyncs is how many files are synced at once, so that they share the
// filesystem's waits for the disk.
const mostSyncs = 32

// syncAll makes all that was written to these files durable, and their names
// too: whoever made a file may not have lived to sync that. Each keeps its failure.
func syncAll(files ...*target) {
	var group errgroup.Group
	group.SetLimit(mostSyncs)
	for i, t := range files {
		if i == len(files)-1 {
			t.syncData()
		} else {
			group.Go(func() error { t.syncData(); return nil })
		}
	}
	_ = group.Wait() // none fails
	dirs := map[string]error{}
	for _, t := range files {
		t.syncName(dirs)
	}
}

func (t *target) syncData() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil && t.dirty.Swap(false) {
		t.failure = t.file.Sync()
	}
}

// syncName syncs the file's directory, unless dirs has the result of that.
func (t *target) syncName(dirs map[string]error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil || t.listed || !t.info.Mode().IsRegular() {
		return
	}
	dir := filepath.Dir(t.path)
	if _, synced := dirs[dir]; !synced {
		dirs[dir] = durable.Sync(dir)
	}
	t.failure, t.listed = dirs[dir], true
}

// err returns why a sync has failed, if one has.
func (t *target) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// wasSynced takes the result of a sync of the file's whole filesystem.
func (t *target) wasSynced(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirty.Store(false)
	t.failure, t.listed = cmp.Or(t.failure, err), true
}

// close syncs first. A failure is left for the deliveries that wait on t.
func (t *target) close() {
	syncAll(t)
	_ = t.file.Close()
}
