package journal

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// measured returns the smallest journal's options on a filesystem that fails
// the test if the directory ever takes more than MaxSize.
func measured(t *testing.T) (Options, *faultyFS) {
	o := small()
	disk := newFaultyFS(o.FS)
	o.FS = disk
	t.Cleanup(func() {
		if peak := disk.peakUsed(); peak > o.MaxSize {
			t.Errorf("the journal took %d bytes of the %d allowed", peak, o.MaxSize)
		}
	})
	return o, disk
}

func hasTrouble(o Options, subject string) func() bool {
	return func() bool { return o.Report.Troubles()[subject] != "" }
}

func noTrouble(o Options) func() bool {
	return func() bool { return len(o.Report.Troubles()) == 0 }
}

func TestBlockHoldsWritersBackUntilThereIsRoom(t *testing.T) {
	for _, size := range []int{1000, 50_000, newLimits(small()).maxRecord} {
		o, _ := measured(t)
		j := open(t, o)
		n := fill(t, j, size)
		if stored := int64(n * size); stored < o.MaxSize*35/100 {
			t.Fatalf("full after only %d bytes in records of %d", stored, size)
		}
		waiter := make(chan error)
		go func() { waiter <- putContext(t.Context(), j, record(n, size)) }()
		eventually(t, "the report", hasTrouble(o, subjectSize))
		equal(t, "full", j.Stats().Full, true)

		for id := range n + 1 {
			r := next(t, j)
			equal(t, "record", idOf(t, r), id)
			j.Ack(r.Seq)
		}
		must(t, <-waiter)
		eventually(t, "healing", noTrouble(o))
		equal(t, "dropped", j.Stats().DroppedFull, 0)
	}
}

func TestDropPoliciesCountEveryDrop(t *testing.T) {
	const total = 400
	for _, policy := range []Policy{DropOldest, DropNewest} {
		o, _ := measured(t)
		o.WhenFull = policy
		j := open(t, o)
		put(t, j, record(0, 20_000))
		inFlight := next(t, j)
		putSpan(t, j, 1, total, 20_000)
		eventually(t, "the report", hasTrouble(o, subjectSize))
		dropped := int(j.Stats().DroppedFull)
		j.Ack(inFlight.Seq)
		if dropped == 0 || dropped > total-90 {
			t.Fatalf("%s dropped %d", policy, dropped)
		}
		want := span(dropped, total)
		if policy == DropNewest {
			want = span(1, total-dropped)
		}
		sameIDs(t, drain(t, j), want)
		equal(t, "delivered", j.Stats().Delivered, int64(total-dropped))
	}
}

func TestWriteTakesRoomInAllJournalsOrNone(t *testing.T) {
	full, other := open(t, small()), open(t, small())
	n := fill(t, full, 50_000)
	var calls atomic.Int64
	result := make(chan error)
	go func() {
		entries := []Entry{{other, record(1, 100)}, {full, record(n, 50_000)}, {other, record(2, 100)}}
		result <- Write(t.Context(), entries, func(err error) { calls.Add(1) })
	}()
	eventually(t, "the writer to wait", func() bool { return blocked(full) > 0 })
	put(t, other, record(0, 100))
	sameIDs(t, drain(t, other), []int{0})

	for range n + 1 {
		full.Ack(next(t, full).Seq)
	}
	must(t, <-result)
	eventually(t, "done", func() bool { return calls.Load() == 1 })
	sameIDs(t, drain(t, other), []int{1, 2})
}

func TestCloseReleasesABlockedWriter(t *testing.T) {
	j := open(t, small())
	fill(t, j, 50_000)
	result := make(chan error)
	go func() { result <- putContext(t.Context(), j, record(0, 50_000)) }()
	eventually(t, "the writer to wait", func() bool { return blocked(j) > 0 })
	must(t, j.Close())
	equal(t, "error", errors.Is(<-result, ErrClosed), true)
}

func TestConfigureAppliesToALiveJournal(t *testing.T) {
	o := small()
	j := open(t, o)
	n := fill(t, j, 50_000)
	j.Configure(Options{MaxSize: 4 * MinSize})
	putSpan(t, j, n, 4*n, 50_000)

	j.Configure(Options{MaxSize: MinSize})
	equal(t, "room after shrinking", tryPut(t, j, record(0, 100)), false)
	equal(t, "records kept under Block", j.Stats().Records, int64(4*n))

	j.Configure(Options{MaxSize: MinSize, WhenFull: DropOldest})
	eventually(t, "the journal to shrink", func() bool { return diskUsed(o.FS, o.Dir) <= MinSize })
	put(t, j, record(4*n, 100))
	sameIDs(t, drain(t, j), span(int(j.Stats().DroppedFull), 4*n+1))
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > want/10 {
		t.Fatalf("%s: got %.2f, want about %.2f", what, got, want)
	}
}

