package filter_test

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
)

const hidePassword = `type="redact", fields="password", with="X"`

func TestRuleOrderCausesNoLeak(t *testing.T) {
	const parseLogin, copyOut = `type="parse", parser="login"`, `type="route", stream="s"`
	play(t, []scenario{
		{"copy above", rules(copyOut, hidePassword), `{"password":"p"}`, out(`{"password":"X"}`, `s {"password":"X"}`)},
		{"move above", rules(copyOut+`, move=true, condition="*"`, hidePassword), `{"password":"p"}`, out(`s {"password":"X"}`)},
		{"copy above a parse", rules(copyOut, parseLogin+", move=true", hidePassword), `{"message":"bob,1234","n":12345}`,
			out(`{"n":12345,"user":"bob","password":"X"}`, `s {"message":"bob,X","n":12345}`)},
		{"copy between redact and parse", rules(hidePassword, copyOut, parseLogin), `{"message":"bob,hunter2"}`,
			out(`{"message":"bob,X","user":"bob","password":"X"}`, `s {"message":"bob,X"}`)},
		{"copy before the condition holds", rules(copyOut, `type="add", fields={a=1}`, hidePassword+`, condition="a:1"`), `{"password":"p"}`,
			out(`{"password":"X","a":1}`, `s {"password":"X"}`)},
		{"copy that the rule is not for", rules(copyOut, `type="add", fields={a=1}`, hidePassword+`, condition="a:2"`), `{"password":"p"}`,
			out(`{"password":"p","a":1}`, `s {"password":"p"}`)},
		{"copy with a short value", rules(copyOut, `type="add", fields={a=2}`, hidePassword), `{"password":1,"n":1}`,
			out(`{"password":"X","n":1,"a":2}`, `s {"password":"X","n":1}`)},
		{"rename below", rules(hidePassword, `type="rename", from="pw", to="password"`), `{"pw":"p"}`, out(`{"password":"X"}`)},
		{"strip_prefix below", rules(hidePassword, `type="strip_prefix", prefix="a_"`), `{"a_password":"p"}`, out(`{"password":"X"}`)},
		{"decoding below", rules(hidePassword, `type="set", field="m", expr="fromBase64(m)"`), `{"m":"cGFzc3dvcmQ9cA=="}`, out(`{"m":"password=X"}`)},
		{"JSON still parses below", rules(hidePassword, `type="parse", parser="json", move=true`), `{"message":"{\"password\":12,\"a\":{\"Password\":[1]}}"}`,
			out(`{"password":"X","a":{"Password":"X"}}`)},
		{"rename above", rules(`type="rename", from="u.password", to="pw"`, `type="rename", from="pw", to="p"`, hidePassword), `{"u":{"password":"p"}}`, out(`{"u":{},"p":"X"}`)},
		{"object renamed above", rules(`type="rename", from="u", to="v"`, `type="redact", fields="u.id", with="X"`), `{"u":{"id":1},"id":2}`, out(`{"v":{"id":"X"},"id":2}`)},
		{"strip_prefix above", rules(`type="strip_prefix", prefix="a_"`, `type="redact", fields="a_pin", with="X"`), `{"a_pin":1}`, out(`{"pin":"X"}`)},
		{"a hidden object's member renamed above", rules(`type="rename", from="password.old", to="p"`, hidePassword), `{"password":{"old":1}}`, out(`{"password":"X","p":"X"}`)},
		{"replace into a target above", rules(`type="replace", field="password", target="p", regex="t", with="-"`, hidePassword), `{"password":"hunter2"}`, out(`{"password":"X","p":"X"}`)},
		{"split into a target above", rules(`type="split", field="password", target="p"`, `type="remove", keep="p"`, hidePassword), `{"password":[1]}`, out(`{"p":"X"}`)},
		{"remove above", rules(`type="remove", fields="password"`, copyOut, hidePassword), `{"password":"hunter2","m":"is hunter2"}`, out(`{"m":"is X"}`, `s {"m":"is X"}`)},
	})
}

