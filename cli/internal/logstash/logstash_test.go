package logstash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

// No real Logstash was run. The results here are those that its documentation and its
// plugins' specs call for.

func convert(t testing.TB, text string, o logstash.Options) (*logstash.Result, error) {
	o.Catalog = catalog.All
	return logstash.Import(testkit.WriteFile(t, filepath.Join(t.TempDir(), "a.conf"), text), o)
}

func check(t *testing.T, result *logstash.Result) (*config.File, error) {
	file, err := config.Parse(filepath.Join(t.TempDir(), "a.toml"), []byte(result.Topology("")), catalog.All)
	testkit.Must(t, err)
	_, _, err = file.Check(config.Env{})
	return file, err
}

// run returns the events that the filters make of one, without @metadata if that is empty.
func run(t *testing.T, filters, in string) string {
	t.Helper()
	return runPipeline(t, "filter { "+filters+" }", logstash.Options{ECS: "disabled"}, "main", in)
}

// runPipeline is run for any one pipeline of a whole configuration.
func runPipeline(t *testing.T, text string, o logstash.Options, pipeline, in string) string {
	t.Helper()
	result, err := convert(t, text, o)
	testkit.Must(t, err)
	file, err := check(t, result)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Topology(""))
	}
	step, err := file.Pipeline(pipeline)
	testkit.Must(t, err)
	b, _ := step.Pipeline.Run(testkit.Batch(t, in))
	return strings.NewReplacer(`,"@metadata":{}`, "", `"@metadata":{},`, "").Replace(strings.Join(testkit.JSON(b), " "))
}

