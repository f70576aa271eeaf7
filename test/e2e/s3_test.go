package e2e

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skidway/skidway/component/testkit"
)

var archivedEvents = flag.Int("archive", 12000, "how many events are archived in S3 through kills; from 1000000, objects have 64 MiB")

func TestS3(t *testing.T) {
	t.Parallel()
	server := startSeaweed(t)
	t.Run("awkward names and late events", func(t *testing.T) { awkwardNamesAndLateEventsAreRestored(t, server) })
	t.Run("refusals", func(t *testing.T) { refusalsNameTheirRemedy(t, server) })
	t.Run("kills and restores", func(t *testing.T) { eachEventIsArchivedOnceThroughKills(t, server) })
}

func awkwardNamesAndLateEventsAreRestored(t *testing.T, server *seaweed) {
	s := newSite(t, `inputs.in = { type = "stdin", parser = "json" }
		routes.main.path = "in => archive"
		routes.back.path = "in => none => out"
		pipelines.none.rules = [{ type = "filter", condition = "message:*" }]
		outputs.out = { type = "stdout", id_field = "id" }
		[outputs.archive]
		prefix = "odd names/app={app}/"
		compression = "zstd"
		`+s3Keys(server.s3))
	var lines strings.Builder
	apps := []string{"a+b c", "../..", "grüße?#%20&", "x/y", "\n", "", strings.Repeat("é", 600)}
	for _, app := range apps {
		fmt.Fprintf(&lines, `{"@timestamp":"2026-03-04T09:00:00Z","app":%q,"message":"on time"}`+"\n", app)
	}
	lines.WriteString(`{"@timestamp":"2026-03-02T00:30:00+01:00","app":"x/y","message":"late"}` + "\n")
	s.call(lines.String(), "run", "site.toml").want(t, 0)
	if got := server.query(t, "odd names", "count(*), count(DISTINCT skidway_id), count(DISTINCT filename)"); got != "8,8,7" {
		t.Errorf("events, ids and objects: %s", got)
	}
	s.call("", "restore", "site.toml", "archive", "--dry-run").want(t, 0, "reading 7 of 7 files", "would restore 8 events")
	s.call("", "restore", "site.toml", "archive", "--to", "out", "--since", "2026-03-01T00:00:00Z", "--until", "2026-03-02T00:00:00Z").
		want(t, 0, "reading 1 of 7 files", "restored 1 event\n", "when the node starts")
	s.call("", "run", "site.toml").want(t, 0, `"message":"late"`, `"id":"`+server.query(t, "odd names", "max(skidway_id) FILTER (message = 'late')"))
}

func refusalsNameTheirRemedy(t *testing.T, server *seaweed) {
	for remedy, change := range map[string][2]string{
		"403 SignatureDoesNotMatch; check the credentials": {s3Secret, "another-secret"},
		"403 AccessDenied": {"'logs'", "'absent'"}, // the key may not create a bucket
	} {
		s := newSite(t, "inputs.in.type = 'stdin'\nroutes.main.path = 'in => archive'\n[outputs.archive]\nprefix = '{message}/'\n"+strings.Replace(s3Keys(server.s3), change[0], change[1], 1))
		cmd := s.command("run", "site.toml")
		cmd.Stdin = strings.NewReader("private-text\n")
		node := testkit.StartCmd(t, cmd)
		awaitLog(t, node, remedy)
		node.Kill()
		if log := node.Stderr.String(); strings.Contains(log, "private-text") || strings.Contains(log, "-secret") {
			t.Errorf("the log says too much:\n%s", log)
		}
		s.call("", "journal", "search", "site.toml", "archive").want(t, 0, "private-text")
	}
}

// A putTrap stands before a server, and can hold one PUT so that its sender is killed then.
type putTrap struct {
	armed  atomic.Pointer[bool] // whether the object is stored first
	sprung chan struct{}
}

func (p *putTrap) serve(t *testing.T, server string) (address string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		storeFirst := p.armed.Swap(nil)
		if storeFirst == nil {
			proxy.ServeHTTP(w, r)
			return
		}
		if *storeFirst {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		p.sprung <- struct{}{}
		_, _ = io.Copy(io.Discard, r.Body) // only then is the sender's going noticed
		<-r.Context().Done()
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return front.Listener.Addr().String()
}

// peakResident returns the most memory that a running process has had, in MiB.
func peakResident(p *testkit.Process) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(rest, &kib) // other systems do not say
	return kib >> 10
}