func TestAValueIsHashedOnce(t *testing.T) {
	// The second test vector of RFC 4231.
	const value, sum = "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	play(t, []scenario{{"however often the rule looks", rules(
		`type="redact", fields="a", patterns='\d{5}', action="hash", key="Jefe"`, `type="route", stream="s"`, `type="set", field="t", template="a={a}"`,
	), `{"a":"` + value + `","u":"?a=` + url.PathEscape(value) + `"}`,
		out(`{"a":"`+sum+`","u":"?a=`+sum+`","t":"a=`+sum+`"}`, `s {"a":"`+sum+`","u":"?a=`+sum+`"}`)}})
}

func TestRedactAloneErrsTowardsHiding(t *testing.T) {
	p := compile(t, rules(`type="filter", condition="*"`, `type="rename", from="pw", to="password"`, `type="parse", parser="login"`, hidePassword+`, condition="later:*"`))
	b := testkit.Batch(t, `{"pw":"1234","a":1}`, `{"message":"bob,hunter2"}`, `{"password":1}`)
	filter.Redact(b, p)
	if got := testkit.JSON(b); !slices.Equal(got, out(`{"pw":"X","a":1}`, `{"message":"bob,X"}`, `{"password":"X"}`)) || p.Counts()[3].Matched != 0 {
		t.Errorf("got %v, counted %v", got, p.Counts())
	}
}

func unicodeEscaped(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return escaped.String()
}

// plant returns an event that holds secret under a telling name, and elsewhere.
func (g generator) plant(t *testing.T, secret any) map[string]any {
	name, text := pick(g, "password", "PassWord", "API_KEY"), fmt.Sprint(secret)
	var named any = map[string]any{name: pick[any](g, secret, []any{1, secret}, map[string]any{"v": secret}), "z": 1}
	for range g.IntN(3) {
		named = pick[any](g, []any{"x", named}, map[string]any{"in": named})
	}
	line := pick(g, marshal(t, named), name+"="+strconv.Quote(text), "GET /?a=1&"+name+"="+url.QueryEscape(text)+"&b=2",
		`{"`+unicodeEscaped(name)+`": "`+unicodeEscaped(text)+`"}`, "body: "+name+": "+marshal(t, text))
	for range g.IntN(3) {
		line = pick(g, marshal(t, map[string]any{"log": line}), "next="+url.PathEscape(line))
	}
	if g.IntN(4) == 0 { // a line cut short
		return map[string]any{"message": line[:g.IntN(len(line))], "tags": []any{"_parse_failure"}}
	}
	object := map[string]any{"echo": pick[any](g, secret, "saw "+text+" here", []any{map[string]any{text: 1}}, url.QueryEscape(text)), "k" + text: 1}
	object[pick(g, "message", "body")] = pick(g, named, any(line))
	object["full_message"] = marshal(t, object)
	return object
}

func TestAPlantedSecretIsInNoRecord(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	others := []string{
		`type="route", stream="copy"`, `type="route", stream="moved", move=true, condition="tags:*"`, `type="add", fields={a=1}, condition="body:*"`,
		`type="parse", parser=["json","logfmt"]`, `type="parse", field="full_message", parser="json"`, `type="rename", from="body", to="b"`,
		`type="set", field="pipeline_output", template="{message} {echo}"`, `type="remove", fields=["message","body"]`, `type="strip_prefix", prefix="k"`,
	}
	for round := range 300 {
		each := []string{`type="redact", fields=["password","api_key"]` + pick(g, "", `, action="remove"`, `, action="hash", key="k"`)}
		for range g.IntN(5) {
			each = slices.Insert(each, g.IntN(len(each)+1), pick(g, others...))
		}
		p := compile(t, rules(each...))
		for range 20 {
			// The marks stand on both sides of the awkward part, and survive most escaping.
			secret := pick[any](g, "QZQZ"+g.text(" \"'\\&=,;:%+/{}<é😀\nab4", 6)+"JXJX", 7171717171717+g.IntN(9))
			in := marshal(t, g.plant(t, secret))
			tapped := testkit.Batch(t, in)
			filter.Redact(tapped, p)
			result, diverted := p.Run(testkit.Batch(t, in))
			batches := []*event.Batch{tapped, result}
			for _, d := range diverted {
				batches = append(batches, d.Events)
			}
			for i, b := range batches {
				stored, err := event.Decode(b.Encode())
				testkit.Must(t, err)
				for _, mark := range []string{"QZQZ", "JXJX", "7171717171", unicodeEscaped("Q")[1:], unicodeEscaped("J")[1:]} {
					if strings.Contains(string(stored.Arena()), mark) || !stored.Valid() {
						t.Fatalf("round %d, batch %d: %v leaks through\n%s\n in %s\nout %s", round, i, secret, rules(each...), in, testkit.JSON(stored))
					}
				}
			}
		}
	}
}

