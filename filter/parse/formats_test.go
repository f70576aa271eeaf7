package parse

import (
	"bytes"
	stdcsv "encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

const (
	visit   = `::1 - - [04/Mar/2026:02:10:11 -0700] `
	visited = `{` + march4 + `"client":"::1",`
	getRoot = `"method":"GET","path":"/","protocol":"HTTP/1.1","status":200`
)

var accessExamples = examples{
	visit + `"GET / HTTP/1.1" 200 -`, visited + getRoot + `}`,
	visit + `"GET / HTTP/1.1" 200 5 "http://r/" "a \"b\" \\"`, visited + getRoot + `,"bytes":5,"referrer":"http://r/","agent":"a \"b\" \\"}`,
	visit + `"GET / HTTP/1.1" 200 - "-" "\x22caf\xC3\xA9\x22"`, visited + getRoot + `,"agent":"\"café\""}`,
	visit + `"GET / HTTP/1.1" 200 - "-" "-" "10.0.0.1" 0.003`, visited + getRoot + `,"forwarded_for":"10.0.0.1","extra":"0.003"}`,
	visit + `"GET / HTTP/1.1" 200 - "one"`, visited + getRoot + `,"extra":"\"one\""}`,
	visit + `"-" 408 0 "-" "-"`, visited + `"status":408,"bytes":0}`,
	visit + `"\x16\x03\x01\xFF" 000 0`, visited + `"request":"\\x16\\x03\\x01\\xFF","status":0,"bytes":0}`,
	visit + `"GET /a b HTTP/1.0" 400 -`, visited + `"method":"GET","path":"/a b","protocol":"HTTP/1.0","status":400}`,
	visit + `"GET /old" 200 -`, visited + `"method":"GET","path":"/old","status":200}`,
	visit + `"EHLO a b" 400 -`, visited + `"request":"EHLO a b","status":400}`,
	`[::1] id jo [04/Mar/2026:09:10:11 +0000] "-" - -`, `{` + march4 + `"client":"[::1]","ident":"id","user":"jo"}`,
	`[::1] - Jo [x] Doe [04/Mar/2026:09:10:11 +0000] "-" - -`, `{` + march4 + `"client":"[::1]","user":"Jo [x] Doe"}`,
	`site:80 ::1 - jo [04/Mar/2026:09:10:11 +0000] "-" - -`, `{` + march4 + `"vhost":"site:80","client":"::1","user":"jo"}`,
	visit + `"GET / HTTP/1.1" 200 5 "-" "cut sho`, fails,
	visit + `"GET / HTTP/1.1" 200 5x`, fails,
	`::1 - - [31/Apr/2026:09:10:11 +0000] "-" 200 5`, fails,
}

func TestAccess(t *testing.T) { accessExamples.check(t, accessLog{}) }
func FuzzAccess(f *testing.F) { accessExamples.fuzz(f, accessLog{}) }

func TestAccessSample(t *testing.T) {
	re := regexp.MustCompile(`^(\S+) - - \[.*?\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "(.*)" "(.*)"$`)
	parsed, failed := 0, 0
	for _, line := range sampleLines(t, "apache_combined.log") {
		e, text := newEvent(line)
		if !(accessLog{}).Parse(e, text) {
			failed++
			continue
		}
		parsed++
		want := re.FindStringSubmatch(line)[1:]
		for i, name := range namesOf("client method path protocol status bytes referrer agent") {
			if got := e.Text(name); string(got) != want[i] && (got != nil || want[i] != "-") {
				t.Errorf("%s is %q in %s", name, got, line)
			}
		}
		e.Batch().Release()
	}
	if parsed != 9999 || failed != 1 {
		t.Errorf("%d parsed and %d failed", parsed, failed)
	}
}

func nested(open, inner, closing string, depth int) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(closing, depth)
}

var jsonExamples = examples{
	"\uFEFF" + `{"n": 18446744073709551615, "z":"a", "z":[ 1.0 ]}`, `{"n":18446744073709551615,"z":[1.0]}`,
	`[1]`, fails,
	`{"a":1} x`, fails,
	nested(`{"a":`, "1", "}", event.MaxDepth), nested(`{"a":`, "1", "}", event.MaxDepth),
	nested(`{"a":`, "1", "}", event.MaxDepth+1), fails,
}

func TestJSON(t *testing.T) { jsonExamples.check(t, jsonObject{}) }
func FuzzJSON(f *testing.F) { jsonExamples.fuzz(f, jsonObject{}) }

