package nodes_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// newWithRecords returns a node, not yet started, whose output has these records waiting.
func newWithRecords(t *testing.T, topology string, records ...journal.Record) *nodetest.Node {
	n := nodetest.New(t, "drain_timeout = '1ms'\n"+topology)
	j, err := journal.Open(journal.Options{Dir: filepath.Join(n.Dir, "node.data", "stream_output", "out")})
	testkit.Must(t, err)
	for _, r := range records {
		testkit.Must(t, journal.Write(t.Context(), []journal.Entry{{Journal: j, Record: r}}, nil))
	}
	testkit.Must(t, j.Close())
	return n
}

func TestSearchKeepsABatchOfANewerVersion(t *testing.T) {
	data := testkit.Batch(t, `{"n":1}`).Encode()
	data[1] = event.CompactVersion + 1 // its version
	n := newWithRecords(t, oneRoute, journal.Record{Count: 1, Data: data})
	testkit.Must(t, n.Start())
	err := n.Search(t.Context(), store.Selection{}, func(*store.Found) error { return nil })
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

func openOffline(t *testing.T, n *nodetest.Node) *nodes.Offline {
	o, err := nodes.OpenOffline(n.Config)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, o.Close()) })
	return o
}

func searchOffline(t *testing.T, o *nodes.Offline, sel store.Selection) (events []string, stored []time.Time) {
	t.Helper()
	testkit.Must(t, o.Search(t.Context(), sel, func(f *store.Found) error {
		for _, e := range f.Events.All() {
			events, stored = append(events, e.String()), append(stored, f.Stored)
		}
		return nil
	}))
	return events, stored
}

func TestSearchSetsAsideOnlyTheDamageBeforeItsLimit(t *testing.T) {
	good := journal.Record{Count: 1, Data: testkit.Batch(t, `{"n":1}`).Encode()}
	bad := journal.Record{Count: 1, Data: []byte("not a batch")}
	o := openOffline(t, newWithRecords(t, oneRoute, good, bad, good, bad, good))
	for limit := range 3 {
		events, _ := searchOffline(t, o, store.Selection{Limit: int64(limit + 1)})
		wantEqual(t, []int{len(events), int(o.Status().Outputs[0].Journal.Damaged)}, limit+1, limit)
	}
}

func TestSearchAndPurgeOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	random := rand.New(rand.NewPCG(1, 2))
	var records []journal.Record
	var all, odd, even []string
	for range 300 {
		var lines []string
		for range 1 + random.IntN(3)*random.IntN(20) {
			kind, list := "even", &even
			if len(all) < 300 && len(all)%2 == 1 {
				kind, list = "odd", &odd
			}
			line := fmt.Sprintf(`{"n":%d,"kind":%q,"password":"hunter2","text":%q}`, len(all), kind, strings.Repeat("a", random.IntN(500)))
			lines, all, *list = append(lines, line), append(all, line), append(*list, line)
		}
		records = append(records, journal.Record{Count: len(lines), Data: testkit.Batch(t, lines...).Encode()})
	}
	topology := "pipelines.hide.rules = [{ type = 'redact', fields = 'password' }]\n" + oneRoute + "pipeline = 'hide'"
	o := openOffline(t, newWithRecords(t, topology, records...))

	got, stored := searchOffline(t, o, store.Selection{})
	wantEqual(t, got, all...)
	got, _ = searchOffline(t, o, store.Selection{Query: "kind:~^ev", Offset: 700, Limit: 900})
	wantEqual(t, got, even[700:1600]...)

	got, _ = searchOffline(t, o, store.Selection{Query: "kind:even", Redacted: true})
	if len(got) != len(even) || strings.Contains(strings.Join(got, ""), "hunter2") {
		t.Errorf("a redacted search found %d of %d events, or showed a password", len(got), len(even))
	}

	since, until := stored[500], stored[1500]
	var want []string
	for i, at := range stored {
		if !at.Before(since) && !at.After(until) {
			want = append(want, all[i])
		}
	}
	got, _ = searchOffline(t, o, store.Selection{Since: since, Until: until})
	wantEqual(t, got, want...)

	purged, err := o.Purge(t.Context(), store.Selection{Query: "kind:odd"}, nil)
	testkit.Must(t, err)
	wantEqual(t, []int{int(purged)}, len(odd))
	got, _ = searchOffline(t, o, store.Selection{})
	wantEqual(t, got, even...)
}
