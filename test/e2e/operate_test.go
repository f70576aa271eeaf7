package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// listeningSite has a free address in IN and in METRICS, and in each of the others.
func listeningSite(t *testing.T, topology string, others ...string) *site {
	s := newSite(t, topology)
	for _, variable := range append(others, "IN", "METRICS") {
		s.env = append(s.env, variable+"="+testkit.FreeAddress(t))
	}
	return s
}

func (s *site) startAndAwait(flags ...string) *testkit.Process {
	s.t.Helper()
	node := s.start(flags...)
	awaitRunning(s.t, node)
	return node
}

// dialInput connects to the address in IN, for the rest of the test.
func (s *site) dialInput() net.Conn {
	s.t.Helper()
	c, err := net.Dial("tcp", s.variable("IN"))
	testkit.Must(s.t, err)
	s.t.Cleanup(func() { c.Close() })
	return c
}

// discardAt waits for one connection, and reads it for the rest of the test.
func discardAt(t *testing.T, address string) {
	t.Helper()
	l := testkit.Listen(t, address)
	t.Cleanup(func() { l.Close() })
	testkit.Must(t, l.(*net.TCPListener).SetDeadline(time.Now().Add(testkit.Patience)))
	c, err := l.Accept()
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	go func() { _, _ = io.Copy(io.Discard, c) }()
}

// textOf returns "" for a file that is not there yet.
func (s *site) textOf(name string) string {
	content, _ := os.ReadFile(s.path(name))
	return string(content)
}

func awaitLogCount(t *testing.T, p *testkit.Process, text string, count int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q in the log %d times", text, count), func() bool { return strings.Count(p.Stderr.String(), text) >= count })
}

// askHTTP returns status 0 if nothing listens.
func askHTTP(method, address, path string) (status int, body string) {
	request, _ := http.NewRequest(method, "http://"+address+path, nil)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

// An exposition is what /metrics answered.
type exposition string

func scrapeAt(t *testing.T, address string) exposition {
	t.Helper()
	status, body := askHTTP(http.MethodGet, address, "/metrics")
	if status != http.StatusOK {
		t.Fatalf("/metrics gave %d: %s", status, body)
	}
	return exposition(body)
}

func (s *site) scrape() exposition { return scrapeAt(s.t, s.variable("METRICS")) }

// sum adds up the series whose lines begin with prefix.
func (e exposition) sum(prefix string) (total int) {
	for line := range strings.Lines(string(e)) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			total += int(value)
		}
	}
	return total
}

func wantNone(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}