func TestFiltersGiveLogstashsEvents(t *testing.T) {
	t.Setenv("SITE", `a" OR *`)
	for _, c := range []struct{ filters, in, want string }{
		{`mutate { copy => { b => c } lowercase => b gsub => [b, "(X)/", "\1$"] rename => { a => b } }`, `{"a":"X/Y"}`, `{"b":"x$y","c":"x$y"}`},
		{`mutate { add_field => { a => "%{b}" } add_field => [a, 3] remove_field => b add_tag => "t_%{b}" }`, `{"a":1,"b":2}`, `{"a":[1,"2","3"],"tags":["t_-"]}`},
		{`mutate { update => { a => x b => y } coerce => { n => z } }`, `{"a":1,"n":null}`, `{"a":"x","n":"z"}`},
		{`mutate { split => { a => "," b => " " } join => { l => "+" s => "+" } }`, `{"a":"1,,2,,","b":" x  y","l":[1,"z"],"s":"t"}`, `{"a":["1","","2"],"b":["x","y"],"l":"1+z","s":"t"}`},
		{`mutate { capitalize => a strip => [l, n] merge => { m => a } convert => { e => float_eu } }`, `{"a":"éCOLE","l":[" x "],"n":1,"m":"w","e":"1.000,5"}`, `{"a":"École","l":["x"],"n":1,"m":["w","École"],"e":1000.5}`},
		{`mutate { replace => { "a.b" => "{$%{[c][0]}} 5%%{n}" "@x" => "%{+YYYY.MM.dd'T'HH}/%{+%s}/%{{yyyy}}" } }`, `{"c":[7],"n":1,"@timestamp":"2026-03-04T09:00:00Z"}`,
			`{"c":[7],"n":1,"@timestamp":"2026-03-04T09:00:00Z","a.b":"{$7} 5%1","@x":"2026.03.04T09/1772614800/2026"}`},
		{`mutate { remove_field => "@message" rename => { "@a" => "@b" } add_field => { "@c" => 1 } }`, `{"message":"m","@a":1}`, `{"message":"m","@b":1,"@c":"1"}`},
		{`grok { match => [message, "%{INT:n:int} %{WORD:a.b} (?<@w>\w+)"] add_tag => ok }`, `{"message":"1 x y"}`, `{"message":"1 x y","n":1,"a.b":"x","@w":"y","tags":["ok"]}`},
		{`grok { match => { a => "%{INT:n}" b => "%{INT:m}" } add_tag => ok } if "_grokparsefailure" in [tags] { drop {} }`, `{"a":"x","b":"2"}`, `{"a":"x","b":"2","m":"2","tags":["ok"]}`},
		{`grok { match => { message => ["a=%{INT:a}", "b=%{INT:b}"] } break_on_match => false }`, `{"message":"b=2 a=1"}`, `{"message":"b=2 a=1","a":"1","b":"2"}`},
		{`grok { match => { gone => "x" } add_tag => ok }`, `{}`, `{"tags":["_grokparsefailure"]}`},
		{`date { match => [t, "dd MMM yyyy hh:mm:ss:SSS a", UNIX] timezone => "Europe/Paris" target => u }`, `{"t":"04 Mar 2026 09:10:11:120 PM"}`, `{"t":"04 Mar 2026 09:10:11:120 PM","u":"2026-03-04T20:10:11.120Z"}`},
		{`date { match => [t, "yyyyMMddHHmmssSSSZ"] remove_field => t }`, `{"t":"20260304091011123+0100"}`, `{"@timestamp":"2026-03-04T08:10:11.123Z"}`},
		{`date { match => [t, ISO8601] remove_field => t }`, `{"t":"soon"}`, `{"t":"soon","tags":["_dateparsefailure"]}`},
		{`json { source => a target => b } json { source => c }`, `{"a":"[1]","c":"x"}`, `{"a":"[1]","c":"x","b":[1],"tags":["_jsonparsefailure"]}`},
		{`kv { field_split => "&?" prefix => "q_" }`, `{"message":"/p?a=1&b=&c=(x y)"}`, `{"message":"/p?a=1&b=&c=(x y)","q_a":"1","q_c":"x y"}`},
		{`kv { source => s field_split_pattern => " *; *" value_split_pattern => ": " default_keys => { z => 0 } }`, `{"s":"a: 1 2 ; b: 3"}`, `{"s":"a: 1 2 ; b: 3","a":"1 2","b":"3","z":"0"}`},
		{`csv { columns => [a, "[b][c]"] convert => { a => integer } }`, `{"message":"1,\"x,y\",z"}`, `{"message":"1,\"x,y\",z","a":1,"column3":"z","b":{"c":"x,y"}}`},
		{`dissect { mapping => { message => "%{t->} %{+t} %{} [%{[p][id]}]" } }`, `{"message":"Jan  2 x [7] more"}`, `{"message":"Jan  2 x [7] more","p":{"id":"7"},"t":"Jan 2"}`},
		{`translate { field => c dictionary => { "404" => "gone" } fallback => "?%{c}" }`, `{"c":5}`, `{"c":5,"translation":"?5"}`},
		{`translate { field => c destination => d dictionary => [ "404", "gone" ] }`, `{"c":404,"d":"kept"}`, `{"c":404,"d":"kept"}`},
		{`translate { field => c regex => true dictionary => { "^4" => "client" "." => "other" } }`, `{"c":"404"}`, `{"c":"404","translation":"client"}`},
		{`syslog_pri {}`, `{"syslog_pri":"165"}`, `{"syslog_pri":"165","syslog_facility_code":20,"syslog_facility":"local4","syslog_severity_code":5,"syslog_severity":"notice"}`},
		{`cidr { address => "%{ip}" network => ["10.0.0.0/8", "::1"] add_tag => own }`, `{"ip":"10.1.1.1"}`, `{"ip":"10.1.1.1","tags":["own"]}`},
		{`prune { whitelist_names => ["^a$", "sg"] }`, `{"a":1,"ab":2,"msgs":3}`, `{"a":1,"msgs":3}`},
		{`split {} urldecode {}`, `{"message":"a%20b\n\nc"}`, `{"message":"a b"} {"message":"c"}`},
		{`clone { clones => [copy] add_tag => c }`, `{"a":1}`, `{"a":1} {"a":1,"tags":["c"],"type":"copy"}`},
		{`mutate { convert => { a => integer b => float c => string d => boolean } }`, `{"a":["1,234",1.9,true,"-","7ms","1e3",-2.5e1],"b":"1,234.5s","c":[1,2],"d":["1.0","on"]}`,
			`{"a":[1234,1,1,0,7,1,-25],"b":1234.5,"c":["1","2"],"d":[true,"on"]}`},
		{`if [severity] =~ /err/ or [host] =~ /w/ { drop {} } elseif [level] { mutate { add_field => { s => "%{severity}" } } }`, `{"level":3,"hostname":"w"}`, `{"level":3,"hostname":"w","s":"-"}`},
		{`truncate { fields => [a, b] length_bytes => 2 } cidr { address_field => c network => "::/0" add_tag => six }`, `{"a":"abc","b":123,"c":"::1"}`, `{"a":"ab","b":123,"c":"::1","tags":["six"]}`},
		{`drop { percentage => 0 }`, `{"a":1}`, `{"a":1}`},
		{`mutate { id => tidy add_field => { a => 1 b => "5%{" } }`, `{}`, `{"a":"1","b":"5%{"}`},
		{`mutate { remove_tag => [a, "b*"] remove_field => "x*" }`, `{"xy":1,"tags":["a","b*","bc"]}`, `{"xy":1,"tags":["bc"]}`},
		{`mutate { uppercase => [host, "a-b", "[c][in]"] replace => { d => "%{n}%{" } }`, `{"host":"h","a-b":"x","c":{"in":"y"},"n":1}`, `{"host":"H","a-b":"X","c":{"in":"Y"},"n":1,"d":"1%{"}`},
		{`mutate { gsub => [a, "[\h\u00e9]{,2}!", "<\&>", b, "(?<n>\d)", "\k<n>x\\ \0y", c, "(\d)", "\10${NONE:z}"] }`, `{"a":"ffé!","b":"1","c":"2"}`, `{"a":"f<fé!>","b":"1x\\ 1y","c":"20z"}`},
		{`mutate { add_field => { a => "%{{YYYY-ww}}" b => "%{+HH''mm}" c => "%{+ZZ}" } }`, `{"@timestamp":"2025-12-30T09:05:00Z"}`, `{"@timestamp":"2025-12-30T09:05:00Z","a":"2026-01","b":"09'05","c":"+00:00"}`},
		{`date { match => [t, "dd/MM/yy HH:mm"] timezone => UTC target => "@timestamp" remove_field => t }`, `{"t":"04/03/26 09:10"}`, `{"@timestamp":"2026-03-04T09:10:00Z"}`},
		{`grok { pattern => "^%{PAIR}" pattern_definitions => { PAIR => "%{WORD:k.k}=%{INT:[v][n]:int}" } timeout_millis => 30000 }`, `{"message":"a=1"}`, `{"message":"a=1","k.k":"a","v":{"n":1}}`},
		{`grok { match => { message => "%{WORD:w} %{x y}" } }`, `{"message":"a %{x y}"}`, `{"message":"a %{x y}","w":"a"}`},
		{`json { source => a skip_on_invalid_json => true add_tag => ok }`, `{"a":"x"}`, `{"a":"x"}`},
		{`csv { columns => [a, b, a] skip_header => true }`, `{"message":"1,2,3"}`, `{"message":"1,2,3","b":"2","a":"3"}`},
		{`csv { columns => [a, "[b][c]"] skip_header => true target => t }`, `{"message":"a,[b][c]"}`, ``},
		{`csv { columns => [a, b] skip_header => true }`, `{"message":"a,2"}`, `{"message":"a,2","a":"a","b":"2"}`},
		{`kv { source => s field_split => "§" }`, `{"s":"a=1 2§b=ç"}`, `{"s":"a=1 2§b=ç","a":"1 2","b":"ç"}`},
		{`kv { source => a } kv { source => b }`, `{"a":"x=1","b":"y=2"}`, `{"a":"x=1","b":"y=2","x":"1","y":"2"}`},
		{`dissect { mapping => { message => "%{a} %{b}" b => "%{c}:%{d}" } convert_datatype => { c => int d => float } }`, `{"message":"x 1:2.5"}`, `{"message":"x 1:2.5","a":"x","b":"1:2.5","c":1,"d":2.5}`},
		{`dissect { convert_datatype => { a => int } }`, `{"a":"7"}`, `{"a":7}`},
		{`translate { field => c dictionary => { a => 007 b => [1, x] } } translate { field => d destination => e dictionary => { b => [1, x] } }`, `{"c":"a","d":"b"}`, `{"c":"a","d":"b","translation":7,"e":[1,"x"]}`},
		{`translate { field => c destination => c dictionary => { a => b } add_tag => ok }`, `{"c":"x"}`, `{"c":"x","tags":["ok"]}`},
		{`translate { field => c destination => c dictionary => { a => b } add_tag => ok }`, `{"c":"a"}`, `{"c":"b","tags":["ok"]}`},
		{`translate { field => c destination => c dictionary => { a => b } add_tag => ok }`, `{"d":"a"}`, `{"d":"a"}`},
		{`translate { field => c destination => c regex => true dictionary => { "^a" => b } add_tag => ok }`, `{"c":"x"}`, `{"c":"x","tags":["ok"]}`},
		{`translate { field => c regex => true dictionary => { "^4" => "client" } fallback => "not %{c}" add_tag => ok }`, `{"c":"500"}`, `{"c":"500","translation":"not 500","tags":["ok"]}`},
		{`syslog_pri { use_labels => false }`, `{}`, `{"syslog_facility_code":1,"syslog_severity_code":5}`},
		{`syslog_pri { ecs_compatibility => v8 }`, `{"log":{"syslog":{"priority":34}}}`,
			`{"log":{"syslog":{"priority":34,"facility":{"code":4,"name":"security/authorization"},"severity":{"code":2,"name":"critical"}}}}`},
		{`split { field => l target => one }`, `{"l":[1,null,"b"]}`, `{"l":[1,null,"b"],"one":1} {"l":[1,null,"b"],"one":"b"}`},
		{`clone { add_tag => c } mutate { add_field => { b => 2 } }`, `{"a":1}`, `{"a":1,"b":"2"}`},
		{`prune { blacklist_names => ["^a\.b$"] }`, `{"a":{"b":1}}`, `{"a":{"b":1}}`},
		{`prune { blacklist_names => ["sg"] }`, `{"msg":1,"o":{"msg":2}}`, `{"o":{"msg":2}}`},
		{`mutate { add_field => { a => "%{gone}" } } if [a] == "%{gone}" { drop {} }`, `{}`, ``},
		{`csv { columns => [a, b, c, d, e, f] convert => { a => integer b => integer c => float d => boolean e => boolean f => integer } remove_field => message }`,
			`{"message":"N/A,1.0,-,TRUE,yes,7ms"}`, `{"a":"N/A","b":"1.0","c":"-","d":true,"e":"yes","f":"7ms"}`},
		{`csv { columns => [a, b, c] convert => { a => integer b => float c => boolean } remove_field => message }`, `{"message":"-7,1.5,false"}`, `{"a":-7,"b":1.5,"c":false}`},
		{`dissect { convert_datatype => { a => int b => float c => int d => int e => int } }`, `{"a":"-","b":"7ms","c":"-1.9","d":"1e3"}`,
			`{"a":"-","b":"7ms","c":-1,"d":1000,"tags":["_dataconversionuncoercible_a_int","_dataconversionuncoercible_b_float","_dataconversionnullvalue_e_int"]}`},
		{`dissect { mapping => { a => "%{n}:%{}" b => "%{}:%{m}" } convert_datatype => { n => int } add_tag => ok }`, `{"a":"1:2","b":"x"}`, `{"a":"1:2","b":"x","n":1,"tags":["ok","_dissectfailure"]}`},
		{`mutate { add_field => { a => "%{+H% 'o''clock'}" } }`, `{"@timestamp":"2025-12-30T09:05:00Z"}`, `{"@timestamp":"2025-12-30T09:05:00Z","a":"9% o'clock"}`},
		{`split { target => one add_tag => s }`, `{"message":"a"}`, `{"message":"a"}`},
		{`split { terminator => "," add_tag => s }`, `{"message":"a,"}`, `{"message":"a","tags":["s"]}`},
		{`split { add_tag => s }`, `{"message":["a"]}`, `{"message":"a","tags":["s"]}`},
		{`split { add_tag => s }`, `{"message":1}`, `{"message":1,"tags":["_split_type_failure"]}`},
		{`prune { blacklist_names => ["^a\.b$", "^@v", "^x"] }`, `{"a.b":1,"a_b":2,"@version":"1","version":3,"xy":4,"o":{"xy":5},"@metadata":{"x":6}}`, `{"a_b":2,"version":3,"o":{"xy":5},"@metadata":{"x":6}}`},
		{`prune { whitelist_names => ["sg", "^@v"] }`, `{"msg":1,"o":{"msg":2},"@version":"1"}`, `{"msg":1,"@version":"1"}`},
		{`prune { blacklist_names => ["\.", "^@v.* "] }`, `{"a.b":1,"c":{"d":2},"@v w":3}`, `{"c":{"d":2}}`},
		{`drop {}`, `{}`, ``},
		{`json_encode { source => o }`, `{"o":{"a":[1,"<"]}}`, `{"o":"{\"a\":[1,\"<\"]}"}`},
		{`if [a] == "${SITE}" { drop {} } mutate { add_field => { b => "${SITE} ${NONE:x}" } }`, `{"a":1}`, `{"a":1,"b":"a\" OR * x"}`},
	} {
		if got := run(t, c.filters, c.in); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.filters, got, c.want)
		}
	}
}

