package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

const summaryTopology = `metrics = "${METRICS}"
inputs.web = { type = "http", address = "${WEB}" }
outputs.out = { type = "file", path = "out.jsonl", id_field = "id" }
pipelines.scrub.rules = [{ type = "redact", fields = "user", action = "hash", key = "k" }]
pipelines.sum.rules = [
  { type = "metric", name = "seen_total", labels = "user" },
  { type = "metric", name = "size", kind = "histogram", field = "k", buckets = [5] },
  { type = "aggregate", by = ["k", "user"], window = "${WINDOW}", fields = { n = "count" } },
]
routes.main.path = "web => sum => scrub => out"
`

type summarySite struct {
	*site
	acknowledged atomic.Int64
}

func newSummarySite(t *testing.T, window string) *summarySite {
	s := &summarySite{site: newSite(t, summaryTopology)}
	s.env = []string{"WEB=http://" + testkit.FreeAddress(t), "METRICS=" + testkit.FreeAddress(t), "WINDOW=" + window}
	return s
}

// post sends ten events, and reports whether they were acknowledged.
func (s *summarySite) post() bool {
	var body strings.Builder
	for k := range 10 {
		fmt.Fprintf(&body, "{\"k\":%d,\"user\":\"ann-the-user\"}\n", k)
	}
	response, err := http.Post(s.variable("WEB"), "application/x-ndjson", strings.NewReader(body.String()))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode < 300 {
		s.acknowledged.Add(10)
	}
	return response.StatusCode < 300
}

// counted adds up the summaries as a store would that keeps the first with each id.
func (s *summarySite) counted() (sum int64) {
	content, _ := os.ReadFile(s.path("out.jsonl"))
	seen, users := map[string]bool{}, map[string]bool{}
	for line := range bytes.Lines(content) {
		var summary struct {
			ID, User string
			N        int64
		}
		if json.Unmarshal(line, &summary) == nil && !seen[summary.ID] {
			seen[summary.ID], users[summary.User], sum = true, true, sum+summary.N
		}
	}
	if len(users) > 1 || bytes.Contains(content, []byte("ann-the-user")) || bytes.Contains(content, []byte("_skidway")) {
		s.t.Fatalf("the user is not hashed exactly once: %.1000s", content)
	}
	return sum
}

func (s *summarySite) savedEvents() (count int64) {
	j, err := journal.Open(journal.Options{Dir: s.path("site.data", "rule_state"), Access: journal.ReadOnly, Report: observe.Discard()})
	testkit.Must(s.t, err)
	defer j.Close()
	testkit.Must(s.t, j.Scan(s.t.Context(), func(r journal.Record, _ bool) error {
		b, err := event.Decode(r.Data)
		if count += int64(r.Count); err == nil && strings.Contains(strings.Join(testkit.JSON(b), ""), "ann-the-user") {
			s.t.Error("the saved state has what a later rule hides")
		}
		return err
	}))
	return count
}

