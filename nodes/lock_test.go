package nodes_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

func TestStartWaitsForAJournalThatIsHeld(t *testing.T) {
	n := nodetest.New(t, oneRoute)
	held, err := journal.Open(journal.Options{Dir: filepath.Join(n.Dir, "node.data", "stream_output", "out")})
	testkit.Must(t, err)
	started := make(chan error, 1)
	go func() { started <- n.Start() }()
	testkit.Eventually(t, "the node to wait", func() bool { return strings.Contains(n.Log.String(), "waiting for another process") })
	testkit.Must(t, held.Close())
	testkit.Must(t, <-started)
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1}`)
}

func TestAJournalCommandGivesWayToAStartingNode(t *testing.T) {
	n := nodetest.New(t, oneRoute)
	command, err := nodes.OpenOffline(n.Config)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, command.Close()) }()
	testkit.Must(t, n.Start())
	if _, err := command.Purge(t.Context(), store.Selection{}, nil); !strings.Contains(fmt.Sprint(err), "run the command again") {
		t.Errorf("the command went on: %v", err)
	}
	n.Feed("in", `{"n":1}`)
	wantEqual(t, n.Await("out", 1), `{"n":1}`)
}
