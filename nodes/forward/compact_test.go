package forward_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/forward"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

// An olderInput reads only the first version, whatever it announces.
type olderInput struct {
	announces string

	mu      sync.Mutex
	got     []string
	refused int
}

func (o *olderInput) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	w.Header().Set("Skidway-Record-Version", o.announces)
	var size uint32
	for http.NewResponseController(w).Flush() == nil && binary.Read(r.Body, binary.BigEndian, &size) == nil {
		record, _ := io.ReadAll(io.LimitReader(r.Body, int64(size)))
		answer := o.take(record)
		if _, err := w.Write([]byte{answer}); err != nil || answer != 0 {
			return
		}
	}
}

func (o *olderInput) take(record []byte) byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	b, err := event.Decode(record)
	if err != nil || event.IsCompact(record) {
		o.refused++
		return 3
	}
	o.got = append(o.got, testkit.JSON(b)...)
	return 0
}

func TestABacklogReachesAnOlderInput(t *testing.T) {
	for _, c := range []struct {
		name, announces, keys string
		refused               int
	}{
		{"that announces nothing", "", "", 0},
		{"whose announcement is false", "2", "", 1},
		{"under s2", "2", "compression = 's2'", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			address, far := testkit.FreeAddress(t), &olderInput{announces: c.announces}
			near := webtest.Sender(t, keys(address)+c.keys, forward.Output)
			near.FeedBacklog("in", "out", nodetest.Numbered(0, 500)...)
			server := httptest.NewUnstartedServer(far)
			server.Listener.Close()
			server.Listener, server.Config.Protocols = listen(t, address), new(http.Protocols)
			server.Config.Protocols.SetUnencryptedHTTP2(true)
			server.Start()
			defer server.Close()
			near.AwaitDrained("out")
			dead := near.Dead("out")
			near.Stop()
			far.mu.Lock()
			defer far.mu.Unlock()
			if !slices.Equal(far.got, nodetest.Numbered(0, 500)) || far.refused != c.refused || len(dead) > 0 {
				t.Errorf("%d events arrived, %d batches were refused, %d events are dead", len(far.got), far.refused, len(dead))
			}
		})
	}
}

func listen(t *testing.T, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	testkit.Must(t, err)
	return l
}

func TestEachWayOfPackingDeliversAndSavesBytes(t *testing.T) {
	sent := func(outputKeys, inputKeys string) (bytes int64) {
		t.Run(outputKeys+inputKeys, func(t *testing.T) {
			address := testkit.FreeAddress(t)
			far, near := webtest.Receiver(t, keys(address)+inputKeys, forward.Input), webtest.Sender(t, keys(address)+outputKeys, forward.Output)
			var ids []event.ID
			for i := range 10 {
				ids = append(ids, near.Feed("in", nodetest.Numbered(100*i, 100*i+100)...)...)
				near.AwaitDrained("out")
			}
			if !slices.Equal(far.Await("out", 1000), nodetest.Numbered(0, 1000)) || !slices.Equal(far.Capture("out").IDs(), ids) {
				t.Error("the events or their ids have changed")
			}
			bytes = near.Output("out").Destinations[0].Bytes
		})
		return bytes
	}
	plain, alone, withHistory := sent("compression = 's2'", ""), sent("", "max_histories = 0"), sent("", "")
	if plain <= alone || alone <= withHistory {
		t.Errorf("%d bytes under s2, %d without history, %d with it", plain, alone, withHistory)
	}
}

func TestAHistoryIsFreeAgainOnceItsStreamEnds(t *testing.T) {
	address := testkit.FreeAddress(t)
	far := webtest.Receiver(t, keys(address)+"max_histories = 1", forward.Input)
	var history event.History
	first, second := history.Compact(testkit.Batch(t, `{"n":1}`), nil), history.Compact(testkit.Batch(t, `{"n":2}`), nil)
	for _, c := range []struct {
		header, want string
		stream       []byte
	}{
		{"1", "\x00\x00", framed(first, second)},
		{"1", "", framed(second, first)}, // no answer, so that it is sent again
		{"1", "\x00\x01", framed(first, []byte("junk"), second)},
		{"", "\x01", framed(first)},
	} {
		if got, err := exchange(address, c.stream, "Skidway-History", c.header); string(got) != c.want {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
	if got := far.Await("out", 3); !slices.Equal(got, []string{`{"n":1}`, `{"n":2}`, `{"n":1}`}) {
		t.Error(got)
	}
}
