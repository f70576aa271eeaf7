package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/cli/internal/operate"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/catalog"
)

func init() { drainPoll = time.Millisecond }

// A site is NAME.toml in the current directory, its node, and the store that this sends to.
type site struct {
	t          *testing.T
	name, path string
	// The store refuses what has the word "bad" unless it is lenient, and takes nothing while down.
	down, lenient atomic.Bool
	stored        testkit.Buffer

	node  *nodes.Node
	log   *testkit.Buffer
	stdin io.Writer
	stop  func()
}

// newSite takes more lines for the topology.
func newSite(t *testing.T, name, more string) *site {
	s := &site{t: t, name: name, path: name + ".toml"}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case s.down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(string(body), `"bad`) && !s.lenient.Load():
			w.WriteHeader(http.StatusBadRequest)
		default:
			_, _ = s.stored.Write(body)
		}
	}))
	t.Cleanup(store.Close)
	testkit.WriteFile(t, s.path, fmt.Sprintf(`drain_timeout = "1ms"
		watch = false
		inputs.in.type = "stdin"
		outputs.out = { type = "http", address = %q, compression = "none", retry_interval = "10ms", journal.retain = "1h" }
		routes.main.path = "in => out"
		nodes.%s.routes = ["main"]
		%s`, store.URL, name, more))
	return s
}

func (s *site) config() nodes.Config {
	return nodes.Config{Path: s.path, Node: s.name, Catalog: catalog.All}
}

// start runs the node as `skidway run` does.
func (s *site) start() *site {
	c := s.config()
	stdin, typed := io.Pipe()
	s.log, s.stdin = testkit.Log(s.t, s.name), typed
	c.Stdin, c.Stdout, c.Log = stdin, io.Discard, slog.New(slog.NewTextHandler(s.log, nil))
	process, err := operate.Start(c)
	testkit.Must(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- process.Run(ctx, nil) }()
	s.node, s.stop = process.Node(), sync.OnceFunc(func() {
		cancel()
		typed.Close()
		if err := <-ended; err != nil {
			s.t.Errorf("%s ended with %v", s.name, err)
		}
	})
	s.t.Cleanup(s.stop)
	testkit.Eventually(s.t, "the node to run", func() bool { return strings.Contains(s.log.String(), "msg=running") })
	return s
}

func (s *site) edit(old, with string) {
	testkit.WriteFile(s.t, s.path, strings.ReplaceAll(textOf(s.t, s.path), old, with))
}

// rename gives the output another name in the file.
func (s *site) rename(name string) {
	s.edit("outputs.out ", "outputs."+name+" ")
	s.edit("=> out", "=> "+name)
}

func (s *site) send(lines ...string) { fmt.Fprintln(s.stdin, strings.Join(lines, "\n")) }

func (s *site) await(waiting, retained, dead int64) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint(waiting, " waiting, ", retained, " retained and ", dead, " dead"), func() bool {
		all := s.node.Status().Outputs
		out := all[slices.IndexFunc(all, func(out nodes.OutputStatus) bool { return out.Name == "out" })]
		return out.Journal.Events == waiting && out.Journal.Retained == retained && out.DeadLetters.Events == dead
	})
}

// fill leaves "sent" and "bad" retained, "bad" dead too, and "first" and "second" waiting.
func (s *site) fill() *site {
	s.send("sent", "bad")
	s.await(0, 2, 1)
	s.down.Store(true)
	s.send("first", "second")
	s.await(2, 2, 1)
	return s
}

func (s *site) wantStored(want ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, "the store to have all", func() bool { return len(messagesIn(s.stored.String())) >= len(want) })
	if got := slices.Sorted(slices.Values(messagesIn(s.stored.String()))); !slices.Equal(got, want) {
		s.t.Errorf("the store of %s has %q, want %q", s.name, got, want)
	}
}

var messageField = regexp.MustCompile(`"message":"([^"]*)"`)

