package http_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/http"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

func listen(t *testing.T, keys string) (n *nodetest.Node, url string) {
	url = "http://" + testkit.FreeAddress(t)
	return webtest.Receiver(t, fmt.Sprintf("type = 'http'\naddress = %q\n%s", url, keys), http.Input), url
}

var added = regexp.MustCompile(`,?"@timestamp":"[^"]+","@source":"http://127\.0\.0\.1:\d+"`)

// taken returns all that the node has taken, without the fields that it adds.
func taken(n *nodetest.Node) (events []string) {
	n.AwaitDrained("out")
	for _, payload := range n.Capture("out").Payloads() {
		events = append(events, added.ReplaceAllString(payload, ""))
	}
	return events
}

func wantTaken(t *testing.T, n *nodetest.Node, want ...string) {
	t.Helper()
	if got := taken(n); !slices.Equal(got, want) {
		t.Errorf("got  %.500q\nwant %.500q", got, want)
	}
}

// halfSend starts a request that announces size bytes, and sends only body.
func halfSend(t *testing.T, url string, size int, body string) net.Conn {
	c, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	_, _ = fmt.Fprintf(c, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", size, body) // the server may hang up
	return c
}

func wantStatus(t *testing.T, c net.Conn, status string) {
	t.Helper()
	if line, err := bufio.NewReader(c).ReadString('\n'); !strings.HasPrefix(line, "HTTP/1.1 "+status) {
		t.Errorf("got %q, %v; want %s", line, err, status)
	}
}

func TestInputContract(t *testing.T) {
	t.Parallel()
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		url := "http://" + testkit.FreeAddress(t)
		return nodetest.Source{
			Input: fmt.Sprintf("type = 'http'\nparser = 'text'\naddress = %q", url), Acknowledged: true,
			Send:    func(messages []string) error { return webtest.Post(url, strings.Join(messages, "\n")) },
			Garbage: func() { webtest.Want(t, 400, url, "\x00\x01", "Content-Encoding", "gzip") },
		}
	}, http.Input)
}

func TestEveryShapeOfBody(t *testing.T) {
	n, url := listen(t, "")
	one, two := `{"a":1}`, `{"b":{"c":"]}\""}}`
	failed := func(text string) string { return fmt.Sprintf(`{"message":%q,"tags":["_parse_failure"]}`, text) }
	var all []string
	for body, want := range map[string][]string{
		"": nil, "[ ]": nil, one: {one}, one + two: {one, two},
		"\uFEFF" + one + "\r\n\r\n" + two:                                    {one, two},
		"[" + one + "," + two + "]\n":                                        {one, two},
		"[\r\n  {\r\n \"a\": 1\r\n },\r\n " + two + "\r\n]\r\n[" + one + "]": {one, two, one},
		"{\"b\": {\n \"c\": \"]}\\\"\"}\n}\n{\n  \"a\": 1\n}":                {two, one},
		one + "\n{\"cut\n" + two:                                             {one, failed(`{"cut`), two},
		"{\"cut\n" + one:                                                     {failed(`{"cut`), one},
		`[{"a":},"two\nlines",` + one + "]":                                  {failed(`{"a":}`), failed("two\nlines"), one},
		"[INFO]\n[12] started":                                               {failed("[INFO]"), failed("[12] started")},
		`{"order":1234567890123456789,"span":18446744073709551615,"x":1.50}`: {`{"order":1234567890123456789,"span":18446744073709551615,"x":1.50}`},
	} {
		webtest.Want(t, 200, url, body)
		webtest.Want(t, 200, url, webtest.Gzip(body), "Content-Encoding", "gzip")
		all = append(append(all, want...), want...)
	}
	wantTaken(t, n, all...)
}

