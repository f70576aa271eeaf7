package lumberjack_test

import (
	"strings"
	"testing"

	client "github.com/elastic/go-lumber/client/v2"

	"github.com/skidway/skidway/component/testkit"
)

func TestABeatsIDIsTheEventsEachTimeItIsSent(t *testing.T) {
	address := testkit.FreeAddress(t)
	n := startInput(t, keys(address))
	const fingerprint = "9e107d9d372bb6826bd81d3542a419d6"
	var window []any
	for _, id := range []any{"PFz9rYgBqv0n6mJ3c1xA", fingerprint, strings.ToUpper(fingerprint), 7, "", nil} {
		window = append(window, map[string]any{"@metadata": map[string]any{"_id": id}})
	}
	for range 2 {
		beat, err := client.SyncDial(address, client.Timeout(testkit.Patience))
		testkit.Must(t, err)
		_, err = beat.Send(window)
		testkit.Must(t, err)
		beat.Close()
	}
	n.Await("out", 2*len(window))
	ids, distinct := n.Capture("out").IDs(), map[string]bool{}
	for i, id := range ids[:len(window)] {
		distinct[id.String()] = true
		if repeats, hasID := id == ids[len(window)+i], i < 4; repeats != hasID {
			t.Errorf("%v got the ids %s and %s", window[i], id, ids[len(window)+i])
		}
	}
	if len(distinct) != len(window) || ids[1].String() != fingerprint {
		t.Errorf("got the ids %v", ids[:len(window)])
	}
}
