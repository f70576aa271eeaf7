package journal

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
)

// Each crash keeps a random part of what had not been synced.
func TestWriteTornByACrashIsNotReported(t *testing.T) {
	withEitherHead(t, func(t *testing.T, options func() Options) {
		o := options()
		mem, rng := o.FS.(*vfs.MemFS), rand.New(rand.NewPCG(3, 3))
		var crashes []vfs.FS
		disk := newFaultyFS(mem)
		disk.before = func(string) error {
			for _, percent := range []int{60, 100} {
				crashes = append(crashes, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}))
			}
			return nil
		}
		o.FS = disk
		j := open(t, o)
		for id := range 16 { // enough for a log to be written over
			put(t, j, record(id, 40_000))
			j.Ack(next(t, j).Seq)
		}
		must(t, j.Close())
		if o.memory.Writing.Size() > 1<<20 && disk.reuses.Load() == 0 {
			t.Fatal("no log was written over")
		}
		torn := 0
		for i, fs := range crashes {
			o.FS, o.Report = fs, observe.Discard()
			for _, log := range filesLike(o, isLog) {
				torn += len(scanLog(contents(t, fs, log)).broken)
			}
			j := open(t, o)
			if damaged := j.Stats().Damaged; damaged > 0 || o.Report.LastFailure().Text == damageMessage {
				t.Fatalf("crash %d: %d events are called damaged: %s", i, damaged, o.Report.LastFailure().Text)
			}
			must(t, j.Close())
		}
		if torn == 0 {
			t.Error("no crash tore a write")
		}
	})
}

func TestDamageToWhatWasAcknowledgedIsReportedAfterACrash(t *testing.T) {
	withEitherHead(t, func(t *testing.T, options func() Options) {
		o := options()
		putSpan(t, open(t, o), 0, 5, 3000)
		// A power cut loses the ledger's note, and leaves only the marks in the log.
		for id, after := range map[int]Options{4: kill(o), 3: powerCut(o)} {
			path, offset := locate(t, after, id)
			alter(t, after.FS, path, func(b []byte) []byte { b[offset+100] ^= 1; return b })
			j := open(t, after)
			sameIDs(t, drain(t, j), without(span(0, 5), id))
			equal(t, "damaged", j.Stats().Damaged, 1)
			equal(t, "reported", after.Report.LastFailure().Text, damageMessage)
		}
	})
}

func TestNothingIsAcknowledgedIntoAFileWithoutAName(t *testing.T) {
	mishaps := map[string]func(dir string) error{
		"deleted":      os.RemoveAll,
		"moved":        func(dir string) error { return os.Rename(dir, dir+".old") },
		"head deleted": func(dir string) error { return os.RemoveAll(filepath.Join(dir, headDir)) },
	}
	withEitherHead(t, func(t *testing.T, options func() Options) {
		for name, mishap := range mishaps {
			o := options()
			o.FS, o.Dir = nil, filepath.Join(t.TempDir(), "journal")
			j := open(t, o)
			putSpan(t, j, 0, 150, 3000) // segments, and more in the head
			must(t, mishap(o.Dir))
			put(t, j, record(150, 3000))

			killed := options()
			killed.FS, killed.Dir = nil, filepath.Join(t.TempDir(), "copy")
			j.disk.mu.Lock()
			must(t, os.CopyFS(killed.Dir, os.DirFS(o.Dir)))
			j.disk.mu.Unlock()
			lost := int(j.Stats().Damaged)
			equal(t, name+": the segment was lost and counted", lost > 0 && lost < 150, name != "head deleted")
			sameIDs(t, drain(t, open(t, killed)), span(lost, 151))
			sameIDs(t, drain(t, j), span(lost, 151))
			_, err := Open(o)
			equal(t, name+": it is locked", errors.Is(err, ErrLocked), true)
		}
	})
}

func TestJournalThatReplacedOneInUseIsLeftAlone(t *testing.T) {
	o := small()
	o.FS, o.Dir = nil, filepath.Join(t.TempDir(), "backup")
	backup := open(t, o)
	put(t, backup, record(7, 100))
	must(t, backup.Close())
	saved := o.Dir
	o.Dir = filepath.Join(t.TempDir(), "journal")
	j := open(t, o)
	put(t, j, record(0, 100))
	must(t, os.RemoveAll(o.Dir))
	must(t, os.Rename(saved, o.Dir))
	done, err := start(t.Context(), j, record(1, 100))
	must(t, err)
	eventually(t, "the fault", func() bool { return strings.Contains(o.Report.Troubles()[subjectDisk], "replaced by another journal") })
	_ = j.Close()
	equal(t, "the write", <-done, ErrClosed)
	sameIDs(t, drain(t, open(t, o)), []int{7})
}