func TestConditionsHoldWhenLogstashsDo(t *testing.T) {
	const in = `{"s":"200","n":200,"f":false,"l":["a","b"],"e":[],"m":"x \"q\"\nnext","a b":{"c":1},"a.b":1,"tags":["t"],"severity":"err"}`
	for condition, want := range map[string]bool{
		`[s] == "200"`: true, `[s] == 200`: false, `[n] == "200"`: false, `200 == [n]`: true, `[n] != [s]`: true, `[gone] != ""`: true,
		`[n] >= 200 and 300 > [n]`: true, `[n] < 200`: false, `[f]`: false, `![gone]`: true, `[a b][c]`: true, `[a.b]`: true, `[a][c]`: false,
		`"a" in [l]`: true, `"0" in [s]`: true, `[s] in ["1", "200"]`: true, `[s] in ["200"]`: false, `[s] in "a 200"`: true, `"t" not in [tags]`: false,
		`[l] == "a"`: false, `[e] == []`: true, `[l] == []`: false, `[severity] == "error"`: false,
		`[m] =~ /^next$/`: true, `[m] =~ /x.*next/`: false, `[m] =~ /(?m)x.*next/`: true, `[m] =~ '"q"'`: true, `[m] =~ "\"q\""`: true, `[gone] !~ /x/`: true,
		`[m] =~ /x (?!")/`: false, `[m] =~ /x (?=")/`: true,
		`[s] in []`: false, `[s] not in []`: true, `"text"`: true, `200 in [200, 300]`: true, `[s] =~ /^[[0-4]&&[^3]]+$/`: true, `[s] =~ /^[0-4&&[^2]]/`: false,
		`[f] and [f] or [n]`: true, `[f] and ([f] or [n])`: false, `!([n] or [f]) or [f]`: false, `[n] xor [s]`: false, `[n] nand [f]`: true, `!(![n] and ![s]) and [f]`: false,
	} {
		if got := run(t, "if "+condition+" { drop {} } else { }", in) == ""; got != want {
			t.Errorf("%s is %v", condition, got)
		}
	}
}

