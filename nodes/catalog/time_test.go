package catalog_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// through returns what an output with some keys makes of lines of JSON, after some rules.
func through(t *testing.T, rules, output string, records ...string) []string {
	t.Helper()
	n := nodetest.Start(t, `inputs.in = { type = "stdin", parser = "json", timezone = "UTC" }
		pipelines.p.rules = [`+rules+`]
		routes.r.path = "in => p => out"
		[outputs.out]
		type = "capture"
		`+output, catalog.All, strings.NewReader(strings.Join(records, "\n")))
	if err := n.Wait(); err != nil {
		t.Fatal(err)
	}
	return n.Capture("out").Payloads()
}

func want(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEverySpellingOfATimeServesConditionsAndTemplates(t *testing.T) {
	got := through(t, `{ type = "filter", action = "keep", condition = "@timestamp:>2026-03-04T08:00:00Z AND @timestamp:<2026-03-05" }`, `template = "{@timestamp:%Y.%m.%d %T}"`,
		`{"@timestamp":"2026-03-04T09:10:11.123+0100"}`, `{"@timestamp":1772615411123}`, `{"@timestamp":"2026-03-04 09:10:11"}`, `{"@timestamp":"2026-03-04 12:10:11 AM"}`)
	want(t, got, "2026.03.04 08:10:11", "2026.03.04 09:10:11", "2026.03.04 09:10:11")
}

func TestArrivalServesForWhatIsNoTime(t *testing.T) {
	start := time.Now().Truncate(time.Second)
	got := through(t, `{ type = "add", fields = { a = 1 } }`, `template = "{@timestamp} {_@timestamp} {tags}"`,
		`{"@timestamp":"yesterday"}`, `{"@timestamp":"03/04/2026 09:10:11"}`, `{"@timestamp":{"a":1}}`, `{"@timestamp":null}`)
	for i, line := range got {
		stamp, rest, _ := strings.Cut(line, " ")
		if at, err := time.Parse(time.RFC3339, stamp); err != nil || at.Before(start) {
			t.Errorf("%s has not the arrival time", line)
		}
		got[i] = rest
	}
	const tag = ` ["_timestamp_failure"]`
	want(t, got, "yesterday"+tag, "03/04/2026 09:10:11"+tag, `{"a":1}`+tag, "- -")
}

func TestATimestampRuleReadsWhatTheRecordSaid(t *testing.T) {
	got := through(t, `{ type = "timestamp", formats = ["%d/%m/%Y %T", "rfc3339"], timezone = "Asia/Tokyo" }, { type = "remove", fields = "@source" }`, "metadata = true",
		`{"@timestamp":"04/03/2026 09:10:11"}`, `{"@timestamp":"2026-03-04 09:10:11"}`)
	want(t, got, `{"@timestamp":"2026-03-04T00:10:11Z"}`, `{"@timestamp":"2026-03-04T00:10:11Z"}`)
}

func TestATimestampRuleReadsTheUsualSpellingsOrTagsTheEvent(t *testing.T) {
	var records, results []string
	for written, result := range map[string]string{
		"2026-03-04 09:10:11 PM": "04 21:10:11", "2026-03-04 12:10:11 AM": "04 00:10:11", "202603040910": "04 09:10:00", "20260304091011": "04 09:10:11",
		"24.03.2026 09:10:11": "24 09:10:11", "2026.03.04 09:10:11.123": "04 09:10:11", "04-Mar-2026 09:10:11 UTC": "04 09:10:11",
		"2026-03-04T10:10:11+01:00[Europe/Paris]": "04 09:10:11", "134170890110000000": `01 00:00:00["_rule_failure"]`,
	} {
		records = append(records, `{"@timestamp":"2026-03-01T00:00:00Z","t":"`+written+`"}`)
		results = append(results, "2026-03-"+result)
	}
	want(t, through(t, `{ type = "timestamp", field = "t", timezone = "UTC" }`, `template = "{@timestamp:%F %T}{tags|}"`, records...), results...)
}

func TestRulesCannotLeaveAnEventWithoutATime(t *testing.T) {
	for rule, result := range map[string]string{
		`{ type = "remove", fields = "@timestamp" }`:                  "2026.03.04 -",
		`{ type = "remove", keep = "message" }`:                       "2026.03.04 -",
		`{ type = "rename", from = "@timestamp", to = "time" }`:       "2026.03.04 -",
		`{ type = "add", fields = { "@timestamp" = "soon" } }`:        "2026.03.04 soon",
		`{ type = "parse", parser = "json" }`:                         "2026.03.04 yesterday",
		`{ type = "set", field = "@timestamp", template = "{when}" }`: "2025.06.15 -",
	} {
		got := through(t, rule, `template = "{@timestamp:%Y.%m.%d} {_@timestamp}"`,
			`{"@timestamp":"2026-03-04T09:10:11Z","message":"{\"@timestamp\":\"yesterday\"}","when":1750000000}`)
		if !slices.Equal(got, []string{result}) {
			t.Errorf("%s gave %q, want %s", rule, got, result)
		}
	}
}

func TestConditionsReadSeverityAndHostFromAnyProtocol(t *testing.T) {
	got := through(t, `{ type = "filter", action = "keep", condition = "severity:>=error AND host:web*" }`, `template = "{host} {severity}"`,
		`{"host":"web1","level":3}`, `{"host":{"name":"web2"},"log":{"level":"fatal"}}`, `{"resource":{"host.name":"web3"},"severity_number":17}`,
		`{"host":"web4","level":"warn"}`, `{"host":{"name":"db"},"level":3}`)
	want(t, got, "web1 err", "web2 fatal", "web3 err")
}
