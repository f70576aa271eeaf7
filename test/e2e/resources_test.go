package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// startLimited runs the topology with a limit on open files.
func (s *site) startLimited(descriptors int) *testkit.Process {
	if runtime.GOOS != "linux" {
		s.t.Skip("what a process holds is read from /proc")
	}
	cmd := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$0" run site.toml`, descriptors), skidway)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return testkit.StartCmd(s.t, cmd)
}

func (s *site) linesIn(name string) int {
	text, _ := os.ReadFile(s.path(name))
	return strings.Count(string(text), "\n")
}

func openDescriptors(p *testkit.Process) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Cmd.Process.Pid))
	return len(entries)
}

// randomLines returns log lines that compress to no less than half.
func randomLines(rng *rand.Rand, count int) string {
	var lines strings.Builder
	for range count {
		fmt.Fprintf(&lines, "GET /orders/%x%x?session=%x%x user=%x%x\n", rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64())
	}
	return lines.String()
}

func post(t *testing.T, address, body string) {
	t.Helper()
	for status := 0; status != http.StatusOK; {
		response, err := http.Post("http://"+address, "text/plain", strings.NewReader(body))
		testkit.Must(t, err)
		response.Body.Close()
		status = response.StatusCode
		if status != http.StatusOK && status != http.StatusServiceUnavailable {
			t.Fatalf("status %d", status)
		}
	}
}

// manyOutputs returns outputs of several types that all send to one address.
func manyOutputs(count int, address string) (tables string, names []string) {
	kinds := [][2]string{{"tcp", "tcp"}, {"http", "http"}, {"syslog", "tcp"}, {"lumberjack", "tcp"}, {"opensearch", "http"}}
	for i := range count {
		kind := kinds[i%len(kinds)]
		names = append(names, fmt.Sprint("o", i))
		tables += fmt.Sprintf("outputs.%s = { type = %q, address = '%s://%s' }\n", names[i], kind[0], kind[1], address)
	}
	return tables, names
}

// Each journal gets more than a segment, so that all write tables at one moment.
func TestTwoHundredOutputsThatAreDownStayWithin200MiB(t *testing.T) {
	const outputs, posts, linesInPost = 200, 24, 2000
	for _, routes := range []int{1, outputs} {
		t.Run(fmt.Sprint(routes, " routes"), func(t *testing.T) {
			in := testkit.FreeAddress(t)
			topology, names := manyOutputs(outputs, testkit.FreeAddress(t))
			topology += fmt.Sprintf("inputs.in = { type = 'http', address = 'http://%s' }\n", in)
			for i := range routes {
				own := names[i*outputs/routes : (i+1)*outputs/routes]
				topology += fmt.Sprintf("routes.r%d.path = 'in => %s'\n", i, strings.Join(own, ", "))
			}
			s := newSite(t, topology)
			node := s.startLimited(4096)
			awaitRunning(t, node)
			rng := rand.New(rand.NewPCG(1, 2))
			for range posts {
				post(t, in, randomLines(rng, linesInPost))
			}
			status := s.call("", "journal", "status", "site.toml").want(t, 0).stdout
			if got := strings.Count(status, " 48,000 "); got != outputs {
				t.Errorf("%d outputs have the whole backlog:\n%.1000s", got, status)
			}
			if segments := s.segmentsOf(names[outputs-1]); segments == 0 {
				t.Error("the backlog is too small to have filled a segment")
			}
			wantPeak(t, node, 200)
			open := openDescriptors(node)
			t.Logf("%d descriptors", open)
			if open > 4*outputs {
				t.Errorf("want at most %d", 4*outputs)
			}
		})
	}
}

func TestTwoHundredOutputsThatGetNoAnswerStayWithin200MiB(t *testing.T) {
	const outputs = 200
	var asked sync.Map
	var waiting atomic.Int64
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, again := asked.LoadOrStore(r.URL.Path, true); !again {
			waiting.Add(1)
		}
		<-t.Context().Done()
	}))
	t.Cleanup(silent.Close)
	in := testkit.FreeAddress(t)
	topology := fmt.Sprintf("inputs.in = { type = 'http', address = %q }\n", in)
	var names []string
	for i := range outputs {
		names = append(names, fmt.Sprint("o", i))
		topology += fmt.Sprintf("outputs.o%d = { type = %q, address = '%s/%[1]d' }\n", i, []string{"http", "opensearch"}[i%2], silent.URL)
	}
	node := newSite(t, topology+"routes.r.path = 'in => "+strings.Join(names, ", ")+"'").startLimited(4096)
	awaitRunning(t, node)
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2 {
		post(t, in, randomLines(rng, 5000))
	}
	testkit.Eventually(t, "every output to send", func() bool { return waiting.Load() == outputs })
	wantPeak(t, node, 200)
}

