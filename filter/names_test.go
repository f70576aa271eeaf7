package filter_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/expr-lang/expr/builtin"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
)

func TestAddKeepsSiblingsAndTags(t *testing.T) {
	play(t, []scenario{
		{"dotted keys of TOML", rules(`type="add", fields={event.outcome="ok", tags=["prod"]}`), `{"event":{"dataset":"nginx"},"tags":["beats"]}`,
			out(`{"event":{"dataset":"nginx","outcome":"ok"},"tags":["beats","prod"]}`)},
		{"quoted and bracketed", rules(`type="add", fields={"a.b"=1, "[a][c]"=2, "[a.d]"=3}`), `{}`, out(`{"a":{"b":1,"c":2},"a.d":3}`)},
		{"inner keys stay whole", rules(`type="add", fields={labels={"k8s.io/name"="x"}}`), `{}`, out(`{"labels":{"k8s.io/name":"x"}}`)},
		{"one tag", rules(`type="add", fields={tags="prod"}`), `{"tags":["prod","x"]}`, out(`{"tags":["prod","x"]}`)},
		{"an empty table", rules(`type="add", fields={a={}, b={}}`), `{"a":{"x":1}}`, out(`{"a":{"x":1},"b":{}}`)},
		{"an at sign stays", rules(`type="add", fields={"@version"="1"}`), `{"version":7}`, out(`{"version":7,"@version":"1"}`)},
		{"text in the way stays", rules(`type="add", fields={host.ip="::1"}`), `{"host":"a"}`, out(`{"host":"a","host.ip":"::1"}`)},
	})
}

func TestRemoveReachesIntoObjectsAndLists(t *testing.T) {
	const items = `{"items":[{"sku":"a","n":1},{"sku":"b"}],"debug_x":1,"debug":2}`
	play(t, []scenario{
		{"brackets", rules(`type="remove", fields="[user][ssn]"`), `{"user":{"ssn":"1"}}`, out(`{"user":{}}`)},
		{"both spellings", rules(`type="remove", fields="user.ssn"`), `{"user.ssn":"1","user":{"ssn":"1"}}`, out(`{"user":{}}`)},
		{"stars", rules(`type="remove", fields=["items.*.sku", "debug_*"]`), items, out(`{"items":[{"n":1},{}],"debug":2}`)},
		{"stars in keep", rules(`type="remove", keep=["items.*.sku", "debug_*"]`), items, out(`{"items":[{"sku":"a"},{"sku":"b"}],"debug_x":1}`)},
		{"a condition on an element", rules(`type="filter", condition="items.0.sku:a AND NOT [items][1][sku]:a"`), items, out()},
		{"single tags", rules(`type="remove", tags=["_parse_failure", "beats_*"]`), `{"tags":["beats_x","a","_parse_failure"]}`, out(`{"tags":["a"]}`)},
		{"metadata is its own", rules(`type="remove", fields="@metadata"`), `{"metadata":1}`, out(`{"metadata":1}`)},
	})
}

func TestACaptureIsFoundUnderItsParent(t *testing.T) {
	const capture = `type="parse", grok="%{WORD:[user][name]}", move=true`
	play(t, []scenario{
		{"nested", rules(capture), `{"message":"ann"}`, out(`{"user":{"name":"ann"}}`)},
		{"a built-in pattern's", rules(`type="parse", grok="%{COMBINEDAPACHELOG}"`, `type="remove", condition="http.response.status_code:503", keep="http.response"`),
			`{"message":"::1 - - [04/Mar/2026:09:10:11 +0000] \"GET / HTTP/1.1\" 503 - \"-\" \"-\""}`, out(`{"http":{"response":{"status_code":503}}}`)},
		{"removed", rules(capture, `type="remove", fields="user"`), `{"message":"ann"}`, out(`{}`)},
		{"redacted", rules(capture, `type="redact", fields="user"`), `{"message":"ann"}`, out(`{"user":"[REDACTED]"}`)},
	})
}

