package external_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/external"
)

const curveClient = "address = %q\nbatch = 7\ncurve = { secret_key = %q, server_key = %q }"

func TestFilterOverCurve(t *testing.T) {
	t.Parallel()
	node, worker, hub := curve.NewPair(), curve.NewPair(), curve.NewPair()
	startCurveBroker := func(t *testing.T) (r rig, backend string) {
		h := startBrokerAt(t, freeAddress(t), freeAddress(t), fmt.Sprintf("curve = { secret_key = %q, allow = { frontend = %q, backend = %q } }", hub.Secret, node.Public, worker.Public))
		return open(t, curveClient, h.frontend, node.Secret, hub.Public), h.backend
	}
	t.Run("the worker is the server", func(t *testing.T) {
		at := freeAddress(t)
		startWorker(t, "bind="+at, "secret="+worker.Secret)
		open(t, curveClient, at, node.Secret, worker.Public).passes(1000)

		wrong := open(t, curveClient, at, node.Secret, hub.Public)
		waiting := wrong.send(`{"n":1}`)
		wrong.awaitTrouble("check that `server_key`")
		awaitCount(t, wrong.report, "handshakes_refused", 2)
		waiting.stillWaits()
		if lines := wrong.log.Lines(); len(lines) != 1 {
			t.Errorf("the log is %q", lines)
		}
	})
	t.Run("the node is the server", func(t *testing.T) {
		program := command(t, "secret="+worker.Secret, "server="+node.Public)
		open(t, "address = %q\n%s\ncurve = { secret_key = %q, allow = %q }", freeAddress(t), program, node.Secret, worker.Public).passes(1000)
	})
	t.Run("through a broker", func(t *testing.T) {
		r, backend := startCurveBroker(t)
		startWorker(t, "connect="+backend, "secret="+worker.Secret, "server="+hub.Public)
		r.passes(1000)
	})
	t.Run("the example", func(t *testing.T) {
		needPython(t)
		r, backend := startCurveBroker(t)
		testkit.Start(t, "env", "CURVE_SECRET_KEY="+worker.Secret, "CURVE_SERVER_KEY="+hub.Public, python, testkit.Root("examples", "filters", "python", "filter.py"), backend)
		r.send(`{"path":"/healthz"}`, `{"n":1}`).expect([]string{`{"n":1}`})
	})
	t.Run("a private socket takes no keys", func(t *testing.T) {
		options := decode[external.Options](t, fmt.Sprintf("command = 'true'\ncurve = { secret_key = %q, server_key = %q }", node.Secret, worker.Public))
		if _, err := external.New(options, t.TempDir(), observe.Discard()); err == nil || !strings.Contains(err.Error(), "needs an `address`") {
			t.Errorf("the error is %v", err)
		}
	})
}
