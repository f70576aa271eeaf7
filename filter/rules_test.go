package filter_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

func TestFieldRules(t *testing.T) {
	rename := func(from, to string) string { return rules(fmt.Sprintf(`type="rename", from=%q, to=%q`, from, to)) }
	play(t, []scenario{
		{"rename keeps the place", rename("a", "c"), `{"a":1,"b":2}`, out(`{"c":1,"b":2}`)},
		{"rename overwrites E2", rename("b", "a"), `{"a":1,"x":0,"b":2}`, out(`{"x":0,"a":2}`)},
		{"rename of nothing", rename("z", "a"), `{"a":1}`, out(`{"a":1}`)},
		{"rename to itself", rename("a", "@a"), `{"a":1}`, out(`{"a":1}`)},
		{"rename drops the at sign", rename("@a", "a"), `{"@a":1}`, out(`{"a":1}`)},
		{"rename to the timestamp", rename("timestamp", "@timestamp"), `{"timestamp":"2026-03-04T09:10:11Z"}`, out(`{"@timestamp":"2026-03-04T09:10:11Z"}`)},
		{"rename out of an object", rename("u.id", "id"), `{"u":{"id":7,"n":"x"}}`, out(`{"u":{"n":"x"},"id":7}`)},
		{"rename into an object", rename("id", "u.id"), `{"id":"a\"b","u":{}}`, out(`{"u":{"id":"a\"b"}}`)},
		{"add overwrites E2", rules(`type="add", fields={zone="b", n=1.50, l=[1,"x"], e=""}`), `{"zone":"x","zone":"a"}`, out(`{"zone":"b","n":1.50,"l":[1,"x"],"e":""}`)},
		{"strip_prefix leaves a taken name E2", rules(`type="strip_prefix", prefix="_"`), `{"_a":1,"a":2,"_b":3,"_":4,"_c":5,"__c":6}`, out(`{"_a":1,"a":2,"b":3,"_":4,"c":5,"__c":6}`)},
		{"remove", rules(`type="remove", fields=["a","u.x","none"]`), `{"a":1,"u":{"x":1,"y":2}}`, out(`{"u":{"y":2}}`)},
		{"keep", rules(`type="remove", keep=["@message","u.a.b","v.x","w.x","f.g"]`), `{"z":0,"message":"m","u":{"q":{},"a":{"b":[1],"c":2}},"v":{"y":1},"w":5,"f.g":1}`, out(`{"message":"m","u":{"a":{"b":[1]}},"f.g":1}`)},
		{"keep of a whole and its part", rules(`type="remove", keep=["u","u.a"]`), `{"u":{"a":1,"b":2}}`, out(`{"u":{"a":1,"b":2}}`)},
	})
}

