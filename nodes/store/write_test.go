package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

func accessLines(count int) *event.Batch {
	b, random := event.NewBatch(), rand.New(rand.NewPCG(1, 2))
	for i := range count {
		line := fmt.Sprintf("%d 10.0.%d.1 GET /articles/%d/comments?page=%d", i, random.IntN(50), random.IntN(300), random.IntN(9))
		b.Add(event.ID{Hi: 7, Lo: uint64(i)}).Set(event.Message, b.PutString(line))
	}
	return b
}

func TestEventsAreRemovedFromAFullJournalThoughTheRestCompressWorse(t *testing.T) {
	const events = 3000
	b := accessLines(events)
	data, removed := b.Compact(nil), 0
	keep := func(e event.Event) bool { return e.Index() != removed }
	for ; removed < events; removed++ {
		rest := b.Clone()
		if rest.Keep(keep); len(rest.Compact(nil)) > len(data) {
			break
		}
	}
	if removed == events {
		t.Fatal("no removal makes the record larger")
	}

	j, err := journal.Open(journal.Options{Dir: t.TempDir(), MaxSize: journal.MinSize, Report: observe.Discard()})
	testkit.Must(t, err)
	defer j.Close()
	// It is filled as at a stop, which leaves no room at all.
	for r := (journal.Record{Count: events, Data: data}); j.Stats().Bytes < j.Capacity()+100_000; r.Data = make([]byte, 50_000) {
		testkit.Must(t, Await(t.Context(), func(done func(error)) error {
			return journal.WriteReserved(t.Context(), []journal.Entry{{Journal: j, Record: r}}, done)
		}))
	}

	r, _ := j.TryNext()
	testkit.Must(t, KeepOnly(j, r, keep))
	j.Rewind()
	r, _ = j.TryNext()
	got, _, err := Events(&r)
	testkit.Must(t, err)
	b.Keep(keep)
	if fmt.Sprint(testkit.JSON(got)) != fmt.Sprint(testkit.JSON(b)) {
		t.Errorf("the %d events that are left are not the %d that were kept", got.Len(), b.Len())
	}
}
