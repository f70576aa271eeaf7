package filter_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func TestTransforms(t *testing.T) {
	const kv, url = `type = "parse", parser = "kv"`, `type = "parse", parser = "url", target = "u", move = true`
	play(t, []scenario{
		{"kv in prose", rules(kv), `{"message":"login of user=ann from ip=10.0.0.1 msg=\"it works\" note='a b' e= x=1"}`,
			out(`{"message":"login of user=ann from ip=10.0.0.1 msg=\"it works\" note='a b' e= x=1","user":"ann","ip":"10.0.0.1","msg":"it works","note":"a b","e":"","x":"1"}`)},
		{"kv leaves the prose", rules(kv + `, move = true`), `{"message":"denied a=1 twice a=2"}`, out(`{"message":"denied twice","a":["1","2"]}`)},
		{"kv without pairs", rules(kv), `{"message":"none"}`, out(`{"message":"none","tags":["_parse_failure"]}`)},
		{"a whole url", rules(url), `{"message":"https://example.com:8443/a%20b?q=1&q=a+b&z=%zz#top"}`,
			out(`{"u":{"scheme":"https","domain":"example.com","port":8443,"path":"/a b","query":{"q":["1","a b"],"z":"%zz"},"fragment":"top"}}`)},
		{"an IPv6 host", rules(url), `{"message":"http://[::1]/"}`, out(`{"u":{"scheme":"http","domain":"[::1]","path":"/"}}`)},
		{"urldecode", rules(`type = "set", field = "p", expr = "urldecode(p)"`), `{"p":"%C3%A9+%41"}`, out(`{"p":"é+A"}`)},
		{"replace with groups", rules(`type = "replace", regex = '(?P<a>\d)(\d)', with = "$2$<a>$$"`), `{"message":"12 34"}`, out(`{"message":"21$ 43$"}`)},
		{"replace with unnamed groups", rules(`type = "replace", regex = '(a)|(b)', with = "[$2$0]"`), `{"message":"ab"}`, out(`{"message":"[a][bb]"}`)},
		{"replace with a group in a loop that may be empty", rules(`type = "replace", regex = '(x)(a*)*(b)', with = "$3$1"`), `{"message":"xaab xb"}`, out(`{"message":"bx bx"}`)},
		{"append to a list", rules(`type = "add", append = true, fields = { a = ["y"], b = "z" }`), `{"a":["x"],"b":[]}`, out(`{"a":["x","y"],"b":["z"]}`)},
		{"replace in a list", rules(`type = "replace", field = "l", regex = "a", with = ""`), `{"l":["ab",1,"c"]}`, out(`{"l":["b",1,"c"]}`)},
		{"replace of empty matches", rules(`type = "replace", regex = "x*", with = "-"`), `{"message":"aéxb"}`, out(`{"message":"-a-é-b-"}`)},
		{"replace of nothing", rules(`type = "replace", regex = "x", with = ""`), `{"message":"ab"}`, out(`{"message":"ab"}`)},
		{"replace of nothing in a list", rules(`type = "replace", regex = "x", with = ""`), `{"message":["a",1]}`, out(`{"message":["a",1]}`)},
		{"replace of nothing still fills a target", rules(`type = "replace", regex = "x", with = "", target = "t"`), `{"message":"ab"}`, out(`{"message":"ab","t":"ab"}`)},
		{"replace spares a number", rules(`type = "replace", regex = "1", with = ""`), `{"message":10}`, out(`{"message":10}`)},
		{"append to an object", rules(`type = "set", append = true, field = "a", expr = "b"`), `{"a":{"x":1},"b":{"y":2}}`, out(`{"a":{"x":1,"y":2},"b":{"y":2}}`)},
		{"no time to read", rules(`type = "timestamp", field = "t"`), `{"t":null}`, out(`{"t":null}`)},
		{"a query with gaps and bad bytes", rules(url), `{"message":"/?&a=1&&%ff=2"}`, out(`{"u":{"path":"/","query":{"a":"1","%ff":"2"}}}`)},
		{"a list moves to its target", rules(`type = "parse", parser = "json", target = "l", move = true`), `{"message":"[1]"}`, out(`{"l":[1]}`)},
		{"split, then rules", rules(`type = "split", field = "l"`, `type = "filter", condition = "l.n:2"`), `{"l":[{"n":1},{"n":2},3],"k":1}`, out(`{"l":{"n":1},"k":1}`, `{"l":3,"k":1}`)},
		{"split of no list", rules(`type = "split", field = "l"`), `{"l":[]}`, out(`{"l":[]}`)},
		{"append", rules(`type = "add", append = true, fields = { a = "y", b = "z" }`), `{"a":"x"}`, out(`{"a":["x","y"],"b":"z"}`)},
		{"a time in a target", rules(`type = "timestamp", field = "t", target = "at", formats = "unix"`), `{"t":60}`, out(`{"t":60,"at":"1970-01-01T00:01:00Z"}`)},
	})
}

func TestAReplacementThatGrowsTooLargeLeavesTheField(t *testing.T) {
	text := `"` + strings.Repeat("a", 300) + `"`
	p := compile(t, rules(`type = "replace", regex = "a", with = "`+strings.Repeat("b", 64<<10)+`"`))
	for _, value := range []string{text, `["a",` + text + `]`} {
		got := results(p.Run(testkit.Batch(t, `{"message":`+value+`}`)))
		if !slices.Equal(got, out(`{"message":`+value+`,"tags":["_rule_failure"]}`)) {
			t.Errorf("out came %.400s", got)
		}
	}
}

func idsOf(b *event.Batch) (ids []event.ID) {
	for _, e := range b.All() {
		ids = append(ids, e.ID())
	}
	return ids
}

func TestSplitDerivesTheSameDistinctIDsEachTime(t *testing.T) {
	in := testkit.Batch(t, `{"l":[1,1,1]}`, `{"l":[1,1]}`)
	first, _ := compile(t, rules(`type = "split", field = "l"`)).Run(in.Clone())
	again, _ := compile(t, rules(`type = "split", field = "l"`)).Run(in.Clone())
	distinct := map[event.ID]bool{}
	for _, id := range idsOf(first) {
		distinct[id] = true
	}
	if len(distinct) != 5 || !slices.Equal(idsOf(first), idsOf(again)) {
		t.Errorf("the ids are %v, and then %v", idsOf(first), idsOf(again))
	}
}

func TestAFingerprintAsIDTellsEventsApartOnlyByItsFields(t *testing.T) {
	in := testkit.Batch(t, `{"a":"x","b":"yz","c":1}`, `{"b":"yz","a":"x","c":2}`, `{"a":"xy","b":"z"}`, `{"a":"x"}`)
	lacking := in.At(3).ID()
	b, _ := compile(t, rules(`type = "fingerprint", fields = ["a", "b"], as_id = true`)).Run(in.Clone())
	keyed, _ := compile(t, rules(`type = "fingerprint", fields = ["a", "b"], as_id = true, key = "k"`)).Run(in)
	if ids := idsOf(b); ids[0] != ids[1] || ids[0] == ids[2] || ids[3] != lacking || ids[0] == idsOf(keyed)[0] {
		t.Errorf("the ids are %v", ids)
	}
}
