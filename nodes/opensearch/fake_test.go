package opensearch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/opensearch"
)

// A fake gives the answers that a real server cannot be made to give on demand.
// The tests in test/e2e meet the real one.
type fake struct {
	*httptest.Server
	// gate, if not nil, may answer a whole request, and says whether it did.
	gate func(w http.ResponseWriter, r *http.Request) bool
	// judge, if not nil, may fail an item, with its status and its error.
	judge func(source string) (status int, failure string)
	// stored, if not nil, is called with each document that is not refused.
	stored func(source string)

	mu      sync.Mutex
	offered []document
	byID    map[string]document
}

type document struct{ index, id, source string }

func (f *fake) start(t *testing.T) *fake {
	f.byID = map[string]document{}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.gate != nil && f.gate(w, r) {
			return
		}
		if lines, ok := readLines(r); ok {
			f.answer(w, lines)
		} else {
			http.Error(w, "not a bulk request", http.StatusBadRequest)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func readLines(r *http.Request) (lines [][]byte, ok bool) {
	var from io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		from, err = gzip.NewReader(from)
		if err != nil {
			return nil, false
		}
	}
	body, err := io.ReadAll(from)
	body, ended := bytes.CutSuffix(body, []byte("\n"))
	lines = bytes.Split(body, []byte("\n"))
	return lines, err == nil && ended && len(lines)%2 == 0 && strings.HasSuffix(r.URL.Path, "/_bulk") && r.Header.Get("Content-Type") == "application/x-ndjson"
}

func (f *fake) answer(w http.ResponseWriter, lines [][]byte) {
	var items []string
	failed := false
	for pair := range slices.Chunk(lines, 2) {
		var action struct{ Create map[string]string }
		if json.Unmarshal(pair[0], &action) != nil || action.Create["_id"] == "" {
			http.Error(w, "malformed action", http.StatusBadRequest)
			return
		}
		status, failure := f.create(document{action.Create["_index"], action.Create["_id"], string(pair[1])})
		if failure != "" {
			failed, failure = true, `,"error":`+failure
		}
		items = append(items, fmt.Sprintf(`{"create":{"status":%d%s}}`, status, failure))
	}
	fmt.Fprintf(w, `{"errors":%t,"items":[%s]}`, failed, strings.Join(items, ","))
}

func (f *fake) create(d document) (status int, failure string) {
	f.offered = append(f.offered, d)
	if f.judge != nil {
		status, failure = f.judge(d.source)
		if status != 0 {
			return status, failure
		}
	}
	if f.stored != nil {
		f.stored(d.source)
	}
	if _, exists := f.byID[d.id]; exists {
		return http.StatusConflict, failureOf("version_conflict_engine_exception", "document already exists")
	}
	f.byID[d.id] = d
	return http.StatusCreated, ""
}

func failureOf(kind, reason string) string {
	return fmt.Sprintf(`{"type":%q,"reason":%q}`, kind, reason)
}

// offers returns how often a document with this text was sent.
func (f *fake) offers(text string) (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range f.offered {
		if strings.Contains(d.source, text) {
			count++
		}
	}
	return count
}

func (f *fake) documents() map[string]document {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byID
}

func topology(address, keys string) string {
	return fmt.Sprintf(`inputs.in.type = "feed"
		routes.main.path = "in => out"
		[outputs.out]
		type = "opensearch"
		retry_interval = "20ms"
		address = %q
		%s`, address, keys)
}

func (f *fake) node(t *testing.T, keys string) *nodetest.Node {
	return nodetest.Start(t, topology(f.URL, keys), opensearch.Output)
}