func TestWhatIsNotConvertedIsReportedAndFailsCheck(t *testing.T) {
	for text, want := range map[string]string{
		"input {\n redis { password => 'hunter22' } }":                   "a.conf:2: unconverted: redis: Skidway has no such input",
		"filter { if [a] {\n\n xml { source => a } } }":                  "a.conf:3: unconverted: xml: Skidway has no such filter; write a `parse` rule",
		"filter { mutate { frobnicate => a } }":                          "`frobnicate` has no counterpart",
		"filter { ruby { code => 'java.util.UUID.randomUUID' } }":        "Java",
		"filter { ruby { code => 'event.cancel' } }":                     "--out DIR",
		"filter { date { match => [a, 'HH:mm'] } }":                      "has no date",
		"filter { grok { match => [a, '(%{WORD}'] } }":                   "unconverted: grok:",
		"filter { if [a] > 'x' { drop {} } }":                            "write the `condition` by hand",
		"output { if [a] == [1, 2] { stdout {} } }":                      "write the `condition` by hand",
		"output { elasticsearch { document_id => '%{id}' } }":            "never updated",
		"output { elasticsearch { action => update } }":                  "`action` converts only as index or create",
		"input { tcp { port => 1 codec => netflow } }":                   "the netflow codec",
		"input { beats { port => 1 codec => multiline { what => a } } }": "cannot join lines",

		"input { if [a] { stdin {} } }":                                                  "an input section can have no conditions",
		"input { tcp { port => 1 proxy_protocol => true } }":                             "list your load balancers' networks",
		"input { tcp { port => 70000 } }":                                                "a port from 1 to 65535",
		"input { tcp { port => [1, 2] } }":                                               "`port` takes one value",
		"input { tcp { port => 1 ssl_enabled => '${TLS}' } }":                            "`ssl_enabled` must be true or false",
		"input { tcp { port => 1 codec => line { delimiter => '|' } } }":                 "a record ends only with a newline",
		"input { beats { port => 1 ssl_certificate_authorities => ['/a', '/b'] } }":      "`tls.ca` is one file",
		"input { gelf { use_udp => false } }":                                            "neither UDP nor TCP",
		"input { stdin { codec => multiline { pattern => '%{MINE}' what => next } } }":   "write %{MINE} as a regular expression",
		"input { stdin { codec => multiline { pattern => '^(?!a)' what => next } } }":    "without lookarounds",
		"input { kafka { security_protocol => '${PROTOCOL}' } }":                         "`security_protocol` must be constant",
		"input { kafka { security_protocol => SASL_SSL } }":                              "only the SASL mechanisms PLAIN and SCRAM",
		"input { kafka {} } filter { multiline { pattern => a what => next } }":          "the input `kafka` cannot join these lines",
		"filter { if [a] { multiline { pattern => a what => next } } }":                  "not plain which input",
		"filter { if [a] =~ 1 { drop {} } }":                                             "regular expression",
		"filter { if [a]" + strings.Repeat(" xor [a]", 17) + " { drop {} } }":            "the condition is too long",
		"filter { cidr { address => '%{a}' network => '%{b}' } }":                        "%{b} is no constant block",
		"filter { cidr { address => '10.0.0.%{a}' network => '10.0.0.0/8' } }":           "10.0.0.%{a} is not one field",
		"filter { csv { convert => { a => date_time } } }":                               "no conversion to `date_time`",
		"filter { date { match => [a] } }":                                               "`match` takes a field and its formats",
		"filter { date { match => [a, 'yyyy-MM-dd ZZZ'] } }":                             "the `ZZZ` in the date pattern",
		"filter { date { match => [a, 'dd MMM yyyy'] locale => fr } }":                   "months are read only in English",
		"filter { dissect { convert_datatype => { a => boolean } } }":                    "takes int or float",
		"filter { drop { percentage => '${SHARE}' } }":                                   "`percentage` must be a number",
		"filter { fingerprint { method => IPV4_NETWORK } }":                              "only hashes the fields that it names",
		"filter { geoip { source => a database => '/g.mmdb' ecs_compatibility => v8 } }": "with ECS it needs a `target`",
		"filter { grok { } }":                                                           "`match` is missing",
		"filter { kv { prefix => '%{a}' } }":                                            "depend on the event",
		"filter { kv { trim_value => 'a-z' } }":                                         "`trim_value` has a range of characters",
		"filter { mutate { add_field => { a => '%{+G}' } } }":                           "the `G` in the date pattern",
		"filter { mutate { add_tag => { a => b } } }":                                   "has a hash where Logstash takes text",
		"filter { mutate { convert => { a => date } } }":                                "no conversion to `date`",
		"filter { mutate { gsub => [a, b] } }":                                          "`gsub` takes a field, a pattern and a replacement",
		"filter { mutate { join => { a => '${GLUE:+}' } } }":                            "a variable would be pasted",
		"filter { mutate { rename => [a] } }":                                           "`rename` takes keys and values",
		"filter { translate { field => a regex => true dictionary_path => '/d.yml' } }": "a `lookup` rule has no regular expressions",
		"filter { truncate { length_bytes => 1 } }":                                     "only with `fields`",
		"output { email { password => hunter22 } }":                                     "Skidway has no such output",
		"output { stdout { codec => msgpack } }":                                        "the msgpack codec",
		"output { http { url => 'http://u:hunter22@h.example' } }":                      "holds a login",
		"output { http { url => 'http://h.example' headers => { A => '%{a}' } } }":      "the header A depends on the event",
	} {
		result, err := convert(t, text, logstash.Options{})
		testkit.Must(t, err)
		remarks := fmt.Sprint(result.Remarks)
		if _, err := check(t, result); !strings.Contains(remarks, want) || !strings.Contains(fmt.Sprint(err), "this was not converted") || strings.Contains(result.Topology(""), "hunter22") {
			t.Errorf("%s\n%s\ncheck says %v", text, remarks, err)
		}
	}
}