// A file gives some lines again after a kill. Those are journaled twice, with one id, so
// the count that `retain` keeps tells how many lines the archive must have.
func eachEventIsArchivedOnceThroughKills(t *testing.T, server *seaweed) {
	const kills = 12
	total, objectSize := *archivedEvents, "512KiB"
	if total >= 1e6 {
		objectSize = "64MiB"
	}
	trap := &putTrap{sprung: make(chan struct{}, 1)}
	archive := "[outputs.archive]\nprefix = 'kills/{@timestamp:%Y-%m-%d}/'\nobject_age = '1h'\njournal.retain = '1h'\nobject_size = '" + objectSize + "'\n" + s3Keys(trap.serve(t, server.s3))
	s := newSite(t, "drain_timeout = '60s'\ninputs.in = { type = 'file', paths = 'app.log', parser = 'json' }\nroutes.main.path = 'in => archive'\n"+archive)
	log, err := os.Create(s.path("app.log"))
	testkit.Must(t, err)
	defer log.Close()

	r, written, peak := rand.New(rand.NewPCG(5, 6)), 0, 0
	node := newMember(func() *testkit.Process { return s.start() })
	for kill := range kills {
		// Of four kills, one comes as an object is sent, and one once it is stored but not answered.
		trapped := kill%2 == 1
		if trapped {
			trap.armed.Store(new(kill%4 == 3))
		}
		text := bufio.NewWriter(log)
		for ; written < total*(kill+1)/kills; written++ {
			fmt.Fprintf(text, `{"@timestamp":"2026-03-04T09:%02d:11Z","n":%d,"session":"%016x","message":"%s"}`+"\n", written%60, written, r.Uint64(), strings.Repeat("a request was served ", 32))
		}
		testkit.Must(t, text.Flush())
		awaitRunning(t, node.Process)
		if trapped {
			testkit.Eventually(t, "an object", func() bool { return len(trap.sprung) > 0 })
			<-trap.sprung
		} else {
			time.Sleep(time.Duration(r.IntN(total/2000+20)) * time.Millisecond)
		}
		peak = max(peak, peakResident(node.Process))
		node.Kill()
		node.Process = node.start()
	}
	awaitRunning(t, node.Process)
	testkit.Eventually(t, "the last line to be journaled", func() bool {
		time.Sleep(100 * time.Millisecond)
		return s.call("", "journal", "search", "site.toml", "archive", fmt.Sprint("n:", total-1)).stdout != ""
	})
	node.Signal(syscall.SIGTERM)
	for ; !node.HasExited(); time.Sleep(5 * time.Millisecond) {
		peak = max(peak, peakResident(node.Process))
	}
	var journaled struct{ Events int }
	testkit.Must(t, json.Unmarshal([]byte(s.call("", "journal", "search", "site.toml", "archive", "--dry-run", "--json").want(t, 0).stdout), &journaled))
	got := server.query(t, "kills", "count(*), count(DISTINCT skidway_id), count(DISTINCT n), count(DISTINCT filename)")
	t.Logf("%d events, journaled as %d, through %d kills; lines, ids, events and objects in S3: %s; the node's peak was %d MiB", total, journaled.Events, kills, got, peak)
	if !strings.HasPrefix(got, fmt.Sprintf("%d,%d,%[2]d,", journaled.Events, total)) {
		t.Error("S3 should have each journaled event once, and one id for each event")
	}
	if peak >= 100 {
		t.Error("the node should stay under 100 MiB")
	}
	restoringTwiceStoresOneCopy(t, archive, total, journaled.Events)
}

func restoringTwiceStoresOneCopy(t *testing.T, archive string, total, archived int) {
	search := startOpenSearch(t)
	s := newSite(t, fmt.Sprintf(`inputs.in = { type = "file", paths = "none.log" }
		routes.main.path = "in => search"
		outputs.search = { type = "opensearch", address = %q, index = "restored", batch_size = 800 }
		`, search.url)+archive)
	node := s.start()
	awaitRunning(t, node)
	for round := 1; round <= 2; round++ {
		restore := testkit.StartCmd(t, s.command("restore", "site.toml", "archive", "--to", "search", "--since", "2026-03-04T00:00:00Z", "--until", "2026-03-05T00:00:00Z"))
		// However many events there are, the wait fails only if they stop coming.
		for have := s.delivered(); have < round*archived; {
			before := have
			testkit.Eventually(t, fmt.Sprintf("more than %d events to be delivered", before), func() bool {
				time.Sleep(200 * time.Millisecond)
				have = s.delivered()
				return have > before
			})
		}
		outcome{restore.Wait(t), "", restore.Stderr.String()}.want(t, 0, "restored "+humanize.Comma(int64(archived))+" events")
		documents := search.count("restored")
		t.Logf("after restore %d, OpenSearch has %d documents", round, documents)
		if documents != total {
			t.Errorf("it should have %d", total)
		}
	}
}

// delivered returns how many events the running node's only output has delivered.
func (s *site) delivered() int {
	_, rest, _ := strings.Cut(s.call("", "journal", "status", "site.toml", "--json").want(s.t, 0).stdout, `"delivered":`)
	var count int
	_, err := fmt.Sscan(rest, &count)
	testkit.Must(s.t, err)
	return count
}
