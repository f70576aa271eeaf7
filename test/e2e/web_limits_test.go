package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

const (
	webSlowSenders = 2000
	webStdout      = "[outputs.out]\ntype = 'stdout'"
	forwardType    = "application/vnd.skidway.forward.v1"
)

// A webNode is a process with one HTTP listener, and a cap on its memory.
type webNode struct {
	*testkit.Process
	t             *testing.T
	address, path string
	media         string
	transport     *http.Transport
}

// startWebNode ends the topology with rest. When the test ends it checks the most
// that the node held.
func startWebNode(t *testing.T, kind, media, rest string, mostMiB int) *webNode {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("a process's memory is read from /proc")
	}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(media != forwardType)
	transport.Protocols.SetUnencryptedHTTP2(media == forwardType)
	n := &webNode{t: t, address: testkit.FreeAddress(t), path: "/v1/logs", media: media, transport: transport}
	s := newSite(t, fmt.Sprintf("routes.r.path = 'in => out'\n[inputs.in]\ntype = %q\naddress = %q\n%s", kind, n.address, rest))
	// The cap also counts address space that is never touched.
	cmd := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$0" run "$1" >/dev/null`, (mostMiB+400)<<10), skidway, s.file)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=2")
	n.Process = testkit.StartCmd(t, cmd)
	t.Cleanup(func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var peak int
		if _, err := fmt.Sscan(line, &peak); err != nil || peak>>10 > mostMiB {
			t.Errorf("want a live node within %d MiB (%v)", mostMiB, err)
		}
		t.Logf("peak: %d MiB", peak>>10)
	})
	testkit.Eventually(t, "the listener", func() bool { status, _ := n.post(nil); return status == http.StatusOK })
	return n
}

// request is tried once, on a connection that ends with ctx.
func (n *webNode) request(ctx context.Context, body io.Reader, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.address+n.path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", n.media)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	conn, err := n.transport.NewClientConn(ctx, "http", n.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn.RoundTrip(request)
}

// post gives status 0 if the connection broke.
func (n *webNode) post(body []byte, header ...string) (status int, reply string) {
	ctx, cancel := context.WithCancel(n.t.Context())
	defer cancel()
	response, err := n.request(ctx, bytes.NewReader(body), header...)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// want sends until the answer is this, and fails on any but "send it again".
func (n *webNode) want(status int, text string, body []byte, header ...string) {
	n.t.Helper()
	testkit.Eventually(n.t, fmt.Sprintf("%d %q", status, text), func() bool {
		got, reply := n.post(body, header...)
		if got != status && got != 0 && got != http.StatusServiceUnavailable {
			n.t.Fatalf("got %d %q, want %d %q", got, reply, status, text)
		}
		return got == status && strings.Contains(reply, text)
	})
}

// crowd has many clients send one body at once, and serves another meanwhile.
func (n *webNode) crowd(clients, status int, body []byte, other func(), header ...string) {
	n.t.Helper()
	var all sync.WaitGroup
	var answered atomic.Bool
	for range clients {
		all.Go(func() {
			if got, reply := n.post(body, header...); got == status {
				answered.Store(true)
			} else if got != 0 && got != http.StatusServiceUnavailable {
				n.t.Errorf("got %d %q, want %d", got, reply, status)
			}
		})
	}
	defer all.Wait()
	other()
	all.Wait()
	if !answered.Load() {
		n.want(status, "", body, header...)
	}
}

func gzipped(text []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text)
	w.Close()
	return packed.Bytes()
}

// nestFields puts content in protobuf fields of these numbers, innermost last.
func nestFields(content []byte, numbers ...protowire.Number) []byte {
	if len(numbers) == 0 {
		return content
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, numbers[0], protowire.BytesType), nestFields(content, numbers[1:]...))
}

