package journal

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skidway/skidway/internal/budget"
)

// scarce returns options with too little memory for a store.
func scarce() Options {
	o := small()
	o.memory = budget.NewMemory(256 << 10)
	return o
}

// withEitherHead runs a test with a Pebble store, and with a plain log.
func withEitherHead(t *testing.T, test func(*testing.T, func() Options)) {
	t.Run("store", func(t *testing.T) { test(t, small) })
	t.Run("plain log", func(t *testing.T) { test(t, scarce) })
}

// footprint returns the bytes of records' data that a journal holds in memory,
// how many records it holds, and whether it has a store open.
func footprint(j *Journal) (data, records int, store bool) {
	j.disk.mu.Lock()
	defer j.disk.mu.Unlock()
	j.index.mu.Lock()
	defer j.index.mu.Unlock()
	for _, l := range j.index.lanes {
		for _, s := range l.segments {
			records += len(s.held)
			for _, r := range s.held {
				data += len(r.Data)
			}
		}
	}
	return data, records, j.disk.head.store != nil
}

func TestJournalsThatShareABudgetGiveUpTheirStoresAndTheirData(t *testing.T) {
	const size = 20_000
	memory := budget.NewMemory(32 << 20)
	var journals []*Journal
	for i := range 10 {
		o := small()
		o.memory, o.MaxSize = memory, 0
		journals = append(journals, open(t, o))
		put(t, journals[i], record(0, size))
	}
	_, _, store := footprint(journals[0])
	equal(t, "the first, which was alone, has a store", store, true)
	for id := 1; id < 150; id++ {
		for _, j := range journals {
			put(t, j, record(id, size))
		}
	}
	for i, j := range journals {
		if data, _, store := footprint(j); data > size || store {
			t.Errorf("journal %d holds %d bytes, and a store: %v", i, data, store)
		}
		sameIDs(t, drain(t, j), span(0, 150))
	}
}

func TestTrickleIntoAPlainLogHoldsFewRecords(t *testing.T) {
	o := scarce()
	o.MaxSize = 0
	j := open(t, o)
	putSpan(t, j, 0, 1000, 24)
	if _, records, _ := footprint(j); records > 250 {
		t.Errorf("%d records are held", records)
	}
	sameIDs(t, drain(t, j), span(0, 1000))
}

func TestReadAheadIsSharedAmongReadersThatDeliver(t *testing.T) {
	memory := budget.NewMemory(16 << 20)
	var journals []*Journal
	for i := range 4 {
		o := small()
		o.memory = memory
		journals = append(journals, open(t, o))
		putSpan(t, journals[i], 0, 2, 100)
	}
	await := func(j *Journal, want int) {
		t.Helper()
		eventually(t, fmt.Sprint("a read-ahead of ", want), func() bool { return j.ReadAhead() == want })
	}
	await(journals[0], memory.Waiting.Size()/4)
	journals[0].Ack(next(t, journals[0]).Seq)
	await(journals[0], memory.Sending.Size())
	journals[1].Ack(next(t, journals[1]).Seq)
	await(journals[0], memory.Sending.Size()/2)
	await(journals[2], memory.Waiting.Size()/2)
	must(t, journals[1].Close())
	await(journals[0], memory.Sending.Size())
}

func TestDamageInAPlainLogThatIsInUseCostsOneRecord(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		o := scarce()
		j := open(t, o)
		putSpan(t, j, 0, 5, 3000)
		path, offset := locate(t, o, 2)
		must(t, writeSynced(o.FS, path, []byte("spoilt"), int64(offset+100)))
		if sealed {
			must(t, j.EraseDelivered())
		}
		sameIDs(t, drain(t, j), []int{0, 1, 3, 4})
		equal(t, "damaged", j.Stats().Damaged, 1)
		equal(t, "reported", o.Report.LastFailure().Text, damageMessage)
	}
}

func TestDeliveredRecordsCanBeErasedFromEveryFile(t *testing.T) {
	withEitherHead(t, func(t *testing.T, options func() Options) {
		for _, delivered := range []int{10, 97} { // in a segment, and in the head
			o := options()
			j := open(t, o)
			putSpan(t, j, 0, 100, 3000)
			for range delivered {
				j.Ack(next(t, j).Seq)
			}
			must(t, j.EraseDelivered())
			if i := slices.IndexFunc(span(0, delivered), func(id int) bool { _, at := locate(t, o, id); return at >= 0 }); i >= 0 {
				t.Errorf("record %d is still in a file", i)
			}
			sameIDs(t, drain(t, open(t, powerCut(o))), span(delivered, 100))
			sameIDs(t, drain(t, j), span(delivered, 100))
		}
	})
}
