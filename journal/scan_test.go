package journal

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// putAt stores a record as if the clock showed this time.
func putAt(t *testing.T, j *Journal, r Record, at time.Time) {
	t.Helper()
	j.disk.mu.Lock() // which holds up the commit
	done, err := start(t.Context(), j, r)
	j.queue.mu.Lock()
	for i := range j.queue.items {
		j.queue.items[i].Time = at
	}
	j.queue.mu.Unlock()
	j.disk.mu.Unlock()
	must(t, err)
	must(t, <-done)
}

func scanPeriod(t *testing.T, j *Journal, period Period) (ids []int) {
	t.Helper()
	must(t, j.ScanPeriod(t.Context(), period, func(r Record, _ bool) error {
		ids = append(ids, idOf(t, r))
		return nil
	}))
	return ids
}

func TestScanOfAPeriodMissesNothingWhenTheClockSteps(t *testing.T) {
	o := small()
	o.Retain = time.Hour
	j, random := open(t, o), rand.New(rand.NewPCG(1, 2))
	var times []time.Time
	clock := time.Now().Round(0)
	for id := range 200 {
		clock = clock.Add(time.Second)
		if random.IntN(15) == 0 {
			clock = clock.Add(time.Duration(random.IntN(120)-80) * time.Second)
		}
		r := record(id, 8<<10)
		r.Priority = 1 + random.IntN(2)
		putAt(t, j, r, clock)
		times = append(times, clock)
	}
	check := func(j *Journal) {
		t.Helper()
		end := func() time.Time { return times[random.IntN(len(times))].Add(time.Duration(random.IntN(3) - 1)) }
		periods := []Period{{}, {Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, {Since: time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC)}}
		for range 10 {
			at := times[random.IntN(len(times))]
			periods = append(periods, Period{Since: end()}, Period{Until: end()}, Period{end(), end()}, Period{at, at})
		}
		for _, p := range periods {
			var want []int
			for id, at := range times {
				if !at.Before(p.Since) && (p.Until.IsZero() || !at.After(p.Until)) {
					want = append(want, id)
				}
			}
			sameIDs(t, scanPeriod(t, j, p), want)
		}
	}
	check(j)
	check(open(t, kill(o)))
	for range 80 {
		r := next(t, j)
		must(t, j.Rewrite(r.Seq, r.Data, 2))
		j.Ack(r.Seq)
	}
	check(j)
	check(reopen(t, j, o))
}

func TestScanOfAPeriodOpensOnlyItsSegments(t *testing.T) {
	o := small()
	j, began := open(t, o), time.Now().Round(0)
	at := func(id int) time.Time { return began.Add(time.Duration(id) * time.Second) }
	for id := range 100 {
		putAt(t, j, record(id, 16<<10), at(id))
	}
	var mu sync.Mutex
	opened := map[string]bool{}
	o.FS = errorfs.Wrap(o.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == errorfs.OpOpen && isTable(op.Path) {
			opened[op.Path] = true
		}
		return nil
	}))
	j = reopen(t, j, o)
	sameIDs(t, scanPeriod(t, j, Period{at(50), at(50)}), []int{50})
	equal(t, "tables opened", len(opened), 1)
	sameIDs(t, scanPeriod(t, j, Period{}), span(0, 100))
	equal(t, "most tables were left out", len(opened) > 10, true)
}
