package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLargeFilesAreCheckedOrRefused(t *testing.T) {
	t.Parallel()
	const start = ends + "routes.r.path = 'in => p => out'\n"
	const fields = start + "[[pipelines.p.rules]]\ntype = 'add'\n[pipelines.p.rules.fields]\n"
	for name, c := range map[string]struct{ text, want string }{
		"rules":           {start + repeated(10_000, "[[pipelines.p.rules]]\ntype = 'filter'\ncondition = 'n:%d'\n"), "[]"},
		"wrong rules":     {start + repeated(10_000, "[[pipelines.p.rules]]\ntype = 'filter'\nconditionn = 'n:%d'\n"), "did you mean"},
		"keys":            {fields + repeated(10_000, "k%d = 1\n"), "[]"},
		"too many keys":   {fields + repeated(500_000, "k%d = 1\n"), "t.toml:10007: a table has more than 10000 keys"},
		"routes":          {ends + repeated(2000, "routes.r%d.path = 'in => out'\n"), "[]"},
		"too many routes": {ends + repeated(2001, "routes.r%d.path = 'in => out'\n"), "more than 2000 routes"},
		"into a list":     {"a = []\na.b = 1", "not valid TOML"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, got := check(c.text, ""); !strings.Contains(got, c.want) {
				t.Errorf("got %.300s", got)
			}
		})
	}
}
