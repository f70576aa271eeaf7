package journal

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// onBothHeads runs a test just after a commit, with a Pebble store and with a plain log.
func onBothHeads(t *testing.T, test func(*testing.T, *Journal, Options, *faultyFS)) {
	for name, options := range map[string]func() Options{"store": small, "plain log": scarce} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				o := options()
				disk := newFaultyFS(o.FS)
				o.FS = disk
				j := open(t, o)
				put(t, j, record(0, 100))
				test(t, j, o, disk)
			})
		})
	}
}

// startUnawaited writes records one by one, and lets the journal deal with each.
func startUnawaited(t *testing.T, j *Journal, from, to, size int) (done <-chan error) {
	for id := from; id < to; id++ {
		r := record(id, size)
		r.SyncMayWait = true
		var err error
		done, err = start(t.Context(), j, r)
		must(t, err)
		synctest.Wait()
	}
	return done
}

func TestRecordsThatNobodyWaitsForShareAnFsyncButSurviveAKillAtOnce(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, o Options, disk *faultyFS) {
		syncs := disk.syncs.Load()
		done := startUnawaited(t, j, 1, 6, 100)
		equal(t, "fsyncs", disk.syncs.Load()-syncs, 0)
		equal(t, "receipts", len(done), 0)
		equal(t, "events shown to the reader", j.Stats().Events, 1)
		sameIDs(t, drain(t, open(t, kill(o))), span(0, 6))
		afterCut := open(t, powerCut(o))
		sameIDs(t, drain(t, afterCut), span(0, 1))
		equal(t, "events reported as damaged", afterCut.Stats().Damaged, 0)

		time.Sleep(syncInterval)
		synctest.Wait()
		equal(t, "receipts", len(done), 1)
		equal(t, "fsyncs", disk.syncs.Load()-syncs, 1)
		sameIDs(t, drain(t, open(t, powerCut(o))), span(0, 6))
		sameIDs(t, drain(t, j), span(0, 6))
	})
}

func TestAnAwaitedRecordIsSyncedAtOnceWithThoseBeforeIt(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, o Options, _ *faultyFS) {
		began := time.Now()
		startUnawaited(t, j, 1, 3, 100)
		put(t, j, record(3, 100))
		equal(t, "wait", time.Since(began), 0)
		sameIDs(t, drain(t, open(t, powerCut(o))), span(0, 4))
	})
}

func TestAWriterThatWaitsForTheQueueToEmptyHasItSyncedAtOnce(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o := small()
		o.BufferSize, o.FlushInterval = 1, time.Second // so the writer is waiting before the commit begins
		j := open(t, o)
		put(t, j, record(0, 100))
		began := time.Now()
		startUnawaited(t, j, 1, 3, 100)
		equal(t, "wait", time.Since(began), 0)
	})
}

func TestTheFirstRecordAfterAPauseIsSyncedAtOnce(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, _ Options, _ *faultyFS) {
		time.Sleep(syncInterval)
		equal(t, "receipts", len(startUnawaited(t, j, 1, 2, 100)), 1)
	})
}

func TestRecordsThatShareAnFsyncSurviveTheEndOfAHead(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, o Options, _ *faultyFS) {
		count := int(3*j.limits().SegmentSize/20_000) + 1
		must(t, <-startUnawaited(t, j, 1, count, 20_000))
		sameIDs(t, drain(t, open(t, powerCut(o))), span(0, count))
	})
}

func TestClosingSyncsTheRecordsThatWaitForAnFsync(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, o Options, _ *faultyFS) {
		done := startUnawaited(t, j, 1, 4, 100)
		must(t, j.Close())
		must(t, <-done)
		sameIDs(t, drain(t, open(t, powerCut(o))), span(0, 4))
	})
}

func TestRecordsThatShareAnFsyncAreWrittenAgainIfTheDiskFails(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		onBothHeads(t, func(t *testing.T, j *Journal, o Options, disk *faultyFS) {
			startUnawaited(t, j, 1, 3, 100)
			disk.set(func() {
				disk.before = func(op string) error {
					if op == failing {
						return syscall.EIO
					}
					return nil
				}
			})
			done := startUnawaited(t, j, 3, 5, 100)
			time.Sleep(time.Second)
			equal(t, "receipts", len(done), 0)
			disk.set(func() { disk.before = nil })
			must(t, <-done)
			sameIDs(t, drain(t, open(t, powerCut(o))), span(0, 5))
			sameIDs(t, drain(t, j), span(0, 5))
		})
	}
}

func TestAnEditDoesNotWaitForRecordsThatShareAnFsync(t *testing.T) {
	onBothHeads(t, func(t *testing.T, j *Journal, _ Options, _ *faultyFS) {
		first, began := next(t, j), time.Now()
		startUnawaited(t, j, 1, 3, 100)
		must(t, j.Rewrite(first.Seq, nil, 0))
		equal(t, "wait", time.Since(began), 0)
		sameIDs(t, drain(t, j), span(1, 3))
	})
}
