package console

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/store"
)

func TestOnlyItsOwnPageWithTheTokenIsAnswered(t *testing.T) {
	s := newSite(t, twoRules)
	if address := s.console.listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
		t.Errorf("it listens on %s", address)
	}
	for _, verb := range []string{"status", "search", "event", "replay", "tap", "pipelines", "preview", "save"} {
		for _, c := range []struct {
			header, value string
			want          int
		}{
			{"Authorization", "", http.StatusUnauthorized},
			{"Authorization", "Bearer WRONG", http.StatusUnauthorized},
			{"Origin", "http://other.example", http.StatusForbidden},
			{"Origin", "http://127.0.0.1:1", http.StatusForbidden},
			{"Origin", "null", http.StatusForbidden},
			{"Host", "localhost.other.example", http.StatusForbidden},
		} {
			request := s.request(verb, nil)
			request.Header.Set(c.header, c.value)
			if c.header == "Host" {
				request.Host = c.value
			}
			if status, _ := s.do(request); status != c.want {
				t.Errorf("%s with %s: %q gave %d, want %d", verb, c.header, c.value, status, c.want)
			}
		}
	}

	tunnelled := s.request("pipelines", nil)
	tunnelled.Host = "localhost:8000"
	tunnelled.Header.Set("Origin", "http://localhost:8000")
	if status, body := s.do(tunnelled); status != http.StatusOK {
		t.Errorf("through a tunnel: %d %s", status, body)
	}
	if status, _ := s.do(s.request("preview", draftRequest{Samples: strings.Repeat("x", maxRequestSize)})); status != http.StatusRequestEntityTooLarge {
		t.Errorf("a request past the limit gave %d", status)
	}
	page, err := http.Get(s.console.URL())
	testkit.Must(t, err)
	defer page.Body.Close()
	wantText(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
}

func TestAStoppedNodeIsSearchedAndCanStartAgain(t *testing.T) {
	s := newSite(t, twoRules).startNode()
	s.answer.Store(http.StatusServiceUnavailable)
	s.send(slices.Repeat([]string{`{"level":"info"}`}, maxFound)...)
	s.send(`{"level":"error"}`)
	s.stopNode()

	if reply := call[statusReply](s, "status", nil); reply.Status != nil || reply.Absent == "" {
		t.Errorf("a poll opened the journals: %+v", reply)
	}
	if got := call[statusReply](s, "status", statusRequest{Journals: true}).Status; got.Running || got.Outputs[0].Journal.Events != maxFound+1 {
		t.Errorf("status: %+v", got)
	}
	if all := call[searchReply](s, "search", nil); len(all.Events) != maxFound || !all.More {
		t.Errorf("found %d, more: %v", len(all.Events), all.More)
	}
	if some := call[searchReply](s, "search", store.Selection{Query: "level:error"}); len(some.Events) != 1 || some.More {
		t.Errorf("found %+v", some)
	}
	if status, _ := s.do(s.request("search", store.Selection{Query: "("})); status != http.StatusBadRequest {
		t.Errorf("a bad query gave %d", status)
	}

	s.answer.Store(http.StatusOK)
	s.startNode().awaitStored(`"level":"error"`)
	for _, when := range []string{"after its restart", "while its file is half edited"} {
		if reply := call[statusReply](s, "status", nil); reply.Status == nil || !reply.Status.Running {
			t.Errorf("the node was lost %s: %s", when, reply.Absent)
		}
		testkit.WriteFile(t, s.config.Path, s.read("node.toml")+"[half a head")
	}
}

func TestATapIsASampleOfCutEvents(t *testing.T) {
	s := newSite(t, twoRules).startNode()
	response, err := http.DefaultClient.Do(s.request("tap", store.Selection{Name: "app"}))
	testkit.Must(t, err)
	defer response.Body.Close()
	in, lines := json.NewDecoder(response.Body), make(chan tapLine, 1)
	go func() {
		for {
			var line tapLine
			if err := in.Decode(&line); err != nil || line.Events != nil {
				lines <- line
				return
			}
		}
	}()
	long := fmt.Sprintf(`{"password":"hunter2","message":%q}`, strings.Repeat("x", 2*maxShownEvent))
	testkit.Eventually(t, "events at the tap", func() bool {
		s.send(append([]string{long}, slices.Repeat([]string{"{}"}, 2*maxTapRate)...)...)
		return len(lines) > 0
	})
	line := <-lines
	if len(line.Events) != maxTapRate || !line.Gap || len(line.Events[0]) > maxShownEvent+len("…") {
		t.Fatalf("%d events, gap: %v", len(line.Events), line.Gap)
	}
	wantText(t, line.Events[0], `"password":"[REDACTED]"`)
}