func messagesIn(text string) (all []string) {
	for _, match := range messageField.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// finds checks the messages of the events on stdout, in any order.
func (c *command) finds(want ...string) *command {
	c.t.Helper()
	if got := slices.Sorted(slices.Values(messagesIn(c.stdout()))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.t.Errorf("%s: found %q, want %q", c.line, got, want)
	}
	return c
}

func TestJournalCommandsDoTheSameWhetherOrNotTheNodeRuns(t *testing.T) {
	for _, state := range []string{"running", "stopped"} {
		t.Run(state, func(t *testing.T) {
			inNewDir(t)
			s := newSite(t, "a", "").start().fill()
			if state == "stopped" {
				s.stop()
				call(t, "journal status a.toml").want(0).prints("The node is not running.")
			} else {
				testkit.Eventually(t, "the fault", func() bool { return len(s.node.Status().Outputs[0].Troubles) > 0 })
				call(t, "journal status a.toml").want(0).prints(" is failing: ", "503").omits("not running")
			}
			call(t, "journal status a.toml out").want(0).prints("\nout 2 ", " 2 0 0 1\n", "DEAD LETTERS OF EVENTS LATEST REASON\nout 1 ", "400")
			call(t, "journal search a.toml out").want(0, "# out: waiting", "# out: retained", "Left out 1 matching dead letter").finds("sent", "bad", "first", "second")
			call(t, "journal search a.toml out --state waiting --limit 1").want(0, "add --offset 1 ").finds("first")
			call(t, "journal search a.toml out --state waiting --limit 1 --offset 1").want(0).finds("second").omits("More events")
			call(t, "journal search a.toml bad").want(0, "no output is named `bad`", "# out: dead: ").finds("bad", "bad")
			call(t, "journal search a.toml --until 1h").want(0, "found 0 events").finds()
			call(t, "journal search a.toml --dry-run --json").want(0, "Left out 1 matching dead letter").prints(`{"dry_run":true,"events":4}`)

			var found struct{ Name, State, Reason, ID string }
			testkit.Must(t, json.Unmarshal([]byte(call(t, "journal search a.toml --reason 400 --json").want(0).stdout()), &found))
			if found.Name != "out" || found.State != "dead" || !strings.Contains(found.Reason, "400") {
				t.Errorf("found %+v", found)
			}
			call(t, "journal search a.toml @id:"+found.ID+" --state retained").want(0).finds("bad")

			wantRefusals(t, exitBadCall, map[string]string{
				"journal purge a.toml otu --yes": "`otu`",
				"journal purge a.toml out (":     "query: ",
				"journal replay a.toml otu":      "`otu`",
				"journal status a.toml otu":      "`otu`",
			})
			call(t, "journal purge a.toml out message:first --dry-run --yes").want(0, "would purge 1 event")
			feed(t, "no\n", "journal purge a.toml").want(1, "Delete 4 events for good?", "nothing was purged")
			feed(t, " Y \n", "journal purge a.toml message:first").want(0, "Delete 1 event for good?", "purged 1 event")
			call(t, "journal replay a.toml out message:absent").want(0, "replayed 0 events", "For dead letters add --dead")
			call(t, "journal replay a.toml out --dead --dry-run").want(0, "would replay 1 event")
			if replay := call(t, "journal replay a.toml out --dead").want(0, "replayed 1 event"); state == "stopped" {
				replay.want(0, "will be sent when the node starts")
			}
			// Four came in and one was replayed. Of these, one is purged and two wait.
			call(t, "audit a.toml").want(0).prints("output out 4 1 0 1 2 0 1 1 0 0 0\n", "Nothing is lost or at risk")

			s.lenient.Store(true)
			s.down.Store(false)
			if state == "stopped" {
				s.start()
			}
			s.wantStored("bad", "second", "sent")
		})
	}
}

func TestAWrongDataDirectoryIsNotTakenForAnEmptyNode(t *testing.T) {
	inNewDir(t, "site.toml", plainTopology, "empty/note.txt", "")
	for _, line := range []string{"journal status", "journal purge", "audit", "drain", "drain --cancel"} {
		wantRefusals(t, exitFailure, map[string]string{
			line + " site.toml":                             "no node has run with the data directory",
			line + " site.toml --data-dir empty":            "no node has run with the data directory",
			line + " site.toml --data-dir empty --node one": "node `one` is not running in",
		})
	}
	wantRefusals(t, exitFailure, map[string]string{
		"top site.toml --data-dir empty":          "no node is running in",
		"top site.toml --data-dir site.toml/data": "not a directory",
		"drain site.toml --to empty":              "--to empty: no node is running in",
	})
	wantFiles(t, "empty", "note.txt")
	wantFiles(t, ".", "empty", "site.toml")
}

func TestTheJournalOfARenamedOutputIsStillShownAndSearched(t *testing.T) {
	inNewDir(t)
	s := newSite(t, "a", "").start().fill()
	s.stop()
	s.rename("other")
	call(t, "journal status a.toml").want(0).prints("Nothing in the file drains " + s.node.Plan().Outputs["out"].Queue.Dir + ": 2 events")
	call(t, "journal search a.toml message:first").want(0).finds("first")
}

func TestAuditFailsForADeletedJournalUntilABaselineHasIt(t *testing.T) {
	inNewDir(t)
	s := newSite(t, "a", "").start().fill()
	s.stop()
	testkit.WriteFile(t, "before.json", call(t, "audit a.toml --json").want(0).prints(`"clean":true`).stdout())
	testkit.Must(t, os.RemoveAll(s.node.Plan().Outputs["out"].Queue.Dir))
	call(t, "audit a.toml --baseline before.json").want(1, "2 events lost, 0 at risk").prints("output out 4 0 0 1 0 0 1 0 0 2 0\n").omits("Nothing is lost")
	testkit.WriteFile(t, "after.json", call(t, "audit a.toml --json").want(1).prints(`"clean":false`).stdout())
	call(t, "audit a.toml --baseline after.json").want(0)
}

func TestDrainMovesAllToAPeerOrSaysWhatIsLeft(t *testing.T) {
	inNewDir(t)
	a, b := newSite(t, "a", "").start().fill(), newSite(t, "b", "").start()
	call(t, "drain a.toml --to a").want(2, "--to names the node that is to be drained")
	call(t, "drain b.toml").want(0, "its host can go")
	call(t, "drain a.toml --to b.data").want(1, "b.data is being drained itself")
	call(t, "drain b.toml --cancel").want(0, "no longer drained")
	if a.node.Status().Draining || b.node.Status().Draining {
		t.Fatal("a node is drained after a refusal or a cancel")
	}

	call(t, "drain a.toml --to b.data").want(0, "Moved 3 events to b.data.", "its host can go")
	b.wantStored("first", "second")
	call(t, "journal search b.toml --dead").want(0, "400").finds("bad")
	call(t, "audit a.toml").want(0).prints("output out 4 0 0 1 0 0 1 0 2 0 0\n")

	call(t, "drain b.toml").want(1, "Left: 1 event among the dead letters of out; move them with --to", "the host cannot go yet")
}

func TestDrainLeavesWhatThePeerHasNoOutputFor(t *testing.T) {
	inNewDir(t)
	a, b := newSite(t, "a", "").start().fill(), newSite(t, "b", "")
	b.rename("other")
	b.start()
	const refusal = "Left: 2 events waiting for output out; b.data does not take them: it has no output or filter `out`"
	call(t, "drain a.toml --to b.data").want(1, refusal).omits("Moved")
	a.stop()
	call(t, "drain a.toml --to b.data").want(1, refusal).omits("Moved")

	// Without --to, the stopped node's backlog is delivered from here.
	call(t, "journal purge a.toml out --dead --yes").want(0, "purged 1 event")
	a.down.Store(false)
	call(t, "drain a.toml").want(0, "its host can go")
	a.wantStored("first", "second", "sent")
}

func TestDrainStopsNothingIfThePeerWouldSendEventsUnredacted(t *testing.T) {
	inNewDir(t)
	a := newSite(t, "a", `pipelines.hide.rules = [{ type = "redact", fields = "password" }]`)
	a.edit(`type = "http"`, `type = "http", pipeline = "hide"`)
	a.start()
	newSite(t, "b", "").start()
	call(t, "drain a.toml --to b.data").want(1, "the pipeline of output out has a redact rule that it lacks on b.data")
	if a.node.Status().Draining {
		t.Error("the node is drained")
	}
}

func TestRestoreSendsWhatMatchesAndNamesWhatItCannotRead(t *testing.T) {
	const day = `{"@timestamp":"2026-03-04T00:00:00Z","message":"early","app":"shop"}
{"@timestamp":"2026-03-04T12:00:00Z","message":"noon","app":"shop"}
{"@timestamp":"2026-03-04T13:00:00Z","message":"other","app":"mail"}
`
	inNewDir(t, "archive/2026-03-04.jsonl", day, "archive/2026-03-01.jsonl", "\x1f\x8b damaged")
	s := newSite(t, "a", `outputs.archive = { type = "file", path = "archive/{@timestamp:%Y-%m-%d}.jsonl" }
		outputs.unrouted.type = "stdout"`)
	call(t, "restore a.toml archive --dry-run").want(1, "2026-03-01.jsonl: ", "would restore 3 events", "1 file could not be read").prints("2026-03-04.jsonl\n")
	wantFiles(t, ".", "a.toml", "archive")

	const restore = "restore a.toml archive app:shop --since 2026-03-04T00:00:00Z "
	call(t, restore+"--to out --until 2026-03-04T12:00:00Z").want(0, "reading 1 of 2 files", "restored 1 event\n", "will be sent when the node starts")
	s.start().wantStored("early")
	call(t, restore+"--to unrouted").want(2, "after 0 events: ", "unrouted")
	call(t, restore+"--to out").want(0, "restored 2 events").omits("when the node starts")
	s.wantStored("early", "early", "noon")
}

func TestRunEndsWithItsInput(t *testing.T) {
	inNewDir(t, "site.toml", plainTopology)
	feed(t, "one\ndebug\ntwo", "run site.toml --log-format json").want(0, `"msg":"running"`).finds("one", "two")
}

func TestTopAndTapShowARunningNode(t *testing.T) {
	inNewDir(t)
	s := newSite(t, "a", "").start()
	call(t, "top a.toml --json").want(0).prints(`"well":true`)
	s.send("sent", "bad")
	s.await(0, 2, 1)
	call(t, "top a.toml --interval 100ms").want(0).prints("a.toml", "DEAD output out").omits("\x1b")
	call(t, "tap a.toml mian").want(2, "`mian`")
	tap := begin(t, "", "tap a.toml main message:wanted --limit 2")
	testkit.Eventually(t, "the tap to show events", func() bool {
		s.send("wanted", "other", "wanted", "wanted")
		return tap.stdout() != ""
	})
	tap.want(0).finds("wanted", "wanted")
}

func TestOneOfSeveralRunningNodesMustBeNamed(t *testing.T) {
	inNewDir(t)
	a := newSite(t, "a", `inputs.in2.type = "stdin"
		outputs.out2.type = "stdout"
		routes.second.path = "in2 => out2"
		nodes.b.routes = ["second"]`).start()
	(&site{t: t, name: "b", path: a.path}).start()
	for _, line := range []string{"top", "console", "audit", "drain", "journal status"} {
		call(t, line+" a.toml").want(2, "several nodes are running; choose one with --node a, --node b")
	}
	call(t, "journal status a.toml --node b --json").want(0).prints(`"running":true`, `"out2"`).omits(`"out"`)
}

// wantConsole runs a console until it serves its page, and then interrupts it.
func wantConsole(t *testing.T, line string, says ...string) {
	t.Helper()
	address := testkit.FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	taken := testkit.Listen(t, address)
	call(t, line+" --port "+port).want(1, "choose another with --port")
	taken.Close()

	console := begin(t, "", line)
	console.awaitStderr("Press Ctrl-C")
	response, err := http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\S+`).FindString(console.stderr()))
	testkit.Must(t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("%s: its page answers %s", line, response.Status)
	}
	console.interrupt()
	console.want(0, says...)
}

func TestTheConsoleWaitsForANodeOrABrokerThatIsNotThere(t *testing.T) {
	inNewDir(t, "site.toml", plainTopology)
	wantConsole(t, "console site.toml", "The node runs on")
	wantConsole(t, "console --fleet unix://"+filepath.Join(socketDir(t), "absent"), "cannot use the fleet broker", "The fleet runs on")
}

func TestAReloadThatFailsATestLeavesTheNodeAsItWas(t *testing.T) {
	inNewDir(t)
	address := testkit.FreeAddress(t)
	s := newSite(t, "a", `metrics = "`+address+`"
		pipelines.quiet.rules = [{ type = "filter", condition = "message:debug" }]
		pipelines.unused.rules = [{ type = "filter", condition = "message:debug" }]
		tests = [
			{ name = "drops debug", pipeline = "quiet", input = "debug", expect = [] },
			{ name = "of no concern here", pipeline = "unused", input = "info", expect = [] },
		]`)
	s.edit("in => out", "in => quiet => out")
	client, err := admin.Connect(s.start().config(), false)
	testkit.Must(t, err)
	defer client.Close()
	get := func(path string) string {
		response, err := http.Get("http://" + address + path)
		testkit.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		testkit.Must(t, err)
		return response.Status + "\n" + string(body)
	}

	s.edit("message:debug", "message:info")
	for range 2 {
		wantParts(t, "the reload", fmt.Sprint(client.Reload(t.Context())), `a.toml:11: the test "drops debug" fails`)
	}
	wantParts(t, "the log", s.log.String(), "cannot reload", "the same problems as before")
	s.send("debug", "info")
	s.await(0, 1, 0)
	s.wantStored("info")
	wantParts(t, "the metrics", get("/metrics"), "skidway_last_reload_successful 0\n", `skidway_reloads_total{result="rejected"} 2`+"\n")
	wantParts(t, "the readiness", get("/readyz"), "200 OK")

	s.edit(`condition = "message:info"`, `condition = "message:info OR message:debug"`)
	testkit.Must(t, client.Reload(t.Context()))
	s.send("info", "warn")
	s.wantStored("info", "warn")
	wantParts(t, "the metrics", get("/metrics"), "skidway_last_reload_successful 1\n", `skidway_reloads_total{result="applied"} 1`+"\n")
}
