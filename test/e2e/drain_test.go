package e2e

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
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

func TestAFileThatCannotBeReadKeepsItsHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, "inputs.in = { type = 'file', paths = '*.log*' }\noutputs.out.type = 'stdout'\nroutes.main.path = 'in => out'")
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	_, err := w.Create("a.log")
	testkit.Must(t, errors.Join(err, w.Close()))
	testkit.WriteFile(t, s.path("a.log.zip"), archive.String())
	awaitLog(t, s.startAndAwait(), "cannot be read")
	s.call("", "top", "site.toml").want(t, 0, "FAULT  input in")
	s.call("", "drain", "site.toml").want(t, 1, "what input in cannot read", "a.log.zip")
}

func TestAMoveNeverOverfillsOrUnredactsAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	const topology = `
		inputs.in = { type = "tcp", address = "${IN}" }
		pipelines.hide.rules = [{ type = "redact", fields = "password" }]
		routes.main.path = "in => out"
		outputs.out = { type = "file", path = "${NAME}/out", %s }`
	s := listeningSite(t, fmt.Sprintf(topology, `pipeline = "hide"`), "OTHER")
	peer := *s
	s.env, peer.env = append(s.env, "NAME=a"), slices.Concat(s.env, []string{"NAME=b", "IN=" + s.variable("OTHER")})
	testkit.WriteFile(t, s.path("a"), "")
	testkit.WriteFile(t, s.path("b"), "")
	const small = `journal = { max_size = "4MiB", when_full = "drop_oldest" }`
	other := testkit.StartCmd(t, peer.command("run", testkit.WriteFile(t, s.path("b.toml"), fmt.Sprintf(topology, small))))
	awaitRunning(t, other)
	s.startAndAwait()
	const events = 100_000
	fmt.Fprint(s.dialInput(), noisyLines(events))
	s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "out", Received: events, Waiting: events})
	s.call("", "drain", "site.toml", "--to", "b.data").want(t, 1, "has a redact rule that it lacks")

	testkit.WriteFile(t, s.path("b.toml"), fmt.Sprintf(topology, small+`, pipeline = "hide"`))
	awaitLog(t, other, "reloaded")
	waiting := testkit.StartCmd(t, s.command("drain", "site.toml", "--to", "b.data"))
	testkit.Eventually(t, "the move to begin", func() bool {
		return !strings.Contains(peer.call("", "audit", "b.toml", "--json").stdout, `"out","received":0,"added":0`)
	})
	s.call("", "drain", "site.toml", "--cancel").want(t, 0)
	testkit.Must(t, os.Remove(s.path("a")))
	testkit.Eventually(t, "the output to go on", func() bool { return strings.Contains(s.textOf("a/out"), fmt.Sprint("line ", events-1, " ")) })
	waiting.Kill()
	peer.call("", "audit", "b.toml", "--json").want(t, 0)
	wantNone(t, other.Stderr.String(), "drops events")
}
