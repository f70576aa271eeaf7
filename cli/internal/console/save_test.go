package console

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

const addRule = `{"type":"add","fields":{"n":9007199254740993}}`

func TestSavingKeepsLinkAndModeAndAppliesAtOnce(t *testing.T) {
	s := newSite(t, twoRules)
	before := strings.ReplaceAll(s.read("node.toml"), "\n", "\r\n")
	target := testkit.WriteFile(t, s.beside("real/file.toml"), before)
	testkit.Must(t, os.Chmod(target, 0o640))
	testkit.Must(t, os.Remove(s.config.Path))
	testkit.Must(t, os.Symlink("real/file.toml", s.config.Path))
	s.startNode()

	if reply := call[saveReply](s, "save", s.draft(addRule)); !reply.Applied || reply.Saved.Version != s.draft().Version {
		t.Fatalf("%+v", reply)
	}
	if got := s.read("real/file.toml"); got != before+"\r\n[[pipelines.tidy.rules]]\r\ntype = \"add\"\r\nfields = { n = 9007199254740993 }\r\n" {
		t.Errorf("the file is:\n%q", got)
	}
	link, _ := os.Readlink(s.config.Path)
	info, _ := os.Stat(target)
	if entries, _ := os.ReadDir(s.beside("real")); link == "" || info.Mode() != 0o640 || len(entries) != 1 {
		t.Errorf("link %q, mode %s, files %v", link, info.Mode(), entries)
	}
	s.send("{}")
	s.awaitStored(`"n":9007199254740993`)
}

func TestARulesFileIsSavedAndTheTopologyLeft(t *testing.T) {
	s := newSite(t, "[pipelines.tidy]\nrules_file = \"rules/tidy.json\"\n")
	testkit.WriteFile(t, s.beside("rules/tidy.json"), "[\n  {\"type\": \"remove\", \"fields\": \"x\"}\n]\n")
	testkit.WriteFile(t, s.beside("rules/teams.csv"), "app,team\nshop,red\n")
	before := s.startNode().read("node.toml")
	stale := s.draft()
	if reply := call[saveReply](s, "save", s.draft(`{"type":"lookup","file":"teams.csv","key":"app"}`)); !reply.Applied {
		t.Fatalf("%+v", reply)
	}
	wantText(t, s.read("rules/tidy.json"), "\"fields\": \"x\"},\n  { \"type\": \"lookup\"")
	if status, _ := s.do(s.request("save", stale)); status != http.StatusConflict || s.read("node.toml") != before {
		t.Errorf("a stale save gave %d, and the topology is:\n%s", status, s.read("node.toml"))
	}
	s.send(`{"app":"shop"}`)
	s.awaitStored(`"team":"red"`)
}

func TestARefusedSaveChangesNothing(t *testing.T) {
	taken := func(s *site) string { // only the node finds out that it cannot listen there
		return strings.Replace(s.read("node.toml"), s.input, s.console.listener.Addr().String(), 1)
	}
	for _, c := range []struct {
		name, rule, want string
		before, after    func(*site) // the page loads the rules
	}{
		{name: "a wrong rule", rule: `{"type":"rename","from":"a"}`, want: "\"rule\":3,\"text\":\"`to` is missing"},
		{name: "not a table", rule: `5`, want: `"rule":3`},
		{name: "not JSON", rule: `{"type":`, want: `"rule":3`},
		{name: "a copy of a hidden key", rule: `{"type":"redact","fields":"a","action":"hash","key":"[hidden]"}`, want: "`key` was copied while hidden"},
		{name: "half edited meanwhile", rule: addRule, want: "node.toml:", after: func(s *site) {
			testkit.WriteFile(s, s.config.Path, s.read("node.toml")+"[half a head")
		}},
		{name: "wrong in the whole", rule: `{"type":"route","stream":"audit"}`, want: "no route of this node reads it"},
		{name: "an unset variable", rule: `{"type":"add","fields":{"a":"${CONSOLE_TEST_UNSET}"}}`, want: "CONSOLE_TEST_UNSET is not set"},
		{name: "a mistake elsewhere", rule: addRule, want: "node.toml:1: unknown key `wach`", before: func(s *site) {
			testkit.WriteFile(s, s.config.Path, "wach = true\n"+s.read("node.toml"))
		}},
		{name: "changed meanwhile", rule: addRule, want: "the file has changed", after: func(s *site) {
			testkit.WriteFile(s, s.config.Path, s.read("node.toml")+"# by hand\n")
		}},
		{name: "read-only", rule: addRule, want: "read-only", after: func(s *site) { testkit.Must(s, os.Chmod(s.config.Path, 0o400)) }},
		{name: "by the node", rule: addRule, want: "so it was put back", before: func(s *site) { testkit.WriteFile(s, s.config.Path, taken(s)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, twoRules).startNode()
			if c.before != nil {
				c.before(s)
			}
			draft := s.draft(c.rule)
			if c.after != nil {
				c.after(s)
			}
			before := s.read("node.toml")
			_, body := s.do(s.request("save", draft))
			wantText(t, body, c.want)
			if s.read("node.toml") != before {
				t.Errorf("the file is:\n%s", s.read("node.toml"))
			}
		})
	}
}

