package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/journald/journaldtest"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestReadySystemdHostLosesNothingThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, each = 6, 500
	journal, s := journaldtest.Start(t), readySite(t, "systemd-host", "HUB")
	s.env = append(s.env, "PATH="+journal.AsMachines())
	hub := newSite(t, fmt.Sprintf(`inputs.in = { type = "zeromq", address = %q }
		outputs.out = { type = "stdout", format = "template", template = "{@id} {message}" }
		routes.main.path = "in => out"`, s.variable("HUB"))).start()
	for round := range rounds {
		node := s.start()
		awaitRunning(t, node)
		for i := range each {
			testkit.Must(t, journal.Log("MESSAGE="+nodetest.Message(round*each+i)+" password=hunter2"))
		}
		node.Kill()
		journal.Rotate()
	}
	s.start()
	testkit.Eventually(t, "the last entry", func() bool { return strings.Contains(hub.Stdout.String(), nodetest.Message(rounds*each-1)) })
	var tally nodetest.Tally
	seen := map[string]bool{}
	for _, line := range hub.Stdout.Lines() {
		if !seen[line] { // a repeat has the same id
			seen[line] = true
			tally.Add(line)
		}
	}
	tally.Await(t, rounds*each)
	tally.WantNoRepeats(t)
	tally.WantOrder(t)
	if strings.Contains(hub.Stdout.String(), "hunter2") {
		t.Error("the password came out")
	}
}
