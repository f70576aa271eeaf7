package journal

import (
	"bytes"
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/budget"
	"github.com/skidway/skidway/journal/internal/pebblestore"
)

const (
	testDir  = "/data/journal"
	patience = testkit.Patience
)

// small returns the options of the smallest journal, on a filesystem in memory.
func small() Options {
	return Options{Dir: testDir, FS: vfs.NewCrashableMem(), MaxSize: MinSize, Report: observe.Discard(), memory: budget.NewMemory(96 << 20)}
}

func open(t testing.TB, o Options) *Journal {
	t.Helper()
	j, err := Open(o)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func reopen(t testing.TB, j *Journal, o Options) *Journal {
	t.Helper()
	must(t, j.Close())
	return open(t, o)
}

// powerCut returns options for a copy of all that was synced.
func powerCut(o Options) Options {
	o.FS, o.Report = vfs.Root(o.FS).(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{}), observe.Discard()
	return o
}

// kill returns options for a copy of all that reached the operating system.
func kill(o Options) Options {
	all := vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))}
	o.FS, o.Report = vfs.Root(o.FS).(*vfs.MemFS).CrashClone(all), observe.Discard()
	return o
}

var (
	isLog, isTable = pebblestore.IsLog, pebblestore.IsTable
	must           = testkit.Must
	eventually     = testkit.Eventually
)

// onFakeClock runs a test in a synctest bubble. Pebble pools channels, which
// must not cross its edge, and two collections empty every pool.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func sameIDs(t testing.TB, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got records %v, want %v", got, want)
	}
}

// payload returns incompressible bytes that follow from an id, and start with it.
func payload(id, size int) []byte {
	var seed [32]byte
	le.PutUint64(seed[:], uint64(id))
	b := make([]byte, max(size, 24))
	_, _ = rand.NewChaCha8(seed).Read(b)
	le.PutUint64(b, uint64(id))
	return b
}

func record(id, size int) Record { return Record{Count: 1, Data: payload(id, size)} }

// idOf checks a record's data and returns the id it was made from.
func idOf(t testing.TB, r Record) int {
	t.Helper()
	id := int(le.Uint64(r.Data))
	if !bytes.Equal(r.Data, payload(id, len(r.Data))) {
		t.Fatalf("record %d has been altered", id)
	}
	return id
}

func span(from, to int) []int {
	var ids []int
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// start writes a record, and returns where done's argument will arrive.
func start(ctx context.Context, j *Journal, r Record) (<-chan error, error) {
	done := make(chan error, 1)
	return done, Write(ctx, []Entry{{j, r}}, func(err error) { done <- err })
}

func putContext(ctx context.Context, j *Journal, r Record) error {
	done, err := start(ctx, j, r)
	if err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func put(t testing.TB, j *Journal, r Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, putContext(ctx, j, r))
}

func putSpan(t testing.TB, j *Journal, from, to, size int) {
	t.Helper()
	for id := from; id < to; id++ {
		put(t, j, record(id, size))
	}
}

// fill writes to a journal under Block until it holds a writer back, and
// returns how many records it took.
func fill(t testing.TB, j *Journal, size int) int {
	t.Helper()
	for id := 0; ; id++ {
		if !tryPut(t, j, record(id, size)) {
			return id
		}
	}
}

// tryPut writes a record, unless it would have to wait for room.
func tryPut(t testing.TB, j *Journal, r Record) bool {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		done, err := start(ctx, j, r)
		if err == nil {
			err = <-done
		}
		result <- err
	}()
	for {
		select {
		case err := <-result:
			if ctx.Err() == nil {
				must(t, err)
			}
			return err == nil
		case <-time.After(time.Millisecond):
			if blocked(j) > 0 {
				cancel()
			}
		}
	}
}

func blocked(j *Journal) int {
	j.queue.mu.Lock()
	defer j.queue.mu.Unlock()
	return j.queue.blocked
}

func next(t testing.TB, j *Journal) Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	r, err := j.Next(ctx)
	must(t, err)
	return r
}

// drain acknowledges all that can be handed out, and returns the ids.
func drain(t testing.TB, j *Journal) []int {
	t.Helper()
	var ids []int
	for r, ok := j.TryNext(); ok; r, ok = j.TryNext() {
		ids = append(ids, idOf(t, r))
		j.Ack(r.Seq)
	}
	return ids
}

func scan(t testing.TB, j *Journal) (waiting, delivered []int) {
	t.Helper()
	must(t, j.Scan(t.Context(), func(r Record, isDelivered bool) error {
		if isDelivered {
			delivered = append(delivered, idOf(t, r))
		} else {
			waiting = append(waiting, idOf(t, r))
		}
		return nil
	}))
	return waiting, delivered
}

// files returns the paths of the files under a directory, sorted.
func files(fs vfs.FS, dir string) []string {
	names, _ := fs.List(dir)
	slices.Sort(names)
	var paths []string
	for _, name := range names {
		path := fs.PathJoin(dir, name)
		if info, err := fs.Stat(path); err == nil && info.IsDir() {
			paths = append(paths, files(fs, path)...)
		} else if err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func filesLike(o Options, match func(string) bool) []string {
	return slices.DeleteFunc(files(o.FS, o.Dir), func(path string) bool { return !match(path) })
}

func diskUsed(fs vfs.FS, dir string) (total int64) {
	for _, path := range files(fs, dir) {
		if info, err := fs.Stat(path); err == nil {
			total += onDisk(info.Size())
		}
	}
	return total
}

func contents(t testing.TB, fs vfs.FS, path string) []byte {
	t.Helper()
	b, err := readFile(fs, path)
	must(t, err)
	return b
}

// alter replaces a file by what change makes of it.
func alter(t testing.TB, fs vfs.FS, path string, change func([]byte) []byte) {
	t.Helper()
	b := change(contents(t, fs, path))
	must(t, fs.Remove(path))
	must(t, writeSynced(fs, path, b, 0))
}

// locate returns the file and offset at which the data of a record starts,
// preferring segments to the head.
func locate(t testing.TB, o Options, id int) (path string, offset int) {
	t.Helper()
	for _, path := range slices.Backward(files(o.FS, o.Dir)) {
		b, _ := readFile(o.FS, path)
		if i := bytes.Index(b, payload(id, 24)); i >= 0 {
			return path, i
		}
	}
	return "", -1
}
