package journal

import (
	"bytes"
	"math"
	"testing"
)

// keptUp returns a journal whose reader has stayed behind records back, through
// many rotations of the head.
func keptUp(t *testing.T, records, behind int) (*Journal, Options, *faultyFS) {
	o, disk := measured(t)
	j := open(t, o)
	for id := range records {
		put(t, j, record(id, 3000+id%7*500))
		if id >= behind {
			j.Ack(next(t, j).Seq)
		}
	}
	awaitFiles(t, j)
	return j, o, disk
}

// awaitFiles returns once a copy of the disk shows all that the journal has done.
func awaitFiles(t *testing.T, j *Journal) {
	eventually(t, "the ledger to be saved", func() bool {
		j.disk.mu.Lock()
		defer j.disk.mu.Unlock()
		return !j.index.isUnsaved()
	})
}

// Released versions wrote new logs over old ones.
func TestEndOfAnOlderLogIsNeitherSentNorTakenForDamage(t *testing.T) {
	o := small()
	j := open(t, o)
	putSpan(t, j, 0, 30, 3000)
	older := contents(t, o.FS, filesLike(o, isLog)[0])
	drain(t, j)
	j = reopen(t, j, o)
	putSpan(t, j, 30, 35, 2500)
	o = kill(o)
	alter(t, o.FS, filesLike(o, isLog)[0], func(b []byte) []byte { return append(b, older[len(b):]...) })
	j = open(t, o)
	sameIDs(t, drain(t, j), span(30, 35))
	equal(t, "damaged", j.Stats().Damaged, 0)
	equal(t, "report", o.Report.LastFailure().Text, "")
}

func TestReaderThatIsASegmentBehindCausesNoTables(t *testing.T) {
	j, _, disk := keptUp(t, 200, 30)
	tables, syncs := disk.tables.Load(), disk.syncs.Load()
	for id := 200; id < 400; id++ {
		put(t, j, record(id, 3500))
		j.Ack(next(t, j).Seq)
	}
	equal(t, "tables written", disk.tables.Load()-tables, 0)
	// Each of the 6 new logs needs its name synced.
	if more := disk.syncs.Load() - syncs - 200; more > 7 {
		t.Fatalf("%d syncs besides the commits'", more)
	}
}

func TestDataThatLooksLikeFramesStaysData(t *testing.T) {
	var frames []byte
	for _, r := range []Record{{Seq: 1, Priority: 1}, {Seq: math.MaxUint64 - 1, Priority: DefaultPriority}} {
		r.Count, r.Data = 1, payload(-1, 24)
		frames = appendFrame(frames, &r)
	}
	for records := 40; records < 45; records++ {
		o, _ := measured(t)
		j := open(t, o)
		for range records {
			put(t, j, Record{Count: 1, Data: bytes.Repeat(frames, 200)})
			j.Ack(next(t, j).Seq)
		}
		putSpan(t, j, 0, 3, 3000)
		awaitFiles(t, j)
		j = open(t, kill(o))
		putSpan(t, j, 3, 6, 3000)
		sameIDs(t, drain(t, j), span(0, 6))
		equal(t, "damaged", j.Stats().Damaged, 0)
	}
}

func TestDamageInADeferredLogIsCounted(t *testing.T) {
	for _, shift := range []int{100, -20, -frameHeader} { // body, header, mark
		_, o, _ := keptUp(t, 170, 10)
		o = kill(o)
		path, offset := locate(t, o, 168)
		alter(t, o.FS, path, func(b []byte) []byte { b[offset+shift] ^= 0x55; return b })
		j := open(t, o)
		sameIDs(t, drain(t, j), without(span(160, 170), 168))
		equal(t, "damaged", j.Stats().Damaged, 1)
	}
}

func TestRewrittenDeferredRecordLeavesNoTrace(t *testing.T) {
	const victim = 165
	j, o, _ := keptUp(t, 200, 40)
	must(t, j.Scan(t.Context(), func(r Record, _ bool) error {
		if idOf(t, r) != victim {
			return nil
		}
		return j.Rewrite(r.Seq, nil, 0)
	}))
	for _, path := range files(o.FS, o.Dir) {
		if bytes.Contains(contents(t, o.FS, path), payload(victim, 24)) {
			t.Fatalf("%s still has the record", path)
		}
	}
	sameIDs(t, drain(t, j), without(span(160, 200), victim))
}