func TestValuesOfVariablesAndSecretsStayOutOfThePage(t *testing.T) {
	t.Setenv("CONSOLE_TEST_SITE", "sesame-site")
	t.Setenv("CONSOLE_TEST_BROKEN", "x (?P<sesame!>)")
	t.Setenv("CONSOLE_TEST_LIMIT", "1")
	rules := `[pipelines.tidy]
rules = [
  { type = "add", fields = { site = "${CONSOLE_TEST_SITE}", file = "${file:secret}", zone = "${CONSOLE_TEST_UNSET:-east}", text = "$${kept}" } },
  { type = "redact", fields = "user", action = "hash", key = "sesame-key-0123456789" },
  { type = "throttle", limit = "${CONSOLE_TEST_LIMIT}", per = "1h" },
]
`
	s := newSite(t, rules)
	testkit.WriteFile(t, s.beside("secret"), "sesame-file\n")
	var seen strings.Builder
	see := func(verb string, body any) {
		_, text := s.do(s.request(verb, body))
		seen.WriteString(text)
	}
	see("pipelines", nil)
	for _, rule := range []string{
		`{"type":"parse","regex":"${CONSOLE_TEST_BROKEN}"}`, `{"type":"${CONSOLE_TEST_SITE}"}`, `{"type":"lookup","key":"a","file":"${file:secret}"}`,
		`{"type":"sample","rate":"${CONSOLE_TEST_SITE}"}`, `{"type":"set","field":"a","template":"$$${CONSOLE_TEST_SITE}"}`,
	} {
		draft := s.draft(rule)
		draft.Samples = "one\r\ntwo"
		see("preview", draft)
		see("save", draft)
	}
	if strings.Contains(seen.String(), "sesame") {
		t.Errorf("a value reached the page:\n%s", &seen)
	}
	wantText(t, seen.String(), `\"site\":\"$CONSOLE_TEST_SITE\"`, `\"zone\":\"east\"`, `\"text\":\"${kept}\"`, "dropped it")
	wantText(t, s.read("node.toml"), strings.TrimSuffix(rules, "]\n"), `type = "set"`)
}

func TestAnAddressFromAVariableIsShownAsThat(t *testing.T) {
	s := newSite(t, twoRules)
	nowhere := testkit.FreeAddress(t)
	t.Setenv("CONSOLE_TEST_STORE", nowhere)
	text := strings.Replace(s.read("node.toml"), `=> store"`, `=> store, other"`, 1)
	testkit.WriteFile(t, s.config.Path, text+"[outputs.other]\ntype = \"http\"\naddress = \"http://${CONSOLE_TEST_STORE}\"\n")
	s.startNode().send("{}")
	var body string
	testkit.Eventually(t, "the failure", func() bool {
		_, body = s.do(s.request("status", nil))
		return strings.Contains(body, "refused")
	})
	wantText(t, body, "${CONSOLE_TEST_STORE}")
	if strings.Contains(body, nowhere) {
		t.Errorf("the address reached the page: %s", body)
	}
}