func TestStripPrefixBringsMembersOut(t *testing.T) {
	strip := func(prefix string) string { return rules(`type="strip_prefix", prefix="` + prefix + `"`) }
	play(t, []scenario{
		{"nested and flat", strip("a."), `{"a":{"x":1,"y":"\n"},"a.z":3}`, out(`{"z":3,"x":1,"y":"\n"}`)},
		{"a taken name stays inside", strip("[a]"), `{"a":{"x":1,"y":2},"x":0}`, out(`{"a":{"x":1},"x":0,"y":2}`)},
		{"part of a member's name", strip("a.b.p_"), `{"a":{"b":{"p_x":1,"y":2},"b.p_z":3}}`, out(`{"a":{"b":{"y":2}},"x":1,"z":3}`)},
		{"metadata stays scratch", strip("@"), `{"@metadata":{"x":1},"@v":2}`, out(`{"@metadata":{"x":1},"v":2}`)},
		{"a holder that is no object", strip("a."), `{"a":[{"x":1}]}`, out(`{"a":[{"x":1}]}`)},
		{"no member has the prefix", strip("a.p_"), `{"a":{"x":1}}`, out(`{"a":{"x":1}}`)},
	})
}

func TestThrottlePassesEventsWithoutItsKey(t *testing.T) {
	b, _ := compile(t, rules(`type="throttle", limit=1, per="1h", key="src"`)).Run(testkit.Batch(t, `{}`, `{}`, `{"src":null}`, `{"src":""}`, `{"src":""}`))
	if got := strings.Join(testkit.JSON(b), ""); got != `{}{}{"src":null}{"src":""}` {
		t.Errorf("passed %s", got)
	}
}

func TestSecretsStayHiddenUnderNestedNames(t *testing.T) {
	play(t, []scenario{
		{"renamed out of a hidden object", rules(`type="rename", from="[user][name]", to="[who][n]"`, `type="redact", fields="user"`),
			`{"user":{"name":"ann"}}`, out(`{"user":"[REDACTED]","who":{"n":"[REDACTED]"}}`)},
		{"replaced inside an object", rules(`type="add", fields={db.password="x"}`, `type="redact", fields="password"`),
			`{"db":{"password":"hunter22"},"m":"hunter22"}`, out(`{"db":{"password":"[REDACTED]"},"m":"[REDACTED]"}`)},
		{"brought out of an object", rules(`type="strip_prefix", prefix="a."`, `type="redact", fields="a.pin"`), `{"a":{"pin":"12"}}`, out(`{"pin":"[REDACTED]"}`)},
		{"given its ECS name", rules(`type="ecs"`, `type="redact", fields="client"`), `{"client":"::1","status":200}`,
			out(`{"source":{"address":"[REDACTED]"},"http":{"response":{"status_code":200}}}`)},
	})
}

func TestExpressionsReadNamesAsRulesDo(t *testing.T) {
	const fields = `{"a.b":"flat","u":{"n":"N"},"l":[{"s":1},{"t":2}],"@metadata":{"k":"m"},"host":{"name":"h"},"level":3,"@timestamp":1772615411123`
	for expr, want := range map[string]string{
		`a.b`: `"flat"`, `upper([a][b])`: `"FLAT"`, `l.0.s + l[1].t`: `3`, `l.-1.t`: `2`, `[u][n] + "[u][n] @x a.0"`: `"N[u][n] @x a.0"`,
		`@metadata.k + [@metadata][k]`: `"mm"`, `$env["u.n"]`: `"N"`, `u["n"]`: `"N"`, `[u.n][0]`: ``, `[1, 2][0] + 1.5`: `2.5`, `len($env)`: `7`,
		`let u = lower(u.n); u + u`: `"nn"`, `map(l, .s)`: `[1,null]`, `let m = {"k": l}; m.k[0].s`: `1`,
		`host + "!"`: `"h!"`, `host`: `{"name":"h"}`, `keys($env["host"])[0] + host`: `"nameh"`, `severity`: `"err"`,
		`@timestamp > "2026-03-04T10:10:11+0100"`: `true`, `date(@timestamp).Year()`: `2026`, `date("04-Mar-2026 09:10:11")`: `"2026-03-04T09:10:11Z"`,
		`merge(u, {k: 1})`: `{"k":1,"n":"N"}`, `groupBy(l, .s)`: `{"1":[{"s":1}],"null":[{"t":2}]}`, `fromPairs(toPairs(u))`: `{"n":"N"}`,
		`"éèà"[0:2]`: `"éè"`, `"éèà"[-1:] + "éèà"[:-2] + "é"[5:]`: `"àé"`, `"é:à:"[indexOf("é:à:", ":")+1:lastIndexOf("é:à:", ":")]`: `"à"`, `l[1:]`: `[{"t":2}]`,
		`fromJSON("[1789203344556677121, 0.5]")`: `[1789203344556677121,0.5]`, `fromJSON(toJSON(merge(u, u)))`: `{"n":"N"}`, `fromJSON("1 2")`: `fails`,
		`string(1772615411.5) + string(l[:1]) + string(level)`: `"1772615411.5[{\"s\":1}]3"`, `int(1e30)`: `fails`, `int(2.7) + int("3")`: `5`,
		`indexOf("é", "x")`: `-1`, `indexOf(level, "3")`: `fails`, `upper(split("a,é", ","))`: `["A","É"]`, `sum(level)`: `fails`, `l[level - 3].s`: `1`,
		`duration("90s")`: `"1m30s"`, `fromJSON("[true, false, null]")`: `[true,false,null]`, `date(1772615411.5)`: `"2026-03-04T09:10:11.5Z"`,
		`date(date(@timestamp)).Day()`: `4`, `date("2026-03-04T10:10:11+01:00").Hour()`: `10`, `date("04 Mar 26 09:10 UTC")`: `"2026-03-04T09:10:00Z"`, `date("soon")`: `fails`,
		`reduce(1..200, [#acc], 0)`: `fails`,
		// A missing field does nothing, unless the program provides for it.
		`lower(none)`: ``, `"a" + string(u.none)`: ``, `none > 1`: ``, `none ? 1 : 2`: ``, `lower(none ?? other)`: ``, `none[0:2]`: ``, `date(none)`: ``,
		`lower(none ?? "D")`: `"d"`, `none != nil ? lower(none) : "d"`: `"d"`, `none == 1`: `false`, `none contains "x"`: `false`,
		`int(a.b) + (none ?? 0)`: `fails`, `filter(l, .s > 0)`: `fails`,
	} {
		switch want {
		case "":
		case "fails":
			want = `,"tags":["_rule_failure"]`
		default:
			want = `,"x":` + want
		}
		play(t, []scenario{{expr, rules(`type="set", field="x", expr='` + expr + `'`), fields + "}", out(fields + want + "}")}})
	}
}

