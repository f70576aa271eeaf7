package filter_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/ruletest"
)

const manyFields = 100_000

// members writes a member of an object for each number, with a comma after it.
func members(format string) string {
	var text strings.Builder
	for i := range manyFields {
		fmt.Fprintf(&text, format+",", i)
	}
	return text.String()
}

// At these sizes, time that grew with the square would outlast the test run.
func TestEveryRuleOnALargeEvent(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "t.csv"), "z,team\n1,shop\n")
	ruletest.WriteCityDatabase(t, filepath.Join(dir, "city.mmdb"), "London")
	wide, long, digits := members(`"_f%d":"v"`), strings.Repeat("a ", 1<<19), strings.Repeat("1", 1<<20)
	nest := func(inside string) string { return strings.Repeat(`"o":{`, 3) + inside + strings.Repeat("}", 3) }
	const deep = "o.o.o."
	untested := slices.Clone(filter.RuleTypes)
	for _, c := range []struct{ kind, keys, in, want string }{
		{"filter", `action="keep", condition='needle NOT nee?le?* m:*a*a*b* m:~"(a *)*b" l:x n:>1e999'`,
			wide + `"m":"` + long + `b","l":[` + strings.Repeat("1,", manyFields) + `"x"],"n":` + digits + "," + nest(wide+`"z":"needle"`), ""},
		{"redact", `fields="z"`, wide + nest(wide+`"z":1`), wide + nest(wide+`"z":"[REDACTED]"`)},
		{"rename", `from="z", to="_f0"`, wide + `"z":1`, wide[len(`"_f0":"v",`):] + `"_f0":1`},
		{"rename", `from="` + deep + `z", to="` + deep + `y"`, nest(wide + `"z":1`), nest(wide + `"y":1`)},
		{"strip_prefix", `prefix="_"`, wide + `"z":1`, members(`"f%d":"v"`) + `"z":1`},
		{"add", `fields={z=2,y=3}`, wide + `"z":1`, wide + `"z":2,"y":3`},
		{"set", `field="z", template="{m}{m}"`, wide + `"m":"` + long + `"`, wide + `"m":"` + long + `","z":"` + long + long + `"`},
		{"set", `field="z", expr="len($env) + ` + deep + `z"`, wide + nest(wide+`"z":1`), wide + nest(wide+`"z":1`) + fmt.Sprint(`,"z":`, manyFields+2)},
		{"parse", `parser="logfmt", move=true`, wide + `"message":"` + strings.ReplaceAll(members("k%d=v"), ",", " ") + `z=1"`, wide + members(`"k%d":"v"`) + `"z":"1"`},
		{"parse", `regex='(?P<z>a+b)', move=true`, `"message":"` + long + `ab"`, `"message":"` + long + `","z":"ab"`},
		{"remove", `fields=["_f0","` + deep + `y"]`, wide + nest(wide+`"y":1,"z":1`), wide[len(`"_f0":"v",`):] + nest(wide+`"z":1`)},
		{"remove", `keep=["_f7","` + deep + `z"]`, wide + nest(wide+`"z":1`), `"_f7":"v",` + nest(`"z":1`)},
		{"convert", `fields={n="int",j="json"}`, wide + fmt.Sprintf(`"n":"%s.0","j":%q`, digits, "{"+wide+`"z":1}`), wide + `"n":` + digits + `,"j":{` + wide + `"z":1}`},
		{"timestamp", `field="z"`, wide + `"z":1750000000`, wide + `"z":1750000000,"@timestamp":"2025-06-15T15:06:40Z"`},
		{"timestamp", `field="z"`, `"z":` + digits, `"z":` + digits + `,"tags":["_rule_failure"]`},
		{"route", `stream="s", move=true`, wide + `"z":1`, ""},
		{"lookup", `file="t.csv", key="z"`, wide + `"z":1`, wide + `"z":1,"team":"shop"`},
		{"ecs", `except="y"`, wide + `"host":"h","log":{` + wide + `"z":1},"level":"info"`, wide + `"log":{` + wide + `"z":1,"level":"info"},"host":{"name":"h"}`},
		{"strip_prefix", `prefix="o._"`, `"o":{` + wide + `"z":1}`, `"o":{"z":1},` + strings.TrimSuffix(members(`"f%d":"v"`), ",")},
		{"remove", `fields="*.*.*._f*"`, nest(wide + `"z":1`), nest(`"z":1`)},
		{"switch", `cases=[{condition="z:={y}",rules=[{type="add",fields={z=2}}]}]`, wide + `"y":1,"z":1`, wide + `"y":1,"z":2`},
		{"replace", `field="m", regex="(a) ", with="$1-"`, `"m":"` + long + `"`, `"m":"` + strings.ReplaceAll(long, " ", "-") + `"`},
		{"parse", `parser="kv", move=true`, `"message":"a='b ` + long + `"`, `"message":"` + strings.TrimSpace(long) + `","a":"'b"`},
		{"geoip", `field="m", database="city.mmdb"`, `"m":"` + long + `"`, `"m":"` + long + `","tags":["_rule_failure"]`},
		{"useragent", `field="m", target="u"`, `"m":"` + long + `"`, `"m":"` + long + `","u":{"name":"Other","os":{"name":"Other","full":"Other"},"device":{"name":"Other"}}`},
		{"dns", `field="m", target="z", server="127.0.0.1:1"`, `"m":"` + long + `"`, ""},
		{"fingerprint", `fields="m", as_id=true`, wide + `"m":"` + long + `"`, ""},
		{"split", `field="l"`, wide + `"l":[` + strings.Repeat("1,", manyFields) + "1]", wide + `"l":[` + strings.Repeat("1,", manyFields) + `1],"tags":["_rule_failure"]`},
		{"dedupe", `fields="m"`, wide + `"m":"` + long + `"`, ""},
		{"aggregate", `by="m", end="z:1", fields={l="list(z)"}`, `"@timestamp":"2026-01-01T00:00:00Z",` + wide + `"z":1,"m":"` + long + `"`, `"@timestamp":"2026-01-01T00:00:00Z","m":"` + long + `","l":[1]`},
		{"metric", `name="m_total", labels="m"`, wide + `"m":"` + long + `"`, ""},
		{"sample", `rate=1`, wide + `"z":1`, ""},
		{"throttle", `limit=1, key="m"`, wide + `"m":"` + long + `"`, ""},
	} {
		untested = slices.DeleteFunc(untested, func(t filter.RuleType) bool { return t.Name == c.kind })
		p, err := compileIn(t, dir, rules(`type="`+c.kind+`", `+c.keys))
		testkit.Must(t, err)
		if c.want == "" {
			c.want = c.in
		}
		b, diverted := p.Run(testkit.Batch(t, "{"+c.in+"}"))
		if got := results(b, diverted); len(got) != 1 || strings.TrimPrefix(got[0], "s ") != "{"+c.want+"}" {
			t.Errorf("%s %.60s gave %.100s", c.kind, c.keys, got)
		}
		if most := 8 * (len(c.in) + len(c.want)); b.Size() > most {
			t.Errorf("%s %.60s grew the batch to %d bytes", c.kind, c.keys, b.Size())
		}
	}
	for _, kind := range untested {
		t.Errorf("no case for %s", kind.Name)
	}
}

