package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/config"
	web "github.com/skidway/skidway/nodes/http"
)

const around = `watch = false # only the console reloads
drain_timeout = "100ms"

[inputs.app]
type = "http"
address = "http://INPUT"

[outputs.store]
type = "http"
address = "STORE"
retry_interval = "50ms"

[routes.main]
path = "app => tidy => store"

`

const twoRules = `# Where this runs.
[[pipelines.tidy.rules]]
type = "add"
fields = { env = "staging" } # for now

# Never store these.
[[pipelines.tidy.rules]]
type = "redact"
fields = ["password"]
`

// A site is a real node, the store that it sends to, and its console.
type site struct {
	*testing.T
	console     *Console
	config      nodes.Config
	input       string
	store       string // its URL
	stored      testkit.Buffer
	answer      atomic.Int64 // the store's HTTP status; a 400 is only for "unwanted" events
	stopNode    func()
	stopConsole func()
}

func newSite(t *testing.T, pipeline string) *site {
	s := &site{T: t, input: testkit.FreeAddress(t), stopNode: func() {}, stopConsole: func() {}}
	s.answer.Store(http.StatusOK)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := int(s.answer.Load())
		body, _ := io.ReadAll(r.Body)
		if status == http.StatusBadRequest && !bytes.Contains(body, []byte("unwanted")) {
			status = http.StatusOK
		}
		if status == http.StatusOK {
			_, _ = s.stored.Write(body)
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(store.Close)
	s.store = store.URL
	text := strings.NewReplacer("INPUT", s.input, "STORE", store.URL).Replace(around) + pipeline
	s.config = nodes.Config{
		Path: testkit.WriteFile(t, filepath.Join(t.TempDir(), "node.toml"), text), Log: slog.New(slog.NewTextHandler(testkit.Log(t, "node"), nil)),
		Catalog: config.Catalog{Inputs: []component.InputType{web.Input}, Outputs: []component.OutputType{web.Output}},
	}
	t.Cleanup(func() {
		s.stopNode()
		s.stopConsole()
	})
	return s.startConsole(0)
}

// startConsole replaces the site's console with one on this port.
func (s *site) startConsole(port int, prepare ...func(*Console)) *site {
	s.Helper()
	s.stopConsole()
	console, err := Listen(s.config, port)
	testkit.Must(s, err)
	for _, change := range prepare {
		change(console)
	}
	ctx, stop := context.WithCancel(s.Context())
	served := make(chan error)
	go func() { served <- console.Serve(ctx) }()
	s.console, s.stopConsole = console, func() {
		stop()
		testkit.Must(s, <-served)
		s.stopConsole = func() {}
	}
	return s
}

// edit replaces text in the topology file, in one step.
func (s *site) edit(oldAndNew ...string) *site {
	s.Helper()
	next := testkit.WriteFile(s, s.beside("next"), strings.NewReplacer(oldAndNew...).Replace(s.read("node.toml")))
	testkit.Must(s, os.Rename(next, s.config.Path))
	return s
}

func (s *site) startNode() *site {
	s.Helper()
	node, err := nodes.Start(s.config)
	testkit.Must(s, err)
	stopServing, err := admin.Serve(node, s.config.Node)
	testkit.Must(s, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- node.Run(ctx) }()
	s.stopNode = func() {
		stop()
		testkit.Must(s, <-ended)
		stopServing()
		s.stopNode = func() {}
	}
	return s
}

// send returns when the events are in the journal.
func (s *site) send(events ...string) {
	s.Helper()
	request, err := http.NewRequest(http.MethodPost, "http://"+s.input, strings.NewReader(strings.Join(events, "\n")))
	testkit.Must(s, err)
	request.Close = true // the node may have restarted by the next
	if status, body := s.do(request); status != http.StatusOK {
		s.Fatalf("the input answered %d: %s", status, body)
	}
}

func (s *site) awaitStored(text string) {
	s.Helper()
	testkit.Eventually(s, text+" at the store", func() bool { return strings.Contains(s.stored.String(), text) })
}

func (s *site) read(name string) string {
	data, err := os.ReadFile(s.beside(name))
	testkit.Must(s, err)
	return string(data)
}

func (s *site) beside(name string) string { return filepath.Join(filepath.Dir(s.config.Path), name) }

func (s *site) request(verb string, body any) *http.Request {
	data, err := json.Marshal(body)
	testkit.Must(s, err)
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, "http://"+s.console.listener.Addr().String()+"/api/"+verb, bytes.NewReader(data))
	testkit.Must(s, err)
	request.Header.Set("Authorization", "Bearer "+s.console.token)
	return request
}

func (s *site) do(request *http.Request) (int, string) {
	s.Helper()
	response, err := http.DefaultClient.Do(request)
	testkit.Must(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(s, err)
	return response.StatusCode, string(body)
}

func call[Out any](s *site, verb string, body any) (out Out) {
	s.Helper()
	status, text := s.do(s.request(verb, body))
	if status != http.StatusOK {
		s.Fatalf("%s answered %d: %s", verb, status, text)
	}
	testkit.Must(s, json.Unmarshal([]byte(text), &out))
	return out
}

func (s *site) wantRefusal(verb string, body any, status int, text string) {
	s.Helper()
	if got, reply := s.do(s.request(verb, body)); got != status || !strings.Contains(reply, text) {
		s.Errorf("%s answered %d, and not %d with %q: %s", verb, got, status, text, reply)
	}
}

// draft returns the first pipeline as the page would hold it, with new rules at its end.
func (s *site) draft(added ...string) draftRequest {
	view := call[pipelinesReply](s, "pipelines", nil).Pipelines[0]
	d := draftRequest{Pipeline: view.Name, Version: view.Version}
	for i, rule := range view.Rules {
		d.Rules = append(d.Rules, draftRule{i, rule})
	}
	for _, rule := range added {
		d.Rules = append(d.Rules, draftRule{-1, rule})
	}
	return d
}

func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}
