package parse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/event"
)

const typicalVisit = `192.0.2.16 - - [17/May/2025:10:05:03 +0200] "GET /presentations/images/search.png HTTP/1.1" 200 203023 ` +
	`"http://example.com/presentations/" "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_9_1) AppleWebKit/537.36 Safari/537.36"`

var typical = []struct {
	name, kind, options, line string
}{
	{name: "text", kind: "text", line: typicalVisit}, // what the others cost beyond parsing
	{name: "rfc5424", kind: "syslog", line: `<134>1 2026-03-04T09:10:11.123456Z web01.example.com checkout 4242 ORDER - accepted order 12345 for a customer`},
	{name: "rfc5424_sd", kind: "syslog", line: `<134>1 2026-03-04T09:10:11.123456+01:00 web01 app - - [timeQuality tzKnown="1" isSynced="\]"] accepted`},
	{name: "rfc3164", kind: "syslog", line: `<134>Mar  4 09:10:11 web01 sshd[4242]: Accepted publickey for jo`},
	{name: "cisco", kind: "syslog", line: deviceExamples[0]},
	{name: "fortinet", kind: "syslog", line: deviceExamples[len(deviceExamples)-2]},
	{name: "access", kind: "access", line: typicalVisit},
	{name: "access_escaped", kind: "access", line: accessExamples[4]},
	{name: "logfmt", kind: "logfmt", line: `ts=2026-03-04T09:10:11Z level=info msg="served \"it\"" path=/a status=200 took=3ms`},
	{name: "cef", kind: "cef", line: cefExamples[2]},
	{name: "csv", kind: "csv", options: csvColumns, line: csvExamples[0]},
	{name: "pattern", kind: "pattern", options: `pattern = '{ip} - - [{@timestamp}] "{request}" {status} {rest}'`, line: typicalVisit},
	{name: "regex", kind: "regex", options: `regex = '^(?P<ip>\S+) - - \[(?P<time>[^]]+)\] "(?P<request>[^"]*)" (?P<status>\d+)'`, line: typicalVisit},
	{name: "grok", kind: "grok", options: `pattern = '%{COMBINEDAPACHELOG}'`, line: typicalVisit},
	{name: "xml", kind: "xml", line: `<e n="7"><host>web1</host><text>a &lt; b, and request completed method=GET path=/api/v1/orders/1234</text></e>`},
}

// eachTypical passes a function that parses one more typical line.
func eachTypical(t testing.TB, use func(name string, parse func())) {
	for _, c := range typical {
		p, b := parserOf(t, c.kind, c.options), event.NewBatch()
		use(c.name, func() {
			if b.Full() {
				b.Reset()
			}
			if !p.Parse(b.Add(event.ID{}), b.PutString(c.line)) {
				t.Fatalf("%s does not parse", c.name)
			}
		})
	}
}

func TestNothingIsAllocatedPerEvent(t *testing.T) {
	eachTypical(t, func(name string, parse func()) {
		if testing.AllocsPerRun(5000, parse) > 0 {
			t.Errorf("%s allocates", name)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	eachTypical(b, func(name string, parse func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for range 5000 { // until the batch has its size
				parse()
			}
			for b.Loop() {
				parse()
			}
		})
	})
}

// Work that grew with the square of these records would take hours.
func TestHugeRecordsEnd(t *testing.T) {
	const size = 1 << 20
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	distinct := func(format string) string {
		var text strings.Builder
		for i := 0; text.Len() < size; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, c := range []struct {
		kind, options, text string
		parses              bool
	}{
		{"syslog", "", "<1>1 - - - - - [a" + distinct(` k%d=""`) + fill(` k=""`) + "]", true},
		{"syslog", "", "<1>1 - - - - - " + fill("[a]"), true},
		{"syslog", "", "<1>" + fill("1: "), true},
		{"syslog", "", "<1>date=" + fill("a=b "), true},
		{"access", "", fill("["), false},
		{"access", "", visit + `"` + fill(`\\\"`), false},
		{"logfmt", "", distinct("k%d=v "), true},
		{"cef", "", "CEF:0|||||||" + distinct("k%d=v ") + fill("a="), true},
		{"csv", csvColumns, `1,2,"` + fill(`""`) + `"`, true},
		{"xml", "", fill("<a>"), false},
		{"xml", "", fill("<!A>") + "<a>" + fill("<!---->&lt;\r") + "</a>", true},
		{"xml", "", "<a>" + distinct("<k%d/>x") + "</a>", true},
		{"pattern", examplePattern, fill("a ["), false},
		{"regex", `regex = '(?P<a>(a*)*)b$'`, fill("a") + "bc", false},
	} {
		if e, text := newEvent(c.text); parserOf(t, c.kind, c.options).Parse(e, text) != c.parses {
			t.Errorf("%s of %.30s...: want %v", c.kind, c.text, c.parses)
		}
	}
}