func FuzzRulesKeepAnEventValid(f *testing.F) {
	f.Add(`{"_a":{"b":"1e3","password":[1]},"t":"2026-03-04 09:10","j":"{\"x\":[1]}","message":"k=v a.b=1","tags":7}`, "host,team\r\n1,\"a\"\n")
	dir := f.TempDir()
	p := compile(f, rules(`type="strip_prefix", prefix="_"`, `type="convert", fields={"a.b"="int",j="json",f="float"}`, `type="timestamp", field="t"`,
		`type="parse", parser=["json","xml","logfmt"], move=true`, `type="route", stream="s"`, `type="rename", from="a.b", to="j.c"`,
		`type="set", field="a.n", expr="[j, f * 2]"`, `type="redact", fields=["password","j.x"], action="remove"`, `type="remove", keep=["a.n","j","tags"]`))
	f.Fuzz(func(t *testing.T, object, table string) {
		testkit.WriteFile(t, filepath.Join(dir, "t.csv"), table)
		lookup, err := compileIn(t, dir, rules(`type="lookup", file="t.csv", key="j"`))
		b := event.NewBatch()
		b.Add(event.ID{}).ParseJSON(b.PutString(object))
		if err == nil {
			lookup.Run(b)
		}
		for _, got := range results(p.Run(b)) {
			if !json.Valid([]byte(strings.TrimPrefix(got, "s "))) || !b.Valid() {
				t.Fatalf("%s gave %s", object, got)
			}
		}
	})
}
