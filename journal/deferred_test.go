package journal

import (
	"bytes"
	"math"
	"testing"

	"github.com/skidway/skidway/journal/internal/pebblestore"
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
	awaitFiles(t, j, disk)
	return j, o, disk
}

// awaitFiles returns once a copy of the disk shows all that the journal has done.
func awaitFiles(t *testing.T, j *Journal, disk *faultyFS) {
	eventually(t, "the ledger to be saved", func() bool {
		j.disk.mu.Lock()
		defer j.disk.mu.Unlock()
		return !j.index.unsaved.Load()
	})
	must(t, pebblestore.SyncDir(disk.FS, j.disk.head.path())) // or a copy has renamed logs under both names
}

func TestWhatALogHeldBeforeIsNeitherSentNorTakenForDamage(t *testing.T) {
	for records := 150; records < 180; records++ {
		_, o, disk := keptUp(t, records, 10)
		if disk.reuses.Load() == 0 {
			t.Fatal("no log was written over")
		}
		o = kill(o)
		j := open(t, o)
		sameIDs(t, drain(t, j), span(records-10, records))
		equal(t, "damaged", j.Stats().Damaged, 0)
		equal(t, "report", o.Report.LastFailure().Text, "")
	}
}

func TestALogWithAFramesMarkInARecordIsNotWrittenOver(t *testing.T) {
	o, disk := measured(t)
	j := open(t, o)
	pass := func(planted []byte) {
		for id := range 200 {
			r := record(id, 4000)
			copy(r.Data[2000:], planted)
			put(t, j, r)
			j.Ack(next(t, j).Seq)
		}
	}
	pass(frameMark)
	equal(t, "logs written over", disk.reuses.Load(), 0)
	pass(nil)
	if disk.reuses.Load() == 0 {
		t.Fatal("later logs were not written over either")
	}
}

func TestReaderThatIsASegmentBehindCausesNoTables(t *testing.T) {
	j, _, disk := keptUp(t, 200, 30)
	tables, syncs := disk.tables.Load(), disk.syncs.Load()
	for id := 200; id < 400; id++ {
		put(t, j, record(id, 3500))
		j.Ack(next(t, j).Seq)
	}
	equal(t, "tables written", disk.tables.Load()-tables, 0)
	// Each of the 6 new logs needs the ledger synced first.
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
		o, disk := measured(t)
		j := open(t, o)
		for range records {
			put(t, j, Record{Count: 1, Data: bytes.Repeat(frames, 200)})
			j.Ack(next(t, j).Seq)
		}
		putSpan(t, j, 0, 3, 3000)
		awaitFiles(t, j, disk)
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
