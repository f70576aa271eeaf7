package filter_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/parse"
)

// compileIn builds a pipeline from its table, as if that stood in a file in dir.
func compileIn(t testing.TB, dir, table string) (*filter.Pipeline, error) {
	t.Helper()
	root, err := option.ParseTOML(filepath.Join(dir, "topology.toml"), []byte(table))
	testkit.Must(t, err)
	const parsers = "login = { type = 'csv', columns = ['user', 'password'] }\nword = { type = 'regex', regex = '^(?P<word>[a-z]+) ' }"
	named, err := option.ParseTOML("parsers.toml", []byte(parsers))
	testkit.Must(t, err)
	return filter.NewPipeline(root, filter.Env{Parsers: parse.NewLibrary(named, parse.Types)})
}

func compile(t testing.TB, table string) *filter.Pipeline {
	t.Helper()
	p, err := compileIn(t, ".", table)
	testkit.Must(t, err)
	return p
}

// rules writes a pipeline's table; each rule is the inside of an inline table.
func rules(each ...string) string { return "rules = [\n{" + strings.Join(each, "},\n{") + "}\n]" }

// results lists the events that stay, then each diverted one after its stream.
func results(b *event.Batch, diverted []filter.Diverted) []string {
	all := testkit.JSON(b)
	for _, d := range diverted {
		for _, object := range testkit.JSON(d.Events) {
			all = append(all, d.Stream+" "+object)
		}
	}
	return all
}

// A scenario is rules, one event, and what comes out.
type scenario struct {
	name  string
	table string
	in    string
	want  []string
}

func out(events ...string) []string { return events }

func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			// Twice in one batch, since the last event of a batch is laid out differently.
			got := results(compile(t, s.table).Run(testkit.Batch(t, s.in, s.in)))
			want := slices.Concat(s.want, s.want)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Errorf("\n  in %s\n got %s\nwant %s", s.in, slices.Compact(got), slices.Compact(want))
			}
		})
	}
}

// flush returns what the pipeline's rules still hold.
func flush(p *filter.Pipeline) []string {
	var pass filter.Pass
	defer pass.End()
	defer pass.Keep()
	return results(p.Flush(&pass, filter.Place{}, nil))
}
