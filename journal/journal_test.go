package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestRecordsComeBackAsWritten(t *testing.T) {
	o := Options{Dir: filepath.Join(t.TempDir(), "a", "b"), MaxSize: MinSize}
	j := open(t, o)
	before := time.Now()
	put(t, j, Record{Count: 7, Priority: 3, Note: "refused", Data: payload(0, 100)})
	putSpan(t, j, 1, 100, 10_000)
	j = reopen(t, j, o)

	stats := j.Stats()
	equal(t, "events", stats.Events, 106)
	equal(t, "records", stats.Records, 100)
	equal(t, "bytes", stats.Bytes, 100+99*10_000)
	r := next(t, j)
	if r.Count != 7 || r.Priority != 3 || r.Note != "refused" || r.Time.Before(before) || !r.Time.Equal(stats.Oldest) {
		t.Fatalf("got count %d, priority %d, note %q, time %v", r.Count, r.Priority, r.Note, r.Time)
	}
	j.Ack(r.Seq)
	sameIDs(t, drain(t, j), span(1, 100))
	must(t, j.Drained(t.Context()))
	equal(t, "delivered", j.Stats().Delivered, 106)

	for _, dir := range []string{o.Dir, filepath.Dir(o.Dir)} {
		info, err := os.Stat(dir)
		must(t, err)
		equal(t, "mode", info.Mode().Perm(), 0o700)
	}
}

func TestStopRepeatsOnlyTheUnacknowledged(t *testing.T) {
	o := small()
	j := open(t, o)
	putSpan(t, j, 0, 60, 8000)
	var want []int
	for id := range 50 {
		if r := next(t, j); id%7 == 3 {
			want = append(want, id)
		} else {
			j.Ack(r.Seq)
			j.Ack(r.Seq)
			j.Ack(1 << 60)
		}
	}
	want = append(want, span(50, 60)...)

	eventually(t, "acknowledgements to survive a kill", func() bool {
		killed := open(t, kill(o))
		defer killed.Close()
		return killed.Stats().Records == int64(len(want))
	})
	sameIDs(t, drain(t, reopen(t, j, o)), want)
}

func TestRewindHandsOutTheUnacknowledgedAgain(t *testing.T) {
	j := open(t, small())
	putSpan(t, j, 0, 40, 8000)
	var seqs []uint64
	for range 30 {
		seqs = append(seqs, next(t, j).Seq)
	}
	for _, seq := range seqs[2:28] {
		j.Ack(seq)
	}
	j.Rewind()
	j.Ack(seqs[28]) // the old sender's late answer
	sameIDs(t, drain(t, j), append([]int{0, 1}, span(29, 40)...))
}

func TestSeqNeverGoesBack(t *testing.T) {
	o := small()
	var last uint64
	for round := range 4 {
		j := open(t, o)
		put(t, j, record(round, 100))
		for r, ok := j.TryNext(); ok; r, ok = j.TryNext() {
			if idOf(t, r) == round {
				if r.Seq <= last {
					t.Fatalf("seq %d after %d", r.Seq, last)
				}
				last = r.Seq
			}
			j.Ack(r.Seq)
		}
		if round%2 == 0 {
			must(t, j.Close())
			continue
		}
		must(t, j.disk.change(j.disk.head.sealAndClose))
		o = powerCut(o)
	}
}

type testMemo struct {
	size int
	live *atomic.Int64
}

func (m testMemo) Size() int { return m.size }
func (m testMemo) Release()  { m.live.Add(-1) }

func TestMemosAreHandedOverOrReleased(t *testing.T) {
	j := open(t, small())
	var live atomic.Int64
	for id := range 100 {
		r := record(id, 8000)
		r.Memo = testMemo{1 << 20, &live}
		live.Add(1)
		put(t, j, r)
		if id < 50 {
			r = next(t, j)
			if r.Memo == nil {
				t.Fatalf("record %d has no memo though the reader keeps up", id)
			}
			r.Memo.Release()
			j.Ack(r.Seq)
		}
	}
	equal(t, "memos kept of a backlog", live.Load(), maxMemoBytes>>20)
	must(t, j.Close())
	equal(t, "memos after Close", live.Load(), 0)
}

func TestReaderThatKeepsUpCausesNoTables(t *testing.T) {
	o := small()
	o.MaxSize = 0
	disk := newFaultyFS(o.FS)
	o.FS = disk
	j := open(t, o)
	pass := func() {
		for id := range 200 {
			put(t, j, record(id, 50_000))
			j.Ack(next(t, j).Seq)
		}
	}
	pass() // Pebble flushes early while its memtable is still growing
	tables := disk.tables.Load()
	pass()
	equal(t, "tables written", disk.tables.Load()-tables, 0)
}