func TestParseRule(t *testing.T) {
	play(t, []scenario{
		{"keeps the text", rules(`type="parse", parser="json"`), `{"a":0,"message":"{\"a\":1}"}`, out(`{"a":1,"message":"{\"a\":1}"}`)},
		{"move takes it", rules(`type="parse", parser="json", move=true`), `{"message":"{\"a\":1}"}`, out(`{"a":1}`)},
		{"move keeps an inner message", rules(`type="parse", parser="json", move=true`), `{"message":"{\"message\":\"hi\"}"}`, out(`{"message":"hi"}`)},
		{"move fails cleanly", rules(`type="parse", parser="json", move=true`), `{"message":"{\"a\":1"}`, out(`{"message":"{\"a\":1","tags":["_parse_failure"]}`)},
		{"move keeps what a listed parser left", rules(`type="parse", parser=["json","word"], move=true`), `{"message":"hi there"}`, out(`{"message":" there","word":"hi"}`)},
		{"text ends a list", rules(`type="parse", field="x", parser=["json","text"], move=true`), `{"x":"hi","message":"m"}`, out(`{"x":"hi","message":"m"}`)},
		{"nested field", rules(`type="parse", field="r.q", parser="logfmt", move=true`), `{"r":{"q":"a=b"}}`, out(`{"r":{},"a":"b"}`)},
		{"full_message stays", rules(`type="parse", parser="json", move=true`), `{"full_message":"f","message":"{\"full_message\":1}"}`, out(`{"full_message":"f"}`)},
		{"a list is no text", rules(`type="parse", field="l", grok="%{WORD:w}"`), `{"l":["a","b"]}`, out(`{"l":["a","b"],"tags":["_parse_failure"]}`)},
		{"a part of the record is no message", rules(`type="parse", field="path", grok='%{URIPATH:path}'`), `{"path":"/a?b"}`, out(`{"path":"/a","extra":"/a?b"}`)},
		{"a taken extra becomes a list", rules(`type="parse", field="path", grok='%{URIPATH:path}'`), `{"path":"/a?b","extra":1}`, out(`{"path":"/a","extra":[1,"/a?b"]}`)},
		{"parsed tags join the event's", rules(`type="parse", parser="json", move=true`), `{"tags":["a"],"message":"{\"tags\":[\"b\"]}"}`, out(`{"tags":["a","b"]}`)},
		{"captured tags join the event's", rules(`type="parse", pattern="{tags}", move=true`), `{"tags":["a"],"message":"b"}`, out(`{"tags":["a","b"]}`)},
		{
			"access spares a Beat's objects", rules(`type="parse", parser="access", move=true`),
			`{"agent":{"type":"filebeat"},"user":{"id":1},"client":"old","message":"::1 - bob [04/Mar/2026:09:10:11 +0000] \"-\" 400 0 \"-\" \"curl\""}`,
			out(`{"agent":{"type":"filebeat"},"user":{"id":1,"name":"bob"},"client":"::1","@timestamp":"2026-03-04T09:10:11Z","status":400,"bytes":0,"user_agent":{"original":"curl"}}`),
		},
		{
			"so does syslog", rules(`type="parse", parser="syslog"`), `{"host":{"name":"relay","os":"linux"},"message":"2026-03-04T09:10:11Z web1 su: hi"}`,
			out(`{"host":{"name":"web1","os":"linux"},"message":"hi","@timestamp":"2026-03-04T09:10:11Z","app":"su"}`),
		},
		{
			"and cef", rules(`type="parse", parser="cef", move=true`), `{"host":{"os":"linux"},"message":"2026-03-04T09:10:11Z fw1 CEF:0|||||||a=1 a=2"}`,
			out(`{"host":{"os":"linux","name":"fw1"},"@timestamp":"2026-03-04T09:10:11Z","cef_version":"0","a":["1","2"]}`),
		},
		{"no such field", rules(`type="parse", parser="json"`), `{"a":1}`, out(`{"a":1}`)},
		{"captures stay text", rules(`type="parse", regex='(?P<zip>\d+)'`), `{"message":"00712"}`, out(`{"message":"00712","zip":"00712"}`)},
	})
}

func TestParseRuleWithATarget(t *testing.T) {
	const own = `"host":"h","tags":["t"],"@source":"s","@timestamp":"2026-03-04T09:10:11Z"`
	const inner = `{"host":"x","tags":1,"@source":2,"@timestamp":"yesterday"}`
	play(t, []scenario{
		{"nothing is overwritten", rules(`type="parse", parser="json", target="app", move=true`), fmt.Sprintf(`{%s,"message":%q}`, own, inner), out(`{` + own + `,"app":` + inner + `}`)},
		{"an object is extended", rules(`type="parse", parser="logfmt", target="[a][b]"`), `{"a":{"b":{"x":1}},"message":"y=2"}`, out(`{"a":{"b":{"x":1,"y":"2"}},"message":"y=2"}`)},
		{"text in the way stays", rules(`type="parse", parser="logfmt", target="app"`), `{"app":"a","message":"y=2"}`, out(`{"app":"a","message":"y=2","app.y":"2"}`)},
		{"the field itself is replaced", rules(`type="parse", parser="json", field="r.body", target="r.body"`), `{"r":{"body":"{\"a\":1}"}}`, out(`{"r":{"body":{"a":1}}}`)},
		{"and keeps what was left over", rules(`type="parse", grok="%{INT:n}", field="f", target="f"`), `{"f":"a 1"}`, out(`{"f":{"n":"1","message":"a 1"}}`)},
		{"a failure makes no object", rules(`type="parse", parser="json", target="app", move=true`), `{"message":"{"}`, out(`{"message":"{","tags":["_parse_failure"]}`)},
	})
}