func TestHTTPInputsPastTheirLimits(t *testing.T) {
	t.Parallel()
	line := []byte(strings.Repeat("GET /a/b 200 ", 15))
	logs := func(records []byte) []byte { return nestFields(records, 1, 2) }
	for kind, c := range map[string]struct {
		media       string
		limit       int
		one         []byte
		many        func([]byte) []byte
		tiny, dense []byte // what takes far more room as events
	}{
		"http": {
			"application/json", 10 << 20, fmt.Appendf(nil, "{\"message\":%q}\n", line), bytes.Clone,
			bytes.Repeat([]byte("{}\n"), 1<<20), []byte(`["` + strings.Repeat(`\n`, 4<<20) + `"]`),
		},
		"otlp": {
			"application/x-protobuf", 64 << 20, nestFields(line, 2, 5, 1), logs,
			logs(bytes.Repeat(nestFields(nil, 2), 1<<20)), logs(nestFields(make([]byte, 9<<20), 2, 6, 2, 1)),
		},
	} {
		t.Run(kind, func(t *testing.T) {
			n := startWebNode(t, kind, c.media, webStdout, 200)
			served := func() { n.want(http.StatusOK, "", c.many(c.one)) }
			n.want(http.StatusRequestEntityTooLarge, "max_body_size", make([]byte, c.limit+1))
			n.want(http.StatusRequestHeaderFieldsTooLarge, "Header", nil, "X-Long", strings.Repeat("x", 32<<10))
			n.crowd(50, http.StatusRequestEntityTooLarge, gzipped(make([]byte, 100<<20)), served, "Content-Encoding", "gzip")
			n.crowd(40, http.StatusOK, c.many(bytes.Repeat(c.one, 10e6/len(c.one))), served)
			n.crowd(3, http.StatusOK, gzipped(c.tiny), served, "Content-Encoding", "gzip")
			n.crowd(10, http.StatusOK, gzipped(c.dense), served, "Content-Encoding", "gzip")

			part := make([]byte, 100<<10)
			for range webSlowSenders {
				conn, err := net.Dial("tcp", n.address)
				testkit.Must(t, err)
				defer conn.Close()
				go fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Type: %s\r\nContent-Length: 1000000\r\n\r\n%s", n.path, c.media, part)
			}
			n.want(http.StatusOK, "", c.many(bytes.Repeat(c.one, 1000)))
			awaitLog(t, n.Process, "too many are open")
		})
	}
}

// forwarded returns one batch, as a forward output sends it.
func forwarded(events int, message string) []byte {
	b := event.NewBatch()
	for i := range events {
		b.Add(event.NewID()).Set(event.Message, b.PutString(fmt.Sprint(i, message)))
	}
	record := b.Encode()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(record))), record...)
}

// hold has many senders each send start, and then stay connected in silence.
func (n *webNode) hold(senders int, start []byte) {
	var answered sync.WaitGroup
	for range senders {
		body, w := io.Pipe()
		context.AfterFunc(n.t.Context(), func() { w.Close() })
		go w.Write(start) //nolint:errcheck // the node may hang up
		answered.Go(func() {
			if response, err := n.request(n.t.Context(), body); err == nil {
				context.AfterFunc(n.t.Context(), func() { response.Body.Close() })
			}
		})
	}
	var all atomic.Bool
	go func() { answered.Wait(); all.Store(true) }()
	testkit.Eventually(n.t, "every sender to be let in or turned away", all.Load)
}

func TestForwardInputPastItsLimits(t *testing.T) {
	t.Parallel()
	const journaled, tooLarge = "\x00", "\x02"
	t.Run("large batches", func(t *testing.T) {
		n := startWebNode(t, "forward", forwardType, webStdout, 300)
		n.want(http.StatusOK, tooLarge, []byte("\xff\xff\xff\xff"))
		awaitLog(t, n.Process, "larger than 64 MiB")
		n.crowd(20, http.StatusOK, forwarded(16000, strings.Repeat("x", 1000)), func() { n.want(http.StatusOK, journaled, forwarded(1, "")) })
	})
	t.Run("slow senders", func(t *testing.T) {
		n := startWebNode(t, "forward", forwardType, webStdout, 250)
		n.hold(webSlowSenders, append([]byte("\x00\x10\x00\x00"), make([]byte, 20<<10)...))
		n.want(http.StatusOK, journaled, forwarded(1, ""))
	})
	t.Run("senders held back", func(t *testing.T) {
		n := startWebNode(t, "forward", forwardType, fmt.Sprintf(
			"busy_timeout = '1h'\n[outputs.out]\ntype = 'tcp'\naddress = %q\njournal.max_size = '16MiB'", testkit.FreeAddress(t)), 240)
		noise := make([]byte, 300<<10)
		_, _ = rand.Read(noise)
		n.hold(1000, bytes.Repeat(forwarded(1, string(noise)), 3))
		awaitLog(t, n.Process, "ended a stream")
	})
}