func TestAllocationsPerRecord(t *testing.T) {
	j := open(t, Options{Dir: t.TempDir()})
	synced := make(chan error, 1)
	entries, done := []Entry{{j, record(0, 100)}}, func(err error) { synced <- err }
	allocs := testing.AllocsPerRun(200, func() {
		must(t, Write(t.Context(), entries, done))
		must(t, <-synced)
		r, _ := j.TryNext()
		j.Ack(r.Seq)
	})
	if allocs > 8 {
		t.Fatalf("%v allocations to pass a record through", allocs)
	}
}

func TestIdleJournalGivesBackItsHeadAndSleeps(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o := small()
		o.MaxAge, o.Retain = 1000*time.Hour, 1000*time.Hour
		j := open(t, o)
		putSpan(t, j, 0, 50, 8000)
		time.Sleep(2 * idleAfter)
		synctest.Wait()
		equal(t, "logs", len(filesLike(o, isLog)), 0)
		if due := time.Until(j.disk.doUpkeep()); due < 999*time.Hour {
			t.Fatalf("the journal will wake in %v", due)
		}
		put(t, j, record(50, 100))
		sameIDs(t, drain(t, j), span(0, 51))
	})
}

func TestFlushIntervalGathersWritesIntoOneSync(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o := small()
		disk := newFaultyFS(o.FS)
		o.FS, o.FlushInterval, o.BufferSize = disk, time.Second, 10
		j := open(t, o)
		put(t, j, record(0, 100))
		syncs, began := disk.syncs.Load(), time.Now()
		for id := 1; id < 10; id++ {
			_, err := start(t.Context(), j, record(id, 100))
			must(t, err)
			time.Sleep(time.Millisecond)
		}
		equal(t, "records visible before the sync", j.Stats().Records, 1)
		put(t, j, record(10, 100))
		equal(t, "wait", time.Since(began), time.Second)
		equal(t, "syncs", disk.syncs.Load()-syncs, 1)

		// A full buffer does not wait for the interval, and Close takes the rest.
		began = time.Now()
		for id := 11; id < 25; id++ {
			_, err := start(t.Context(), j, record(id, 100))
			must(t, err)
		}
		equal(t, "wait", time.Since(began), 0)
		sameIDs(t, drain(t, reopen(t, j, o)), span(0, 25))
	})
}

func TestOpenRefusals(t *testing.T) {
	dir := t.TempDir()
	j := open(t, Options{Dir: dir})
	alias := filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(dir, alias))
	for _, path := range []string{dir, alias} {
		if _, err := Open(Options{Dir: path}); !errors.Is(err, ErrLocked) {
			t.Fatalf("a second Open: %v", err)
		}
	}
	put(t, j, record(0, 100))
	must(t, j.Close())
	equal(t, "Exists", Exists(dir), true)
	equal(t, "Exists", Exists(t.TempDir()), false)

	newer := filepath.Join(dir, "FORMAT-2")
	must(t, os.WriteFile(newer, nil, 0o600))
	if _, err := Open(Options{Dir: dir}); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("a newer format: %v", err)
	}
	must(t, os.Remove(newer))
	sameIDs(t, drain(t, open(t, Options{Dir: dir})), []int{0})

	for key, o := range map[string]Options{"max_size": {Dir: dir, MaxSize: 1}, "when_full": {Dir: dir, WhenFull: "spill"}} {
		if _, err := Open(o); err == nil || !strings.Contains(err.Error(), key) {
			t.Fatalf("a bad %s: %v", key, err)
		}
	}
}

func TestDirectoryOfOtherFilesIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Mkdir(filepath.Join(dir, headDir), 0o755))
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "other files") {
		t.Fatalf("got %v", err)
	}
	info, err := os.Stat(dir)
	must(t, err)
	equal(t, "mode", info.Mode().Perm(), 0o755)
}

func TestWriteRefusals(t *testing.T) {
	j := open(t, small())
	largest := Entry{j, record(0, j.MaxRecord())}
	never := func(error) { t.Error("done was called for a refused write") }
	for _, entries := range [][]Entry{
		{{j, record(0, j.MaxRecord()+1)}},
		{largest, largest, largest, largest, largest, largest, largest, largest},
	} {
		if err := Write(t.Context(), entries, never); !errors.Is(err, ErrTooLarge) {
			t.Fatalf("got %v", err)
		}
	}
	for _, r := range []Record{{}, {Count: 1, Priority: 101}, {Count: 1, Priority: -1}} {
		if Write(t.Context(), []Entry{{j, r}}, never) == nil {
			t.Fatalf("accepted %+v", r)
		}
	}
	put(t, j, largest.Record)
	sameIDs(t, drain(t, j), []int{0})

	must(t, j.Close())
	_, nextErr := j.Next(context.Background())
	for _, err := range []error{nextErr, Write(t.Context(), []Entry{largest}, never), j.Rewrite(1, nil, 0), j.Scan(t.Context(), nil)} {
		if !errors.Is(err, ErrClosed) {
			t.Fatalf("after Close: %v", err)
		}
	}
}
