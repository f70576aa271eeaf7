package pebblestore

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/skidway/skidway/component/testkit"
)

// These tests pin what the journal assumes of Pebble. If one fails after an
// upgrade, the journal's files would change or be misread.

func create(t *testing.T, fs vfs.FS) *Store {
	testkit.Must(t, fs.MkdirAll("head", 0o700))
	s, err := Create(fs, "head", 1<<20, func(string) {})
	testkit.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func put(s *Store, key string, value []byte) error {
	return cmp.Or(s.Put(Put{KeySize: len(key), ValueSize: len(value), Write: true, Fill: func(k, v []byte) {
		copy(k[:len(key)], key)
		copy(v[:len(value)], value)
	}}), s.Sync())
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(b)
	return b
}

func list(fs vfs.FS, match func(string) bool) (paths []string) {
	names, _ := fs.List("head")
	for _, name := range slices.Sorted(slices.Values(names)) {
		if match(name) {
			paths = append(paths, fs.PathJoin("head", name))
		}
	}
	return paths
}

func read(t *testing.T, fs vfs.FS, path string) []byte {
	f, err := fs.Open(path)
	testkit.Must(t, err)
	defer f.Close()
	b, err := io.ReadAll(f)
	testkit.Must(t, err)
	return b
}

func values(t *testing.T, fs vfs.FS, path string) (all []string) {
	testkit.Must(t, ReadTable(fs, path, []byte{0}, func(value []byte) bool {
		all = append(all, string(value))
		return true
	}))
	return all
}

func TestSyncedValuesAreWholeInALogWithoutItsBlockHeaders(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := create(t, fs)
	testkit.Must(t, SyncDir(fs, ""))
	sizes := []int{100, LogBlock - 150, 3 * LogBlock, 7, LogBlock}
	for i, size := range sizes {
		testkit.Must(t, put(s, string(rune('a'+i)), noise(size)))
	}
	after := fs.CrashClone(vfs.CrashCloneCfg{})
	log := StripBlockHeaders(read(t, after, list(after, IsLog)[0]))
	for _, size := range sizes {
		if !bytes.Contains(log, noise(size)) {
			t.Errorf("the value of %d bytes is not in the log", size)
		}
	}
}

func TestFlushWritesATableForEachFirstByteAndOmitsKeys(t *testing.T) {
	fs := vfs.NewMem()
	s := create(t, fs)
	for _, key := range []string{"a1", "b1", "a2", "c1", "a3"} {
		testkit.Must(t, put(s, key, []byte(key)))
	}
	testkit.Must(t, s.Flush([][]byte{[]byte("a2"), []byte("c1")}))
	var got [][]string
	for _, table := range list(fs, IsTable) {
		got = append(got, values(t, fs, table))
	}
	if !slices.EqualFunc(got, [][]string{{"a1", "a3"}, {"b1"}}, slices.Equal) {
		t.Errorf("the tables hold %v", got)
	}
	if logs := list(fs, IsLog); len(logs) != 2 {
		t.Errorf("want the old log and a new one, got %v", logs)
	}
}

func TestStoreCarriesOnAfterItsTablesAreMovedAway(t *testing.T) {
	fs := vfs.NewMem()
	s := create(t, fs)
	for _, key := range []string{"a1", "a2", "a3"} {
		testkit.Must(t, put(s, key, []byte(key)))
		testkit.Must(t, s.Flush(nil))
		testkit.Must(t, fs.Rename(list(fs, IsTable)[0], key))
		testkit.Must(t, s.ForgetTables())
		if got := values(t, fs, key); !slices.Equal(got, []string{key}) {
			t.Errorf("the table of %s holds %v", key, got)
		}
	}
}

func TestDamagedBlockIsRefusedBeforePebbleSeesIt(t *testing.T) {
	fs, value := vfs.NewMem(), noise(100_000)
	testkit.Must(t, WriteTable(fs, "table", func(set func(key, value []byte) error) error {
		return errors.Join(set([]byte("a"), value), set([]byte("b"), value))
	}))
	if got := values(t, fs, "table"); len(got) != 2 {
		t.Fatalf("an intact table gave %d values", len(got))
	}
	f, err := fs.OpenReadWrite("table", vfs.WriteCategoryUnspecified)
	testkit.Must(t, err)
	_, err = f.WriteAt([]byte("spoilt"), 500)
	testkit.Must(t, errors.Join(err, f.Close()))
	if err := ReadTable(fs, "table", []byte{0}, func([]byte) bool { return true }); !errors.Is(err, errBadBlock) {
		t.Errorf("got %v", err)
	}
}

func TestFailedWriteIsReturnedAndEndsAllWriting(t *testing.T) {
	failure := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(errorfs.Op) error { return syscall.ENOSPC })}
	s := create(t, errorfs.Wrap(vfs.NewMem(), failure))
	failure.On()
	first := put(s, "a", noise(10))
	failure.Off()
	if later := s.Flush(nil); !errors.Is(first, syscall.ENOSPC) || !errors.Is(later, syscall.ENOSPC) {
		t.Errorf("got %v, and then %v", first, later)
	}
}

func TestALogThatPebbleLeavesBetweenTwoSyncsIsDurable(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := create(t, fs)
	testkit.Must(t, SyncDir(fs, ""))
	sizes := []int{100, 2 << 20, 200} // the second is too large for the memory, and so begins a log
	for i, size := range sizes {
		testkit.Must(t, s.Put(Put{KeySize: 1, ValueSize: size, Write: true, Fill: func(k, v []byte) {
			k[:1][0] = byte('a' + i)
			copy(v[:size], noise(size))
		}}))
	}
	testkit.Must(t, s.Sync())
	after := fs.CrashClone(vfs.CrashCloneCfg{})
	var logs []byte
	for _, name := range list(after, IsLog) {
		logs = append(logs, StripBlockHeaders(read(t, after, name))...)
	}
	if len(list(after, IsLog)) < 2 {
		t.Error("Pebble did not begin a new log")
	}
	for _, size := range sizes {
		if !bytes.Contains(logs, noise(size)) {
			t.Errorf("the value of %d bytes is in no log", size)
		}
	}
}

// Pebble syncs the directory after it makes a log, and also from a flush that may be
// running at that moment. The log's name must last in whatever order those come.
func TestALogIsDurableWhenAFlushSyncsTheDirectoryJustBeforeItIsMade(t *testing.T) {
	mem := vfs.NewCrashableMem()
	var syncOfFlush func() error
	s := create(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if syncOfFlush != nil && op.Kind == errorfs.OpCreate && IsLog(op.Path) {
			return syncOfFlush()
		}
		return nil
	})))
	testkit.Must(t, SyncDir(mem, ""))
	dir, err := s.fs.OpenDir("head")
	testkit.Must(t, err)
	syncOfFlush = dir.Sync
	testkit.Must(t, s.Flush(nil))
	testkit.Must(t, put(s, "a", noise(100)))

	after := mem.CrashClone(vfs.CrashCloneCfg{})
	if !slices.ContainsFunc(list(after, IsLog), func(log string) bool { return bytes.Contains(read(t, after, log), noise(100)) }) {
		t.Errorf("the synced value is in none of %v", list(after, IsLog))
	}
}
