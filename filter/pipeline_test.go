package filter_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

func TestFirstMatchWins(t *testing.T) {
	const first, second, always = `type="add", fields={x=1}, condition="a:1"`, `type="add", fields={y=2}, condition="a:*"`, `type="add", fields={z=3}`
	play(t, []scenario{
		{"a match claims", rules(always, first, second, `type="remove", fields="a"`), `{"a":1}`, out(`{"a":1,"z":3,"x":1}`)},
		{"no match goes on", rules(first, second), `{"a":2}`, out(`{"a":2,"y":2}`)},
		{"continue", rules(first+", continue=true", second, always), `{"a":1}`, out(`{"a":1,"x":1,"y":2}`)},
		{"match all", "match='all'\n" + rules(first, second, always), `{"a":1}`, out(`{"a":1,"x":1,"y":2,"z":3}`)},
		{"redact runs below a claim", rules(first, `type="redact", fields="a"`, always), `{"a":1}`, out(`{"a":"[REDACTED]","x":1}`)},
		{"keep claims nothing", rules(`type="filter", action="keep", condition="a:1"`, always), `{"a":1}`, out(`{"a":1,"z":3}`)},
		{"keep drops the rest", rules(`type="filter", action="keep", condition="a:1"`), `{"a":2}`, nil},
		{"a claim saves from a filter", rules(first, `type="filter"`), `{"a":1}`, out(`{"a":1,"x":1}`)},
		{"a bare filter drops the rest", rules(first, `type="filter"`), `{"a":2}`, nil},
	})
}

func TestRouteIDsAndOrigins(t *testing.T) {
	table := rules(`type="route", stream="s"`, `type="route", stream="stream:s"`, `type="add", fields={x=1}`, `type="route", stream="m", move=true`)
	b := testkit.Batch(t, `{}`)
	b.At(0).SetOrigin(7)
	p, id := compile(t, table), b.At(0).ID()
	_, again := compile(t, table).Run(b.Clone())
	b, diverted := p.Run(b)
	if got := results(b, diverted); !slices.Equal(got, out(`s {}`, `s {}`, `m {"x":1}`)) || !slices.Equal(p.Streams(), out("s", "m")) {
		t.Fatalf("got %v in streams %v", got, p.Streams())
	}
	one, two, moved := diverted[0].Events.At(0), diverted[0].Events.At(1), diverted[1].Events.At(0)
	if one.ID() == id || two.ID() == id || one.ID() == two.ID() || moved.ID() != id || one.ID() != again[0].Events.At(0).ID() {
		t.Errorf("from %v came %v, %v and %v", id, one.ID(), two.ID(), moved.ID())
	}
	if one.Origin() != 7 || moved.Origin() != 7 {
		t.Error("the origin was lost")
	}
	_, elsewhere := compile(t, "rules=[{type='route', stream='s', name='other'}]").Run(diverted[1].Events)
	if elsewhere[0].Events.At(0).ID() == one.ID() {
		t.Error("two pipelines gave their copies one id")
	}
}

func TestWorkersChangeNothingButSpeed(t *testing.T) {
	table := rules(`type="route", stream="s", condition="n:*3", continue=true`, `type="filter", condition="n:*7"`,
		`type="parse", parser="logfmt"`, `type="redact", fields="pin", action="hash", key="k"`, `type="sample", rate=0.9`)
	var objects []string
	for i := range 1000 {
		objects = append(objects, fmt.Sprintf(`{"n":%d,"message":"k%d=v pin=%06d"}`, i, i%50, i))
	}
	b := testkit.Batch(t, objects...)
	for i, e := range b.All() {
		e.SetOrigin(i)
	}
	outcome := func(p *filter.Pipeline) []string {
		result, diverted := p.Run(b.Clone())
		all := results(result, diverted)
		for _, batch := range []*event.Batch{result, diverted[0].Events} {
			for _, e := range batch.All() {
				all = append(all, fmt.Sprint(e.ID(), e.Origin()))
			}
		}
		return all
	}
	want, shared := outcome(compile(t, table)), compile(t, "workers=4\n"+table)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			if !slices.Equal(outcome(shared), want) {
				t.Error("four workers gave another result than one")
			}
		})
	}
	callers.Wait()
	if shared.Counts()[1].Dropped != 300 {
		t.Errorf("counted %+v", shared.Counts()[1])
	}
}

