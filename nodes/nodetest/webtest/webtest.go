// Package webtest has what the tests of HTTP inputs and outputs share.
package webtest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: testkit.Patience}}

// An Answer is a server's reply.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Try posts once. header holds names and values in turn.
func Try(url, body string, header ...string) (Answer, error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Expect", "100-continue")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(text)}, err
}

// Want posts once, and fails the test unless the reply has this status.
func Want(t testing.TB, status int, url, body string, header ...string) Answer {
	t.Helper()
	a, err := Try(url, body, header...)
	if err != nil || a.Status != status {
		t.Fatalf("got %d %q, %v; want %d", a.Status, a.Body, err, status)
	}
	return a
}

// Post posts until the answer is no 503, and fails unless it is then 200.
func Post(url, body string, header ...string) error {
	for {
		switch a, err := Try(url, body, header...); {
		case err != nil || a.Status == http.StatusOK:
			return err
		case a.Status != http.StatusServiceUnavailable:
			return fmt.Errorf("got %d %q", a.Status, a.Body)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Gzip compresses text.
func Gzip(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

// Serve starts a server that gives handle each whole request's body,
// decompressed. It returns the host and port.
func Serve(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, body []byte)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from io.Reader = r.Body
		var err error
		if r.Header.Get("Content-Encoding") == "gzip" {
			from, err = gzip.NewReader(from)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
		}
		body, err := io.ReadAll(from)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		handle(w, r, body)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Receiver runs a node whose input `in` has these keys, and whose output `out`
// captures.
func Receiver(t testing.TB, keys string, extras ...any) *nodetest.Node {
	return nodetest.Start(t, "outputs.out.type = 'capture'\nroutes.main.path = 'in => out'\n[inputs.in]\n"+keys, extras...)
}

// Sender runs a node whose input `in` is fed, and whose output `out` has these keys.
func Sender(t testing.TB, keys string, extras ...any) *nodetest.Node {
	return nodetest.Start(t, "inputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\nretry_interval = '50ms'\n"+keys, extras...)
}

// AwaitTrouble waits until the output `out` reports a fault with this text.
func AwaitTrouble(t testing.TB, n *nodetest.Node, text string) {
	t.Helper()
	testkit.Eventually(t, "a fault with "+text, func() bool { return strings.Contains(fmt.Sprint(n.Output("out").Troubles), text) })
}

// Topology returns the text of a ready topology.
func Topology(t testing.TB, name string) string {
	text, err := os.ReadFile(testkit.Root("topologies", name+".toml"))
	testkit.Must(t, err)
	return string(text)
}

// Discard starts a server that throws requests away, and returns its URL.
func Discard(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	t.Cleanup(server.Close)
	return server.URL
}

// Benchmark feeds access-log events through a Sender's journal and output. The
// CPU time that it reports is the whole process's, the destination's included.
func Benchmark(b *testing.B, n *nodetest.Node) {
	var objects []string
	for i := range 1000 {
		objects = append(objects, fmt.Sprintf(`{"message":"10.1.%d.%d - - \"GET /api/items/%x?page=%d HTTP/1.1\" 200 %d \"-\" \"Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0\"",`+
			`"@timestamp":"2026-03-04T09:10:11.%06dZ","@source":"file://web1/var/log/nginx/access.log","status":200,"host":"web1"}`, i%200, i*7%250, i*2654435761, i%40, i*31, i*997))
	}
	batch, intake := testkit.Batch(b, objects...), n.Intake("in")
	before := cpuSeconds(b)
	b.ResetTimer()
	for range b.N {
		testkit.Must(b, intake.Submit(b.Context(), batch.Clone(), nil))
	}
	n.Feed("in", objects[0])
	n.AwaitDrained("out")
	b.ReportMetric(float64(b.N*len(objects))/(cpuSeconds(b)-before), "events/cpu-s")
}

func cpuSeconds(t testing.TB) float64 {
	var usage syscall.Rusage
	testkit.Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
