package splunk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

const (
	token   = "private-token"
	invalid = "private-invalid"
)

// A fake is a collector as Splunk's manual describes it. Its fields are changed
// under its lock.
type fake struct {
	acks bool
	// holding keeps requests from being indexed.
	holding bool
	// gate, if not nil, may answer a request, and says whether it did.
	gate   func(w http.ResponseWriter, r *http.Request) bool
	stored func(text string)

	address  string
	mu       sync.Mutex
	channels map[string]*channel
	objects  []string
	polls    int
}

type channel struct {
	next       uint64
	unreported map[uint64]bool
}

func (f *fake) start(t *testing.T) *fake {
	f.channels = map[string]*channel{}
	f.address = webtest.Serve(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
		f.mu.Lock()
		defer f.mu.Unlock()
		name := r.Header.Get("X-Splunk-Request-Channel")
		if f.channels[name] == nil {
			f.channels[name] = &channel{unreported: map[uint64]bool{}}
		}
		switch {
		case f.gate != nil && f.gate(w, r):
		case r.Header.Get("Authorization") != "Splunk "+token:
			http.Error(w, `{"text":"Invalid token","code":4}`, http.StatusForbidden)
		case len(name) != 36:
			http.Error(w, `{"text":"Data channel is missing","code":10}`, http.StatusBadRequest)
		case r.URL.Path == "/services/collector/event":
			f.receive(w, f.channels[name], body)
		case r.URL.Path != "/services/collector/ack":
			http.NotFound(w, r)
		case !f.acks:
			http.Error(w, `{"text":"ACK is disabled","code":14}`, http.StatusBadRequest)
		default:
			f.report(w, f.channels[name], body)
		}
	})
	return f
}

func (f *fake) receive(w http.ResponseWriter, c *channel, body []byte) {
	objects := json.NewDecoder(bytes.NewReader(body))
	for i := 0; objects.More(); i++ {
		var object json.RawMessage
		switch err := objects.Decode(&object); {
		case err != nil || bytes.Contains(object, []byte(invalid)):
			http.Error(w, fmt.Sprintf(`{"text":"Invalid data format","code":6,"invalid-event-number":%d}`, i), http.StatusBadRequest)
			return
		case bytes.Contains(object, []byte(`"index":"unknown"`)):
			http.Error(w, fmt.Sprintf(`{"text":"Incorrect index","code":7,"invalid-event-number":%d}`, i+1), http.StatusBadRequest)
			return
		}
		if f.stored != nil {
			f.stored(string(object))
		}
		f.objects = append(f.objects, string(object))
	}
	if !f.acks {
		fmt.Fprint(w, `{"text":"Success","code":0}`)
		return
	}
	fmt.Fprintf(w, `{"text":"Success","code":0,"ackId":%d}`, c.next)
	c.unreported[c.next] = true
	c.next++
}

func (f *fake) report(w http.ResponseWriter, c *channel, body []byte) {
	var asked struct{ Acks []uint64 }
	if json.Unmarshal(body, &asked) != nil {
		http.Error(w, `{"text":"Invalid data format","code":6}`, http.StatusBadRequest)
		return
	}
	f.polls++
	acks := map[uint64]bool{}
	for _, id := range asked.Acks {
		acks[id] = c.unreported[id] && !f.holding
		if acks[id] {
			delete(c.unreported, id)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"acks": acks}) // the client may have gone
}

func (f *fake) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) received() (objects []string) {
	f.change(func() { objects = slices.Clone(f.objects) })
	return objects
}

func (f *fake) copiesOf(i int) int {
	return strings.Count(strings.Join(f.received(), ""), nodetest.Message(i))
}

func keysFor(address string) string {
	return fmt.Sprintf("type = 'splunk'\naddress = 'http://%s'\ntoken = %q\n", address, token)
}

func (f *fake) node(t *testing.T, keys string) *nodetest.Node {
	return webtest.Sender(t, keysFor(f.address)+"senders = 1\n"+keys, Output)
}
