package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func TestOpenSearch(t *testing.T) {
	t.Parallel()
	server := startOpenSearch(t)
	run := func(name string, test func(*testing.T, *openSearch)) {
		t.Run(name, func(t *testing.T) { test(t, &openSearch{server.member, t, server.url}) })
	}
	run("awkward events", awkwardEventsAreStored)
	run("faults of the cluster", faultsOfTheClusterAreOutages)
	run("mapping conflict", mappingConflictIsMendedAndReplayed)
	run("ingest pipeline fails", lineThatAPipelineCannotReadIsADeadLetter)

	var waiting sync.WaitGroup // these mostly wait, each on indexes of its own
	waiting.Go(func() { run("sender contract", senderContractHolds) })
	waiting.Go(func() { run("no primary shard", missingShardIsNamedAndBlamesNoEvent) })
	waiting.Go(func() { run("slow link", slowLinkMakesProgress) })
	waiting.Wait()

	run("every process killed", eachEventIsStoredOnceThroughKills)
}

func eachEventIsStoredOnceThroughKills(t *testing.T, server *openSearch) {
	total, err := strconv.Atoi(cmp.Or(os.Getenv("SKIDWAY_OPENSEARCH_EVENTS"), "60000"))
	testkit.Must(t, err)
	s := readySite(t, "opensearch", "A_FRONT", "A_BACK", "B_FRONT", "B_BACK")
	s.env = append(s.env, "OPENSEARCH_URL="+server.url)
	log, err := os.OpenFile(testkit.WriteFile(t, s.path("logs", "app.log"), ""), os.O_WRONLY|os.O_APPEND, 0)
	testkit.Must(t, err)
	defer log.Close()
	written := 0
	writeUpTo := func(count int) {
		var text bytes.Buffer
		for ; written < count; written++ {
			fmt.Fprintf(&text, `{"@timestamp":"2026-03-04T09:10:11Z","n":%d,"message":"event %[1]d"}`+"\n", written)
		}
		_, err := log.Write(text.Bytes())
		testkit.Must(t, err)
	}
	const index = "skidway-2026.03.04"
	// However many events there are, the wait fails only if they stop coming.
	await := func(count int) {
		for have := server.count(index); have < count; {
			before := have
			testkit.Eventually(t, fmt.Sprintf("more than %d of %d documents", before, count), func() bool {
				time.Sleep(200 * time.Millisecond)
				have = server.count(index)
				return have > before
			})
		}
	}

	members := []*member{s.node("collector"), s.node("broker-a"), s.node("broker-b"), s.indexer("one"), s.indexer("two"), server.member}
	const rounds = 2
	r, began := rand.New(rand.NewPCG(3, 4)), time.Now()
	for kill := range rounds * len(members) {
		// Each process is killed with some of a slice stored, and more on its way.
		start, end := written, total*(kill+1)/(rounds*len(members))
		writeUpTo((start + end) / 2)
		await(start + 1)
		writeUpTo(end)
		time.Sleep(time.Duration(r.IntN(150)) * time.Millisecond)
		m := members[kill%len(members)]
		if m.HasExited() {
			t.Fatalf("%s ended by itself", m.Cmd)
		}
		m.Kill()
		m.Process = m.start()
		if m == server.member {
			server.awaitReady()
		}
	}
	await(total)
	for _, journal := range [][]string{{"to_brokers", "--node", "collector"}, {"search", "--data-dir", "one.data", "--node", "indexer"}, {"search", "--data-dir", "two.data", "--node", "indexer"}} {
		testkit.Eventually(t, "the last repeats to be sent", func() bool {
			return strings.Contains(s.call("", append([]string{"journal", "search", "site.toml", "--dry-run"}, journal...)...).stderr, "found 0 events")
		})
	}

	// As many documents as events, with every number among them, is each event once.
	var result struct {
		Aggregations struct {
			Blocks struct {
				Buckets []struct{ Numbers struct{ Count, Sum float64 } }
			}
		}
	}
	const block = 100
	server.count(index)
	testkit.Must(t, json.Unmarshal([]byte(server.call("POST /"+index+"/_search", fmt.Sprintf(
		`{"size":0,"aggs":{"blocks":{"histogram":{"field":"n","interval":%d},"aggs":{"numbers":{"stats":{"field":"n"}}}}}}`, block))), &result))
	for i, bucket := range result.Aggregations.Blocks.Buckets {
		first, end := i*block, min((i+1)*block, total)
		if got := bucket.Numbers; int(got.Count) != end-first || int(got.Sum) != (first+end-1)*(end-first)/2 {
			t.Fatalf("events %d to %d are stored as %+v", first, end, got)
		}
	}
	if stored, blocks := server.count("skidway-*"), len(result.Aggregations.Blocks.Buckets); stored != total || blocks != (total+block-1)/block {
		t.Fatalf("%d documents in %d blocks, want %d", stored, blocks, total)
	}
	t.Logf("%d events through %d kills in %v", total, rounds*len(members), time.Since(began).Round(time.Second))
}