// Each format has its own escapes, and full_message holds the value under them.
func TestAValueIsHiddenInTheRecordItWasParsedFrom(t *testing.T) {
	escaped := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	quoted := func(text string) string { data, _ := json.Marshal(text); return string(data) }
	records := []struct {
		parser, layout string
		escape         func(string) string
	}{
		{"json", `{"password":%s}`, quoted},
		{"json", `{"a":[{"b":%s}]}`, func(text string) string { return quoted(quoted(`{"password": ` + quoted(text) + `}`)) }},
		{"json", `{"url":"/?q=%s"}`, func(text string) string { return url.QueryEscape(`{"password": ` + quoted(text) + `}`) }},
		{"json", `{"url":"/?password=%s&a=1"}`, url.QueryEscape},
		{"logfmt", `a=1 password=%s b=2`, quoted},
		{"login", `bob,"%s"`, escaped(`"`, `""`)},
		{"xml", `<a b="1"><password>%s</password></a>`, html.EscapeString},
		{"xml", `<a password="%s"/>`, html.EscapeString},
		{"cef", `CEF:0|a|b|c|d|e|1|password=%s b=2`, escaped(`\`, `\\`, `=`, `\=`, `|`, `\|`)},
		{"syslog", `<1>1 - - - - - [a password="%s"] hi`, escaped(`\`, `\\`, `"`, `\"`, `]`, `\]`)},
	}
	g := generator{rand.New(rand.NewPCG(7, 8))}
	for _, r := range records {
		p := compile(t, rules(`type="parse", field="full_message", parser="`+r.parser+`"`, `type="redact", fields="password"`))
		for range 2000 {
			secret := "QZ"
			for range 4 {
				secret += pick(g, `"`, `'`, `\`, " ", ",", ";", "&", "=", ":", "|", "]", "}", "<", "%", "+", "é", "n", "41", "amp;", "\t")
			}
			record := fmt.Sprintf(r.layout, r.escape(secret+"ZQ"))
			b, _ := p.Run(testkit.Batch(t, `{"full_message":`+quoted(record)+`}`))
			if got := b.At(0).String(); strings.Contains(got, "QZ") || strings.Contains(got, "ZQ") {
				t.Errorf("%s gave %s", record, got)
				break
			}
		}
	}
}

func TestARuleAboveDoesNotMakeRedactForgetAValue(t *testing.T) {
	for above, in := range map[string]string{
		`type="add", fields={password="-"}`:                                          `{"password":"hunter22","m":"is hunter22"}`,
		`type="set", field="a.password", template="-"`:                               `{"a":{"password":"hunter22"},"m":"is hunter22"}`,
		`type="rename", from="u", to="password"`:                                     `{"password":"hunter22","u":"x","m":"is hunter22"}`,
		`type="convert", fields={password="int"}`:                                    `{"password":"0012345","m":"is 0012345"}`,
		`type="remove", fields=["a","password"]`:                                     `{"a":1,"b":2,"password":"hunter22","m":"is hunter22"}`,
		`type="parse", pattern="{a}={b}", move=true`:                                 `{"message":"password=hunter22"}`,
		`type="set", field="m", expr="password"}, {type="remove", fields="password"`: `{"password":"hunter22","m":1}`,
		`type="parse", parser="json"`:                                                `{"password":"hunter22","m":"is hunter22","message":"{\"password\":1}"}`,
		`type="redact", fields="user", action="hash", key="k"`:                       `{"user":"password","m":"password=hunter22"}`,
	} {
		for _, first := range [][]string{nil, {`type="route", stream="s"`}} {
			p := compile(t, rules(append(first, above, `type="redact", fields="password"`)...))
			for _, got := range results(p.Run(testkit.Batch(t, in))) {
				if strings.Contains(got, "hunter22") || strings.Contains(got, "12345") {
					t.Errorf("below %s %s: %s", first, above, got)
				}
			}
		}
	}
}
