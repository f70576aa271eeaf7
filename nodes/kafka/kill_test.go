package kafka_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

// Two skidway processes copy one topic to another, and are killed in turn.
func TestKilledMembersLoseNothingAndKeepIDs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := filepath.Join(dir, "skidway")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, testkit.Root("cmd", "skidway")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	c := newCluster(t, kfake.SeedTopics(4, "logs", "copies"))
	topology := testkit.WriteFile(t, filepath.Join(dir, "copy.toml"), "routes.r.path = \"in => out\"\n"+
		"[inputs.in]\n"+c.keys(consuming, `session_timeout = "1s"`)+"[outputs.out]\n"+c.keys(`topic = "copies"`, `id_field = "id"`))
	start := func(member int) *testkit.Process {
		return testkit.Start(t, program, "run", topology, "--data-dir", filepath.Join(dir, fmt.Sprint(member)))
	}

	var tally nodetest.Tally
	var ids, messages sync.Map
	c.follow(func(r *kgo.Record) {
		var e struct{ ID, Message string }
		_ = json.Unmarshal(r.Value, &e) // if it is not JSON the tally comes up short
		id, _ := ids.LoadOrStore(e.Message, e.ID)
		if message, _ := messages.LoadOrStore(e.ID, e.Message); id != e.ID || message != e.Message {
			t.Errorf("%s came as %s, but ids and events are no longer one to one", e.Message, e.ID)
		}
		tally.Add(e.Message)
	}, "copies")

	members, sent := []*testkit.Process{start(0), start(1)}, 0
	var epoch int32
	for round := range 3 {
		goal := sent + 1000
		testkit.Eventually(t, "new records to be copied", func() bool {
			testkit.Must(t, c.produce(nodetest.Numbered(sent, sent+100)...))
			sent += 100
			// kfake forgets the session timeout of a member that dies while joining.
			group := c.GroupInfo("g")
			settled := group != nil && group.State == "Stable" && group.Epoch > epoch && len(group.Members) == 2 && group.NumAssigned() == 4
			return settled && tally.Distinct() >= goal
		})
		epoch = c.GroupInfo("g").Epoch
		members[round%2].Kill()
		members[round%2] = start(round % 2)
	}
	tally.Await(t, sent)
	c.awaitCommitted(sent)
}