func TestReadOnlyJournalIsScannedAndNotChanged(t *testing.T) {
	o := stopped(t, true)
	disk := newFaultyFS(o.FS)
	var changes atomic.Int64
	disk.before = func(op string) error {
		changes.Add(1)
		return nil
	}
	o.FS, o.Access = disk, ReadOnly
	j := open(t, o)
	waiting, _ := scan(t, j)
	sameIDs(t, waiting, span(0, 100))
	equal(t, "a rewrite", j.Rewrite(1, nil, 0), ErrReadOnly)
	equal(t, "a write", putContext(t.Context(), j, record(100, 100)), ErrReadOnly)
	must(t, j.Close())
	equal(t, "changes", changes.Load(), 0)
	equal(t, "warnings", o.Report.LastFailure().Text, "")
}

func TestFullJournalTakesReservedWritesWithinMaxSize(t *testing.T) {
	o, _ := measured(t)
	j := open(t, o)
	full := fill(t, j, 20_000)
	id := full
	for ; blocked(j) == 0; id++ {
		done, entries := make(chan error, 1), []Entry{{j, record(id, 20_000)}}
		go func() { _ = WriteReserved(t.Context(), entries, func(err error) { done <- err }) }()
		eventually(t, "an answer or a wait", func() bool { return len(done) > 0 || blocked(j) > 0 })
	}
	stored := id - 1
	if reserve := (stored - full) * 20_000; reserve < 700<<10 {
		t.Errorf("the reserve took only %d bytes", reserve)
	}
	sameIDs(t, drain(t, reopen(t, j, o)), span(0, stored))
}

func putFrom(t *testing.T, j *Journal, source string, priority, from, to int) {
	for id := from; id < to; id++ {
		r := record(id, 3000)
		r.Source, r.Priority = source, priority
		put(t, j, r)
	}
}

func TestSourceStaysInOrderWhenItsPriorityChanges(t *testing.T) {
	for _, names := range [][]string{{"a", "a", "a"}, {"a", "renamed", "again"}} {
		for _, restarts := range []bool{false, true} {
			o := small()
			j := open(t, o)
			for i, priority := range []int{10, 1, 10} {
				o.Sources = names[i : i+1]
				j.Configure(o)
				putFrom(t, j, names[i], priority, 60*i, 60*i+60)
				if restarts {
					o = powerCut(o)
					j = open(t, o)
				}
			}
			for range 100 {
				next(t, j)
			}
			j.Rewind()
			sameIDs(t, drain(t, j), span(0, 180))
		}
	}
}

func TestOnlyAChangedSourceWaitsForTheBacklog(t *testing.T) {
	o := small()
	o.Sources = []string{"bulk", "urgent", "changed"}
	j := open(t, o)
	putFrom(t, j, "changed", 10, 0, 1)
	sameIDs(t, drain(t, j), []int{0})
	eventually(t, "the journal to be empty", func() bool { return j.Stats().Events == 0 })
	putFrom(t, j, "bulk", 10, 1, 50)
	putFrom(t, j, "urgent", 1, 50, 51)
	putFrom(t, j, "changed", 2, 51, 52) // it has no backlog of its own
	if first := drain(t, j)[:3]; !slices.Contains(first, 50) || !slices.Contains(first, 51) {
		t.Errorf("the first records were %v", first)
	}
}

func TestDamagedOrderFileCostsNoRecord(t *testing.T) {
	for _, text := range []string{"", "{", `{"sources":{"a":null,"b":{"priority":500}},"barriers":[{"seq":9,"earlier":0,"later":10}]}`} {
		o := small()
		j := open(t, o)
		putFrom(t, j, "a", 10, 0, 20)
		must(t, j.Close())
		alter(t, o.FS, o.FS.PathJoin(o.Dir, orderName), func([]byte) []byte { return []byte(text) })
		j = open(t, o)
		putFrom(t, j, "a", 10, 20, 21)
		sameIDs(t, drain(t, j), span(0, 21))
	}
}
