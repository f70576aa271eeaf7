package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// filesWith returns the files under dir that hold text.
func filesWith(t *testing.T, dir, text string) (paths []string) {
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestSearchAndPurgeReachEveryJournalInTheDataDirectory(t *testing.T) {
	const secret = "qZ7xW2vKp9" // too random to be compressed
	for _, running := range []bool{true, false} {
		in, down := testkit.FreeAddress(t), testkit.FreeAddress(t)
		// The outputs keep the secret in a backlog, in one elsewhere, in dead letters
		// (a datagram is too small for it), and in a journal that has delivered it.
		topology := func(waiting, elsewhere, refusing string) string {
			return fmt.Sprintf(`drain_timeout = "100ms"
				inputs.in = { type = "http", address = %q }
				routes.r.path = "in => %s, %s, %s, kept, sent"
				outputs.%[2]s = { type = "tcp", address = %[5]q }
				outputs.%[3]s = { type = "tcp", address = %[5]q, journal.dir = %[3]q }
				outputs.%[4]s = { type = "udp", address = %[5]q }
				outputs.kept = { type = "udp", address = %[5]q }
				outputs.sent = { type = "file", path = "/dev/null" }`, in, waiting, elsewhere, refusing, down)
		}
		s := newSite(t, topology("old", "far", "dead"))
		node := s.start()
		awaitRunning(t, node)
		post(t, in, secret+" "+strings.Repeat("x", 70000)+"\n")
		testkit.Eventually(t, "the dead letters", func() bool {
			return s.outputStatus("dead").DeadLetters.Events+s.outputStatus("kept").DeadLetters.Events == 2
		})
		post(t, in, "another\n")
		node.Stop(t)
		testkit.WriteFile(t, s.file, topology("new", "near", "alive"))
		if running {
			node = s.start()
			awaitRunning(t, node)
			post(t, in, secret+"\n")
			s.call("", "journal", "purge", "site.toml", "new", secret, "--yes").want(t, 0, "purged 1 event")
			s.call("", "journal", "purge", "site.toml", "near", secret, "--yes").want(t, 0, "purged 1 event")
		}
		query := "message:" + secret + "*"
		s.call("", "journal", "search", "site.toml", "old", query, "--dry-run").want(t, 0, "found 1 event")
		s.call("", "journal", "search", "site.toml", "kept", query).want(t, 0, "Left out 1 matching dead letter; add --dead")
		s.call("", "journal", "search", "site.toml", query, "--json").want(t, 0, `"old"`, `"far"`, `"name":"dead","state":"dead"`, `"name":"kept","state":"dead"`)
		damaged := testkit.WriteFile(t, s.path("site.data", "stream_output", "old", "damaged", "record-1"), "?")
		s.call("", "journal", "purge", "site.toml", query, "--yes").want(t, 0, "purged", "Left out the damaged files in "+filepath.Dir(damaged))
		if left := filesWith(t, s.dir, secret); len(left) > 0 {
			t.Errorf("it is still in %v", left)
		}
		s.call("", "journal", "search", "site.toml", "old", "another").want(t, 0, `"another"`)
		node.Stop(t)
	}
}

func TestPurgeSaysThatAnotherNodeHoldsAJournal(t *testing.T) {
	a, b, down := testkit.FreeAddress(t), testkit.FreeAddress(t), testkit.FreeAddress(t)
	s := newSite(t, fmt.Sprintf(`drain_timeout = "100ms"
		inputs = { a = { type = "http", address = %q }, b = { type = "http", address = %q } }
		outputs = { from_a = { type = "tcp", address = %q }, from_b = { type = "tcp", address = %[3]q } }
		routes = { ra.path = "a => from_a", rb.path = "b => from_b" }
		nodes = { one.routes = "ra", two.routes = "rb" }`, a, b, down))
	for node, address := range map[string]string{"one": a, "two": b} {
		awaitRunning(t, s.start("--node", node))
		post(t, address, "ann\n")
	}
	s.call("", "journal", "search", "site.toml", "message:ann", "--node", "one", "--dry-run").want(t, 0, "found 2 events")
	s.call("", "journal", "purge", "site.toml", "message:ann", "--node", "one", "--yes").want(t, 1, "purged 1 event", "left out `from_b`", "--node")
}
