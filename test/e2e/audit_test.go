package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func noisyLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, "line", i, rand.Text(), rand.Text())
	}
	return lines.String()
}

func (s *site) audit(code int, flags ...string) audit {
	s.t.Helper()
	return readAudit(s.t, s.call("", append([]string{"audit", "site.toml", "--json"}, flags...)...), code)
}

func (s *site) awaitAuditRow(want auditRow, flags ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprintf("%+v", want), func() bool {
		for _, r := range s.audit(0, flags...).Rows {
			if r == want {
				return true
			}
		}
		return false
	})
}

func TestANodeAccountsForEveryEventOverRestarts(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, `
		inputs.in = { type = "tcp", address = "${IN}", parser = "json" }
		pipelines.shape.rules = [{ type = "filter", condition = "level:debug" }, { type = "split", field = "items" }]
		pipelines.few.rules = [{ type = "filter", condition = "items:b" }]
		outputs.all = { type = "file", path = "all.jsonl", journal.retain = "1h" }
		outputs.some = { type = "file", path = "some.jsonl", pipeline = "few" }
		outputs.down = { type = "tcp", address = "${METRICS}" }
		routes.main.path = "in => shape => all, some"
		routes.copy.path = "in => down"`)
	for round := 1; round <= 2; round++ {
		node := s.startAndAwait()
		fmt.Fprint(s.dialInput(), strings.Repeat(`{"level":"debug"}`+"\n"+`{"items":["a","b","c"]}`+"\n", 50))
		s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "all", Received: 150 * round, Delivered: 150 * round})
		s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "some", Received: 150 * round, Delivered: 100 * round, Removed: 50 * round})
		s.awaitAuditRow(auditRow{Node: "node", Kind: "input", Name: "in", Received: 100 * round, Added: 100 * round, Delivered: 200 * round})
		node.Kill()
	}
	s.call("", "journal", "purge", "site.toml", "down", "level:debug", "--yes").want(t, 0)
	s.call("", "journal", "replay", "site.toml", "all", "items:a").want(t, 0)
	a := s.audit(0)
	a.wantRow(t, auditRow{Node: "node", Kind: "route", Name: "main", Received: 200, Added: 500, Delivered: 600, Removed: 100})
	a.wantRow(t, auditRow{Node: "node", Kind: "output", Name: "down", Received: 200, Waiting: 100, Dropped: 100})
	a.wantRow(t, auditRow{Node: "node", Kind: "output", Name: "all", Received: 300, Added: 100, Delivered: 300, Waiting: 100})
}

func TestAnAuditCountsWhatDamageHasCost(t *testing.T) {
	const events = 60_000
	tables := func(journal string) []string {
		all, _ := filepath.Glob(filepath.Join(journal, "*.sst"))
		return all
	}
	for name, harm := range map[string]func(journal string) error{
		"a deleted directory": os.RemoveAll,
		"a deleted table":     func(journal string) error { return os.Remove(tables(journal)[1]) },
		"a deleted head":      func(journal string) error { return os.RemoveAll(filepath.Join(journal, "head")) },
		"a table cut short":   func(journal string) error { return os.Truncate(tables(journal)[1], 5000) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := listeningSite(t, `
				inputs.in = { type = "tcp", address = "${IN}" }
				outputs.out = { type = "file", path = "out/events", journal.segment_size = "512KiB" }
				routes.main.path = "in => out"`)
			testkit.WriteFile(t, s.path("out"), "")
			node := s.startAndAwait()
			fmt.Fprint(s.dialInput(), noisyLines(events))
			s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "out", Received: events, Waiting: events})
			node.Kill()
			testkit.Must(t, harm(s.path("site.data", "stream_output", "out")))
			early := s.call("", "audit", "site.toml", "--json")
			lost := readAudit(t, early, 1).Lost
			testkit.Must(t, os.Remove(s.path("out")))
			node = s.startAndAwait()
			s.call("", "top", "site.toml", "--json").want(t, 0, `"well":false`, `"state":"LOST"`)
			testkit.Eventually(t, "the rest to be delivered", func() bool { return strings.Count(s.textOf("out/events"), "\n") == events-lost })
			node.Stop(t)
			s.audit(1).wantRow(t, auditRow{Node: "node", Kind: "output", Name: "out", Received: events, Delivered: events - lost, Lost: lost})
			s.audit(0, "--baseline", testkit.WriteFile(t, s.path("known.json"), early.stdout))
		})
	}
}

func TestWhatHasLeftTheFileStaysInTheAudit(t *testing.T) {
	t.Parallel()
	const topology = `
		inputs.in = { type = "tcp", address = "${IN}" }
		pipelines.count.rules = [{ type = "aggregate", condition = "message:counted", by = ["message"], window = "1h", fields = { n = "count" } }]
		outputs.%s = { type = "tcp", address = "${METRICS}" }
		routes.main.path = "in => count => %[1]s"`
	s := listeningSite(t, fmt.Sprintf(topology, "old"))
	node := s.startAndAwait()
	fmt.Fprint(s.dialInput(), "counted\n"+noisyLines(100))
	s.awaitAuditRow(auditRow{Node: "node", Kind: "output", Name: "old", Received: 100, Waiting: 100})
	s.awaitAuditRow(auditRow{Node: "node", Kind: "summaries", Name: "open", Received: 1, Waiting: 1})
	node.Kill()
	testkit.WriteFile(t, s.file, fmt.Sprintf(topology, "renamed"))
	testkit.Must(t, os.Rename(s.path("site.data/stream_output/old"), s.path("site.data/stream_output/renamed")))
	s.audit(0).wantRow(t, auditRow{Node: "node", Kind: "output", Name: "old (removed)", Received: 100, Moved: 100})

	testkit.WriteFile(t, s.file, fmt.Sprintf(topology, "other"))
	s.audit(0).wantRow(t, auditRow{Node: "node", Kind: "output", Name: "renamed (removed)", Received: 100, Waiting: 100})
	testkit.Must(t, errors.Join(os.RemoveAll(s.path("site.data/stream_output/renamed")), os.RemoveAll(s.path("site.data/rule_state"))))
	a := s.audit(1)
	a.wantRow(t, auditRow{Node: "node", Kind: "output", Name: "renamed (removed)", Received: 100, Lost: 100})
	a.wantRow(t, auditRow{Node: "node", Kind: "summaries", Name: "open", Received: 1, Lost: 1})
}
