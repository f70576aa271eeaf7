package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestSearchHidesWhatAnOutputsPipelineHasYetToRedact(t *testing.T) {
	s := newSite(t, twoRules)
	topology := strings.Replace(s.read("node.toml"), "[outputs.store]\n", "[outputs.store]\npipeline = 'hide'\n", 1)
	testkit.WriteFile(t, s.config.Path, topology+"\n[pipelines.hide]\nrules = [{ type = 'redact', fields = 'pin' }]\n")
	s.startNode().answer.Store(http.StatusServiceUnavailable)
	s.send(`{"level":"error","pin":"hunter2"}`)
	found := call[searchReply](s, "search", nil).Events
	if len(found) != 1 || !strings.Contains(found[0].Event, "pin") || strings.Contains(found[0].Event, "hunter2") {
		t.Errorf("found %+v", found)
	}
}