func TestAStackTraceSurvivesParsing(t *testing.T) {
	const trace = `\njava.lang.Error: x\n\tat a.B.c(B.java:1)`
	const in, whole = `{"message":"ERROR boom` + trace + `"}`, `{"message":"boom` + trace + `","level":"ERROR"}`
	const beside = `{"message":"boom","level":"ERROR","full_message":"ERROR boom` + trace + `"}`
	for parser, want := range map[string]string{
		`grok='%{LOGLEVEL:level} %{GREEDYDATA:message}'`:        whole,
		`grok='(?m)%{LOGLEVEL:level} %{GREEDYDATA:message}'`:    whole,
		`regex='(?P<level>\w+) (?P<message>.*)'`:                whole,
		`pattern='{level} {message}'`:                           whole,
		`pattern="{level} {message}\n{}"`:                       beside,
		`grok='^%{LOGLEVEL:level} %{DATA:message}$'`:            beside,
		`grok='%{LOGLEVEL:level} %{WORD:message}%{GREEDYDATA}'`: beside,
		`grok='%{LOGLEVEL:level} %{WORD:message}.*'`:            beside,
		`regex='^(?P<level>\w+) (?P<message>\w+).*'`:            beside,
	} {
		play(t, []scenario{{parser, rules(`type="parse", ` + parser), in, out(want)}})
	}
}

func TestGrokTagsAndKeepsARecordThatTakesTooLong(t *testing.T) {
	text := strings.Repeat("a", 100)
	play(t, []scenario{{"nested repeats", rules(`type="parse", grok='^(?<x>(a|aa)+)\k<x>\d', timeout="1ms", move=true`),
		`{"message":"` + text + `"}`, out(`{"message":"` + text + `","tags":["_grok_timeout","_parse_failure"]}`)}})
}

func TestConvert(t *testing.T) {
	for _, c := range []struct{ kind, in, want string }{
		{"int", `" 007"`, `7`}, {"int", `"18446744073709551615"`, `18446744073709551615`}, {"int", `"-1.50e1"`, `-15`},
		{"int", `"-0"`, `0`}, {"int", `null`, `null`}, {"int", `1.5`, ``}, {"int", `"1,234"`, ``}, {"int", `"0x10"`, ``},
		{"int", `""`, ``}, {"int", `"1e999999999"`, ``}, {"int", `["1",2]`, `[1,2]`}, {"int", `["1","x"]`, ``}, {"int", `{"a":1}`, ``},
		{"float", `"0.10000000000000000001"`, `0.10000000000000000001`}, {"float", `"+.5"`, `0.5`}, {"float", `"-01.e+2"`, `-1e2`}, {"float", `"NaN"`, ``},
		{"bool", `"YES"`, `true`}, {"bool", `0`, `false`}, {"bool", `"maybe"`, ``},
		{"string", `1.10`, `"1.10"`}, {"string", `{"a":1}`, `"{\"a\":1}"`},
		{"json", `"[1, {\"a\": 2}]"`, `[1,{"a":2}]`}, {"json", `"[1"`, ``},
	} {
		// A failure leaves the other field as it was, too.
		want := `{"a":1,"x":` + c.want + `}`
		if c.want == "" {
			want = `{"a":"1","x":` + c.in + `,"tags":["_rule_failure"]}`
		}
		play(t, []scenario{{c.kind + c.in, rules(`type="convert", fields={a="int", x="` + c.kind + `"}`), `{"a":"1","x":` + c.in + `}`, out(want)}})
	}
}

