package format

import (
	"regexp"
	"testing"
)

func TestAPathTellsItsPeriodOnlyBeyondDoubt(t *testing.T) {
	const unknown = "0001-01-01T00 0001-01-01T00"
	for _, c := range []struct{ template, path, want string }{
		{"{host}-{@timestamp:%F}.jsonl", "web-1-2026-03-31.jsonl", "2026-03-31T00 2026-04-01T00"},
		{"{@host}/{@timestamp:%Y/%m}/{@timestamp:%d-%H%M}", "other/2026/03/04-2359", "2026-03-04T23 2026-03-05T00"},
		{"{@timestamp:%Y-%j}", "2026-063", "2026-01-01T00 2027-01-01T00"},
		{"{@timestamp:%Y-%-m-%d}", "2026-3-04", "2026-01-01T00 2027-01-01T00"},
		{"{@timestamp:%m-%d}", "03-04", unknown},
		{"{@timestamp:%F}.jsonl", "-.jsonl", unknown},
		{"{due:%F}", "2026-03-04", unknown},
		{"{a}-{@timestamp:%Y}-{b}", "x-2025-2026-y", unknown},
		{"{a}.jsonl", "x/y.jsonl", ""},
		{"a.jsonl", "a-jsonl", ""},
	} {
		template, err := ParseTemplate(c.template)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if since, until, ok := template.PathPattern(regexp.QuoteMeta).Match(c.path); ok {
			got = since.Format("2006-01-02T15 ") + until.Format("2006-01-02T15")
		}
		if got != c.want {
			t.Errorf("%s as %s: got %q, want %q", c.path, c.template, got, c.want)
		}
	}
}