func TestValidJSONPassesUnchanged(t *testing.T) {
	decode := func(text string) (v any) {
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		testkit.Must(t, d.Decode(&v))
		return v
	}
	files, _ := filepath.Glob(filepath.Join(testkit.Sample(t, "json-y"), "*.json"))
	if len(files) == 0 {
		t.Fatal("no samples")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		testkit.Must(t, err)
		texts := []string{`{"v":` + string(data) + `}`}
		if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
			texts = append(texts, string(data))
		}
		for _, text := range texts {
			if got := result(t, jsonObject{}, text); got == fails || !reflect.DeepEqual(decode(got), decode(text)) {
				t.Errorf("%s: %s became %s", filepath.Base(file), text, got)
			}
		}
	}
}

var logfmtExamples = examples{
	` level=info msg="a \"b\" x=1\n\u00e9"  n=5 empty= q="" url=/a?b=c cached `,
	`{"level":"info","msg":"a \"b\" x=1\né","n":"5","empty":"","q":"","url":"/a?b=c","cached":true}`,
	`a=1 b="C:\dir\\" a=2`, `{"a":["1","2"],"b":"C:\\dir\\"}`,
	`done a=1 b=2`, `{"done":true,"a":"1","b":"2"}`,
	`listening on port=80`, fails,
	`hello`, fails,
	`a="open`, fails,
	`a="x"y`, fails,
	`=x`, fails,
	`{"a":"b=c"}`, fails,
}

func TestLogfmt(t *testing.T) { logfmtExamples.check(t, logfmt{}) }
func FuzzLogfmt(f *testing.F) { logfmtExamples.fuzz(f, logfmt{}) }

const cefFields = `"cef_version":"0","vendor":"Acme","product":"IDS","product_version":"1","class":"42","name":"a|b","cef_severity":"7"`

var cefExamples = examples{
	`<13>Mar  4 09:10:11 ids1 CEF:0|Acme|IDS|1|42|a\|b|7|msg=x y\=z src=192.0.2.1`,
	userNotice + march4 + `"host":"ids1",` + cefFields + `,"msg":"x y=z","src":"192.0.2.1"}`,
	`CEF:0|Acme|IDS|1|42|a\|b|7| rt=1772615411000 request=/q?a=b&c=|d= e= f=c:\\x\ny `,
	`{` + cefFields + `,"rt":"1772615411000","request":"/q?a=b&c=|d=","e":"","f":"c:\\x\ny","@timestamp":"2026-03-04T09:10:11Z"}`,
	`CEF:0|Acme|IDS|1|42|a\|b|7|`, `{` + cefFields + `}`,
	`CEF:0|Acme|IDS|1|42|a\|b|7|no pairs`, `{` + cefFields + `,"extra":"no pairs"}`,
	`CEF:0|Acme|IDS`, fails,
	`<13>Mar  4 09:10:11 ids1 app: hi`, fails,
}

func TestCEF(t *testing.T) { cefExamples.check(t, parserOf(t, "cef")) }
func FuzzCEF(f *testing.F) { cefExamples.fuzz(f, parserOf(f, "cef")) }

var xmlExamples = examples{
	`<?xml version="1.0" encoding="UTF-16"?><!-- c --><l:e id="7"> <who k="&lt;">jo &#233;</who><d>1</d><x/><d><![CDATA[<2>]]></d></l:e>`,
	`{"@root":"l:e","id":"7","who":{"k":"<","#text":"jo é"},"d":["1","<2>"],"x":""}`,
	`<a b="1">some <b>2</b>text</a>`, `{"@root":"a","b":["1","2"],"message":"some text"}`,
	`<!DOCTYPE a [<!ENTITY x "boom">]><a>&x;</a>`, fails,
	`<!DOCTYPE a [<!ENTITY x SYSTEM "secret.txt">]><a>&x;</a>`, fails,
	`<!DOCTYPE a [<!ENTITY x "b>]">]> <a b = 'c"'>x<!-- > -->y<?p >?></a > <!-- -->`, `{"@root":"a","b":"c\"","message":"xy"}`,
	`<a><b></a></b>`, fails,
	`<a b=1/>`, fails,
	`<1>x</1>`, fails,
	`<a/><a/>`, fails,
	`<a/>text<!-- -->`, fails,
	nested("<a>", "x", "</a>", event.MaxDepth+1), `{"@root":"a","a":` + nested(`{"a":`, `"x"`, "}", event.MaxDepth-1) + `}`,
	nested("<a>", "x", "</a>", event.MaxDepth+2), fails,
}

