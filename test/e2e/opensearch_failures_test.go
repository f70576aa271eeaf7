package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/opensearch"
)

// front passes bulk requests to the server, and returns its own host and port.
// read takes a request's body. stored is told of each document that the server
// says it has, before the client is.
func (o *openSearch) front(t *testing.T, read func(io.Reader) ([]byte, error), stored func(string)) string {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := read(r.Body)
		var reply []byte
		if err == nil {
			reply, err = o.try(r.Method, r.URL.RequestURI(), string(body))
		}
		var bulk struct {
			Items []struct{ Create struct{ Status int } }
		}
		if err != nil || json.Unmarshal(reply, &bulk) != nil {
			panic(http.ErrAbortHandler)
		}
		lines := strings.Split(string(body), "\n")
		for i, item := range bulk.Items {
			if status := item.Create.Status; status == http.StatusCreated || status == http.StatusConflict {
				stored(lines[2*i+1])
			}
		}
		_, _ = w.Write(reply)
	}))
	t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func senderContractHolds(t *testing.T, server *openSearch) {
	indexes := 0
	nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
		indexes++
		index := fmt.Sprint("contract-", indexes)
		server.call("PUT /"+index, `{"mappings":{"properties":{"n":{"type":"long"},"@timestamp":{"type":"date"},"message":{"type":"text"},"host":{"type":"text"}}}}`)
		peer := nodetest.BehindHTTP(t, server.front(t, io.ReadAll, stored), func(address string) string {
			return fmt.Sprintf("type = 'opensearch'\naddress = %q\nindex = %q", address, index)
		})
		peer.Unordered, peer.Refused = true, `{"n":"no number"}`
		return peer
	}, opensearch.Output)
}

func numberedLines(count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf(`{"message":"line %d"}`, i))
	}
	return lines
}

func lineThatAPipelineCannotReadIsADeadLetter(t *testing.T, server *openSearch) {
	server.call("PUT /_ingest/pipeline/words", `{"processors":[{"dissect":{"field":"message","pattern":"line %{number}"}}]}`)
	s := searchSite(t, &openSearch{url: server.url + "?pipeline=words"}, "dissected")
	lines := numberedLines(1000)
	lines[100] = `{"message":"private-value"}`
	s.call(strings.Join(lines, "\n"), "run", "site.toml").want(t, 0)
	wantDocuments(server, "dissected", 999)
	s.call("", "journal", "search", "site.toml", "--dead", "--json").want(t, 0, "find_match", `"event":{"message":"private-value"`)
}

func missingShardIsNamedAndBlamesNoEvent(t *testing.T, server *openSearch) {
	server.call("PUT /unplaced?wait_for_active_shards=0", `{"settings":{"routing.allocation.require._name":"nowhere"}}`)
	s := searchSite(t, server, "unplaced")
	cmd := s.command("run", "site.toml")
	cmd.Stdin = strings.NewReader(strings.Join(numberedLines(10), "\n"))
	node := testkit.StartCmd(t, cmd)
	awaitLog(t, node, "503 unavailable_shards_exception; a primary shard is not active")
	server.call("PUT /unplaced/_settings", `{"routing.allocation.require._name":null}`)
	if node.Wait(t) != 0 {
		t.Error("the node failed")
	}
	wantDocuments(server, "unplaced", 10)
}

// slowLinkMakesProgress sends over 512 kbit/s what takes three times ack_timeout.
func slowLinkMakesProgress(t *testing.T, server *openSearch) {
	var link sync.Mutex
	slowly := func(r io.Reader) ([]byte, error) {
		var body bytes.Buffer
		for {
			link.Lock()
			_, err := io.CopyN(&body, r, 640)
			time.Sleep(10 * time.Millisecond)
			link.Unlock()
			if err != nil {
				return body.Bytes(), nil
			}
		}
	}
	const events = 1000
	n := nodetest.Start(t, fmt.Sprintf(`inputs.in.type = "feed"
		routes.main.path = "in => out"
		outputs.out = { type = "opensearch", address = %q, index = "distant", ack_timeout = "800ms" }`,
		server.front(t, slowly, func(string) {})), opensearch.Output)
	n.Feed("in", nodetest.Numbered(0, events)...)
	n.AwaitDrained("out")
	wantDocuments(server, "distant", events)
}
