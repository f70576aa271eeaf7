package e2e

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/skidway/skidway/component/testkit"
)

// awaitEvents waits for count events in the files that match pattern, which may
// be compressed, and fails if there are more.
func (s *site) awaitEvents(count int, pattern string) (events []map[string]any) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint(count, " events in ", pattern), func() bool {
		paths, _ := filepath.Glob(s.path(pattern))
		events = nil
		for _, path := range paths {
			events = append(events, eventsSoFar(s.t, path)...)
		}
		return len(events) >= count
	})
	if len(events) > count {
		s.t.Fatalf("want %d events in %s, got %v", count, pattern, events)
	}
	return events
}

func eventsSoFar(t *testing.T, path string) (events []map[string]any) {
	f, err := os.Open(path)
	testkit.Must(t, err)
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		r, err = gzip.NewReader(f)
		if err != nil {
			return nil
		}
	}
	for dec := json.NewDecoder(r); ; {
		var e map[string]any
		if dec.Decode(&e) != nil {
			return events
		}
		events = append(events, e)
	}
}

func wantFields(t *testing.T, e, want map[string]any) {
	t.Helper()
	for name, value := range want {
		if e[name] != value {
			t.Errorf("want %s = %v in %v", name, value, e)
		}
	}
}

// collectStream returns what the first connection to address sends.
func collectStream(t *testing.T, address string) *testkit.Buffer {
	l := testkit.Listen(t, address)
	t.Cleanup(func() { l.Close() })
	received := testkit.Log(t, "received")
	go func() {
		if c, err := l.Accept(); err == nil {
			defer c.Close()
			_, _ = io.Copy(received, c) // until the node is killed
		}
	}()
	return received
}

func sendOnce(t *testing.T, network, address, text string) {
	c, err := net.Dial(network, address)
	testkit.Must(t, err)
	defer c.Close()
	_, err = io.WriteString(c, text)
	testkit.Must(t, err)
}

func TestReadyWebHost(t *testing.T) {
	t.Parallel()
	s := readySite(t, "web-host")
	request := func(path string, status int) string {
		return fmt.Sprintf(`192.0.2.7 - - [04/Mar/2026:09:10:11 +0100] "GET %s HTTP/1.1" %d 157 "-" "curl/8.5.0"`+"\n", path, status)
	}
	s.env = []string{
		"ACCESS_LOG=" + testkit.WriteFile(t, s.path("access.log"), request("/healthz", 200)+request("/", 200)+request("/pay?token=s3cr3t-value", 502)),
		"ERROR_LOG=" + testkit.WriteFile(t, s.path("error.log"), `[error] no upstream, request: "GET /pay?token=s3cr3t-value HTTP/1.1"`+"\n"),
	}
	s.start()
	failed := map[string]any{"path": "/pay?token=[REDACTED]", "status": 502.0, "@timestamp": "2026-03-04T08:10:11Z"}
	requests := s.awaitEvents(2, "archive/access-2026-03-04.jsonl.gz")
	wantFields(t, requests[0], map[string]any{"path": "/", "client": "192.0.2.7"})
	wantFields(t, requests[1], failed)
	wantFields(t, s.awaitEvents(1, "archive/failed-2026-03-04.jsonl")[0], failed)
	wantFields(t, s.awaitEvents(1, "archive/error-*.jsonl.gz")[0],
		map[string]any{"message": `[error] no upstream, request: "GET /pay?token=[REDACTED] HTTP/1.1"`})
}

func TestReadySyslogRelayPassesTheTextOnUnchanged(t *testing.T) {
	s := readySite(t, "syslog-relay", "DESTINATION")
	listen := testkit.FreeAddress(t)
	s.env = append(s.env, "LISTEN="+listen)
	received := collectStream(t, strings.TrimPrefix(s.variable("DESTINATION"), "tcp://"))
	awaitRunning(t, s.start())
	want := ""
	for _, network := range []string{"udp", "tcp"} {
		for _, message := range []string{
			`<165>1 2026-03-04T09:10:11.123456+01:00 web1 shop 42 ID7 [t@1 a="x\]y"] ` + "\uFEFFcafé",
			"<34>Mar  4 09:10:11 gate su[7]:  two spaces,\ta tab, Latin-1 \xe9 and a space ",
			"<187>61: edge7: Jun 9 2025 11:02:03.250 UTC: %LINK-3-UPDOWN: port 4 down",
			"<11>Mar  4 09:10:11 web1 shop: panic\n\tat main",
			"no header at all",
		} {
			counted := fmt.Sprint(len(message), " ", message)
			if network == "tcp" && message[0] == '<' {
				message = counted // without a PRI it is sent as a line
			}
			sendOnce(t, network, listen, message)
			want += counted
			testkit.Eventually(t, fmt.Sprintf("%q", counted), func() bool { return len(received.String()) >= len(want) })
			if got := received.String(); got != want {
				t.Fatalf("over %s:\n got %q\nwant %q", network, got, want)
			}
		}
	}
}

