package nodes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestOutputRemovedOnAFullDiskFailsNoReceipt(t *testing.T) {
	const topology = "drain_timeout = '1ms'\n" + oneRoute
	n := nodetest.Start(t, topology)
	n.Disk.SetFull(true)
	settled := make(chan error, 1)
	testkit.Must(t, n.Intake("in").Submit(t.Context(), testkit.Batch(t, `{"n":1}`), func(err error) { settled <- err }))
	testkit.Eventually(t, "the write to fail", func() bool { return n.Output("out").Journal.Full })
	testkit.Must(t, n.Rewrite(strings.NewReplacer("=> out", "=> next", "outputs.out", "outputs.next").Replace(topology)))
	time.Sleep(200 * time.Millisecond) // the old journal's chance to close too soon
	n.Disk.SetFull(false)
	testkit.Must(t, <-settled)
	n.Feed("in", `{"n":2}`)
	wantEqual(t, n.Await("next", 1), `{"n":2}`)
}

func TestNewOutputOnAFullDiskKeepsNoOtherFromDraining(t *testing.T) {
	n := nodetest.Start(t, oneRoute)
	n.Capture("out").SetDown(true)
	n.Feed("in", nodetest.Numbered(0, 100)...)
	n.Stop()
	n.Disk.SetFull(true)
	n.Capture("out").SetDown(false)
	testkit.WriteFile(t, n.Path, `inputs.in.type = "feed"
		outputs = { out.type = "capture", added.type = "capture" }
		routes.main.path = "in => out, added"`)
	testkit.Must(t, n.Start())
	wantEqual(t, n.Await("out", 100), nodetest.Numbered(0, 100)...)

	n.Restart()
	testkit.Must(t, n.Intake("in").Submit(t.Context(), testkit.Batch(t, `{"n":1}`), nil))
	testkit.Eventually(t, "the write to fail", func() bool { return n.Output("added").Journal.Full })
	n.Disk.SetFull(false)
	wantEqual(t, n.Await("added", 1), `{"n":1}`)
}