// searchSite sends stdin to an index. Keys can be appended to its file.
func searchSite(t *testing.T, server *openSearch, index string) *site {
	return newSite(t, fmt.Sprintf(`inputs.in = { type = "stdin", parser = "json" }
		routes.main.path = "in => search"
		pipelines.mend.rules = [{ type = "rename", from = "status", to = "state", condition = "status:private*" }]
		[outputs.search]
		type = "opensearch"
		address = %q
		index = %q
		retry_interval = "200ms"
		journal.retain = "1h"
		`, server.url, index))
}

func wantDocuments(server *openSearch, index string, want int) {
	server.t.Helper()
	if got := server.count(index); got != want {
		server.t.Errorf("%s has %d documents, want %d", index, got, want)
	}
}

func mappingConflictIsMendedAndReplayed(t *testing.T, server *openSearch) {
	s := searchSite(t, server, "conflict")
	o := s.call(`{"status":200}`+"\n"+`{"status":"private-value"}`+"\n"+`{"status":404}`, "run", "site.toml").want(t, 0)
	wantDocuments(server, "conflict", 2)
	if strings.Contains(o.stderr, "private") {
		t.Errorf("the log quotes the event: %s", o.stderr)
	}
	s.call("", "journal", "search", "site.toml", "--dead", "--json").want(t, 0, "failed to parse field [status] of type [long]", `"event":{"status":"private-value"`)

	text, err := os.ReadFile(s.file)
	testkit.Must(t, err)
	testkit.WriteFile(t, s.file, string(text)+`pipeline = "mend"`)
	s.call("", "journal", "replay", "site.toml", "search", "--dead").want(t, 0, "replayed 1 event")
	s.call("", "run", "site.toml").want(t, 0)
	wantDocuments(server, "conflict", 3)
	if found := server.call("GET /conflict/_search?q=state:private", ""); !strings.Contains(found, `"state":"private-value"`) {
		t.Errorf("the mended event is not in %s", found)
	}

	s.call("", "journal", "replay", "site.toml", "search").want(t, 0, "replayed") // each is answered with 409
	s.call("", "run", "site.toml").want(t, 0)
	wantDocuments(server, "conflict", 3)
	s.call("", "journal", "search", "site.toml", "--dead").want(t, 0, "found 0 events")
}

func awkwardEventsAreStored(t *testing.T, server *openSearch) {
	lines := []string{
		`{"labels":{"app":"a","app.kubernetes.io/name":"b"},"log":"x","log.level":"info","log_level":1}`,
		`{"_id":"a","_index":"b","_source":"c","_version":"d","_routing":"e","_seq_no":"f","_primary_term":"g","_doc_count":"h"}`,
		`{"":1,".":2,"a..b":3,"o":{" ":1,"":2,"twice":1,"twice":2}}`,
		`{"team":"_A b/\"c\"\n#<d>"}`, `{"team":"` + strings.Repeat("É", 300) + `"}`, `{"team":".."}`, "not JSON \xff",
		`{"large":"` + strings.Repeat("x", 1000000) + `"}`, // past the server's limit; case I2
	}
	s := searchSite(t, server, "{team|none}-awkward")
	s.call(strings.Join(lines, "\n"), "run", "site.toml").want(t, 0)
	wantDocuments(server, "*-awkward,%C3%A9*", len(lines)-1)
	s.call("", "journal", "search", "site.toml", "--dead", "--json").want(t, 0, `"reason":"413 `)
}

func faultsOfTheClusterAreOutages(t *testing.T, server *openSearch) {
	const cluster = "PUT /_cluster/settings"
	for _, c := range []struct{ index, remedy, cause, causeBody, cure, cureBody string }{
		{"faults", "limit of shards", cluster, `{"transient":{"cluster.max_shards_per_node":1}}`, cluster, `{"transient":{"*":null}}`},
		{"faults", "is blocked", "PUT /faults/_settings", `{"blocks.write":true}`, "PUT /faults/_settings", `{"blocks.write":null}`},
		{"faults", "open the index", "POST /faults/_close", "", "POST /faults/_open", ""},
		{"faults", "ingest pipeline", "PUT /faults/_settings", `{"default_pipeline":"p"}`, "PUT /faults/_settings", `{"default_pipeline":null}`},
		{"alias", "a write index", "PUT /faults/_alias/alias", `{"is_write_index":false}`, "PUT /faults/_alias/alias", `{"is_write_index":true}`},
		{"unmade", "create the index", cluster, `{"transient":{"action.auto_create_index":false}}`, cluster, `{"transient":{"*":null}}`},
	} {
		server.call(c.cause, c.causeBody)
		s := searchSite(t, server, c.index)
		cmd := s.command("run", "site.toml")
		cmd.Stdin = strings.NewReader("{}\n{}\n")
		node := testkit.StartCmd(t, cmd)
		awaitLog(t, node, c.remedy)
		server.call(c.cure, c.cureBody)
		if node.Wait(t) != 0 {
			t.Errorf("%s: the node failed", c.remedy)
		}
	}
	wantDocuments(server, "faults,unmade", 12)
}