func TestCountsAndExplanations(t *testing.T) {
	root, err := option.ParseTOML("t.toml", []byte(rules(`type="filter", name="noise", condition="a:0"`, `type="set", field="b", expr="int(a)"`,
		`type="route", stream="s", move=true, condition="a:2"`, `type="add", fields={x=1}, condition="a:1"`, `type="sample", rate=1`)))
	testkit.Must(t, err)
	report, log := testkit.Reporter(t)
	p, err := filter.NewPipeline(root, filter.Env{Report: report})
	testkit.Must(t, err)
	_, _, steps := p.Explain(testkit.Batch(t, `{"a":0}`, `{"a":1}`, `{"a":2}`, `{"a":"private"}`))
	wantSteps := []filter.Step{
		{Rule: "noise", Type: "filter", Outcome: "condition did not match"},
		{Rule: "set#2", Type: "set", Outcome: "changed it", Event: `{"a":1,"b":1}`},
		{Rule: "route#3", Type: "route", Outcome: "condition did not match"},
		{Rule: "add#4", Type: "add", Outcome: "changed it, and claimed it", Event: `{"a":1,"b":1,"x":1}`},
		{Rule: "sample#5", Type: "sample", Outcome: "skipped: claimed by add#4"},
	}
	if !slices.Equal(steps[1], wantSteps) || len(steps[0]) != 1 || steps[2][2].Outcome != "moved it to stream s" || !strings.HasPrefix(steps[3][1].Outcome, "failed") {
		t.Errorf("explained as %+v", steps)
	}
	wantCounts := []filter.RuleCount{
		{Name: "noise", Type: "filter", Matched: 1, Dropped: 1},
		{Name: "set#2", Type: "set", Matched: 3, Changed: 2, Failed: 1},
		{Name: "route#3", Type: "route", Matched: 1, Moved: 1},
		{Name: "add#4", Type: "add", Matched: 1, Changed: 1},
		{Name: "sample#5", Type: "sample", Matched: 1},
	}
	if !slices.Equal(p.Counts(), wantCounts) || report.Counts()["dropped_filter"] != 1 {
		t.Errorf("counted %+v and %v", p.Counts(), report.Counts())
	}
	if text := log.String(); !strings.Contains(text, "set#2") || strings.Contains(text, "private") {
		t.Errorf("the log must name the failing rule and quote no event: %s", text)
	}
}

func TestAnExplanationSaysWhatEachKindOfRuleDid(t *testing.T) {
	for rule, want := range map[string]string{
		`type="metric", name="m"`:                                        "counted it",
		`type="aggregate", fields={n="count"}`:                           "took it into a summary",
		`type="switch", cases=[{condition="b:1", rules=[{type="ecs"}]}]`: "no case matched",
		`type="metric", name="m", field="a", tag_on_failure=[]`:          "failed: the field is no number that the metric can take",
	} {
		if _, _, steps := compile(t, rules(rule)).Explain(testkit.Batch(t, `{"a":"x"}`)); steps[0][0].Outcome != want {
			t.Errorf("%s: got %+v, want %s", rule, steps[0], want)
		}
	}
}

func TestMaySet(t *testing.T) {
	for rule, want := range map[string]bool{
		`type="set", field="@pipeline_output", template="x"`: true, `type="set", field="x", template="x"`: false,
		`type="rename", from="x", to="pipeline_output"`: true, `type="add", fields={pipeline_output="x"}`: true,
		`type="parse", parser="json"`: true, `type="remove", fields="x"`: false, `type="redact", fields="x"`: false,
	} {
		if got := compile(t, rules(rule)).MaySet(event.PipelineOutput); got != want {
			t.Errorf("%s: got %v", rule, got)
		}
	}
}