func TestExpressions(t *testing.T) {
	const fields = `{"n":3,"duration":1.50,"s":"ab","big":18446744073709551615,"max":9223372036854775807,"u":{"z":1,"a":[1.10]},"@source":"x"`
	for expr, want := range map[string]string{
		`n * 2 + 1`: `,"x":7`, `n / 2`: `,"x":1.5`, `duration * 1000`: `,"x":1500`, `upper(s) + "<"`: `,"x":"AB<"`, `n >= 3`: `,"x":true`,
		`u`: `,"x":{"z":1,"a":[1.10]}`, `[big, u.a[0]]`: `,"x":[18446744073709551615,1.10]`, `n > 1 ? big : 0`: `,"x":18446744073709551615`,
		`$env["@source"]`: `,"x":"x"`, `missing ?? "d"`: `,"x":"d"`, `missing`: ``, `u?.none`: ``, `let k = n; k - 1`: `,"x":2`,
		`string(duration("90s"))`: `,"x":"1m30s"`, `map(u.a, # > 1)`: `,"x":[true]`,
		`big + 1`: `fails`, `max + 1`: `fails`, `sum([max, 1])`: `fails`, `sum([n, 2], # * 2)`: `,"x":10`, `missing + 1`: ``, `n / 0`: `fails`, `int(s)`: `fails`,
	} {
		if want == "fails" {
			want = `,"tags":["_rule_failure"]`
		}
		play(t, []scenario{{expr, rules(`type="set", field="x", expr='` + expr + `'`), fields + "}", out(fields + want + "}")}})
	}
}

func TestLargeNumbersKeepTheirDigits(t *testing.T) {
	play(t, []scenario{{"every rule", rules(
		`type="filter", condition="order:1234567890123456788 OR span:<18446744073709551615"`,
		`type="redact", fields="password", detect=["card","ip"]`,
		`type="set", field="order", expr="order + 0"`, `type="set", field="span", expr="span ?? 0"`,
		`type="set", field="t", template="{span}"`, `type="convert", fields={order="float", span="int"}`,
		`type="rename", from="span", to="s"`, `type="remove", keep=["order","s","t"]`,
	), `{"order":1234567890123456789,"span":18446744073709551615}`, out(`{"order":1234567890123456789,"s":18446744073709551615,"t":"18446744073709551615"}`)}})
}

func TestEpochsInEveryUnit(t *testing.T) {
	for unit, zeros := range map[string]string{"unix": "", "unix_ms": "000", "unix_us": "000000", "unix_ns": "000000000"} {
		for _, value := range []string{"1750000000" + zeros, `"1750000000` + zeros + `"`} {
			for _, formats := range []string{"", `, formats="` + unit + `"`} {
				b, _ := compile(t, rules(`type="timestamp", field="t"`+formats)).Run(testkit.Batch(t, `{"t":`+value+`}`))
				if got, _ := time.Parse(time.RFC3339, string(b.At(0).Text(event.Timestamp))); !got.Equal(time.Unix(1750000000, 0)) {
					t.Errorf("%s%s gave %s", value, formats, b.At(0))
				}
			}
		}
	}
	play(t, []scenario{{"no rounding", rules(`type="timestamp"`), `{"@timestamp":1750000000123456789}`, out(`{"@timestamp":"2025-06-15T15:06:40.123456789Z"}`)}})
}

