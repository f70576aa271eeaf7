package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/component/observe"
)

// A volume is a small filesystem that a journal with a large MaxSize fills.
type volume struct {
	Options
	exhaust func() // takes every byte that is free
	relieve func() // gives those back
}

const volumeSize = 6 << 20

func injectedVolume(*testing.T) volume {
	o := small()
	disk := newFaultyFS(o.FS)
	disk.capacity = volumeSize
	o.FS, o.MaxSize, o.SegmentSize = disk, 0, 256<<10
	return volume{
		Options: o,
		exhaust: func() { disk.set(func() { disk.capacity = max(disk.used, 1) }) },
		relieve: func() { disk.set(func() { disk.capacity = volumeSize }) },
	}
}

func onVolumes(t *testing.T, test func(*testing.T, volume)) {
	t.Run("injected", func(t *testing.T) { test(t, injectedVolume(t)) })
	t.Run("plain log", func(t *testing.T) {
		v := injectedVolume(t)
		v.memory = scarce().memory
		test(t, v)
	})
	t.Run("tmpfs", func(t *testing.T) { test(t, mountedVolume(t)) })
}

// fillVolume writes until the disk fails. It returns how many records were
// acknowledged, and where the answer for the next will arrive.
func fillVolume(t *testing.T, j *Journal, o Options, from int) (int, <-chan error) {
	for id := from; ; id++ {
		done, err := start(t.Context(), j, record(id, 30_000))
		must(t, err)
		for answered := false; !answered; {
			select {
			case err := <-done:
				must(t, err)
				answered = true
			case <-time.After(time.Millisecond):
				if hasTrouble(o, subjectDisk)() {
					return id, done
				}
			}
		}
	}
}

func TestFullDiskDrainsWithoutSpareSpaceAndResumes(t *testing.T) {
	onVolumes(t, func(t *testing.T, v volume) {
		j := open(t, v.Options)
		n, pending := fillVolume(t, j, v.Options, 0)
		if n < 150 {
			t.Fatalf("full after %d records", n)
		}
		v.exhaust()
		for id := range n + 1 {
			r := next(t, j)
			equal(t, "record", idOf(t, r), id)
			j.Ack(r.Seq)
		}
		must(t, <-pending)
		eventually(t, "healing", noTrouble(v.Options))
		eventually(t, "the disk to be given back", func() bool {
			return diskUsed(v.FS, v.Dir) <= v.SegmentSize+ledgerSize+64<<10
		})
		putSpan(t, j, 0, 50, 30_000)
		sameIDs(t, drain(t, j), span(0, 50))
	})
}

func TestFullDiskAcknowledgesNothingAndRestarts(t *testing.T) {
	onVolumes(t, func(t *testing.T, v volume) {
		j := open(t, v.Options)
		putSpan(t, j, 0, 20, 30_000)
		v.exhaust()
		n, pending := fillVolume(t, j, v.Options, 20)
		equal(t, "full", j.Stats().Full, true)
		equal(t, "records", j.Stats().Records, int64(n))
		must(t, j.Close())
		equal(t, "the unwritten record's answer", <-pending, ErrClosed)

		// It starts and delivers while the disk is still full.
		v.exhaust()
		j = open(t, v.Options)
		for id := range 3 {
			r := next(t, j)
			equal(t, "record", idOf(t, r), id)
			j.Ack(r.Seq)
		}
		must(t, j.Close())

		v.relieve()
		j = open(t, v.Options)
		put(t, j, record(n, 100))
		sameIDs(t, drain(t, j), span(3, n+1))
	})
}

func TestNewJournalOnAFullDiskWaitsForSpace(t *testing.T) {
	onVolumes(t, func(t *testing.T, v volume) {
		v.exhaust()
		j := open(t, v.Options)
		n, pending := fillVolume(t, j, v.Options, 0)
		equal(t, "acknowledged", n, 0)
		v.relieve()
		must(t, <-pending)
		sameIDs(t, drain(t, j), []int{0})
	})
}