func TestEveryProblemIsLocated(t *testing.T) {
	problems := [][2]string{
		{`type="filter"`, "would drop every event"},
		{`type="redcat"`, "did you mean `redact`?"},
		{`condition="a"`, "this rule has no `type`"},
		{`type="rename", form="a", to="b"`, "unknown key `form`"},
		{`type="filter", condition="a AND (b"`, "column 7: this `(` is never closed"},
		{`type="filter", condition={kind="or", terms=[{kind="word"}]}`, "takes `value`"},
		{`type="redact"`, "needs `fields`, `patterns` or `detect`"},
		{`type="redact", fields="a, b"`, "is not one name"},
		{`type="redact", fields="a", action="hash"`, "needs a `key`"},
		{`type="redact", patterns="("`, "missing closing )"},
		{`type="redact", detect="mail"`, "did you mean `email`?"},
		{`type="rename", from="tmp_*", to="a"`, "no braces or wildcards"},
		{`type="set", field="a"`, "either `template` or `expr`"},
		{`type="set", field="a", expr="1 +"`, "unexpected token"},
		{`type="parse", parser="jsno"`, "did you mean `json`?"},
		{`type="convert", fields={a="flot"}`, "did you mean `float`?"},
		{`type="timestamp", timezone="Mars/Base"`, "`timezone`"},
		{`type="sample", rate=10`, "must be at most 1"},
		{`type="lookup", file="none.csv", key="a"`, "no such file"},
		{`type="metric", name="m", kind="histogram", field="a", buckets=[2, 1]`, "must rise"},
		{`type="metric", name="n", kind="histogram", field="a", buckets=[1, 1]`, "must rise"},
		{`type="redact", fields="a", action="hash", key="k", with="x"`, "goes only with"},
		{`type="strip_prefix", prefix=""`, "must not be empty"},
		{`type="sample", rate=1, name="filter#1"`, "another rule of this pipeline is called"},
	}
	var each []string
	for _, p := range problems {
		each = append(each, p[0])
	}
	_, err := compileIn(t, ".", rules(each...))
	found := option.Problems(err)
	for i, p := range problems {
		if !slices.ContainsFunc(found, func(f option.Problem) bool { return f.Line == i+2 && strings.Contains(f.Text, p[1]) }) {
			t.Errorf("line %d does not say %q", i+2, p[1])
		}
	}
	if t.Failed() {
		t.Log(err)
	}
}

func TestRulesFile(t *testing.T) {
	t.Setenv("MASK", "***")
	const rule = `{"type": "redact", "fields": "a", "with": "${MASK}", "condition": {"kind": "keyed", "key": "@a", "value": "*"}}`
	for file, want := range map[string]string{
		rule:                              `{"a":"***"}`,
		"\uFEFF[\r\n" + rule + "\r\n]":    `{"a":"***"}`,
		"[\n" + rule + ",\n{\"type\":1}]": "r.json:3: there is no rule type",
		"[\n" + rule + ",\n]":             "not valid JSON",
		"":                                "r.json:1: not valid JSON",
	} {
		dir := t.TempDir()
		testkit.WriteFile(t, filepath.Join(dir, "r.json"), file)
		p, err := compileIn(t, dir, `rules_file = "r.json"`)
		got := fmt.Sprint(err)
		if err == nil {
			got = results(p.Run(testkit.Batch(t, `{"a":1}`)))[0]
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}

func TestEveryOptionHasHelp(t *testing.T) {
	for _, kind := range filter.RuleTypes {
		specs := option.Specs(reflect.TypeOf(kind.Options()).Elem())
		if len(specs) == 0 || slices.ContainsFunc(specs, func(s option.Spec) bool { return s.Help == "" }) {
			t.Errorf("%s declares %+v", kind.Name, specs)
		}
	}
}

func TestARulesFileMustExistAndStandAlone(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "r.json"), `{"type": "ecs"}`)
	for table, want := range map[string]string{
		`rules_file = "none.json"`:                      "no such file",
		"rules_file = 'r.json'\n" + rules(`type="ecs"`): "keep one of them",
	} {
		if _, err := compileIn(t, dir, table); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", table, err, want)
		}
	}
}
