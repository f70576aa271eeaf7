package filter_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/ruletest"
)

func TestTheManualsExamples(t *testing.T) {
	var page []byte
	for _, name := range []string{"pipelines.md", "fields.md", "expressions.md", "redaction.md", "grok.md", "enrichment.md", "summaries.md"} {
		text, err := os.ReadFile(testkit.Root("docs", name))
		testkit.Must(t, err)
		page = append(page, text...)
	}
	dir, shown := t.TempDir(), map[string]bool{}
	ruletest.WriteCityDatabase(t, filepath.Join(dir, "city.mmdb"), "London")
	t.Setenv("NAME_SERVER", ruletest.StartNameServer(t).Address)
	var p *filter.Pipeline
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "csv":
			testkit.WriteFile(t, filepath.Join(dir, "hosts.csv"), text)
		case "toml":
			root, err := option.ParseTOML(filepath.Join(dir, "example.toml"), []byte(text))
			testkit.Must(t, err)
			root, _, err = root.Expand()
			testkit.Must(t, err)
			p, err = filter.NewPipeline(root.Get("pipelines").Items[0], filter.Env{})
			testkit.Must(t, err)
		default:
			lines := map[string][]string{}
			for line := range strings.Lines(text) {
				lines[line[:1]] = append(lines[line[:1]], strings.TrimSpace(line[1:]))
			}
			b := testkit.Batch(t, lines[">"]...)
			for i, e := range b.All() {
				e.SetID(event.ID{Hi: 1, Lo: uint64(i)}) // for the same sample each time
			}
			if got := append(results(p.Run(b)), flush(p)...); !slices.Equal(got, lines["<"]) {
				t.Errorf("the manual shows\n%sbut out came %s", text, got)
			}
			for _, rule := range p.Counts() {
				shown[rule.Type] = shown[rule.Type] || rule.Matched > 0
			}
		}
	}
	for _, kind := range filter.RuleTypes {
		if !shown[kind.Name] {
			t.Errorf("the manual has no example of %s", kind.Name)
		}
	}
}
