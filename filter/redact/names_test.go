package redact_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/redact"
)

// checkEvents takes JSON objects in which each value to be hidden stands between « and ».
func checkEvents(t *testing.T, o redact.Options, objects ...string) {
	t.Helper()
	for _, object := range objects {
		in, want := unmark(object, `"#"`)
		if got := hide(t, o, testkit.Batch(t, in)).String(); got != want {
			t.Errorf("%v\n  in %s\n got %s\nwant %s", o.Fields, in, got, want)
		}
	}
}

func named(names ...string) redact.Options { return redact.Options{Fields: names} }

func TestCaseAndSeparatorsDoNotMatter(t *testing.T) {
	spellings := []string{"api_key", "apiKey", "apikey", "APIKey", "API-KEY", "api.key", "Api Key", "API__KEY"}
	for _, listed := range append(spellings, "[api][key]") {
		for _, name := range spellings {
			checkEvents(t, named(listed), `{"`+name+`":«1»}`, `{"a":[{"`+name+`":«1»}]}`)
			if name == "Api Key" && listed == "apikey" {
				continue // in text, a space parts only what the listed name has as two words
			}
			for n := range 8 { // the search samples the text
				checkTexts(t, named(listed), strings.Repeat("x", n)+" "+name+"=«v»")
			}
		}
	}
}

func TestARandomSpellingIsFoundAtAnyOffset(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		words := [][]string{{"date", "of", "birth"}, {"x", "api", "key"}, {"pass", "word"}, {"id"}, {"user", "id"}}[r.IntN(5)]
		spelt := words[0]
		for _, word := range words[1:] {
			spelt += []string{"", "_", "-", ".", " ", "__"}[r.IntN(6)] + []string{word, strings.ToUpper(word)}[r.IntN(2)]
		}
		checkTexts(t, named(strings.Join(words, "_")), strings.Repeat("z", r.IntN(20))+" "+spelt+"=«v»")
	}
}

func TestWhatMayStandAroundAName(t *testing.T) {
	checkEvents(t, named("api_key"), `{"X-Api-Key":«1»,"SERVICE_API_KEY":«1»,"api":{"key":«1»},"therapi_key":1,"api_key_id":1,"key":1}`)
	checkEvents(t, named("id"), `{"ID":«1»,"trace_id":1,"valid":1,"a.id":«1»}`)
	checkEvents(t, named("*_id"), `{"id":1,"trace_id":«1»,"traceId":«1»,"valid":1}`)
	checkEvents(t, named("debug_*"), `{"debug":1,"debugInfo":«1»,"debugger":1}`)
	checkEvents(t, named("user"), `{"user.name":«1»,"username":1}`)
}

func TestFieldReferences(t *testing.T) {
	checkEvents(t, named("[user][ssn]"), `{"user":{"ssn":«"1"»,"id":2},"ssn":3}`, `{"user.ssn":«1»}`, `{"user":[{"ssn":«1»}]}`)
	for _, name := range []string{"items.1.sku", "[items][1][sku]"} {
		checkEvents(t, named(name), `{"items":[{"sku":1},{"sku":«2»,"n":3},{"sku":4}]}`, `{"items.1.sku":«1»,"items.11.sku":2}`)
	}
	checkEvents(t, named("items.*.sku"), `{"items":[{"sku":«1»},{"sku":«2»}],"a":{"items":{"x":{"sku":«3»},"sku":4}}}`)
	checkEvents(t, named("cards.0"), `{"cards":[«{"n":1}»,2]}`)
	checkEvents(t, named("cards.-1"), `{"cards":[«1»,«2»]}`)
	checkTexts(t, named("items.0.sku"), `{"items":[{"sku":"«a»"}]}`)
}

func TestMetadataIsRedacted(t *testing.T) {
	checkEvents(t, named("password"), `{"@metadata":{"password":«"hunter22"»,"copy":«"hunter22"»},"a":«"hunter22"»}`)
	checkEvents(t, byShape, `{"@metadata":{"to":[«"ann@example.com"»]}}`)
	checkEvents(t, named("[@metadata][pin]"), `{"@metadata":{"pin":«1»},"metadata":{"pin":2}}`)
	checkEvents(t, named("metadata"), `{"@metadata":{"a":1},"metadata":«{"a":2}»}`)
}

func TestANameAndValueInSeparateFields(t *testing.T) {
	for _, o := range []redact.Options{named("password"), credentials} {
		checkEvents(t, o,
			`{"name":"password","value":«"a"»}`, `{"value":«"a"»,"Name":"Password"}`, `{"name":"user","value":"password"}`,
			`{"env":[{"name":"USER","value":"a"},{"value":«"b"»,"name":"PASSWORD"},{"name":"HOME","value":"c"}]}`,
			`{"a":[{"key":"password","value":«{"stringValue":"a"}»}]}`, `{"p":{"ParameterKey":"Password","ParameterValue":«"a"»}}`,
			`{"headers":[["host","a"],["password",«"b"»]]}`, `{"argv":["run","--password",«"a"»,"b"]}`, `{"missing":["password","email"]}`)
		checkTexts(t, o,
			`got {"name":"password","value":"«a b»"}`, `got {"value":"«a b»","name":"password"},{"name":"a","value":"b"}`, `{Name:PASSWORD Value:«a» ValueFrom:nil}`,
			"- name: PASSWORD\n  value: «a b»\n- name: B", `<add key="Password" value="«a»"/>`, `<name>password</name><value>«a»</value>`, `<p name="password">«a»</p>`,
			"Content-Disposition: form-data; name=\"password\"\r\n\r\n«a b»\r\n--x", `[('password', '«a»')]`, `INSERT INTO u (name, password) VALUES «('a', 'b')»`,
			`{"name":"password"},{"name":"a","value":"b"}`, `missing ['password', 'email']`)
	}
}

func TestNamesAfterAPrefix(t *testing.T) {
	rule, err := redact.New(redact.Options{Fields: []string{"[User][id]", "userPin", "username", "a.b"}, Action: "remove"})
	testkit.Must(t, err)
	if got := rule.NamesAfter("user."); !slices.Equal(got, []string{"id", "Pin"}) {
		t.Errorf("got %q", got)
	}
}