func TestAVariableThatOnlyTheNodeHasDoesNotStopASave(t *testing.T) {
	s := newSite(t, twoRules+"key = \"${CONSOLE_TEST_UNSET}\"\naction = \"hash\"\n")
	if reply := call[saveReply](s, "save", s.draft(`{"type":"rename"}`)); reply.Saved != nil {
		t.Error("a wrong rule was saved")
	}
	if reply := call[saveReply](s, "save", s.draft(addRule)); reply.Saved == nil || reply.Applied {
		t.Errorf("%+v", reply)
	}
}

func TestASaveThatBreaksATestIsRefused(t *testing.T) {
	s := newSite(t, twoRules+"\n[[tests]]\nname = \"env is set\"\npipeline = \"tidy\"\ninput = \"x\"\nexpect = { env = \"staging\" }\n")
	if reply := call[saveReply](s, "save", s.draft(`{"type":"remove","fields":"env"}`)); reply.Saved != nil || !strings.Contains(fmt.Sprint(reply.Problems), `"env is set" fails`) {
		t.Errorf("%+v", reply)
	}
}

func TestAHiddenKeyCannotBeEditedInPart(t *testing.T) {
	s := newSite(t, keyedRule)
	draft := s.draft()
	draft.Rules[0].JSON = strings.Replace(draft.Rules[0].JSON, "[hidden]", "[hidden]2", 1)
	reply := call[saveReply](s, "save", draft)
	if reply.Saved != nil || !strings.Contains(reply.Problems[0].Text, "whole value") {
		t.Errorf("%+v", reply)
	}
}

func TestAFirstRuleGoesIntoTheFileThatHasItsRoute(t *testing.T) {
	s := newSite(t, twoRules).edit("watch =", "include = ['more.toml']\nwatch =")
	testkit.WriteFile(t, s.beside("more.toml"), "routes.more.path = 'app => store'\n")
	before := s.startNode().read("node.toml")
	view := call[pipelinesReply](s, "pipelines", nil).Proposed[1]
	reply := call[saveReply](s, "save", draftRequest{Pipeline: view.Name, Route: view.Route, Version: view.Version, Rules: []draftRule{{-1, addRule}}})
	if !reply.Applied || s.read("node.toml") != before {
		t.Errorf("%+v", reply)
	}
	wantText(t, s.read("more.toml"), "app => more-rules => store", "[[pipelines.more-rules.rules]]")
}

func TestAFirstRuleIsNotSavedOnceItsRouteHasGone(t *testing.T) {
	s := newSite(t, twoRules)
	view := call[pipelinesReply](s, "pipelines", nil).Proposed[0]
	s.edit("routes.main", "routes.other")
	s.wantRefusal("save", draftRequest{Pipeline: view.Name, Route: view.Route, Version: view.Version, Rules: []draftRule{{-1, addRule}}}, http.StatusConflict, "has changed")
}

func TestAnEditMadeDuringASaveIsKept(t *testing.T) {
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "node.toml"), "by hand")
	err := replaceFile(path, []byte("as loaded"), []byte("from the page"))
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, errChanged) || string(content) != "by hand" || len(entries) != 1 {
		t.Errorf("%v; the file is %q, among %v", err, content, entries)
	}
}

func TestANamedNodeIsNotHeldUpByWhatAnotherNodeLacksHere(t *testing.T) {
	s := newSite(t, twoRules+`
[pipelines.far]
rules = [{ type = "lookup", key = "a", file = "only-there.csv" }]

[inputs.other]
type = "http"
address = "http://127.0.0.1:1"

[routes.remote]
path = "other => far => store"

[nodes]
here.routes = ["main"]
there.routes = ["remote"]
`)
	for node, saved := range map[string]bool{"here": true, "there": false} {
		s.config.Node = node
		s.startConsole(0)
		draft := s.draft(addRule)
		if reply := call[saveReply](s, "save", draft); (reply.Saved != nil) != saved {
			t.Errorf("as %s: %+v", node, reply)
		}
	}
}
