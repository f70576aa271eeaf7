package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

const drainedTopology = `
	inputs.net = { type = "tcp", address = "${IN}" }
	inputs.log = { type = "file", paths = ["${NAME}.log"] }
	pipelines.count.rules = [{ type = "aggregate", condition = "message:counted", by = ["message"], window = "1h", fields = { n = "count" } }]
	outputs.out = { type = "file", path = "${NAME}/out.jsonl" }
	outputs.strict = { type = "http", address = "http://${STRICT}", compression = "none" }
	routes.main.path = "net, log => count => out"
	routes.other.path = "net => strict"
`

func TestAHostCanGoOnlyWhenNothingIsLeftOnIt(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "orphaned") {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer refusing.Close()
	s := listeningSite(t, "", "OTHER")
	renamed := strings.NewReplacer("outputs.out =", "outputs.old =", "=> out", "=> old").Replace(drainedTopology)
	s.env = append(s.env, "NAME=a", "STRICT="+refusing.Listener.Addr().String())
	peer := *s
	peer.env = append(s.env[:len(s.env):len(s.env)], "NAME=b", "IN="+s.variable("OTHER"))

	// An output that was renamed while it had a backlog leaves an orphan.
	testkit.WriteFile(t, s.file, renamed)
	testkit.WriteFile(t, s.path("a"), "")
	node := s.startAndAwait()
	fmt.Fprintln(s.dialInput(), "orphaned\nfine")
	s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "strict", Received: 2, Delivered: 1, DeadLetters: 1})
	node.Stop(t)
	testkit.Must(t, os.Remove(s.path("a")))
	testkit.WriteFile(t, s.file, drainedTopology)
	testkit.WriteFile(t, s.path("a.log"), "")
	node = s.startAndAwait()
	log, err := os.OpenFile(s.path("a.log"), os.O_APPEND|os.O_WRONLY, 0)
	testkit.Must(t, err)
	defer log.Close()
	fmt.Fprint(log, "counted\ncounted\nunfinished")
	testkit.Eventually(t, "the lines to be read", func() bool {
		return strings.Contains(s.call("", "top", "site.toml", "--json").stdout, `"unread_bytes":10`)
	})

	s.call("", "drain", "site.toml", "--timeout", "1s").want(t, 1, "10 bytes unread by input log", "1 event among the dead letters of strict", "2 events in the orphan journal")
	if c, err := net.Dial("tcp", s.variable("IN")); err == nil {
		c.Close()
		t.Error("a drained node still listens")
	}
	fmt.Fprintln(log, " line")
	s.call("", "drain", "site.toml").want(t, 1, "move them with --to")
	if out := s.textOf("a/out.jsonl"); !strings.Contains(out, `"n":2`) || !strings.Contains(out, "unfinished line") {
		t.Errorf("the open window or the last line is missing from:\n%s", out)
	}

	other := peer.startAndAwait("--data-dir", "b.data")
	s.call("", "drain", "site.toml", "--to", "b.data").want(t, 1, "Moved 1 event", "does not take them: it has no output or filter `old`")
	peer.call("", "journal", "search", "site.toml", "--dead", "--data-dir", "b.data").want(t, 0, "orphaned", "# strict: dead: ", "400")

	// The same works on the data directory of a node that is not running.
	node.Kill()
	other.Stop(t)
	testkit.WriteFile(t, s.path("b.toml"), renamed)
	awaitRunning(t, testkit.StartCmd(t, peer.command("run", "b.toml")))
	s.call("", "drain", "site.toml", "--to", "b.data").want(t, 0, "Moved 2 events", "its host can go")
	testkit.Eventually(t, "the orphan's event", func() bool { return strings.Contains(s.textOf("b/out.jsonl"), "orphaned") })
	s.audit(0)
	s.call("", "drain", "site.toml", "--cancel").want(t, 0)
	s.startAndAwait()
	s.dialInput()
}
