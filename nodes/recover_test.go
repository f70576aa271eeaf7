package nodes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
)

const (
	summingRule = `{ type = "aggregate", by = "k", window = "1h", fields = { n = "count" } }, `
	summing     = `inputs.in.type = "feed"
		outputs.out = { type = "capture", template = "{k} {n} {mark}" }
		pipelines.sum.rules = [` + summingRule + `{ type = "add", fields = { mark = "added" } }]
		routes.main.path = "in => sum => out"`
)

// afterCrash starts a node on the files of one that has an open window, as a crash would
// leave them.
func afterCrash(t *testing.T, topology string) *nodetest.Node {
	before := nodetest.Start(t, summing)
	before.Feed("in", `{"k":"a"}`, `{"k":"a"}`)
	before.Feed("in", `{"k":"a"}`)
	n := nodetest.New(t, topology)
	state := filepath.Join("node.data", "rule_state")
	testkit.Must(t, os.CopyFS(filepath.Join(n.Dir, state), os.DirFS(filepath.Join(before.Dir, state))))
	testkit.Must(t, n.Start())
	return n
}

func TestASummaryFromBeforeACrashGoesOnFromItsRule(t *testing.T) {
	wantEqual(t, afterCrash(t, summing).Await("out", 1), "a 3 added")
}

func TestASummaryWhoseRuleIsGoneSkipsTheRestOfItsPipeline(t *testing.T) {
	wantEqual(t, afterCrash(t, strings.Replace(summing, summingRule, "", 1)).Await("out", 1), "a 3 -")
}

func TestASummaryWhoseRouteIsGoneWaitsForItToComeBack(t *testing.T) {
	n := afterCrash(t, strings.Replace(summing, "routes.main", "routes.other", 1))
	testkit.Must(t, n.Drain(true))
	wantEqual(t, remaining(t, n), "0 summaries from before a crash")
	testkit.Must(t, n.Rewrite(summing))
	wantEqual(t, n.Await("out", 1), "a 3 added")
}