func TestBacklogIsServedInSharesByPriority(t *testing.T) {
	o := small()
	j := open(t, o)
	for i, priority := range []int{20, 5, 1} {
		for id := range 400 {
			put(t, j, Record{Count: 1, Priority: priority, Data: payload(i*1000+id, 500)})
		}
	}
	j = reopen(t, j, o)
	served := map[int]int{}
	for range 250 {
		r := next(t, j)
		equal(t, "place in its priority", idOf(t, r)%1000, served[r.Priority])
		served[r.Priority]++
		j.Ack(r.Seq)
	}
	for priority, want := range map[int]float64{1: 200, 5: 40, 20: 10} {
		near(t, "records served", float64(served[priority]), want)
	}
	equal(t, "left after a restart", len(drain(t, reopen(t, j, o))), 950)
}

func TestWritersShareAFullJournalByPriority(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o, _ := measured(t)
		j := open(t, o)
		ctx, cancel := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		var written [maxPriority + 1]atomic.Int64
		// The urgent writer is slow, and so is away whenever room appears.
		for priority, pause := range map[int]time.Duration{2: time.Millisecond, 10: 0} {
			writers.Go(func() {
				for putContext(ctx, j, Record{Count: 1, Priority: priority, Data: payload(0, 8000)}) == nil {
					written[priority].Add(1)
					time.Sleep(pause)
				}
			})
		}
		deliver := func(n int) {
			for range n {
				j.Ack(next(t, j).Seq)
				time.Sleep(10 * time.Millisecond)
			}
		}
		deliver(100)
		urgent, bulk := written[2].Load(), written[10].Load()
		deliver(1500)
		near(t, "ratio", float64(written[2].Load()-urgent)/float64(written[10].Load()-bulk), 5)
		cancel()
		writers.Wait()
	})
}

func TestMaxAgeDropsOldRecordsSentOrNot(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o := small()
		o.MaxAge = time.Hour
		j := open(t, o)
		for id := range 60 {
			put(t, j, record(id, 1000))
			time.Sleep(time.Minute)
		}
		time.Sleep(30 * time.Second)
		inFlight := next(t, j)
		time.Sleep(20 * time.Minute)
		stats := j.Stats()
		equal(t, "dropped", stats.DroppedAge, 21)
		equal(t, "waiting", stats.Events, 39)
		equal(t, "age of the oldest", time.Since(stats.Oldest), 59*time.Minute+30*time.Second)
		equal(t, "reported", strings.Contains(o.Report.LastFailure().Text, "max_age"), true)
		if path, _ := locate(t, o, 0); path != "" {
			t.Fatalf("an expired record is still in %s", path)
		}
		j.Ack(inFlight.Seq)
		equal(t, "delivered", j.Stats().Delivered, 0)

		must(t, j.Close())
		time.Sleep(10 * time.Minute)
		j = open(t, o)
		equal(t, "first after the restart", idOf(t, next(t, j)), 31)
		time.Sleep(time.Hour)
		equal(t, "dropped", j.Stats().DroppedAge, 39)
		equal(t, "tables", len(filesLike(o, isTable)), 0)
	})
}

func TestRetainCountsFromDelivery(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		o := small()
		o.Retain = time.Hour
		j := open(t, o)
		putSpan(t, j, 0, 50, 8000)
		time.Sleep(24 * time.Hour)
		drain(t, j)
		put(t, j, record(50, 100))
		time.Sleep(59 * time.Minute)

		j = reopen(t, j, o)
		waiting, delivered := scan(t, j)
		sameIDs(t, delivered, span(0, 50))
		sameIDs(t, waiting, []int{50})
		equal(t, "retained", j.Stats().Retained, 50)

		time.Sleep(2 * time.Minute)
		_, delivered = scan(t, j)
		sameIDs(t, delivered, nil)
		equal(t, "tables", len(filesLike(o, isTable)), 1)
	})
}

func TestRetainedRecordsGiveWayToNewOnes(t *testing.T) {
	for _, policy := range []Policy{Block, DropNewest} {
		o, _ := measured(t)
		o.Retain, o.WhenFull = time.Hour, policy
		j := open(t, o)
		for id := range 300 {
			put(t, j, record(id, 20_000))
			j.Ack(next(t, j).Seq)
		}
		_, delivered := scan(t, j)
		if len(delivered) < 80 {
			t.Fatalf("only %d were retained", len(delivered))
		}
		sameIDs(t, delivered, span(300-len(delivered), 300))
		equal(t, "full", j.Stats().Full, false)
	}
}
