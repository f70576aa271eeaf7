package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// severalPolls is time enough for a node to notice a save that it should not apply.
const severalPolls = 2 * time.Second

const markedTopology = `metrics = "${METRICS}"
routes.main.path = "in => mark => out"
inputs.in = { type = "tcp", address = "${IN}" }
outputs.out = { type = "file", path = "out.txt", template = "{message} {mark}" }
[pipelines.mark]
`

func markedWith(mark string) string {
	return markedTopology + fmt.Sprintf("rules = [{ type = \"add\", fields.mark = %q }]\n", mark)
}

// A marking is a node that marks events, and one connection to it.
type marking struct {
	*site
	process *testkit.Process
	in      net.Conn
	sent    int
}

func startMarking(s *site) *marking {
	return &marking{site: s, process: s.startAndAwait(), in: s.dialInput()}
}

// mark returns what an event gets now.
func (m *marking) mark() (mark string) {
	m.sent++
	message := fmt.Sprintf("event-%d-", m.sent)
	_, err := fmt.Fprintln(m.in, message)
	testkit.Must(m.t, err)
	testkit.Eventually(m.t, message, func() (whole bool) {
		_, rest, _ := strings.Cut(m.textOf("out.txt"), message+" ")
		mark, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return mark
}

func (m *marking) awaitMark(mark string) {
	m.t.Helper()
	testkit.Eventually(m.t, "the mark "+mark, func() bool { time.Sleep(50 * time.Millisecond); return m.mark() == mark })
}

func (m *marking) wantMark(mark string) {
	m.t.Helper()
	if got := m.mark(); got != mark {
		m.t.Errorf("the mark is %q, want %q", got, mark)
	}
}

func TestEveryWayOfSavingReloads(t *testing.T) {
	t.Parallel()
	m := startMarking(listeningSite(t, markedWith("first")))
	m.wantMark("first")

	testkit.WriteFile(t, m.file, markedWith("place"))
	m.awaitMark("place")

	testkit.Must(t, os.Rename(m.file, m.file+"~"))
	testkit.WriteFile(t, m.file, markedWith("aside"))
	m.awaitMark("aside")

	info, err := os.Stat(m.file) // the same size and time, as rsync may leave
	testkit.Must(t, err)
	testkit.WriteFile(t, m.file, markedWith("twin!"))
	testkit.Must(t, os.Chtimes(m.file, info.ModTime(), info.ModTime()))
	m.awaitMark("twin!")

	testkit.Must(t, os.Rename(testkit.WriteFile(t, m.path("new"), markedWith("renamed")), m.file))
	m.awaitMark("renamed")

	link := func(target, name string) {
		testkit.Must(t, os.Symlink(target, m.path("link")))
		testkit.Must(t, os.Rename(m.path("link"), m.path(name)))
	}
	for i, dir := range []string{"..one", "..two"} { // as Kubernetes updates a ConfigMap
		testkit.WriteFile(t, m.path(dir, "site.toml"), markedWith(dir))
		link(dir, "..data")
		if i == 0 {
			link("..data/site.toml", "site.toml")
		}
		m.awaitMark(dir)
	}
	time.Sleep(severalPolls)
	if reloads := m.scrape().sum(`skidway_reloads_total{result="applied"}`); reloads != 6 {
		t.Errorf("6 saves gave %d reloads", reloads)
	}
}

func TestHalfWrittenFileIsNotApplied(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells when a file is closed")
	}
	m := startMarking(listeningSite(t, markedWith("whole")))
	for i, mark := range []string{"truncated", "created"} {
		before := m.mark()
		if mark == "created" {
			testkit.Must(t, os.Rename(m.file, m.file+"~"))
		}
		file, err := os.Create(m.file)
		testkit.Must(t, err)
		_, err = file.WriteString(markedTopology) // valid, but without the rule
		testkit.Must(t, err)
		awaitLogCount(t, m.process, "waits for a program to finish writing", i+1)
		m.wantMark(before)
		_, err = file.WriteString(strings.TrimPrefix(markedWith(mark), markedTopology))
		testkit.Must(t, err)
		testkit.Must(t, file.Close())
		m.awaitMark(mark)
	}
	wantNone(t, m.textOf("out.txt"), " -\n")
}

func TestRejectedFileIsLoggedOnceAndWhatItNamesIsWatched(t *testing.T) {
	t.Parallel()
	m := startMarking(listeningSite(t, markedWith("first")))
	testkit.WriteFile(t, m.file, "wach = true\n"+strings.Replace(markedWith("second"), "in =>", "inn =>", 1))
	awaitLog(t, m.process, "reload rejected")
	m.process.Signal(syscall.SIGHUP)
	awaitLog(t, m.process, "the same problems as before")
	time.Sleep(severalPolls)
	for text, want := range map[string]int{"site.toml:1: unknown key `wach`": 1, "site.toml:3: there is no input `inn`": 1, "reload rejected": 2} {
		if got := strings.Count(m.process.Stderr.String(), text); got != want {
			t.Errorf("%q is logged %d times, want %d", text, got, want)
		}
	}
	m.wantMark("first")
	if m.scrape().sum("skidway_last_reload_successful") != 0 {
		t.Error("the metrics do not show the rejection")
	}
	m.call("", "top", "site.toml", "--interval", "100ms").want(t, 0, "STALE", "unknown key `wach`")

	// Each file names the next, which is not there yet.
	for _, step := range []struct{ path, content, missing string }{
		{m.file, markedTopology + `rules_file = "later/rules.json"`, "rules.json"},
		{m.path("later", "rules.json"), `{"type": "add", "fields": {"mark": "${file:mark.txt}"}}`, "mark.txt"},
	} {
		testkit.WriteFile(t, step.path, step.content)
		awaitLog(t, m.process, step.missing+": no such file")
	}
	for _, mark := range []string{"named", "renewed"} {
		testkit.WriteFile(t, m.path("later", "mark.txt"), mark)
		m.awaitMark(mark)
	}
	if m.scrape().sum("skidway_last_reload_successful") != 1 {
		t.Error("the metrics still show the rejection")
	}
}

func TestWithoutWatchOnlyTheSignalReloads(t *testing.T) {
	t.Parallel()
	m := startMarking(listeningSite(t, "watch = false\n"+markedWith("first")))
	testkit.WriteFile(t, m.file, markedWith("second"))
	time.Sleep(severalPolls)
	m.wantMark("first")
	m.process.Signal(syscall.SIGHUP)
	m.awaitMark("second")
	testkit.WriteFile(t, m.file, markedWith("third")) // and now it watches
	m.awaitMark("third")
}

func TestHangupDoesNotKillAStartingNode(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, "")
	testkit.Must(t, os.Remove(s.file))
	testkit.Must(t, syscall.Mkfifo(s.file, 0o600))
	node := s.start()
	var pipe *os.File
	testkit.Eventually(t, "the node to open its file", func() bool {
		pipe, _ = os.OpenFile(s.file, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	node.Signal(syscall.SIGHUP)
	testkit.Must(t, os.Rename(testkit.WriteFile(t, s.path("new"), "watch = false\n"+markedWith("second")), s.file))
	_, err := pipe.WriteString("watch = false\n" + markedWith("first"))
	testkit.Must(t, err)
	testkit.Must(t, pipe.Close())
	awaitLog(t, node, "reloaded")
	(&marking{site: s, in: s.dialInput()}).wantMark("second")
}

func TestMetricsAddressFollowsReloads(t *testing.T) {
	t.Parallel()
	m := startMarking(listeningSite(t, markedWith("first"), "OTHER"))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer taken.Close()
	save := func(replacements ...string) {
		testkit.WriteFile(t, m.file, strings.NewReplacer(replacements...).Replace(markedWith("second")))
	}
	wantServing := func(at string) {
		t.Helper()
		for _, variable := range []string{"METRICS", "OTHER"} {
			if status, _ := askHTTP(http.MethodGet, m.variable(variable), "/readyz"); (status == http.StatusOK) != (variable == at) {
				t.Errorf("%s gives %d, while %q should serve", variable, status, at)
			}
		}
	}
	save("${METRICS}", taken.Addr().String())
	awaitLogCount(t, m.process, "reload rejected", 1)
	wantServing("METRICS")
	m.wantMark("first")
	m.call("", "run", "site.toml", "--data-dir", "other").want(t, 1, "metrics: cannot listen")

	save("${METRICS}", "${OTHER}", `address = "${IN}"`, `address = ["${IN}", "`+taken.Addr().String()+`"]`)
	awaitLogCount(t, m.process, "reload rejected", 2)
	wantServing("METRICS")

	save("${METRICS}", "${OTHER}")
	awaitLogCount(t, m.process, "reloaded", 1)
	wantServing("OTHER")

	save(`metrics = "${METRICS}"`, "")
	awaitLogCount(t, m.process, "reloaded", 2)
	wantServing("")
}

func TestHundredReloadsUnderLoadLoseRepeatAndLeakNothing(t *testing.T) {
	t.Parallel()
	topology := func(round int) string {
		spare := ""
		if round%4 == 1 {
			spare = `routes.spare.path = "extra, in => copy"
inputs.extra = { type = "tcp", address = "${EXTRA}" }
outputs.copy = { type = "file", path = "copy.jsonl" }`
		}
		return fmt.Sprintf(`watch = false
metrics = "${METRICS}"
routes.main.path = "in => mark => out"
inputs.in = { type = "tcp", address = "${IN}" }
pipelines.mark.rules = [{ type = "add", fields.round = %d }]
outputs.out = { type = "file", path = "archive/%d.jsonl", id_field = "id" }
%s`, round, round/2%2, spare)
	}
	s := listeningSite(t, topology(0), "EXTRA")
	node, in, arrived := s.startAndAwait(), s.dialInput(), s.newArchive()
	var sent atomic.Int64
	send := func() {
		var lines []byte
		for range 50 {
			lines = append(append(lines, numberedLine(int(sent.Add(1))-1)...), '\n')
		}
		if _, err := in.Write(lines); err != nil {
			t.Errorf("the connection broke: %v", err)
		}
	}
	send()
	arrived.await(int(sent.Load()))
	goroutines, descriptors := s.scrape().sum("go_goroutines"), s.scrape().sum("process_open_fds")

	var load sync.WaitGroup
	var done atomic.Bool
	defer load.Wait()
	defer done.Store(true)
	load.Go(func() {
		for ; !done.Load() && !t.Failed(); time.Sleep(2 * time.Millisecond) {
			send()
		}
	})
	for round := 1; round <= 100; round++ {
		testkit.WriteFile(t, s.file, topology(round))
		node.Signal(syscall.SIGHUP)
		awaitLogCount(t, node, "reloaded", round)
		arrived.await(int(sent.Load()) + 1)
	}
	done.Store(true)
	load.Wait()
	arrived.await(int(sent.Load()))
	// A few more may be the scrape's own, or a journal's that has begun a new file.
	const slack = 5
	testkit.Eventually(t, fmt.Sprintf("%d goroutines and %d descriptors again", goroutines, descriptors), func() bool {
		now := s.scrape()
		return now.sum("go_goroutines") <= goroutines+slack && now.sum("process_open_fds") <= descriptors+slack
	})
	t.Logf("%d events; goroutines %d, then %d", sent.Load(), goroutines, s.scrape().sum("go_goroutines"))
	if code := node.Stop(t); code != 0 || arrived.count() != int(sent.Load()) || arrived.repeats+arrived.torn > 0 {
		t.Errorf("exit %d; of %d events %d arrived, %d twice and %d torn", code, sent.Load(), arrived.count(), arrived.repeats, arrived.torn)
	}
}