func TestSkippedAndRepeatedHours(t *testing.T) {
	paris := rules(`type="timestamp", formats="%Y-%m-%d %H:%M:%S", timezone="Europe/Paris"`)
	play(t, []scenario{
		{"skipped", paris, `{"@timestamp":"2025-03-30 02:20:00"}`, out(`{"@timestamp":"2025-03-30T01:20:00Z"}`)},
		{"repeated", paris, `{"@timestamp":"2025-10-26 02:20:00"}`, out(`{"@timestamp":"2025-10-26T00:20:00Z"}`)},
		{"no time", paris, `{"@timestamp":"soon"}`, out(`{"@timestamp":"soon","tags":["_rule_failure"]}`)},
	})
}

func TestSampleDecidesFromTheID(t *testing.T) {
	b := testkit.Batch(t, slices.Repeat([]string{"{}"}, 20000)...)
	kept := func(table string) (ids []event.ID) {
		result, _ := compile(t, table).Run(b.Clone())
		for _, e := range result.All() {
			ids = append(ids, e.ID())
		}
		return ids
	}
	half := `type="sample", rate=0.5`
	once := kept(rules(half))
	if !slices.Equal(once, kept(rules(half))) {
		t.Error("the same events got other verdicts")
	}
	for got, want := range map[int]int{len(once): 10000, len(kept(rules(half, half))): 5000, len(kept(rules(`type="sample", rate=1`))): 20000} {
		if got < want*9/10 || got > want*11/10 {
			t.Errorf("kept %d, want about %d", got, want)
		}
	}
}

func TestThrottleDoesNotTakeGatheredLinesForABurst(t *testing.T) {
	// Each second brings one batch of lines, which were written evenly during it.
	for _, c := range []struct {
		name, per, layout  string
		limit, rate, wants int
	}{
		{"under the limit", "100ms", time.RFC3339Nano, 10, 90, 1800},
		{"under it, with times in whole seconds", "100ms", time.RFC3339, 10, 90, 1800},
		{"over the limit", "100ms", time.RFC3339Nano, 10, 500, 2000},
		{"with no usable time", "100ms", "2006", 10, 90, 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, passed := compile(t, rules(fmt.Sprintf(`type="throttle", limit=%d, per=%q`, c.limit, c.per))), 0
			for range 20 {
				lines := make([]string, c.rate)
				for i := range lines {
					lines[i] = `{"@timestamp":"` + time.Now().Add(time.Duration(i)*time.Second/time.Duration(c.rate)).UTC().Format(c.layout) + `"}`
				}
				time.Sleep(time.Second - time.Microsecond)
				b, _ := p.Run(testkit.Batch(t, lines...))
				passed += b.Len()
				time.Sleep(time.Microsecond)
			}
			if passed != c.wants {
				t.Errorf("%s: %d passed, want %d", c.name, passed, c.wants)
			}
		})
	}
}

func TestThrottlePassesTheSameLinesWhenTheirBatchIsRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compile(t, rules(`type="throttle", limit=10, per="100ms"`))
		for second := range 3 {
			lines := make([]string, 90)
			for i := range lines {
				lines[i] = `{"@timestamp":"` + time.Now().UTC().Format(time.RFC3339Nano) + `"}`
				time.Sleep(11 * time.Millisecond)
			}
			for try := range 3 {
				var pass filter.Pass
				b := testkit.Batch(t, lines...)
				if p.RunIn(&pass, filter.Place{}, b); b.Len() != len(lines) {
					t.Errorf("second %d, try %d: %d passed, want %d", second, try, b.Len(), len(lines))
				}
				if try == 2 {
					pass.Keep()
				}
				pass.End()
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func TestThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := compile(t, rules(`type="throttle", limit=2, per="1m", key="k"`))
		passes := func(keys ...string) int {
			for i, key := range keys {
				keys[i] = `{"k":"` + key + `"}`
			}
			b, _ := p.Run(testkit.Batch(t, keys...))
			return b.Len()
		}
		if n := passes("a", "a", "b", "a"); n != 3 {
			t.Errorf("%d passed, want 3", n)
		}
		// A busy key stays limited while more keys go by than are remembered.
		for round := range 200 {
			keys := []string{"a"}
			for i := range 1000 {
				keys = append(keys, fmt.Sprint(round, "-", i))
			}
			if n := passes(keys...); n != 1000 {
				t.Fatalf("round %d: %d passed, want 1000", round, n)
			}
		}
		if n := passes("0-0", "0-0"); n != 2 {
			t.Errorf("the oldest key is still remembered")
		}
		time.Sleep(time.Minute)
		if n := passes("a", "a", "a"); n != 2 {
			t.Errorf("%d passed in the next period, want 2", n)
		}
	})
}

