package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestJournalsAreSearchedByIDStateAndReason(t *testing.T) {
	in := testkit.FreeAddress(t)
	s := newSite(t, fmt.Sprintf(`drain_timeout = "100ms"
		inputs.in = { type = "http", address = %q }
		outputs.down = { type = "tcp", address = %q }
		outputs.kept = { type = "file", path = "/dev/null", journal.retain = "1h" }
		outputs.small = { type = "udp", address = %[2]q }
		routes.main.path = "in => down, kept, small"
		nodes.one.routes = ["main"]`, in, testkit.FreeAddress(t)))
	awaitRunning(t, s.start())
	post(t, in, fmt.Sprintf("{\"n\":1,\"pad\":%q}\n", strings.Repeat("x", 70000)))
	testkit.Eventually(t, "the dead letter", func() bool {
		small := s.outputStatus("small")
		return small.DeadLetters.Events == 1 && small.Journal.Events == 0
	})
	post(t, in, "{\"n\":2}\n{\"n\":3}\n{\"n\":4}\n")
	testkit.Eventually(t, "the deliveries", func() bool { return s.outputStatus("kept").Journal.Retained == 4 })
	journal := func(verb string, args ...string) outcome {
		return s.call("", append([]string{"journal", verb, "site.toml"}, args...)...)
	}

	var found struct{ ID string }
	testkit.Must(t, json.Unmarshal([]byte(journal("search", "kept", "n:1", "--json").want(t, 0, `"state":"retained"`).stdout), &found))
	byID := "@id:" + found.ID
	o := journal("search", byID).want(t, 0, "# down: waiting\n# kept: retained\n# small: dead: ")
	if strings.Count(o.stdout, `{"n":1,`) != 3 || strings.Count(o.stdout, "\n") != 3 {
		t.Errorf("it found %.300s", o.stdout)
	}
	for _, state := range []string{"waiting", "retained", "dead"} {
		journal("search", byID, "--state", state, "--dry-run").want(t, 0, "found 1 event")
	}
	journal("search", "--reason", "DATAGRAM").want(t, 0, "# small: dead: ", `{"n":1,`)
	journal("search", "--reason", "no such reason").want(t, 0, "found 0 events")

	page := journal("search", "down", "--offset", "2", "--limit", "1").want(t, 0, `{"n":3`, "add --offset 3")
	last := journal("search", "down", "--offset", "3", "--limit", "1").want(t, 0, `{"n":4`)
	if strings.Count(page.stdout+last.stdout, "\n") != 2 || strings.Contains(last.stderr, "--offset") {
		t.Errorf("the pages are %+v and %+v", page, last)
	}

	journal("search", "@id:7").want(t, 2, "32 hexadecimal digits")
	journal("purge", "--state", "", "--yes").want(t, 2, "waiting, retained or dead")
	journal("purge", "--reason", "", "--yes").want(t, 2, "--reason is empty")
	journal("search", "--state", "waiting", "--dead").want(t, 2, "nothing can match")
	journal("replay", "--state", "waiting").want(t, 2, "will be sent anyway")
	journal("purge", byID, "--state", "waiting", "--yes").want(t, 0, "purged 1 event")
	journal("replay", byID).want(t, 0, "replayed 1 event")
	journal("search", "--state", "dead", "--dry-run").want(t, 0, "found 1 event")

	wrong := t.TempDir()
	journal("status", "--node", "one", "--data-dir", wrong).want(t, 1, wrong, "has no journal there")
	if made, _ := os.ReadDir(wrong); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
