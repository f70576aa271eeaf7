package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/skidway/skidway/filter/ruletest"
	"github.com/skidway/skidway/test/campaign/must"
)

// A trial is a file through one parser, rule or format, to stdout.
type trial struct {
	name        string
	line        func(i int) string
	input, rule string
	output      string
	drops       bool
}

// wide times each feature on a small input, and on ten times as much.
func wide(l *lab) {
	trials := l.trials()
	fmt.Println("\n| feature | bytes an event | thousand events per CPU-second | MB per CPU-second | CPU at 10 times the size | peak MiB, small | large |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|")
	for _, t := range trials {
		if !wanted(t.name) {
			continue
		}
		const sample, smallBytes = 100, 10e6
		size := 0
		for i := range sample {
			size += len(t.line(i)) + 1
		}
		small := min(int(smallBytes*sample/float64(size)), 100_000)
		counts := []int{small, 10 * small}
		files := []string{l.writeLines("wide0.log", counts[0], t.line), l.writeLines("wide1.log", counts[1], t.line)}
		r := mediansOf([]int{0, 1}, func(i int) result { return l.runTrial(t, files[i], counts[i]) })
		rate := float64(10*small) / r[1]["cpu"]
		fmt.Printf("| %s | %d | %.0f | %.0f | %.1fx | %.0f | %.0f |\n", t.name, size/sample, rate/1000, rate*float64(size)/sample/1e6, r[1]["cpu"]/r[0]["cpu"], r[0]["peak"], r[1]["peak"])
	}
}

func (l *lab) runTrial(t trial, file string, count int) (r result) {
	var pipeline string
	if t.rule != "" {
		pipeline = "rules = [{ " + t.rule + " }]"
	}
	if strings.Contains(t.rule, "stream") {
		pipeline += "\n[routes.s]\npath = 'stream:s => out'"
	}
	err := must.Try(func() { r = l.finite(file, t.input, pipeline, "type = 'stdout'\n"+t.output) })
	if err != nil {
		must.Failf("%s: %w", t.name, err)
	}
	if r["lines"] < float64(count) && !t.drops || r["lines"] == 0 {
		must.Failf("%s: %.0f of %d events arrived", t.name, r["lines"], count)
	}
	return r
}

