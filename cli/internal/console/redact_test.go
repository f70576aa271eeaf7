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

func TestAKeyInsideASwitchNeverReachesTheBrowserAndIsSavedAgain(t *testing.T) {
	s := newSite(t, `[pipelines.tidy]
rules = [{ type = "switch", cases = [{ condition = "a:1", rules = [{ type = "fingerprint", fields = "a", key = "spelt-out" }] }] }]
`)
	view := call[pipelinesReply](s, "pipelines", struct{}{}).Pipelines[0]
	edited := strings.Replace(view.Rules[0], `"rules":[`, `"rules":[{"type":"add","fields":{"b":1}},`, 1)
	reply := call[saveReply](s, "save", draftRequest{Pipeline: "tidy", Version: view.Version, Rules: []draftRule{{0, edited}}})
	if file := s.read("node.toml"); strings.Contains(view.Rules[0], "spelt-out") || !strings.Contains(file, "spelt-out") || !strings.Contains(file, "b = 1") {
		t.Errorf("the page got %s, the reply is %+v, and the file:\n%s", view.Rules, reply, file)
	}
}
