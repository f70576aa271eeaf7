package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/journal"
)

func TestWhatASkidwayWithoutAccountsDeliveredIsNotLost(t *testing.T) {
	dataDir := t.TempDir()
	options := journal.Options{Dir: filepath.Join(dataDir, "out"), MaxSize: journal.MinSize, Report: observe.Discard()}
	run := func(events int) JournalBalance {
		all := &accounts{dataDir: dataDir, journals: map[string]*journalAccount{}}
		j, err := all.open(options)
		testkit.Must(t, err)
		w := Write{Items: []*Item{{Batch: accessLines(events), Journals: []*journal.Journal{j}}}}
		testkit.Must(t, w.Commit(t.Context()))
		testkit.Must(t, j.Close())
		return all.of(options.Dir).balance()
	}
	run(3)
	older, err := journal.Open(options)
	testkit.Must(t, err)
	r, _ := older.TryNext()
	older.Ack(r.Seq)
	testkit.Must(t, older.Close())
	if got, want := run(2).Balance, (observe.Balance{Received: 5, Delivered: 3, Waiting: 2}); got != want {
		t.Errorf("after the upgrade the balance is %+v, want %+v", got, want)
	}

	testkit.Must(t, os.RemoveAll(options.Dir))
	if lost := run(0).Lost; lost != 2 {
		t.Errorf("after the journal was deleted %d events are lost, want 2", lost)
	}
}