func (l *lab) trials() []trial {
	accessLines := generated("parse")
	hosts := l.writeLines("hosts.csv", 41, func(i int) string {
		if i == 0 {
			return "host,team"
		}
		return fmt.Sprintf("host-%02d,team-%[1]d", i-1)
	})
	syslog, access, object := cycle(generated("relay")), cycle(accessLines), cycle(generated("json"))
	cities, nameServer := l.writeCities(), must.Get(ruletest.ServeNames())
	addressed := func(i int) string { return fmt.Sprintf(`{"ip":"81.%d.%d.7",`, i*7%61, i*13%53) + object(i)[1:] }
	named := func(keys string) string { return "parser = 'x'\n[parsers.x]\n" + keys }
	const json = "parser = 'json'"
	rule := func(name, keys string) trial {
		kind, _, _ := strings.Cut(name, ",")
		return trial{name: "rule " + name, line: object, input: json, rule: "type = '" + kind + "', " + keys, drops: true}
	}
	all := []trial{
		{name: "text", line: access},
		{name: "text, 20 bytes", line: func(i int) string { return fmt.Sprintf("event %013d", i) }},
		{name: "text, 100 KB", line: func(i int) string { return strings.Join(accessLines[i%100*430:][:430], " ") }},
		{name: "text, not ASCII", line: func(i int) string {
			return fmt.Sprint(i, " ", words(i, 24, "журнал 日志 événement 記録 σφάλμα 🙂 接続 größe"))
		}},
		{name: "multiline", input: "multiline = 'java'", drops: true, line: func(i int) string {
			if i%8 == 0 {
				return syslog(i)
			}
			return fmt.Sprintf("\tat com.example.Shop.call(Shop.java:%d)", i%900)
		}},
		{name: "json", line: object, input: json},
		{name: "json, 500 fields", input: json, line: func(i int) string {
			var fields []string
			for f := range 500 {
				fields = append(fields, fmt.Sprintf(`"field_%d":%d`, f, (i*7919+f*104729)%100003))
			}
			return "{" + strings.Join(fields, ",") + "}"
		}},
		{name: "json, 60 deep", input: json, line: func(i int) string { return strings.Repeat(`{"a":`, 59) + object(i) + strings.Repeat("}", 59) }},
		{name: "access", line: access, input: "parser = 'access'"},
		{name: "syslog", line: syslog, input: "parser = 'syslog'"},
		{name: "syslog, RFC 3164", input: "parser = 'syslog'", line: func(i int) string { return "<30>Mar  4 09:10:11 web1 app[7]: " + syslog(i)[60:] }},
		{name: "logfmt", input: "parser = 'logfmt'", line: func(i int) string { return syslog(i)[strings.Index(syslog(i), "method="):] }},
		{name: "cef", input: "parser = 'cef'", line: func(i int) string {
			return "CEF:0|Acme|IDS|1|42|request|7|" + syslog(i)[strings.Index(syslog(i), "method="):]
		}},
		{name: "xml", input: "parser = 'xml'", line: func(i int) string {
			return fmt.Sprintf(`<e n="%d"><host>web1</host><text>%s</text></e>`, i, syslog(i)[60:])
		}},
		{name: "container", input: "parser = 'container'", line: func(i int) string { return "2026-03-04T09:10:11.25Z stdout F " + access(i) }},
		{name: "csv", input: named("type = 'csv'\ncolumns = ['a', 'b', 'c', 'd']"), line: func(i int) string { return fmt.Sprintf("%d,web1,\"%s\",ok", i, syslog(i)[60:]) }},
		{name: "pattern", line: access, input: named(`type = 'pattern'` + "\n" + `pattern = '{ip} - - [{time}] "{request}" {status} {rest}'`)},
		{name: "regex", line: access, input: named(`type = 'regex'` + "\n" + `regex = '^(?P<ip>\S+) .*?"(?P<request>[^"]*)" (?P<status>\d+) (?P<rest>.*)'`)},
		{name: "grok", line: access, input: named("type = 'grok'\npattern = '%{COMBINEDAPACHELOG}'")},
		rule("filter", `condition = 'level:debug OR (status:>=500 AND NOT path:/api/v2*) OR "rate limit"'`),
		rule("redact", "fields = 'password'"),
		rule("redact, every detector", "detect = ['email', 'card', 'jwt', 'bearer', 'url_password', 'ip']"),
		rule("redact, a pattern", `patterns = 'pw[0-9a-f]{6}'`),
		rule("redact, hash", "fields = 'password', action = 'hash', key = 'k'"),
		rule("rename", "from = 'msg', to = 'message'"), rule("strip_prefix", "prefix = 'trace_'"), rule("add", "fields = { env = 'prod' }"),
		rule("set", "field = 'line', template = '{host}: {msg}'"), rule("set, expr", "field = 'slow', expr = 'duration_ms > 500'"),
		rule("parse", `field = 'path', regex = '/(?P<noun>[a-z]+)/(?P<n>\d+)$'`), rule("remove", "fields = ['agent', 'trace_id']"),
		rule("convert", "fields = { status = 'string' }"), rule("timestamp", "field = 'ts'"), rule("route", "stream = 's', condition = 'level:error'"),
		rule("lookup", fmt.Sprintf("file = %q, key = 'host'", hosts)), rule("sample", "rate = 0.9"), rule("throttle", "limit = 100000, per = '1s', key = 'host'"),
		rule("switch", "cases = [{ condition = 'level:error', rules = [{ type = 'add', fields = { a = 1 } }] }, { condition = 'status:>{duration_ms}' }, { rules = [{ type = 'add', fields = { a = 2 } }] }]"),
		rule("replace", `field = 'path', regex = '\d+', with = ':id'`), rule("replace, groups", `field = 'path', regex = '/([a-z]+)/\d+', with = '/$1'`),
		rule("fingerprint", "fields = ['host', 'msg', 'trace_id']"), rule("useragent", "field = 'agent'"),
		rule("dedupe", "fields = ['host', 'msg']"), rule("dedupe, 50,000 keys in turn", "fields = 'trace_id'"),
		{name: "rule dedupe, all different", line: func(i int) string { return fmt.Sprintf(`{"n":%d,`, i) + object(i)[1:] }, input: json, rule: "type = 'dedupe', fields = 'n'"},
		rule("aggregate", "by = ['host', 'status'], fields = { n = 'count', total = 'sum(duration_ms)' }"),
		rule("metric", "name = 'duration', kind = 'histogram', field = 'duration_ms', labels = ['host', 'status']"),
		rule("dns", fmt.Sprintf("field = 'host', target = 'ip', server = %q", nameServer.Address)),
		{name: "rule geoip", line: addressed, input: json, rule: "type = 'geoip', field = 'ip', database = " + strconv.Quote(cities)},
		kubernetesTrial(access),
		{name: "rule split", input: json, rule: "type = 'split', field = 'l'", line: func(i int) string { return `{"l":[1,2],` + object(i)[1:] }},
		{name: "rules of the json workload", line: object, input: json, drops: true, rule: jsonWorkloadRules},
		{name: "kv", input: "parser = 'kv'", line: func(i int) string { return syslog(i)[60:] }},
		{name: "url", input: "parser = 'url'", line: func(i int) string { return fmt.Sprintf("https://example.com/a%%20b/%d?q=ink+%[1]d&page=2", i) }},
		{name: "format pretty", line: object, input: json, output: "format = 'pretty'"},
		{name: "format message", line: access, output: "format = 'message'"},
		{name: "format template", line: object, input: json, output: "template = '{ts:%H:%M} {host} {msg}'"},
		{name: "id_field", line: object, input: json, output: "id_field = 'event_id'"},
	}
	if real, err := os.ReadFile(filepath.Join(l.root, "..", "shared", "samples", "apache_combined.log")); err == nil {
		all = append(all, trial{name: "access, a real log", line: cycle(strings.Split(strings.TrimSpace(string(real)), "\n")), input: "parser = 'access'"})
		enriched := all[len(all)-1]
		enriched.name, enriched.rule = "access, geoip and useragent, a real log", "type = 'useragent', field = 'agent' }, { type = 'geoip', field = 'client', database = "+strconv.Quote(cities)
		all = append(all, enriched)
	}
	return all
}

func words(seed, count int, from string) string {
	r, list := rand.New(rand.NewPCG(uint64(seed), 1)), strings.Fields(from)
	picked := make([]string, count)
	for i := range picked {
		picked[i] = list[r.IntN(len(list))]
	}
	return strings.Join(picked, " ")
}

// writeCities writes a stand-in for a GeoIP database, with a city for every IPv4 address.
func (l *lab) writeCities() string {
	path := l.path("cities.mmdb")
	must.Do(ruletest.WriteCities(path, func(yield func(block, city string) bool) {
		for i := 0; i < 1<<14 && yield(fmt.Sprintf("%d.%d.0.0/14", i>>6, i&63<<2), fmt.Sprint("Town ", i)); i++ {
		}
	}))
	return path
}

// jsonWorkloadRules are the four that no single rule should cost more than.
const jsonWorkloadRules = "type = 'filter', condition = 'level:debug' }, { type = 'rename', from = 'msg', to = 'message' }, " +
	"{ type = 'add', fields = { env = 'prod' } }, { type = 'redact', fields = 'password'"