func TestCurlWithTLSAndToken(t *testing.T) {
	testkit.Need(t, "curl", "curl", "--version")
	certs, url := testkit.NewCerts(t), "https://"+testkit.FreeAddress(t)
	n := webtest.Receiver(t, fmt.Sprintf("type = 'http'\naddress = '%s/logs'\ntoken = 'sesame'\nparser = ['json', 'text']\nmax_body_size = '1MiB'\n%s", url, certs.TOML()), http.Input)
	file := func(content string) string {
		return "@" + testkit.WriteFile(t, filepath.Join(t.TempDir(), "body"), content)
	}
	bearer, long := "Authorization: Bearer sesame", strings.Repeat("x", 2<<20)
	for _, c := range [][]string{
		{"200", "/logs", "-H", bearer, "-d", `{"n":1}`},
		{"200", "/logs", "-u", "any:sesame", "--data-binary", file(webtest.Gzip("a\nb\n")), "-H", "Content-Encoding: gzip"},
		{"401", "/logs", "-d", "no"},
		{"401", "/logs", "-H", bearer + "x", "-d", "no"},
		{"404", "/other", "-H", bearer, "-d", "no"},
		{"405", "/logs", "-H", bearer},
		{"413", "/logs", "-H", bearer, "--data-binary", file(long)},
		{"413", "/logs", "-H", bearer, "--data-binary", file(long[:1<<20+1]), "-H", "Transfer-Encoding: chunked"},
		{"413", "/logs", "-H", bearer, "--data-binary", file(webtest.Gzip("a\n" + long)), "-H", "Content-Encoding: gzip"},
		{"400", "/logs", "-H", bearer, "--data-binary", file(webtest.Gzip("a\nb\n")[:20]), "-H", "Content-Encoding: gzip"},
		{"415", "/logs", "-H", bearer, "-d", "no", "-H", "Content-Encoding: br"},
		{"415", "/logs", "-H", bearer, "--data-binary", file(webtest.Gzip("a"))},
	} {
		common := []string{"-qs", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "--cacert", certs.CA, "--cert", certs.Cert, "--key", certs.Key, url + c[1]}
		if got, err := exec.Command("curl", append(common, c[2:]...)...).Output(); string(got) != c[0] {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
	wantTaken(t, n, `{"n":1}`, `{"message":"a"}`, `{"message":"b"}`)
	if strings.Contains(n.Log.String(), "sesame") {
		t.Error("the log has the token")
	}
}

func TestAnEmptyTokenIsAnError(t *testing.T) {
	n := nodetest.New(t, "outputs.out.type = 'capture'\nroutes.main.path = 'in => out'\ninputs.in = { type = 'http', address = '"+testkit.FreeAddress(t)+"', token = '' }", http.Input)
	if err := n.Start(); err == nil || !strings.Contains(err.Error(), "is empty") {
		t.Error(err)
	}
}

func TestNothingIsTakenOfARequestThatFails(t *testing.T) {
	t.Parallel()
	n, url := listen(t, "")
	webtest.Want(t, 413, url, webtest.Gzip(strings.Repeat("a\n", 6<<20)), "Content-Encoding", "gzip")
	c := halfSend(t, url, 100, "{}\n{}\n")
	testkit.Must(t, c.(*net.TCPConn).CloseWrite())
	wantStatus(t, c, "400")
	wantTaken(t, n)

	n, url = listen(t, "read_timeout = '2s'")
	wantStatus(t, halfSend(t, url, 100, "{}\n{}\n"), "503")
	wantTaken(t, n)
}

func TestAClientThatSendsAllBeforeItReadsGetsItsRefusal(t *testing.T) {
	_, url := listen(t, "")
	c := halfSend(t, url, 20<<20, "")
	wantStatus(t, c, "413")
	_, err := c.Write(make([]byte, 20<<20))
	testkit.Must(t, err)
}

func TestPressureIsA503AndTakesNothing(t *testing.T) {
	n, url := listen(t, "busy_timeout = '50ms'")
	n.Disk.Freeze()
	var first sync.WaitGroup
	first.Go(func() {
		if err := webtest.Post(url, `{"n":1}`); err != nil {
			t.Error(err)
		}
	})
	testkit.Eventually(t, "a 503", func() bool { // a request that is let in is refused for its encoding
		a, _ := webtest.Try(url, "", "Content-Encoding", "br")
		return a.Status == 503 && n.Disk.Syncing()
	})
	if a := webtest.Want(t, 503, url, `{"n":2}`); a.Header.Get("Retry-After") != "1" {
		t.Errorf("got %v", a.Header)
	}
	n.Disk.Thaw()
	first.Wait()
	testkit.Must(t, webtest.Post(url, `{"n":3}`))
	wantTaken(t, n, `{"n":1}`, `{"n":3}`)
}

func TestStalledSendersGiveUpTheirMemory(t *testing.T) {
	n, url := listen(t, "read_timeout = '1h'\nmax_body_size = '16MiB'")
	part := strings.Repeat("x", 6<<20)
	var stalled []net.Conn
	for range 3 { // together more than all bodies may hold
		stalled = append(stalled, halfSend(t, url, 16<<20, part))
	}
	line := `{"message":"` + part[:900<<10] + `"}`
	testkit.Eventually(t, "a stalled sender to be turned away", func() bool {
		testkit.Must(t, webtest.Post(url, line+strings.Repeat("\n", 2<<20)))
		return n.Count("in", "requests_deferred") > 0
	})
	if got := taken(n); len(got) == 0 || slices.ContainsFunc(got, func(e string) bool { return e != line }) {
		t.Errorf("got %.100q", got)
	}
	n.Stop()
	for _, c := range stalled {
		_, _ = io.Copy(io.Discard, c) // ends only because a stop closes them
	}
}

func TestARequestOfManyBatchesArrivesWholeAndInOrder(t *testing.T) {
	n, url := listen(t, "")
	want := make([]string, 30000)
	for i := range want {
		want[i] = fmt.Sprintf(`{"n":%-100d}`, i)
	}
	testkit.Must(t, webtest.Post(url, webtest.Gzip(strings.Join(want, "\n")), "Content-Encoding", "gzip"))
	if got := taken(n); strings.Join(got, "") != strings.ReplaceAll(strings.Join(want, ""), " ", "") {
		t.Errorf("%d events arrived, or not as they were sent", len(got))
	}
}

func TestStalledSendersGiveUpTheirConnections(t *testing.T) {
	t.Parallel()
	n, url := listen(t, "read_timeout = '1h'\nmax_connections = 4")
	for range 8 {
		halfSend(t, url, 100, "{")
	}
	testkit.Eventually(t, "a request to get in", func() bool { return webtest.Post(url, `{"n":1}`) == nil })
	wantTaken(t, n, `{"n":1}`)
	if n.Count("in", "connections_refused") < 5 {
		t.Errorf("%d connections were closed", n.Count("in", "connections_refused"))
	}
}
