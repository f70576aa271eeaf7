package reference

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

var update = flag.Bool("update", false, "write the generated files")

func describe(t *testing.T) *Reference {
	r, err := Describe(catalog.All)
	testkit.Must(t, err)
	return r
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	r := describe(t)
	schema, err := r.Schema()
	testkit.Must(t, err)
	for name, want := range map[string][]byte{"reference.md": r.Manual(), "skidway.schema.json": schema} {
		path := testkit.Root("docs", name)
		if *update {
			testkit.Must(t, os.WriteFile(path, want, 0o644))
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("docs/%s is out of date; run go generate ./cli/internal/reference", name)
		}
	}
}

type novelValue struct{}

func (*novelValue) UnmarshalOption(*option.Node) error { return nil }

func TestEveryOptionNeedsHelpAndAKnownValue(t *testing.T) {
	type options struct {
		Mute  int        `key:"mute"`
		Novel novelValue `key:"novel" help:"Reads itself."`
	}
	_, err := Describe(config.Catalog{Inputs: []component.InputType{component.DeclareInput[options](component.InputType{}, nil)}})
	for _, want := range []string{"`mute` needs a help sentence", "`novel` is a reference.novelValue"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, s := range describe(t).sections {
		for _, v := range s.types {
			if !strings.HasSuffix(v.help, ".") || strings.HasPrefix(v.help, " ") {
				t.Errorf("the %s %s needs a help sentence", v.name, s.noun())
			}
		}
	}
}

func TestNoProgramImportsTheGenerator(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./cmd/...")
	list.Dir = testkit.Root()
	packages, err := list.Output()
	testkit.Must(t, err)
	if !bytes.Contains(packages, []byte("/nodes/config\n")) || bytes.Contains(packages, []byte("/internal/reference\n")) {
		t.Errorf("the programs import:\n%s", packages)
	}
}

// validator returns a function that validates TOML against the schema.
func validator(t *testing.T) func(toml string) error {
	text, err := describe(t).Schema()
	testkit.Must(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	testkit.Must(t, err)
	compiler := jsonschema.NewCompiler()
	testkit.Must(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json") // which checks it against its draft
	testkit.Must(t, err)
	return func(toml string) error {
		root, err := option.ParseTOML("test.toml", []byte(toml))
		testkit.Must(t, err)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(root.AppendJSON(nil)))
		testkit.Must(t, err)
		return schema.Validate(document)
	}
}

func TestSchemaAcceptsEveryReadyTopology(t *testing.T) {
	validate := validator(t)
	paths, _ := filepath.Glob(testkit.Root("topologies", "*.toml"))
	if len(paths) == 0 {
		t.Fatal("no topologies")
	}
	for _, path := range append(paths, testkit.Root("packaging", "skidway.toml")) {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestSchemaAgreesWithCheck(t *testing.T) {
	const base = `
		inputs.in.type = "stdin"
		outputs.out.type = "stdout"
		routes.main.path = "in => out"
		`
	rule := func(keys string) string { return "pipelines.p.rules = [{ " + keys + " }]" }
	validate := validator(t)
	for _, c := range []struct{ good, bad string }{
		{`watch = false`, `wacth = false`},
		{`watch = "${UNSET:-true}"`, `watch = "yes"`},
		{`drain_timeout = "1d12h"`, `drain_timeout = "5 seconds"`},
		{`drain_timeout = 0`, `drain_timeout = 5`},
		{`inputs.a = { type = "stdin" }`, `input.a = { type = "stdin" }`},
		{`inputs.a = { type = "file", paths = "x" }`, `inputs.a = { type = "fiel", paths = "x" }`},
		{`inputs.a = { type = "file", paths = ["x"] }`, `inputs.a = { type = "file", path = ["x"] }`},
		{`inputs.a = { type = "file", paths = ["x", "y"] }`, `inputs.a = { type = "file", paths = [] }`},
		{`inputs.a = { type = "tcp", address = "localhost:1" }`, `inputs.a = { type = "tcp" }`},
		{`inputs.in.framing = "null"`, `inputs.in.follow = true`},
		{`inputs.in.multiline = "java"`, `inputs.in.multiline = "jav"`},
		{`inputs.in.multiline = { start = "^a" }`, `inputs.in.multiline = { starts = "^a" }`},
		{`inputs.in.fields = { any = [1] }`, `inputs.in.fields = "any"`},
		{`parsers.p = { type = "csv", columns = "a" }`, `parsers.p = { type = "json", columns = "a" }`},
		{`outputs.out.journal.max_size = "1.5 gb"`, `outputs.out.journal.max_size = "5G"`},
		{`outputs.out.journal.max_size = 5000000`, `outputs.out.journal.maxsize = 5000000`},
		{`outputs.out.journal.when_full = "${UNSET:-block}"`, `outputs.out.journal.when_full = "drop"`},
		{`outputs.out.format = "pretty"`, `outputs.out.format = "passthrough"`},
		{`outputs.out.pipelines = 0`, `outputs.out.formatters = 0`},
		{`outputs.out.id_field = "id"`, `outputs.out.address = "localhost:1"`},
		{
			`outputs.o = { type = "tcp", destinations = [{ address = "tls://localhost:1", group = 1, tls.server_name = "a" }] }`,
			`outputs.o = { type = "tcp", destinations = [{ address = "tls://localhost:1", group = 1, tls.servername = "a" }] }`,
		},
		{`routes.main.priority = 100`, `routes.main.priority = 101`},
		{`filters.f.dead_letters.max_size = "1GB"`, `filters.f.dead_letter.max_size = "1GB"`},
		{`brokers.b = { frontend = "localhost:1", backend = "localhost:2" }`, `brokers.b = { frontend = "localhost:1" }`},
		{`nodes.n.routes = "main"`, `nodes.n.route = "main"`},
		{rule(`type = "redact", detect = ["ip"]`), rule(`type = "redact", detect = ["ips"]`)},
		{rule(`type = "sample", rate = 0.5`), rule(`type = "sample", rate = 1.5`)},
		{rule(`type = "rename", from = "a", to = "b"`), rule(`from = "a", to = "b"`)},
		{
			rule(`type = "filter", condition = { kind = "not", terms = ["a", { kind = "keyed", key = "b", value = 5 }] }`),
			rule(`type = "filter", condition = { kind = "not", terms = ["a", { kind = "keyed", kye = "b", value = 5 }] }`),
		},
	} {
		for line, valid := range map[string]bool{c.good: true, c.bad: false} {
			file, checked := config.Parse("test.toml", []byte(base+line), catalog.All)
			if checked == nil {
				_, _, checked = file.Check(config.Env{})
			}
			if validated := validate(base + line); (checked == nil) != valid || (validated == nil) != valid {
				t.Errorf("%s: want valid = %v\ncheck: %v\nschema: %v", line, valid, checked, validated)
			}
		}
	}
	const test = `tests = [{ pipeline = "p", input = ["a", { b = 1 }], %s = [] }]`
	if good, bad := validate(fmt.Sprintf(test, "expect")), validate(fmt.Sprintf(test, "expected")); good != nil || bad == nil {
		t.Errorf("got %v for a good test, and %v for a bad one", good, bad)
	}
}

// vocabulary returns every section, type and key, with its choices if it has a
// fixed set of them.
func (r *Reference) vocabulary() map[string][]string {
	words := map[string][]string{}
	learn := func(keys []key) {
		for _, k := range keys {
			words[k.Key] = append(words[k.Key], k.OneOf...)
		}
	}
	for _, s := range slices.Concat(r.sections, r.nested, []*section{r.top}) {
		learn(s.keys)
		learn([]key{{Spec: option.Spec{Key: s.name}}})
		for _, v := range s.types {
			learn(v.keys)
			learn([]key{{Spec: option.Spec{Key: v.name}}})
		}
	}
	return words
}

// In the guide's tables, the second column is ours. A code span there is a
// name, a `key = value`, or something else that has a capital, space or sign.
func TestMigrationGuideUsesNamesThatExist(t *testing.T) {
	text, err := os.ReadFile(testkit.Root("docs", "migrating.md"))
	testkit.Must(t, err)
	words, checked := describe(t).vocabulary(), 0
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(line, " | ")
		if !strings.HasPrefix(line, "| ") || len(cells) < 2 {
			continue
		}
		for i, span := range strings.Split(cells[1], "`") {
			path, setting, _ := strings.Cut(span, " = ")
			if i%2 == 0 || strings.Trim(path, "abcdefghijklmnopqrstuvwxyz_.") != "" {
				continue
			}
			var known []string
			for name := range strings.SplitSeq(path, ".") {
				var exists bool
				known, exists = words[name]
				if !exists {
					t.Errorf("`%s`: there is no %s", span, name)
				}
			}
			checked++
			if setting != "" && len(known) > 0 && !slices.Contains(known, strings.Trim(setting, `"`)) {
				t.Errorf("`%s`: the choices are %v", span, known)
			}
		}
	}
	if checked == 0 {
		t.Error("found no name to check")
	}
}