func TestTheManualListsEveryFunction(t *testing.T) {
	page, err := os.ReadFile(testkit.Root("docs", "expressions.md"))
	testkit.Must(t, err)
	for _, name := range builtin.Names {
		if !regexp.MustCompile("`" + name + "[(`]").Match(page) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func TestConditionsCompareTimeAndSeverityByMeaning(t *testing.T) {
	for _, c := range []struct{ query, in string }{
		{`@timestamp:(>=2026-03-04 AND <2026-03-05)`, `{"@timestamp":"2026-03-04T09:10:11.123+0100"}`},
		{`@timestamp:(>=2026-03-04 AND <2026-03-05)`, `{"@timestamp":1772615411123}`},
		{`@timestamp:(>=2026-03-03 AND <2026-03-06)`, `{"@timestamp":"2026-03-04 09:10:11"}`},
		{`@timestamp:(>1772615411 AND <1772615412)`, `{"@timestamp":"2026-03-04T09:10:11.123Z"}`},
		{`@timestamp:"2026-03-04T10:10:11+01:00"`, `{"@timestamp":"2026-03-04T09:10:11Z"}`},
		{`@timestamp:2026-03-*`, `{"@timestamp":"2026-03-04T09:10:11Z"}`},
		{`severity:error AND severity:>=warning`, `{"level":3}`},
		{`host:web-1`, `{"host":{"name":"web-1"}}`},
	} {
		condition, err := filter.ParseCondition(c.query)
		testkit.Must(t, err)
		if !condition.Match(testkit.Batch(t, c.in).At(0)) || !condition.Sieve()([]byte(c.in)) {
			t.Errorf("%s does not meet %s", c.in, c.query)
		}
	}
}

func TestRulesThatCannotWorkAreRefusedWithTheRemedy(t *testing.T) {
	for rule, remedy := range map[string]string{
		`type="set", field="x", expr="lowr(level)"`:         "did you mean `lower`?",
		`type="set", field="x", expr="downcase(level)"`:     "write lower(x)",
		`type="set", field="x", expr="level.toLowerCase()"`: "call a function on it",
		`type="set", field="x", template="%{message}"`:      "write `{message}`",
		`type="parse", pattern="%{WORD:w}"`:                 "write `grok = ...`",
		`type="parse", regex="%{IP} (?P<a>.)"`:              "write `grok = ...`",
		`type="parse", pattern="at %{time}"`:                "leave out each `%`",
		`type="parse", pattern="{t} {+t}"`:                  "join them with a `set` rule",
		`type="parse", grok=["message", "%{WORD:w}"]`:       "lists only patterns",
		`type="redact", patterns="%{IP}"`:                   "grok's syntax",
		`type="filter", condition='a:~"^%{INT:n}"'`:         "grok's syntax",
		`type="redact", patterns="\bsecret\b"`:              "use single quotes",
		`type="parse", grok="\b%{WORD:w}"`:                  "use single quotes",
		`type="parse", grok="%{ WORD:w}"`:                   "is not of the form",
		`type="remove", fields="a, b"`:                      `write ["a", "b"]`,
		`type="remove", keep=["message", "a,b"]`:            `write ["a", "b"]`,
		`type="remove", tags="a, b"`:                        `write ["a", "b"]`,
		`type="throttle", limit=1, key="a, b"`:              `write ["a", "b"]`,
		`type="convert", fields={"a, b"="int"}`:             `write ["a", "b"]`,
		`type="remove", fields="a "`:                        "has a space at an end",
		`type="remove", fields="[a][b"`:                     `write "[a][b]"`,
		`type="add", fields={"[a"=1}`:                       `write "[a][b]"`,
		`type="parse", grok="%{WORD:[a}"`:                   "write it as [a][b]",
		`type="rename", from="%{a}", to="b"`:                "no braces",
		`type="add", fields={a="from %{[host][name]}"}`:     "use a `set` rule",
		`type="replace", regex="(a)", with="$2"`:            "has no group $2",
		`type="replace", regex="(a)", with="$<b>"`:          "has no group $<b>",
		`type="replace", regex="(a)", with='\1'`:            "write $1",
		`type="aggregate", fields={n="cont"}`:               "did you mean `count`?",
		`type="aggregate", fields={n="sum"}`:                `as in "sum(bytes)"`,
		`type="aggregate", by="n", fields={n="count"}`:      "give it another name",
		`type="metric"`:                                     "must be the metric's name",
		`type="metric", name="go_x"`:                        "choose another",
		`type="metric", name="m", kind="histogram"`:         "needs the `field`",
		`type="metric", name="m", labels="le"`:              "no label of its own",
		`type="fingerprint", fields="a", key=""`:            "long random value",
		`type="lookup", key="a", table={x=1}`:               "needs a `target`",
		`type="switch", cases=[{}, {condition="a"}]`:        "put it last",
		`type="filter", condition="items.*.sku:a"`:          "name an element",
		`type="filter", condition=5`:                        "must be a query",
		`type="filter", condition={kind="keyed", key="a"}`:  "takes `key` and `value`",
		`type="filter", condition={kind="and"}`:             "one or more `terms`",
		`type="filter", action="keep"`:                      "which events to keep",
		`type="route", stream="stream:"`:                    "must name a stream",
		`type="sample", rate=0`:                             "would drop every event",
		`type="add", fields={"%{a}"=1}`:                     "give the name itself",
		`type="remove"`:                                     "either `fields` or `keep`",
		`type="remove", fields="a", keep="b"`:               "either `fields` or `keep`",
		`type="replace", regex="(", with=""`:                "missing closing )",
		`type="parse"`:                                      "takes one of",
		`type="parse", parser="json", pattern="{a}"`:        "takes one of",
		`type="parse", parser="json", timeout="1s"`:         "go with `grok`",
		`type="parse", parser="text"`:                       "name another parser",
		`type="parse", parser="json", target="tags"`:        "can hold an object",
		`type="parse", pattern="no holes"`:                  "write one as {name}",
		`type="parse", grok="%{QQQQQQQQQQQQ}"`:              "add it to `definitions`",
		`type="aggregate", fields={n="count(a)"}`:           `write "count"`,
		`type="metric", name="m", buckets=[1]`:              `only for kind = "histogram"`,
		`type="metric", name="m", required=true`:            "changes no event",
		`type="lookup", table={x=1}, target="t"`:            "needs `key` or `field`",
		`type="lookup", key="a"`:                            "either `file` or `table`",
		`type="lookup", key="a", table=[1]`:                 "must be a table",
		`type="lookup", key="a", file="t", separator=""`:    "must be one character",
		`type="useragent", field="a", prefix="_"`:           "use `target`",
		`type="dns", field="a", target="b", server="ns"`:    "must be an IP address",
		`type="redact", fields="a", key="b"`:                "names to hide go in `fields`",
		`type="redact", patterns=""`:                        "hides nothing",
	} {
		if _, err := compileIn(t, ".", rules(rule)); !strings.Contains(fmt.Sprint(err), remedy) {
			t.Errorf("%s: got %v, want %s", rule, err, remedy)
		}
	}
	play(t, []scenario{{"brackets name any key", rules(`type="remove", fields=["[a, b]", "[c ]"]`), `{"a, b":1,"c ":2}`, out(`{}`)}})
}

func TestWarnings(t *testing.T) {
	const (
		claim  = `type="add", condition="status:>=500", fields={alert="page"}`
		hash   = `type="redact", fields="user", action="hash", key="0123456789abcdef"`
		copied = `type="parse", regex='user=(?P<user>\w+)'`
	)
	for table, want := range map[string]string{
		rules(claim, `type="remove", fields="cookie"`):                                   "`remove#2` has no condition, but the events that `add#1` claims skip it",
		rules(claim, `type="throttle", limit=1`):                                         "has no condition",
		rules(claim, `type="route", stream="s", condition="status:>=500"`):               "never applies",
		rules(claim, `type="route", stream="s", condition="alert:page"`):                 "tests a field that `add#1` sets",
		rules(claim, `type="filter", condition="path:/health"`):                          "even if they meet its condition",
		rules(claim+", continue=true", `type="remove", fields="cookie"`):                 "",
		rules(claim+", continue=false", `type="remove", fields="cookie"`):                "",
		"match='all'\n" + rules(claim, `type="remove", fields="cookie"`):                 "",
		rules(claim, `type="add", fields={alert="none"}`, `type="filter"`, hash):         "",
		rules(`type="route", stream="s", move=true, condition="a"`, `type="ecs"`):        "",
		rules(`type="sample", rate=1, condition="a"`, `type="sample", rate=0.1`):         "",
		rules(`type="parse", parser="json", condition="a"`, `type="parse", parser="kv"`): "",

		rules(`type="filter", condition='"x" in [tags]'`):                  "[tags]:x for a value",
		rules(`type="filter", condition='message:/time.*out/'`):            `write :~"time.*out"`,
		rules(`type="filter", condition='path:/api/*/'`):                   "",
		rules(`type="filter", condition='NOT ([a][b])'`):                   "write [a][b]:* to test",
		rules(`type="filter", condition='"a [b] c" [a]:1'`):                "",
		rules(copied, `type="filter", condition="tags:_grokparsefailure"`): "adds the tag _parse_failure",
		rules(`type="filter", condition="tags:_grokparsefailure"`):         "",

		rules(`type="set", field="[user][name]", expr="message[0:3]"`, hash): "hashes `user`",
		rules(`type="set", field="a.user", template="{message}"`, hash):      "hashes `a.user`",
		rules(`type="set", field="other", template="{message}"`, hash):       "",
		rules(copied, hash):                               "hashes `user`, which `parse#1` copies from `message`",
		rules(`type="parse", grok="%{INT:n}"`, hash):      "",
		rules(copied+", move=true", hash):                 "",
		rules(copied, hash, `type="remove", keep="user"`): "",
	} {
		got := compile(t, table).Warnings()
		if (len(got) == 0) != (want == "") || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s\n got %v\nwant %s", table, got, want)
		}
	}
}

func TestManyRulesOnOneObjectLeaveNoOldCopies(t *testing.T) {
	var each, members, events []string
	for i := range 50 {
		each = append(each, fmt.Sprintf(`type="set", field="o.k%d", template="{n}"`, i))
		members = append(members, fmt.Sprintf(`"k%d":"499"`, i))
	}
	for i := range 500 {
		events = append(events, fmt.Sprintf(`{"n":%d}`, i))
	}
	in := testkit.Batch(t, events...)
	id, want := in.At(499).ID(), `{"n":499,"o":{`+strings.Join(members, ",")+`}}`
	b, diverted := compile(t, rules(append(each, `type="route", stream="s"`)...)).Run(in)
	if last := b.At(499); last.String() != want || last.ID() != id || len(diverted) != 1 || diverted[0].Events.Len() != 500 {
		t.Errorf("the last event is %s, and %v were diverted", last, diverted)
	}
	if b.Size() > 2*500*len(want) {
		t.Errorf("the batch grew to %d bytes", b.Size())
	}
}