func TestXML(t *testing.T) { xmlExamples.check(t, xmlDocument{}) }

// What encoding/xml reads as the text of an attribute or element, so must we.
func FuzzXML(f *testing.F) {
	for _, text := range []string{"a\r\nb\rc &#x41;&apos;", "<![CDATA[&\r]]><!-- > --><?p >?>", "&#0;&x", "<b c='1'>2</b >"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		result(t, xmlDocument{}, text)
		for _, document := range []string{`<r><v>` + text + `</v></r>`, `<r v="` + text + `"/>`} {
			var want struct {
				Attribute string   `xml:"v,attr"`
				Element   []string `xml:"v"`
			}
			got := result(t, xmlDocument{}, document)
			if xml.Unmarshal([]byte(document), &want) != nil || strings.ContainsAny(text, `<"`) && !strings.HasPrefix(text, "<![CDATA[") || strings.Count(text, "<") > 1 {
				continue
			}
			if got == fails || fieldsOf(t, got)["v"] != want.Attribute+strings.Join(want.Element, "") {
				t.Fatalf("%q gave %s, want %+v", document, got, want)
			}
		}
	})
}

const csvColumns = `columns = ["@timestamp", "", "b"]`

var csvExamples = examples{
	"\uFEFF" + `2026-03-04 09:10:11,x,"a ""b"", c"`, `{` + march4 + `"b":"a \"b\", c"}`,
	`soon,,5" disk`, `{"timestamp":"soon","b":"5\" disk","tags":["_timestamp_failure"]}`,
	`1,2`, fails,
	`1,2,3,4`, fails,
	`1,2,"3`, fails,
	`1,"2"x,3`, fails,
}

func TestCSV(t *testing.T) { csvExamples.check(t, parserOf(t, "csv", csvColumns)) }
func FuzzCSV(f *testing.F) { csvExamples.fuzz(f, parserOf(f, "csv", csvColumns)) }

func randomText(random *rand.Rand, alphabet string, most int) string {
	letters, text := []rune(alphabet), ""
	for range random.IntN(most + 1) {
		text += string(letters[random.IntN(len(letters))])
	}
	return text
}

func TestCSVReadsWhatTheStandardLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, separator := range "\t;§" {
		p := parserOf(t, "csv", `columns = ["a", "b"]`, fmt.Sprintf("separator = %q", string(separator)))
		for range 500 {
			row := []string{randomText(random, "a\" \t;§\n", 5), randomText(random, "a\" \t;§\n", 5)}
			var line strings.Builder
			w := stdcsv.NewWriter(&line)
			w.Comma = separator
			testkit.Must(t, w.WriteAll([][]string{row}))
			if got := fieldsOf(t, result(t, p, strings.TrimSuffix(line.String(), "\n"))); got["a"] != row[0] || got["b"] != row[1] {
				t.Fatalf("%q became %q", row, got)
			}
		}
	}
}

func TestCEFWithLogstashsNames(t *testing.T) {
	examples{
		"CEF:0|V|P|1|100|N|5|src=10.0.0.1 dpt=22 cs1Label=rule own=x",
		`{"cefVersion":"0","deviceVendor":"V","deviceProduct":"P","deviceVersion":"1","deviceEventClassId":"100","name":"N","severity":"5",` +
			`"sourceAddress":"10.0.0.1","destinationPort":"22","deviceCustomString1Label":"rule","own":"x"}`,
	}.check(t, parserOf(t, "cef", `names = "logstash"`))
}

func TestKVOptions(t *testing.T) {
	p := parserOf(t, "kv", `field_separators = ";"`, `value_separators = ":"`, `prefix = "p_"`, `trim_value = "%"`, `brackets = true`)
	examples{"a:(x;y);load: 5%;b:", `{"p_a":"x;y","p_load":"5","p_b":""}`}.check(t, p)
}

func TestAByteOrderMarkIsNoPartOfARecord(t *testing.T) {
	for _, c := range typical[1:] {
		p, line := parserOf(t, c.kind, c.options), strings.TrimPrefix(c.line, byteOrderMark)
		want := result(t, p, line)
		if c.kind == "regex" { // which leaves some of the text, and so keeps it as it came
			want = strings.Replace(want, `"message":"`, `"message":"`+byteOrderMark, 1)
		}
		if got := result(t, p, byteOrderMark+line); got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, want)
		}
	}
}