func (s *site) segmentsOf(output string) (count int) {
	entries, _ := os.ReadDir(s.path("site.data", "stream_output", output))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".sst") {
			count++
		}
	}
	return count
}

func TestMoreClientsThanDescriptorsWaitTheirTurn(t *testing.T) {
	const clients, linesEach = 400, 100
	stream, web := testkit.FreeAddress(t), testkit.FreeAddress(t)
	s := newSite(t, fmt.Sprintf(`
inputs.stream = { type = "tcp", address = %q }
inputs.web = { type = "http", address = %q }
outputs.out = { type = "file", path = "out.log" }
routes.r.path = "stream, web => out"`, stream, web))
	node := s.startLimited(200)
	awaitRunning(t, node)
	var crowd []net.Conn
	for range clients {
		c, err := net.Dial("tcp", stream)
		testkit.Must(t, err)
		defer c.Close()
		crowd = append(crowd, c)
	}
	awaitLog(t, node, "the limit of 200 open files is reached")

	// The journal, the output, another listener and the control socket all still work.
	post(t, web, "beside the crowd\n")
	testkit.Eventually(t, "the other input's event", func() bool { return s.linesIn("out.log") == 1 })
	s.call("", "journal", "search", "site.toml").want(t, 0, "found 0 events")

	rng := rand.New(rand.NewPCG(1, 2))
	for _, c := range crowd {
		_, err := io.WriteString(c, randomLines(rng, linesEach))
		testkit.Must(t, err)
		c.Close()
	}
	testkit.Eventually(t, "every client's events", func() bool { return s.linesIn("out.log") == 1+clients*linesEach })
	if log := node.Stderr.String(); strings.Count(log, "WARN") != 1 {
		t.Errorf("the shortage should be the one warning:\n%s", log)
	}
}

func TestTopologyThatCannotFitTheDescriptorLimitIsRefused(t *testing.T) {
	t.Parallel()
	down := testkit.FreeAddress(t)
	topology := func(outputs int) string {
		tables, names := manyOutputs(outputs, down)
		return tables + "inputs.in = { type = 'file', paths = 'in.log' }\nroutes.r.path = 'in => " + strings.Join(names, ", ") + "'\n"
	}
	s := newSite(t, topology(30))
	refused := s.startLimited(128)
	outcome{refused.Wait(t), "", refused.Stderr.String()}.want(t, 1, "the limit on open files is 128", "ulimit -n")

	testkit.WriteFile(t, s.file, topology(2))
	node := s.startLimited(128)
	awaitRunning(t, node)
	testkit.WriteFile(t, s.file, topology(30))
	awaitLog(t, node, "the limit on open files is 128")
	if status := s.call("", "journal", "status", "site.toml").want(t, 0, "o1").stdout; strings.Contains(status, "o2") {
		t.Errorf("part of the reload was applied:\n%s", status)
	}
}

func TestEventsAcknowledgedAfterTheDataDirectoryIsDeletedAreDelivered(t *testing.T) {
	in := testkit.FreeAddress(t)
	topology := fmt.Sprintf("inputs.in = { type = 'http', address = %q }\nroutes.r.path = 'in => out'\n", in)
	s := newSite(t, topology+fmt.Sprintf("outputs.out = { type = 'tcp', address = %q }", testkit.FreeAddress(t)))
	node := s.start()
	awaitRunning(t, node)
	post(t, in, "before\n")
	testkit.Must(t, os.RemoveAll(s.path("site.data")))
	post(t, in, "after\n")
	node.Kill()

	testkit.WriteFile(t, s.file, topology+"outputs.out = { type = 'file', path = 'out.log' }")
	s.start()
	testkit.Eventually(t, "both events", func() bool { return s.linesIn("out.log") == 2 })
}

func TestAbstractSocketsWorkWithLibzmq(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has abstract sockets")
	}
	python := needPython(t)
	in, out := fmt.Sprint("ipc://@skidway-test-in-", os.Getpid()), fmt.Sprint("ipc://@skidway-test-out-", os.Getpid())
	s := newSite(t, fmt.Sprintf(`
inputs.in = { type = "zeromq", address = %q, mode = "server" }
outputs.out = { type = "zeromq", address = %q, mode = "client" }
routes.r.path = "in => out"`, in, out))
	awaitRunning(t, s.start())
	peer := testkit.Start(t, python, "-c", `
import sys, zmq
context = zmq.Context()
push, pull = context.socket(zmq.PUSH), context.socket(zmq.PULL)
push.connect(sys.argv[1]); pull.bind(sys.argv[2])
push.send(b"there and back")
print(pull.recv().decode())`, in, out)
	outcome{peer.Wait(t), peer.Stdout.String(), peer.Stderr.String()}.want(t, 0, "there and back")
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "@") {
			t.Errorf("a file %s was made", entry.Name())
		}
	}
}