func TestLookupFilesAsPeopleSaveThem(t *testing.T) {
	const found = `{"host":"007","team":"Zoë, ops","zip":"01234"}`
	for name, c := range map[string]struct{ file, options, want string }{
		"clean":               {"host,team,zip\n007,\"Zoë, ops\",01234\n7,x,1\n", "", found},
		"from Windows":        {"\uFEFFHost,team,zip\r\n\r\n,,\r\n007,\"Zoë, ops\",01234", "", found},
		"old Mac":             {"host,team,zip\r007,\"Zoë, ops\",01234\r", "", "t.csv:1: the lines end in CR alone"},
		"padded":              {"team, host ,zip,,\n \"Zoë, ops\", 007 ,01234,,\n", "", found},
		"semicolons":          {"name;team;zip\n007;Zoë, ops;01234\n", `, separator=";"`, found},
		"tabs":                {"a\tteam\tname\tzip\n\tZoë, ops\t007\t01234\n", `, separator="\t", column="name"`, found},
		"wrong split":         {"host;team\n007;x\n", "", "t.csv:1: the first row must name two or more columns"},
		"title":               {"Our hosts,,\nhost,team,zip\n", "", "t.csv:1: the first row must name two or more columns"},
		"Latin-1":             {"host,team\n007,Zo\xeb\n", "", "t.csv:2: the file is not UTF-8"},
		"UTF-16":              {"h\x00,\x00t\x00", "", "t.csv:1: the file is not UTF-8"},
		"unquoted comma":      {"host,team\n007,a,b\n", "", "t.csv:2: this row has 3 cells"},
		"open quote":          {"host,team\n007,\"a\n8,b\n", "", "t.csv:2: not valid CSV"},
		"two answers":         {"host,team\n007,a\n007,a\n007,b\n", "", "t.csv:4: an earlier row has the same key"},
		"empty":               {"", "", "t.csv:1: the file is empty"},
		"no such column":      {"host,team\n007,a\n", `, column="hots"`, "did you mean `host`?"},
		"no header":           {"7,x\n007,ops\n", `, header=false, target="team"`, `{"host":"007","team":"ops"}`},
		"one default for all": {"host,team,zip\n7,x,1\n", `, default="-"`, `{"host":"007","team":"-","zip":"-"}`},
	} {
		dir := t.TempDir()
		path := testkit.WriteFile(t, filepath.Join(dir, "t.csv"), c.file)
		p, err := compileIn(t, dir, rules(`type="lookup", file="t.csv", key="host"`+c.options))
		got := fmt.Sprint(err)
		if err == nil {
			got = results(p.Run(testkit.Batch(t, `{"host":"007"}`)))[0]
			if !slices.Equal(p.Files(), []string{path}) {
				t.Errorf("%s: watches %v", name, p.Files())
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAPatternInPlaceReadsTimesInTheRulesZone(t *testing.T) {
	play(t, []scenario{{"Tokyo", rules(`type="parse", pattern="at {@timestamp}", timezone="Asia/Tokyo"`),
		`{"message":"at 2026-03-04 09:10:11"}`, out(`{"message":"at 2026-03-04 09:10:11","@timestamp":"2026-03-04T00:10:11Z"}`)}})
}