// writePodLogs writes what a kubelet would, and returns the directory.
func (s *site) writePodLogs() string {
	testkit.WriteFile(s.t, s.path("pods", "skidway_indexer-0_0a-1b", "indexer", "0.log"), "2026-03-04T09:10:10Z stdout F our own output\n")
	testkit.WriteFile(s.t, s.path("pods", "shop_cart-7d9_2c-3d", "app", "0.log"), `2026-03-04T09:10:11Z stdout P {"message":"paid",
2026-03-04T09:10:11Z stdout F "password":"hunter2","namespace":"kube-system"}
2026-03-04T09:10:12Z stdout F plain text
`)
	return s.path("pods")
}

func wantPodEvents(t *testing.T, events []map[string]any) {
	t.Helper()
	wantFields(t, events[0], map[string]any{"message": "paid", "password": "[REDACTED]", "@timestamp": "2026-03-04T09:10:11Z"})
	wantFields(t, events[1], map[string]any{"message": "plain text", "tags": nil})
	for _, e := range events {
		wantFields(t, e, map[string]any{"namespace": "shop", "pod": "cart-7d9", "container": "app", "stream": "stdout", "node": "node-1"})
	}
}

func TestReadyKubernetesNodeFeedsTwoBrokers(t *testing.T) {
	hub := readySite(t, "two-brokers", "A_FRONT", "A_BACK", "B_FRONT", "B_BACK")
	hub.start()
	node := readySite(t, "kubernetes-node")
	node.env = append([]string{"NODE_NAME=node-1", "POD_LOGS=" + node.writePodLogs()}, hub.env...)
	node.serveCartPod()
	node.start()
	events := hub.awaitEvents(2, "archive/*.jsonl")
	wantPodEvents(t, events)
	if got := fmt.Sprint(events[1]["kubernetes"]); got != "map[image:cart:1.4 labels:map[app:cart] node:node-1 uid:2c-3d]" {
		t.Errorf("the pod is described as %s", got)
	}
}

func TestReadyScrub(t *testing.T) {
	const lines = `{"user":{"email":"ann@example.com","plan":"pro"},"db_password":"hunter2"}` + "\r\nlogin from 203.0.113.9 password=hunter2"
	o := readySite(t, "scrub").call(lines, "run", "site.toml").want(t, 0,
		`"user":{"email":"[REDACTED]","plan":"pro"},"db_password":"[REDACTED]"`, `"login from [REDACTED] password=[REDACTED]"`)
	if strings.Contains(o.stdout+o.stderr, "hunter2") {
		t.Errorf("the password came out:\n%s%s", o.stdout, o.stderr)
	}
}

// The cluster is franz-go's imitation of one.
func TestReadyKafka(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "logs"))
	testkit.Must(t, err)
	t.Cleanup(cluster.Close)
	s := readySite(t, "kafka")
	s.env = []string{"KAFKA=" + cluster.ListenAddrs()[0]}
	w, archive := s.startWriter(5), s.newArchive()
	s.start("--node", "collector")
	s.start("--node", "indexer", "--data-dir", "indexer-1.data")
	archive.awaitProgress(w)
	archive.await(w.stop(t))
}

func TestReadyGELFHoldsMessagesUntilGraylogIsUp(t *testing.T) {
	s := readySite(t, "gelf", "GRAYLOG")
	listen := testkit.FreeAddress(t)
	s.env = append(s.env, "LISTEN="+listen)
	node := s.start()
	awaitRunning(t, node)
	const message = `{"version":"1.1","host":"web1","short_message":"over %s","timestamp":1772615411.5,"level":3,"_order":7}`
	sendOnce(t, "udp", listen, fmt.Sprintf(message, "udp"))
	sendOnce(t, "tcp", listen, fmt.Sprintf(message, "tcp")+"\x00")
	awaitLog(t, node, "connection refused")
	received := collectStream(t, strings.TrimPrefix(s.variable("GRAYLOG"), "tcp://"))
	testkit.Eventually(t, "two messages", func() bool { return strings.Count(received.String(), "\x00") == 2 })
	for _, network := range []string{"udp", "tcp"} {
		if !strings.Contains(received.String(), `"short_message":"over `+network+`"`) {
			t.Errorf("the message sent over %s is missing", network)
		}
	}
	for text := range strings.SplitSeq(strings.TrimSuffix(received.String(), "\x00"), "\x00") {
		var got map[string]any
		testkit.Must(t, json.Unmarshal([]byte(text), &got))
		wantFields(t, got, map[string]any{"host": "web1", "timestamp": 1772615411.5, "level": 3.0, "_order": 7.0})
	}
}