func TestSummariesCountAllThatWasAcknowledgedThroughKills(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "150ms")
	ctx, stop := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	var sent atomic.Int64
	for range 3 {
		senders.Go(func() {
			for ctx.Err() == nil {
				if sent.Add(10); !s.post() {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	for round := range 8 {
		node, before := s.start(), s.acknowledged.Load()
		testkit.Eventually(t, "some events", func() bool { return s.acknowledged.Load() > before+100 })
		time.Sleep(time.Duration(round*53) * time.Millisecond)
		node.Kill()
	}
	stop()
	senders.Wait()
	// A stop may come before the saved summaries are emitted, which then wait for the next start.
	testkit.Eventually(t, "no summary to be left saved", func() bool {
		node := s.start()
		awaitRunning(t, node)
		testkit.Eventually(t, "the summaries", func() bool { return s.counted() >= s.acknowledged.Load() })
		time.Sleep(100 * time.Millisecond)
		node.Stop(t)
		return s.savedEvents() == 0
	})
	if s.counted() > sent.Load() {
		t.Errorf("%d events were sent and %d counted", sent.Load(), s.counted())
	}
}

func TestSavedSummariesOutliveChangesToTheFile(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "1h")
	crash := func() {
		node := s.start()
		testkit.Eventually(t, "an answer", s.post)
		s.post()
		node.Kill()
	}
	crash()
	if s.counted() > 0 || s.savedEvents() == 0 {
		t.Fatal("the window did not stay open")
	}
	testkit.WriteFile(t, s.file, strings.Replace(summaryTopology, "routes.main", "routes.other", 1))
	node := s.start()
	awaitLog(t, node, "kept summaries from before a crash")
	testkit.WriteFile(t, s.file, strings.Replace(summaryTopology, "=> sum ", "", 1))
	testkit.Eventually(t, "the summaries", func() bool { return s.counted() == 20 })
	node.Stop(t)

	testkit.WriteFile(t, s.file, summaryTopology)
	crash()
	testkit.WriteFile(t, s.file, summaryTopology+"nodes.one.routes = 'main'")
	node = s.start("--node", "one")
	testkit.Eventually(t, "the summaries", func() bool { return s.counted() == 40 })
	s.post()
	if node.Stop(t); s.counted() != 50 || s.savedEvents() > 0 {
		t.Errorf("%d events were counted, and %d summaries are still saved", s.counted(), s.savedEvents())
	}
}

func TestADedupeSummaryOutlivesAKill(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "1h")
	testkit.WriteFile(t, s.file, regexp.MustCompile(`"aggregate".*`).ReplaceAllString(summaryTopology, `"dedupe", fields = "k", window = "1h" }, { type = "add", fields = { below = 1 } },`))
	node := s.start()
	testkit.Eventually(t, "an answer", s.post)
	for range 4 {
		s.post()
	}
	node.Kill()
	testkit.WriteFile(t, s.file, strings.Replace(s.content("site.toml"), "sum.rules = [", `sum.rules = [{ type = "add", fields = { above = 1 } },`, 1))
	s.start()
	whole := regexp.MustCompile(`(?m)^\{"k":\d,"user":"[0-9a-f]{64}",.*"repeated":4,"below":1,"id":"\w+"\}$`)
	testkit.Eventually(t, "the summaries", func() bool { return s.counted() == 0 && len(whole.FindAllString(s.content("out.jsonl"), -1)) == 10 })
}

func TestMetricRulesAreScraped(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "1h")
	s.start()
	testkit.Eventually(t, "an answer", s.post)
	page := s.scrape()
	if !regexp.MustCompile(`(?s)\nseen_total\{user="[0-9a-f]{64}"\} 10\n.*\nsize_bucket\{le="5"\} 6\n.*\nsize_sum 45\n`).MatchString(page) {
		t.Errorf("the scrape is:\n%s", page)
	}
}

func TestCheckLooksAtRulesTogether(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "1h")
	testkit.WriteFile(t, s.file, strings.Replace(summaryTopology, "  { type = \"metric\"", `{ type = "fingerprint", fields = "user" }, { type = "metric", name = "size_sum" }, { type = "metric"`, 1))
	s.call("", "check", "site.toml").want(t, 2, "give the rule a `key`", "makes the metric `size_sum` too")
	testkit.WriteFile(t, s.file, strings.Replace(summaryTopology, `n = "count"`, `n = "sum(user)"`, 1))
	s.call("", "check", "site.toml").want(t, 2, "needs the number in `user`")
	testkit.WriteFile(t, s.file, strings.Replace(summaryTopology, `"redact",`, `"redact", condition = "k:1",`, 1))
	s.call("", "check", "site.toml").want(t, 0, "some of web, in the journal of out")
}

func TestAMetricLosesTheLabelsThatANewRuleOfAnOutputHides(t *testing.T) {
	t.Parallel()
	s := newSummarySite(t, "1h")
	open := strings.Replace(summaryTopology, "=> scrub ", "", 1)
	testkit.WriteFile(t, s.file, open)
	node := s.start()
	testkit.Eventually(t, "an answer", s.post)
	testkit.WriteFile(t, s.file, strings.Replace(open, `id_field = "id"`, `pipeline = "scrub"`, 1))
	awaitLog(t, node, "reloaded")
	s.post()
	if page := s.scrape(); strings.Contains(page, "ann-the-user") || !strings.Contains(page, "seen_total{") {
		t.Errorf("the scrape is:\n%s", page)
	}
}

func (s *summarySite) scrape() string {
	response, err := http.Get("http://" + s.variable("METRICS") + "/metrics")
	testkit.Must(s.t, err)
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
