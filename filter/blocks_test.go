package filter_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
)

func TestBranches(t *testing.T) {
	const nested = `[[rules]]
type = "switch"
[[rules.cases]]
condition = "a:1"
rules = [
  { type = "switch", cases = [{ condition = "b:1", rules = [{ type = "add", fields = { x = "ab" } }] }, { rules = [{ type = "add", fields = { x = "a" } }] }] },
  { type = "add", condition = "b:1", fields = { a = 2 } },
  { type = "add", fields = { y = 1 } },
]
[[rules.cases]]
condition = "a:2"
rules = [{ type = "filter" }]
[[rules.cases]]
condition = "a:3"
[[rules.cases]]
rules = [{ type = "add", fields = { x = "else" } }]
[[rules]]
type = "add"
fields = { after = true }`
	const grok = `type = "parse", grok = "^%{INT:n}", required = true, tag_on_failure = ["bad"], on_success = [{ type = "remove", fields = "message" }]`
	play(t, []scenario{
		{"all rules of a case run, and no later case", nested, `{"a":1,"b":1}`, out(`{"a":2,"b":1,"x":"ab","y":1,"after":true}`)},
		{"an inner else", nested, `{"a":1}`, out(`{"a":1,"x":"a","y":1,"after":true}`)},
		{"a case drops", nested, `{"a":2}`, nil},
		{"an empty case", nested, `{"a":3}`, out(`{"a":3,"after":true}`)},
		{"the else", nested, `{}`, out(`{"x":"else","after":true}`)},
		{"on_success", rules(grok), `{"message":"7"}`, out(`{"n":"7"}`)},
		{"tag_on_failure", rules(grok), `{"message":"x"}`, out(`{"message":"x","tags":["bad"]}`)},
		{"required", rules(grok), `{}`, out(`{"tags":["bad"]}`)},
	})
}

func TestRedactionHoldsInsideASwitch(t *testing.T) {
	const redact, parse = `{ type = "redact", fields = "password" }`, `{ type = "parse", parser = "login" }`
	inCase := func(condition string, each ...string) string {
		return `type = "switch", cases = [{ condition = "` + condition + `", rules = [` + strings.Join(each, ",") + `] }]`
	}
	for name, table := range map[string]string{
		"below a claim":                rules(`type = "add", condition = "k:1", fields = { a = 1 }`, inCase("k:1", redact)),
		"a copy that leaves above it":  rules(`type = "route", stream = "s"`, inCase("k:1", redact)),
		"a copy that leaves in a case": rules(inCase("k:1", `{ type = "route", stream = "s", move = true }`), `type = "redact", fields = "password"`),
		"renamed in a case":            rules(inCase("k:1", `{ type = "rename", from = "password", to = "p" }`), `type = "redact", fields = "password"`),
		"parsed in a later case":       rules(`type = "remove", fields = "password"`, inCase("k:1", redact), inCase("k:1", parse)),
		"a copy before both":           rules(`type = "remove", fields = "password"`, `type = "route", stream = "s"`, inCase("k:1", parse, redact)),
	} {
		t.Run(name, func(t *testing.T) {
			got := results(compile(t, table).Run(testkit.Batch(t, `{"k":1,"password":"hunter22","message":"ann,hunter22"}`)))
			if len(got) == 0 || strings.Contains(strings.Join(got, ""), "hunter22") {
				t.Errorf("out came %s", got)
			}
		})
	}
}

func TestConditionsCompareFieldsAndExactValues(t *testing.T) {
	e := testkit.Batch(t, `{"a":"x","b":"x","n":10,"m":9.5,"s":"10","l":["x","y"],"no":false,"null":null,"t":"2026-01-02T00:00:00Z","u":"2026-01-02T00:30:00+01:00"}`).At(0)
	for query, want := range map[string]bool{
		`a:={b}`: true, `a:={n}`: false, `a:={gone}`: false, `gone:={lost}`: false, `n:>{m}`: true, `n:<={m}`: false, `t:>{u}`: true,
		`n:=10.0`: true, `s:=10`: false, `s:="10"`: true, `l:="x"`: false, `l:=*"x"*`: true, `l:=*{a}*`: true, `s:=*"0"*`: true,
		`no:=*`: false, `null:=*`: false, `a:=*`: true, `null:=null`: true, `no:=false`: true,
	} {
		c, err := filter.ParseCondition(query)
		testkit.Must(t, err)
		if c.Match(e) != want {
			t.Errorf("%s is not %v", query, want)
		}
	}
}