// workload takes a journal through every kind of change to its files. It keeps
// needed up to date with the ids that no crash may lose.
func workload(t *testing.T, o Options, needed *atomic.Pointer[[]int]) {
	var ids []int
	need := func(now []int) {
		ids = now
		needed.Store(new(slices.Clone(now)))
	}
	j := open(t, o)
	// The reader keeps up at first, so that logs are written over.
	for id := 100; id < 116; id++ {
		put(t, j, record(id, 14_000))
		need(append(ids, id))
		if id > 102 {
			need(ids[1:])
			j.Ack(next(t, j).Seq)
		}
	}
	need(nil)
	drain(t, j)
	for id := range 21 {
		r := record(id, 9000)
		r.Priority = 1 + id%2
		put(t, j, r)
		need(append(ids, id))
		if id%3 == 2 {
			r = next(t, j)
			need(slices.DeleteFunc(ids, func(id int) bool { return id == idOf(t, r) }))
			j.Ack(r.Seq)
		}
		if id == 12 {
			_ = j.Scan(t.Context(), func(r Record, _ bool) error {
				return j.Rewrite(r.Seq, payload(idOf(t, r), 5000), 1)
			})
		}
	}
	_ = j.Close()
}

func mustHave(t *testing.T, o Options, needed []int, when string) {
	t.Helper()
	j := open(t, o)
	got := drain(t, j)
	for _, id := range needed {
		if !slices.Contains(got, id) {
			t.Fatalf("%s: record %d is lost; got %v", when, id, got)
		}
	}
	slices.Sort(got)
	equal(t, when+": records handed out once", len(slices.Compact(slices.Clone(got))), len(got))
	equal(t, when+": left waiting", j.Stats().Events, 0)
	put(t, j, record(99, 100))
	sameIDs(t, drain(t, j), []int{99})
	must(t, j.Close())
}

// The cuts include the moment after a segment's removal and after each
// acknowledgement.
func TestPowerCutAtEachWriteLosesNothingAcknowledged(t *testing.T) { withEitherHead(t, cutAtEachWrite) }

func cutAtEachWrite(t *testing.T, options func() Options) {
	type cut struct {
		fs     vfs.FS
		needed []int
	}
	var cuts []cut
	var needed atomic.Pointer[[]int]
	needed.Store(new([]int))
	o := options()
	mem, rng := o.FS.(*vfs.MemFS), rand.New(rand.NewPCG(7, 7))
	disk := newFaultyFS(mem)
	disk.before = func(string) error {
		for _, percent := range []int{0, 50, 100} {
			cuts = append(cuts, cut{mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}), *needed.Load()})
		}
		return nil
	}
	o.FS, o.SegmentSize = disk, minSegmentSize
	workload(t, o, &needed)
	hasStore := o.memory.Writing.Size() > 1<<20
	if len(cuts) < 400 || hasStore && disk.reuses.Load() < 2 {
		t.Fatalf("only %d cuts, and %d logs written over", len(cuts), disk.reuses.Load())
	}
	for i, c := range cuts {
		o.FS, cuts[i].fs = c.fs, nil
		mustHave(t, o, c.needed, fmt.Sprint("cut ", i))
	}
}

func TestFailureOfEachWriteOnlyDelaysTheWriter(t *testing.T) { withEitherHead(t, failEachWrite) }

func failEachWrite(t *testing.T, options func() Options) {
	onFakeClock(t, func(t *testing.T) {
		for failAt, reached := 0, true; reached; failAt++ {
			o := options()
			o.SegmentSize = minSegmentSize
			must(t, open(t, o).Close())
			var needed, atCut atomic.Pointer[[]int]
			needed.Store(new([]int))
			mem := o.FS
			disk := newFaultyFS(mem)
			ops, soonAfter := 0, o
			disk.before = func(string) error {
				ops++
				if ops == failAt+20 {
					soonAfter = powerCut(soonAfter)
					atCut.Store(needed.Load())
				}
				if ops > failAt && ops <= failAt+1+failAt%3 {
					return syscall.EIO
				}
				return nil
			}
			o.FS = disk
			workload(t, o, &needed)
			when := fmt.Sprint("failure ", failAt)
			mustHave(t, powerCut(o), *needed.Load(), when)
			if ids := atCut.Load(); ids != nil {
				mustHave(t, soonAfter, *ids, when+" and a cut")
			}
			reached = ops > failAt
		}
	})
}

func TestPassingReadErrorLosesNothing(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o, disk := measured(t)
		o.Report = observe.Discard()
		j := open(t, o)
		putSpan(t, j, 0, 80, 8000)
		disk.set(func() { disk.readErr = errors.New("input/output error") })
		go func() {
			time.Sleep(2 * time.Second)
			if !hasTrouble(o, subjectRead)() {
				t.Error("the failure was not reported")
			}
			disk.set(func() { disk.readErr = nil })
		}()
		j.Ack(next(t, j).Seq)
		sameIDs(t, drain(t, j), span(1, 80))
		equal(t, "healed", noTrouble(o)(), true)
	})
}
