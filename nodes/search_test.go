package nodes_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

func TestSearchKeepsABatchOfANewerVersion(t *testing.T) {
	n := nodetest.New(t, "drain_timeout = '1ms'\n"+oneRoute)
	j, err := journal.Open(journal.Options{Dir: filepath.Join(n.Dir, "node.data", "stream_output", "out")})
	testkit.Must(t, err)
	data := testkit.Batch(t, `{"n":1}`).Encode()
	data[1] = event.CompactVersion + 1
	testkit.Must(t, journal.Write(t.Context(), []journal.Entry{{Journal: j, Record: journal.Record{Count: 1, Data: data}}}, nil))
	testkit.Must(t, j.Close())
	testkit.Must(t, n.Start())
	err = n.Search(t.Context(), store.Selection{}, func(*store.Found) error { return nil })
	if stats := n.Output("out").Journal; !errors.Is(err, event.ErrVersion) || stats.Events != 1 {
		t.Errorf("%v: %+v", err, stats)
	}
}

func TestSearchKeepsOrderAndItsLimit(t *testing.T) {
	n := nodetest.Start(t, "drain_timeout = '1ms'\n"+oneRoute)
	n.Capture("out").SetDown(true)
	var want []string
	for i := range 40 {
		line := fmt.Sprintf(`{"n":%d,"kind":"odd"}`, i)
		n.Feed("in", `{"kind":"even"}`)
		if i%3 > 0 {
			n.Feed("in", line, `{"kind":"not odd"}`, line)
			want = append(want, line, line)
		}
	}
	for _, limit := range []int{1, 2, 7, len(want), 1000} {
		var got []string
		for _, letter := range n.Stored(store.Selection{Query: "kind:odd", Limit: int64(limit)}) {
			got = append(got, letter.JSON)
		}
		wantEqual(t, got, want[:min(limit, len(want))]...)
	}
}
