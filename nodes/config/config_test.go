package config_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

const ends = `inputs.in.type = "stdin"
outputs.out.type = "stdout"
`

func check(text, node string) (*config.Plan, string) {
	file, err := config.Parse("t.toml", []byte(text), catalog.All)
	if err != nil {
		return nil, err.Error()
	}
	plan, doubts, err := file.Check(config.Env{Node: node})
	if err != nil {
		return nil, err.Error()
	}
	return plan, fmt.Sprint(doubts)
}

func TestAllMistakesAreGivenAtOnce(t *testing.T) {
	_, got := check(`[inputs.web]
type = "fiel"
[outputs.siem]
type = "tcp"
adress = "tcp://siem:514"
formatters = 0
[pipelines.web]
rules = []
[routes.main]
path = "web => scrub => siem, web"
[node.a]`, "")
	want := strings.Join([]string{
		"t.toml:2: there is no input type `fiel`; did you mean `file`?",
		"t.toml:5: unknown key `adress`; did you mean `address`?",
		"t.toml:6: `formatters` must be at least 1",
		"t.toml:7: the name `web` is also used on line 1; inputs, pipelines, filters and outputs each need their own",
		"t.toml:10: `web` is an input, but stands where an output belongs",
		"t.toml:10: there is no pipeline or filter `scrub`; choose from `web`",
		"t.toml:11: unknown key `node`; did you mean `nodes`?",
	}, "\n")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMistakes(t *testing.T) {
	const route = "routes.r.path = 'in => out'\n"
	const toStream = "pipelines.p.rules = [{ type = 'route', stream = 's' }]\n"
	for text, want := range map[string]string{
		"":                                "1: there is nothing to run",
		ends + "routes.r.path = 'in'":     "3: `path` needs inputs and outputs",
		ends + "routes.r.path = 'in => '": "3: `path` has a gap where the name of an output belongs",
		ends + "routes.r.path = 'in => out, out'":                                                                                  "3: `out` is named twice",
		ends + "routes.r.path = 'in => stream:s'":                                                                                  "3: a stream can only begin a route",
		ends + route + "outputs.out.format = 'full_message'":                                                                       "4: format = \"full_message\" would skip every event from `in`",
		ends + route + "outputs.out.format = 'pipeline_output'":                                                                    "4: format = \"pipeline_output\" would skip every event",
		ends + route + "outputs.out.format = 'template'":                                                                           "4: `format`: needs a `template`",
		ends + route + "outputs.out.format = 'passthrough'":                                                                        "4: `format`: a stdout output has no format \"passthrough\"",
		ends + route + "outputs.x = { type = 'tcp', destinations = { address = 'b:1', compression = 'gzip' } }":                    "a tcp output has no `compression`",
		ends + route + "outputs.out.senders = 0":                                                                                   "4: `senders` must be at least 1",
		ends + route + "inputs.in.parser = 'acess'":                                                                                "did you mean `access`?",
		ends + route + "nodes.n.routes = ['rr']":                                                                                   "4: there is no route `rr`; did you mean `r`?",
		ends + route + "[outputs.'../up']":                                                                                         "4: the name \"../up\" may have only",
		ends + route + "outputs.spare = { type = 'tcp' }":                                                                          "4: `address` is missing",
		ends + route + "outputs.spare = { type = 'stdout' }":                                                                       "4: `spare` is in no running route",
		ends + route + "pipelines = 1":                                                                                             "4: `pipelines` holds named tables",
		ends + route + "outputs.type = 'tcp'":                                                                                      "4: `type` must be inside a named table",
		ends + route + "fleet = 'a:1'":                                                                                             "4: `fleet` is a table",
		ends + route + "fleet = { adress = 'a:1' }":                                                                                "4: unknown key `adress`",
		ends + route + "include = 'none.toml'":                                                                                     "no such file",
		ends + route + "outputs.out.template = '{a}'\noutputs.out.format = 'json'":                                                 "4: `template`: is used only with",
		ends + route + "outputs.out.template = 1":                                                                                  "must be a template",
		ends + route + "outputs.x = { type = 'tcp', address = 514 }":                                                               "must be a string such as",
		ends + route + "outputs.x = { type = 'tcp', address = 'unix://' }":                                                         "names no socket file",
		ends + route + "outputs.x = { type = 'file', path = 'logs/' }":                                                             "must name a file",
		ends + route + "outputs.x = { type = 'file', path = 'a', mode = '0440' }":                                                  "let the owner read and write",
		ends + route + "inputs.x = { type = 'tcp', address = 'unix://a', socket_mode = 660 }":                                      "permissions in quotes",
		ends + route + "inputs.x = { type = 'http', address = 'http://u:p@127.0.0.1:1' }":                                          "takes no user or password",
		ends + "routes.r.priority = 1":                                                                                             "`path` is missing",
		ends + "routes.r.path = 'in, stream:s => out'":                                                                             "3: no `route` rule sends events to `stream:s`",
		ends + toStream + "routes.r.path = 'in => p, p => out'":                                                                    "4: steps run one after another",
		ends + toStream + "routes.r.path = 'in => p'":                                                                              "4: `p` is a pipeline, but stands where an output belongs",
		ends + "inputs.too.type = 'stdin'\nroutes.r.path = 'in, too => out'":                                                       "would each get part of stdin",
		ends + toStream + "routes.r.path = 'in => p => out'":                                                                       "3: a rule sends events to `s`, but no route of this node reads it",
		ends + toStream + "routes.r.path = 'in, stream:s => p => out'":                                                             "4: route `r` leads back to its own input `stream:s`",
		ends + toStream + "routes.r.path = 'in, stream:s => out'\noutputs.out.pipeline = 'p'":                                      "4: route `r` leads back to its own input",
		ends + route + "outputs.x = { type = 'tcp', address = 'a:1', tls.ca = 'ca.pem' }":                                          "4: `tls`: is set, but no address uses it",
		ends + route + "outputs.x = { type = 'tcp', address = 'a:1', destinations = { address = 'b:1' } }":                         "takes the place of `address`",
		ends + "outputs.out.journal.dir = 'j'\noutputs.b = { type = 'stdout', journal.dir = 'j' }\nroutes.r.path = 'in => out, b'": "same journal directory",
		ends + "filters = { a = { command = 'a', address = 'localhost:2121' }, b = { command = 'b', address = 'localhost:2121' } }\nroutes.r.path = 'in => a => b => out'": "3: `a` and `b` would start their commands on the same address",
	} {
		if _, got := check(text, ""); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRouteMayNotReadWhatItWrites(t *testing.T) {
	for keys, refused := range map[string]bool{"paths = '*.log'": true, "paths = '*.log', exclude = 'out-*'": false, "paths = 'in/*.log'": false} {
		_, got := check(`inputs.in = { type = "file", `+keys+` }
			outputs.out = { type = "file", path = "out-{host}-{@timestamp:%Y}.log" }
			routes.r.path = "in => out"`, "")
		if strings.Contains(got, "t.toml:2: `in` would read what `out` writes") != refused || !refused && got != "[]" {
			t.Errorf("%s: %s", keys, got)
		}
	}
}

func TestVariablesAreNeededOnlyForTheNodeBeingRun(t *testing.T) {
	const text = ends + `outputs.far = { type = "tcp", address = "${UNSET_HERE}" }
		routes = { near.path = "in => out", far.path = "in => far" }
		nodes = { near.routes = "near", far.routes = "far" }`
	if plan, got := check(text, "near"); plan == nil || len(plan.Outputs) != 1 {
		t.Errorf("near: %s", got)
	}
	for node, want := range map[string]string{"far": "t.toml:3: variable UNSET_HERE is not set", "": "UNSET_HERE", "farr": "did you mean `far`?"} {
		if _, got := check(text, node); !strings.Contains(got, want) {
			t.Errorf("%s: %s", node, got)
		}
	}
}

func TestDataDirectory(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ flag, variable, key, want string }{
		{"/flag", "/variable", "data_dir = 'key'", "/flag"},
		{"", "/variable", "data_dir = 'key'", "/variable"},
		{"", "", "data_dir = 'key'", filepath.Join(dir, "key")},
		{"", "", "", filepath.Join(dir, "site.data")},
	} {
		t.Setenv("SKIDWAY_DATA_DIR", c.variable)
		file, err := config.Parse(filepath.Join(dir, "site.toml"), []byte(c.key), catalog.All)
		testkit.Must(t, err)
		if got, err := file.DataDir(config.Env{DataDir: c.flag}); got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestANodesOwnDataDirectoryComesBeforeTheFiles(t *testing.T) {
	t.Setenv("SKIDWAY_DATA_DIR", "")
	dir := t.TempDir()
	file, err := config.Parse(filepath.Join(dir, "site.toml"), []byte("data_dir = 'all'\nnodes.n.data_dir = 'own'"), catalog.All)
	testkit.Must(t, err)
	if got, err := file.DataDir(config.Env{Node: "n"}); got != filepath.Join(dir, "own") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMistakesInAnIncludedFile(t *testing.T) {
	for part, want := range map[string]string{
		"\na = ":                  "part.toml:2: not valid TOML",
		"outputs = 1":             "part.toml:1: `outputs` holds named tables",
		"pipelines.in.rules = []": "the name `in` is also used at ",
		strings.Repeat("#", config.MaxFileSize+1): "the most that a topology file may be",
	} {
		path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "part.toml"), part)
		if _, got := check(fmt.Sprintf("%sroutes.r.path = 'in => out'\ninclude = %q", ends, path), ""); !strings.Contains(got, want) {
			t.Errorf("%.40s\n got %s\nwant %s", part, got, want)
		}
	}
}

// A reload waits for a change to these files.
func TestAnIncludedFileThatCannotBeReadIsStillWatched(t *testing.T) {
	dir := t.TempDir()
	part := testkit.WriteFile(t, filepath.Join(dir, "part.toml"), "a = ")
	_, err := config.Parse(filepath.Join(dir, "t.toml"), []byte("include = '*.toml'"), catalog.All)
	if problem, ok := errors.AsType[*config.Error](err); !ok || !slices.Contains(problem.Files, part) {
		t.Errorf("got %#v", err)
	}
}

func TestTheHashForAFleetFollowsTheFilesThatRulesRead(t *testing.T) {
	table := filepath.Join(t.TempDir(), "t.csv")
	hash := func(content string) string {
		testkit.WriteFile(t, table, content)
		plan, problems := check(fmt.Sprintf(`%spipelines.p.rules = [{ type = "lookup", key = "k", file = %q }]
			routes.r.path = "in => p => out"
			fleet.address = "unix://broker"`, ends, table), "")
		if plan == nil {
			t.Fatal(problems)
		}
		return plan.Reporting.Config
	}
	if first := hash("k,v\na,1\n"); first != hash("k,v\na,1\n") || first == hash("k,v\na,2\n") {
		t.Error("the hash is not that of the table's content")
	}
}

func TestOnlyAnArchiveInJSONCanBeReadBack(t *testing.T) {
	for keys, want := range map[string]string{`path = "a", format = "message"`: "only json can be read back", `pth = "a"`: "unknown key `pth`"} {
		file, err := config.Parse("t.toml", []byte(`outputs.o = { type = "file", `+keys+` }`), catalog.All)
		testkit.Must(t, err)
		if _, _, err := file.Archive("o"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestExposures(t *testing.T) {
	plan, problems := check(`inputs = { web.type = "stdin", app = { type = "tcp", address = "127.0.0.1:1", pipeline = "scrub" } }
		outputs = { clean.type = "stdout", early.type = "stdout", late = { type = "stdout", pipeline = "scrub" } }
		pipelines.scrub.rules = [{ type = "redact", fields = "password" }]
		pipelines.copy.rules = [{ type = "route", stream = "s" }]
		routes.a.path = "web, app => copy => scrub => clean"
		routes.b.path = "stream:s => early"
		routes.c.path = "web => late"`, "")
	if plan == nil {
		t.Fatal(problems)
	}
	if got := fmt.Sprint(plan.Exposures()); got != "[{web early false false} {web late true false}]" {
		t.Errorf("got %s", got)
	}
}

func FuzzTopology(f *testing.F) {
	f.Add(ends + "pipelines.p.rules = [{ type = 'route', stream = 's', condition = 'a:1' }]\nroutes.r.path = 'in, stream:s => p => out'\nnodes.n.routes = 'r'")
	f.Add("[brokers.b]\nfrontend = 'a:1'\nbackend = 'a:2'\n[filters.f]\n[outputs.o]\ntype = 'zeromq'\ndestinations = [{ address = 'a:1' }]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") {
			t.Skip("it could name any file on this machine")
		}
		if plan, problems := check(text, ""); plan == nil && problems == "" {
			t.Error("refused without a word")
		}
	})
}