func TestEveryRuleTypeHasAForm(t *testing.T) {
	s := newSite(t, twoRules)
	got := call[pipelinesReply](s, "pipelines", nil).Forms
	if len(got) != len(filter.RuleTypes) {
		t.Fatalf("%d forms for %d types", len(got), len(filter.RuleTypes))
	}
	widgets := ""
	for _, form := range got {
		for _, field := range form.Fields {
			widgets += fmt.Sprintf("%s.%s:%s ", form.Type, field.Key, field.Widget)
		}
	}
	wantText(t, widgets, "redact.detect:choices", "redact.fields:names", "remove.keep:names", "rename.to:name", "parse.grok:list", "timestamp.formats:list", "redact.key:secret", "add.fields:table", "convert.fields:table", "filter.action:choice",
		"throttle.limit:number", "throttle.per:text", "route.move:bool", "set.template:text", "sample.condition:text")
}

func TestAReplayByReasonTakesOnlyThoseDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSite(t, twoRules).startNode()
	s.answer.Store(http.StatusBadRequest)
	s.send(`{"message":"unwanted"}`, `{"message":"fine"}`)
	var dead searchReply
	testkit.Eventually(t, "the dead letter", func() bool {
		dead = call[searchReply](s, "search", store.Selection{Name: "store", Dead: true})
		return len(dead.Events) == 1 && len(dead.Causes) == 1
	})
	s.answer.Store(http.StatusOK)
	if reply := call[replayReply](s, "replay", store.Selection{Name: "store", Dead: true, ReasonPart: "another reason"}); reply.Events != 0 {
		t.Errorf("another reason replayed %d", reply.Events)
	}
	if reply := call[replayReply](s, "replay", store.Selection{Name: "store", Dead: true, ReasonPart: dead.Causes[0].Reason}); reply.Events != 1 {
		t.Errorf("its own reason replayed %d", reply.Events)
	}
	s.awaitStored("unwanted")
	s.wantRefusal("event", storedEvent{Name: "store", ID: strings.Repeat("1", 32)}, http.StatusNotFound, "no longer stored")
}

func TestATapOfAStoppedNodeIsToBeTriedAgain(t *testing.T) {
	s := newSite(t, twoRules)
	if line := call[tapLine](s, "tap", store.Selection{Name: "app"}); !line.Retry || line.Error == "" {
		t.Errorf("%+v", line)
	}
	s.wantRefusal("tap", "no selection", http.StatusBadRequest, "cannot read the request")
}

func TestAPreviewHasLimitsAndTakesAnotherParser(t *testing.T) {
	s := newSite(t, twoRules)
	draft := s.draft()
	draft.Input, draft.Parser, draft.Samples = "app", []string{"logfmt"}, strings.Repeat("password=hunter2\n", maxSamples+1)
	stories := call[previewReply](s, "preview", draft).Stories
	if len(stories) != maxSamples {
		t.Fatalf("%d stories", len(stories))
	}
	wantText(t, stories[0].After, `"password":"[REDACTED]"`, `"env":"staging"`)
	s.wantRefusal("preview", s.draft(slices.Repeat([]string{addRule}, maxRules)...), http.StatusRequestEntityTooLarge, "at most 1000 rules")
}

func TestAPipelineThatStandsInAnOutputIsFedByItsInputs(t *testing.T) {
	s := newSite(t, twoRules).edit("=> tidy ", "", "retry_interval", "pipeline = 'tidy'\nretry_interval")
	if inputs := call[pipelinesReply](s, "pipelines", nil).Pipelines[0].Inputs; len(inputs) != 1 || inputs[0].Name != "app" {
		t.Errorf("%+v", inputs)
	}
}

func TestAMistakeInTheFileIsShownInPlaceOfItsRules(t *testing.T) {
	for pipeline, want := range map[string]string{
		"rules = [5]":              "a rule must be a table",
		"rules_file = 'gone.json'": "no such file",
		"rules_file = 'a.json'\nrules = [{ type = 'ecs' }]": "cannot stand beside `rules`",
	} {
		wantText(t, call[pipelinesReply](newSite(t, "[pipelines.tidy]\n"+pipeline), "pipelines", nil).Pipelines[0].Error, want)
	}
	newSite(t, "[half a head").wantRefusal("pipelines", nil, http.StatusInternalServerError, "node.toml:")
}
