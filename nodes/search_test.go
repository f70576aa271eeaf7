package nodes_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/testkit"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestSearchKeepsABatchOfANewerVersion(t *testing.T) {
	n := nodetest.New(t, "drain_timeout = '1ms'\n"+oneRoute)
	j, err := journal.Open(journal.Options{Dir: filepath.Join(n.Dir, "node.data", "stream_output", "out")})
	testkit.Must(t, err)
	data := testkit.Batch(t, `{"n":1}`).Encode()
	data[1]++ // its version
	testkit.Must(t, journal.Write(t.Context(), []journal.Entry{{Journal: j, Record: journal.Record{Count: 1, Data: data}}}, nil))
	testkit.Must(t, j.Close())
	testkit.Must(t, n.Start())
	err = n.Search(t.Context(), nodes.Selection{}, func(*nodes.Found) error { return nil })
	if stats := n.Output("out").Journal; !errors.Is(err, event.ErrVersion) || stats.Events != 1 {
		t.Errorf("%v: %+v", err, stats)
	}
}
