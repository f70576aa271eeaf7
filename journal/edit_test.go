package journal

import (
	"errors"
	"testing"
	"time"
)

func TestPurgeWorksOnAFullJournalAndLeavesNoTrace(t *testing.T) {
	o, _ := measured(t)
	o.Retain = time.Hour
	j := open(t, o)
	n := fill(t, j, 10_000)
	for range 4 {
		j.Ack(next(t, j).Seq)
	}
	inFlight := next(t, j)
	var want []int
	must(t, j.Scan(t.Context(), func(r Record, _ bool) error {
		id := idOf(t, r)
		if id%2 == 1 {
			return j.Rewrite(r.Seq, nil, 0)
		}
		want = append(want, 1000+id)
		return j.Rewrite(r.Seq, payload(1000+id, 9000), 3)
	}))
	for _, id := range []int{0, 1, 4, n / 2, n - 2, n - 1} {
		if path, _ := locate(t, o, id); path != "" {
			t.Fatalf("record %d is still in %s", id, path)
		}
	}
	equal(t, "events", j.Stats().Events, int64(3*(len(want)-2)))
	equal(t, "retained", j.Stats().Retained, 6)
	waiting, delivered := scan(t, j)
	sameIDs(t, delivered, want[:2])
	sameIDs(t, waiting, want[2:])

	j.Rewind()
	r := next(t, j)
	equal(t, "place and time", r.Seq == inFlight.Seq && r.Time.Equal(inFlight.Time), true)
	j.Ack(r.Seq)
	sameIDs(t, drain(t, j), want[3:])
	equal(t, "too large", errors.Is(j.Rewrite(r.Seq, payload(0, j.MaxRecord()+1), 1), ErrTooLarge), true)
}

func TestRecordsOfAFullJournalMayGrowALittleButNotPastItsSize(t *testing.T) {
	const size = 10_000
	j := open(t, small())
	fill(t, j, size)
	rewriteAll := func(newSize func(id int) int) error {
		return j.Scan(t.Context(), func(r Record, _ bool) error {
			id := idOf(t, r)
			return j.Rewrite(r.Seq, payload(id, newSize(id)), 1)
		})
	}
	must(t, rewriteAll(func(id int) int { return size + 50 - id%2*100 }))
	equal(t, "too large", errors.Is(rewriteAll(func(int) int { return 2 * size }), ErrTooLarge), true)
	must(t, j.Erase())
	equal(t, "within max_size", j.Stats().Disk <= j.Stats().MaxSize, true)
}

func TestRewriteIsSyncedOnReturn(t *testing.T) {
	o := small()
	j := open(t, o)
	put(t, j, Record{Count: 5, Note: "why", Data: payload(0, 100)})
	must(t, j.Rewrite(next(t, j).Seq, payload(1, 50), 2))
	r := next(t, open(t, powerCut(o)))
	if idOf(t, r) != 1 || r.Count != 2 || r.Note != "why" {
		t.Fatalf("got record %d, count %d, note %q", idOf(t, r), r.Count, r.Note)
	}
}

func TestScanSeesOnlyWhatExistedAndMayWriteAndRemove(t *testing.T) {
	o := small()
	j := open(t, o)
	for id := range 100 {
		put(t, j, Record{Count: 1, Priority: 1 + id%3, Data: payload(id, 5000)})
	}
	var seen, want []int
	must(t, j.Scan(t.Context(), func(r Record, _ bool) error {
		id := idOf(t, r)
		seen = append(seen, id)
		if id%4 == 0 {
			want = append(want, id)
			return nil
		}
		put(t, j, record(1000+id, 5000))
		return j.Rewrite(r.Seq, nil, 0)
	}))
	sameIDs(t, seen, span(0, 100))
	for id := range 100 {
		if id%4 != 0 {
			want = append(want, 1000+id)
		}
	}
	waiting, _ := scan(t, j)
	sameIDs(t, waiting, want)
	equal(t, "events waiting", j.Stats().Events, int64(len(want)))
	waiting, _ = scan(t, reopen(t, j, o))
	sameIDs(t, waiting, want)

	stop := errors.New("enough")
	equal(t, "error", open(t, kill(o)).Scan(t.Context(), func(Record, bool) error { return stop }), stop)
}