func TestTheMultilineFilterMovesToTheInputOfItsType(t *testing.T) {
	result, err := convert(t, `input { file { path => "/a" type => a } file { path => "/b" type => b } }
filter { if [type] == "b" { multiline { pattern => "^\s" what => previous } } }`, logstash.Options{})
	testkit.Must(t, err)
	file, err := check(t, result)
	if err != nil || file.Inputs.Get("a").Get("multiline") != nil || file.Inputs.Get("b").Get("multiline").Get("continuation").Text != `^\s` {
		t.Errorf("%v in:\n%s", err, result.Topology(""))
	}
}

func TestCommentsAndVariablesAreKeptAndSecretsAreNot(t *testing.T) {
	result, err := convert(t, `# Written by the web team.
input { kafka { bootstrap_servers => "${BROKER:k:9092}" security_protocol => SASL_SSL sasl_mechanism => PLAIN
  sasl_jaas_config => 'x required username="u" password="secret-1";' } }
filter {
  # Nobody reads these.
  if [a] { drop {} } # The end.
}
output {
  elasticsearch { hosts => "https://u:secret-2@es" # password => "secret-3"
    custom_headers => { "X-Api-Key" => "secret-4" } }
  elasticsearch { user => u password => "${PASS:secret-5}" api_key => "id:secret-6" }
}`, logstash.Options{})
	testkit.Must(t, err)
	text := result.Topology("")
	for _, want := range []string{"# Written by the web team.\n[inputs.kafka]", "# Nobody reads these.\n  { type = \"filter\"", "# The end.", "tls://${BROKER:-k:9092}", "https://es:9200", "${PASS"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if all := text + fmt.Sprint(result.Remarks); strings.Contains(all, "secret-") {
		t.Error(all)
	}
}

// Whatever parses gives TOML, and a topology that is valid unless the import has said why not.
func FuzzImport(f *testing.F) {
	for _, name := range []string{"nginx", "java", "firewall"} {
		text, err := os.ReadFile(testkit.Root("test", "e2e", "testdata", "logstash", name+".conf"))
		testkit.Must(f, err)
		f.Add(string(text))
	}
	f.Add(`filter { dissect { mapping => { a => "%{?k}=%{&k} %{+b/2}" } } kv { transform_key => lowercase } if [a] xor "b" in [c] { prune { blacklist_names => "x+" } } }`)
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := convert(t, text, logstash.Options{Programs: true}); err == nil {
			if _, err := option.ParseTOML("a.toml", []byte(result.Topology(""))); err != nil && result.Unconverted() == 0 {
				t.Errorf("%v in:\n%s", err, result.Topology(""))
			}
		}
	})
}

func TestAJournaldInputKeepsTheJournalsNames(t *testing.T) {
	result, err := convert(t, `input { journald { } } output { stdout {} }`, logstash.Options{})
	testkit.Must(t, err)
	for _, want := range []string{`start = "end"`, `from = "message", to = "MESSAGE"`, `field = "PRIORITY"`} {
		if topology := result.Topology(""); !strings.Contains(topology, want) {
			t.Errorf("no %s in\n%s", want, topology)
		}
	}
}
