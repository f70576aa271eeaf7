package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
)

func (s *site) outputStatus(name string) nodes.OutputStatus {
	var status struct{ Outputs []nodes.OutputStatus }
	testkit.Must(s.t, json.Unmarshal([]byte(s.call("", "journal", "status", "site.toml", name, "--json").want(s.t, 0).stdout), &status))
	return status.Outputs[0]
}

func TestJournalCommandsOnARunningAndAStoppedNode(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running=", running), func(t *testing.T) {
			in, sink := testkit.FreeAddress(t), testkit.FreeAddress(t)
			datagrams, err := net.ListenPacket("udp", sink)
			testkit.Must(t, err)
			defer datagrams.Close()
			topology := fmt.Sprintf(`inputs.in = { type = "tcp", address = %q, parser = "json" }
				routes.main.path = "in => down, small"
				outputs.down = { type = "tcp", address = %q }
				pipelines.trim.rules = [{ type = "remove", fields = "pad" }]
				[outputs.small]
				type = "udp"
				address = %[2]q
				`, in, sink)
			s := newSite(t, topology)
			node := s.start()
			awaitRunning(t, node)
			c, err := net.Dial("tcp", in)
			testkit.Must(t, err)
			fmt.Fprintf(c, "{\"n\":1}\n{\"n\":2}\n{\"n\":3,\"pad\":%q}\n", strings.Repeat("x", 70000))
			c.Close()
			testkit.Eventually(t, "the dead letter", func() bool {
				small := s.outputStatus("small")
				return small.DeadLetters.Events == 1 && small.Journal.Events == 0
			})
			s.call("", "journal", "status", "site.toml").want(t, 0, "down: destination tcp://"+sink+" is failing", "connection refused")
			node.Stop(t)
			testkit.WriteFile(t, s.file, topology+`pipeline = "trim"`)
			if running {
				awaitRunning(t, s.start())
			}

			journal := func(stdin string, args ...string) outcome {
				return s.call(stdin, append([]string{"journal", args[0], "site.toml"}, args[1:]...)...)
			}
			journal("", "status").want(t, 0, "DEAD LETTERS OF", "datagram")
			journal("", "search", "down", "n:2").want(t, 0, `{"n":2,`)
			journal("", "search", "n:>1", "--dry-run").want(t, 0, "found 3 events") // one is a dead letter
			journal("", "search", "down", "--until", "1h").want(t, 0, "found 0 events")
			journal("", "search", "--dead", "--json").want(t, 0, `{"name":"small","state":"dead","reason":"`, `"event":{"n":3,`)
			journal("", "search", "down", "n:(").want(t, 2, "column")
			journal("", "purge", "dwn", "--yes").want(t, 2, "did you mean `down`?")
			// What a script's unset variable or failed count gives must not mean everything.
			journal("", "purge", "", "--yes").want(t, 2, "OUTPUT is empty")
			journal("", "purge", "down", "", "--yes").want(t, 2, "QUERY is empty")
			journal("", "purge", "down", "--until", "", "--yes").want(t, 2, "give an age")
			journal("", "purge", "down", "--limit", "0", "--yes").want(t, 2, "1 or more")
			journal("", "purge", "down", "n:1", "OR", "n:2", "--yes").want(t, 2, "`OR` is one argument too many")
			journal("", "search", "--since", "1h", "--until", "2h").want(t, 2, "later than --until")
			journal("", "search", "dwn").want(t, 0, "no output is named `dwn`", "found 0 events")
			journal("", "serach").want(t, 2, "did you mean `search`?")
			s.call("", "journal", "search").want(t, 2, "FILE is missing")
			journal("", "purge", "down").want(t, 1, "Delete 3 events for good?", "nothing was purged")
			journal("", "purge", "down", "--dry-run", "--yes").want(t, 0, "would purge 3 events")
			journal("y\n", "purge", "down", "n:1").want(t, 0, "purged 1 event")
			if backlog := s.outputStatus("down").Journal.Events; backlog != 2 {
				t.Errorf("%d events are left", backlog)
			}
			journal("", "replay", "small", "--dead").want(t, 0, "replayed 1 event")
			if !running {
				awaitRunning(t, s.start())
			}
			for n, buf := 1, make([]byte, 1000); n <= 3; n++ {
				testkit.Must(t, datagrams.SetReadDeadline(time.Now().Add(testkit.Patience)))
				if _, _, err := datagrams.ReadFrom(buf); err != nil || !strings.HasPrefix(string(buf), fmt.Sprintf(`{"n":%d,`, n)) {
					t.Fatalf("got %.30s, %v", buf, err)
				}
			}
			if dead := s.outputStatus("small").DeadLetters.Events; dead != 0 {
				t.Errorf("%d dead letters are left", dead)
			}
		})
	}
}
