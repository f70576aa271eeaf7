package otlp_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
	"github.com/skidway/skidway/nodes/otlp"
)

func TestARequestThatDraws400IsNeverSentAgain(t *testing.T) {
	var requests atomic.Int32
	n := webtest.Sender(t, keys(webtest.Serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		requests.Add(1)
		http.Error(w, "too old", http.StatusBadRequest)
	})), otlp.Output)
	n.Feed("in", nodetest.Numbered(0, 5)...)
	n.AwaitDrained("out")
	if dead := n.Dead("out"); requests.Load() != 1 || len(dead) != 5 || dead[0].Reason != "400 Bad Request: too old" {
		t.Errorf("%d requests; dead letters: %v", requests.Load(), dead)
	}
}
