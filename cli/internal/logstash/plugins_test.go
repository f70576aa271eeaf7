package logstash_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/ruletest"
	"github.com/skidway/skidway/nodes/catalog"
)

// wantIn checks that all was converted, and that the topology or its remarks have these texts.
func wantIn(t *testing.T, result *logstash.Result, texts ...string) {
	t.Helper()
	all := result.Topology("") + fmt.Sprint(result.Remarks)
	if result.Unconverted() > 0 || strings.Contains(all, "swordfish") {
		t.Errorf("a part is not converted, or a secret is shown, in:\n%s", all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("no %s in:\n%s", text, all)
		}
	}
}

func TestPluginsKeepTheirSettings(t *testing.T) {
	const certificate = `ssl_certificate => "/c.pem" ssl_key => "/k.pem" ssl_certificate_authorities => "/ca.pem"`
	for text, want := range map[string][]string{
		`input { udp { port => 5514 codec => json_lines receive_buffer_bytes => 1048576 } }`: {
			`address = "udp://*:5514"`, `framing = "line"`, `receive_buffer = "1048576"`, `parser = "json", move = true`},
		`input { http { host => "::1" password => "swordfish" max_content_length => 1000 } }`: {
			`address = "http://[::1]:8080"`, `token = "${HTTP_PASSWORD}"`, `max_body_size = "1000"`},
		`input { tcp { port => 6514 ssl_enabled => true ` + certificate + ` } }`: {
			`address = "tls://*:6514"`, `tls = { cert = "/c.pem", key = "/k.pem", ca = "/ca.pem" }`},
		`input { beats { port => 5044 ssl => true ssl_verify_mode => peer ` + certificate + ` } }`: {
			`type = "lumberjack"`, `ca = "/ca.pem"`, "every client now needs a certificate"},
		`input { file { path => "/a.log" mode => read exit_after_read => true codec => plain { charset => "CP1252" } } }`: {
			"paths = [\"/a.log\"]\nfollow = false\nencoding = \"windows-1252\""},
		`input { stdin { codec => multiline { pattern => "^%{YEAR}" negate => true what => previous auto_flush_interval => 2 } } }`: {
			`multiline = { start = '^(?:\d\d){1,2}', timeout = "2s" }`},
		`input { kafka { topics => [a, b] decorate_events => basic } }`: {
			`topics = ["a", "b"]`, `group = "logstash"`, `start = "end"`, `(?<[@metadata][kafka][topic]>.*)`},
		`output { file { path => "/o/%{app}-%{+YYYY.MM.dd}.log" gzip => true codec => line { format => "%{message}" } } }`: {
			`path = "/o/{app}-{@timestamp:%Y.%m.%d}.log"`, `compression = "gzip"`, `template = "{message}"`},
		`output { tcp { host => "a.example" port => 514 ssl_enable => true ssl_cacert => "/ca.pem" } udp { host => "::1" port => 514 } }`: {
			"address = \"tls://a.example:514\"\ntls = { ca = \"/ca.pem\" }", "address = \"udp://[::1]:514\"\nframing = \"none\""},
		`output { gelf { host => "g.example" protocol => TCP } lumberjack { hosts => ["a.example", "b.example"] port => 5044 } }`: {
			`address = "tcp://g.example:12201"`, `address = ["tls://a.example:5044", "tls://b.example:5044"]`},
		`output { kafka { topic_id => "logs-%{app}" message_key => "%{host}" compression_type => gzip codec => json } }`: {
			`topic = "logs-{app}"`, `key = "{host}"`, `compression = "gzip"`},
		`output { http { url => "https://h.example/in" format => json_batch headers => { Authorization => "Bearer swordfish" } } }`: {
			`address = "https://h.example/in"`, `framing = "array"`, `Authorization = "${HTTP_AUTHORIZATION_HEADER:-not-set}"`},
		`output { http { url => "https://h.example/hook/swordfish" format => message message => "%{message}" } }`: {
			`address = "${HTTP_URL}"`, `framing = "single"`, `template = "{message}"`},
		`output { elasticsearch { hosts => ["a.example", "http://b.example:1/x"] ssl => true ilm_rollover_alias => alias index => i } }`: {
			`address = ["https://a.example:9200", "http://b.example:1/x"]`, `index = "alias"`},
		`output { elasticsearch { data_stream => true data_stream_dataset => web } }`: {
			`index = "logs-web-default"`},
		`filter { fingerprint { source => [a, b] concatenate_sources => true target => f } } output { elasticsearch { document_id => "%{f}" } }`: {
			`{ type = "fingerprint", fields = ["a", "b"], target = "f" }`, `{ type = "fingerprint", fields = "f", as_id = true }`},
		`filter { uuid { target => id } useragent { source => agent prefix => "ua_" } }`: {
			`condition = "NOT id:*", field = "id", template = "{@id}"`, `field = "agent", names = "logstash", prefix = "ua_"`},
		`filter { geoip { source => ip fields => [city_name, latitude, area_code] database => "/g.mmdb" } }`: {
			`fields = ["city_name", "latitude"]`, "the rule has no `area_code`"},
		`filter { geoip { source => "[client][ip]" default_database_type => ASN ecs_compatibility => v8 } }`: {
			`database = "${GEOIP_ASN_DATABASE}"`, `target = "client.as"`},
		`filter { geoip { source => ip target => client database => "/GeoLiteCity.dat" ecs_compatibility => v8 } }`: {
			`database = "${GEOIP_CITY_DATABASE}"`, `target = "client.geo"`, `field = "client.ip", expr = "ip"`, "MaxMind no longer offers"},
		`filter { fingerprint { source => [a, b] } fingerprint { method => UUID target => u } }`: {
			`fields = ["b"], target = "fingerprint"`, `field = "u", template = "{@id}"`},
		`filter { date { match => [t, "yyyy-MM-dd kk:mm", "yyyy-MM-dd KK:mm a"] } }`: {
			"whose hour is 24 fails", "whose hour is 0 fails"},
		`filter { drop { id => "most of them" percentage => 75 } }`: {
			`{ type = "sample", name = "most of them", rate = 0.25 }`},
		`filter { grok { match => { message => "%{WORD:host}" } } useragent { source => a regexes => "/r.yaml" } }`: {
			"the capture `host` replaces that field", "does not read `regexes`"},
		`filter { csv { quote_char => "'" autogenerate_column_names => false } kv { allow_duplicate_values => false } }`: {
			"only double quotes enclose a cell", "cells past the last column are kept", "a pair that is repeated gives a list"},
		`input { file { path => "/a.log" ignore_older => 60 } tcp { port => 1 codec => line { charset => "ISO-8859-1" } } pipeline { address => a } }`: {
			"files are read whatever their age", "any other byte of iso-8859-1 becomes U+FFFD", "no pipeline here sends to `a`"},
		`input { journald { lowercase => true seekto => head } }`: {
			`lowercase = true`, `from = "pid", to = "_pid"`, "reads earlier boots too"},
		`input { lumberjack { port => 5044 ssl_certificate => "/c.pem" ssl_key => "/k.pem" } http { user => u password => swordfish } }`: {
			`address = "tls://*:5044"`, "only the password is checked"},
		`input { beats { port => 5044 } } filter { mutate { copy => { "[@metadata][ip_address]" => peer } } }`: {
			`(?<[@metadata][ip_address]>`},
		`input { syslog { host => "127.0.0.1" } }`: {
			`address = "tcp://127.0.0.1:514"`, `address = "udp://127.0.0.1:514"`},
		`input { tcp { port => 1 ssl_enabled => true ssl_key_passphrase => swordfish ssl_extra_chain_certs => "/x.pem" ` + certificate + ` } }`: {
			"the key must not be encrypted", "must hold the whole chain"},
		`input { kafka { security_protocol => SASL_SSL sasl_mechanism => "${MECHANISM}" jaas_path => "/j.conf"
			ssl_truststore_location => "/t.jks" ssl_keystore_location => "/k.jks" ssl_keystore_password => swordfish } }`: {
			`tls = { cert = "${KAFKA_CERT}", key = "${KAFKA_KEY}", ca = "${KAFKA_CA}" }`, `sasl = "${MECHANISM}"`, `user = "${KAFKA_USER}"`, "the JAAS file is not read"},
		`output { file { path => "out/a.log" message_format => "%{a}!" } stdout { codec => dots } null {} }`: {
			`template = "{a}!"`, `template = "."`, `path = "stdin => a, stdout"`, "out/a.log now starts at the topology's directory"},
		`output { http { url => "http://h.example" http_compression => true } }`: {
			`compression = "gzip"`},
		`output { elasticsearch { hosts => "https://a.example" path => "es/" index => "web-%{+xxxx.ww}" compression_level => 1 ssl_verification_mode => none } }`: {
			`address = "https://a.example:9200/es"`, `index = "web-{@timestamp:%G.%V}"`, `compression = "gzip"`, "Skidway always verifies the server"},
		`output { elasticsearch { hosts => ["${ES}", "${OTHER}:9201"] cacert => "/ca.pem" } }`: {
			`address = ["${ES}", "http://${OTHER}:9201"]`, `tls = { ca = "/ca.pem" }`, "ES must hold one address"},
		`output { elasticsearch { protocol => transport document_type => t template => "/t.json" } }`: {
			"the cluster's HTTP port", "without a type", "installs no template"},
	} {
		result, err := convert(t, text, logstash.Options{ECS: "disabled"})
		testkit.Must(t, err)
		wantIn(t, result, want...)
	}
}

func TestAListOfPipelinesIsReadFromACopyOfItsDirectory(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"logstash.yml": "config:\n  support_escapes: true\n",
		"pipelines.yml": `- pipeline.id: intake
  path.config: /no/such/directory/conf.d
- pipeline.id: store
  pipeline.ecs_compatibility: v8
  config.string: |
    input { pipeline { address => store } }
    output { elasticsearch { } }
`,
		"conf.d/a.conf":     `input { stdin { } } filter { mutate { add_field => { a => "1\t2" } } } output { pipeline { send_to => [store, nowhere] } }`,
		"conf.d/a.conf.old": "not a configuration",
	} {
		testkit.WriteFile(t, filepath.Join(dir, name), text)
	}
	result, err := logstash.Import(dir, logstash.Options{Catalog: catalog.All})
	testkit.Must(t, err)
	wantIn(t, result, `path = "stdin => intake => to-store, to-nowhere"`, `path = "from-store => logs-generic-default"`, `{ a = "1\t2" }`,
		"a.conf.old is left out", "no pipeline here takes the events for `nowhere`", "pipelines.yml:7: note: elasticsearch: all events go to the data stream")
}

func TestAGELFPortOfOneProtocolGoesBeforeTheSharedOne(t *testing.T) {
	result, err := convert(t, `input { gelf { use_tcp => true port => 12300 port_tcp => 12400 } }`, logstash.Options{})
	testkit.Must(t, err)
	wantIn(t, result, `address = "udp://*:12300"`, `address = "tcp://*:12400"`)
}

func TestACommentShowsNoPartOfASecretThatHoldsAnother(t *testing.T) {
	result, err := convert(t, `output {
  # The second was tuna-swordfish.
  elasticsearch { user => a password => "tuna" }
  elasticsearch { user => b password => "tuna-swordfish" }
}`, logstash.Options{})
	testkit.Must(t, err)
	for range 50 { // the secrets are kept in a map
		wantIn(t, result, "# The second was ....\n")
	}
}

func TestInputsGiveLogstashsEvents(t *testing.T) {
	const cef = `{"message":"CEF:0|Acme|Gate|1|7|Blocked|5|src=10.0.0.1"}`
	for _, c := range []struct{ ecs, input, in, want string }{
		{"disabled", `syslog { timezone => UTC }`, `{"message":"<34>2026-03-04T09:00:01Z gate su[7]: failed"}`,
			`{"@timestamp":"2026-03-04T09:00:01Z","timestamp":"2026-03-04T09:00:01Z","timestamp8601":"2026-03-04T09:00:01Z","message":"failed","logsource":"gate","program":"su","pid":"7",
			"priority":34,"facility":4,"facility_label":"security/authorization","severity":2,"severity_label":"Critical"}`},
		{"v8", `syslog { }`, `{"message":"<34>2026-03-04T09:00:01Z gate su[7]: failed"}`,
			`{"@timestamp":"2026-03-04T09:00:01Z","message":"failed","host":{"hostname":"gate"},"process":{"name":"su","pid":7},"service":{"type":"system"},
			"event":{"original":"<34>2026-03-04T09:00:01Z gate su[7]: failed"},
			"log":{"syslog":{"priority":34,"facility":{"code":4,"name":"security/authorization"},"severity":{"code":2,"name":"Critical"}}}}`},
		{"disabled", `beats { port => 1 type => b include_codec_tag => false }`, `{"type":"own"}`, `{"type":"own"}`},
		{"disabled", `beats { port => 1 type => b include_codec_tag => false tags => ["from_%{a}"] }`, `{"a":1}`, `{"a":1,"type":"b","tags":["from_1"]}`},
		{"disabled", `udp { port => 1 codec => line }`, `{"message":"{\"a\":1}"}`, `{"message":"{\"a\":1}"}`},
		{"v8", `udp { port => 1 }`, `{"message":"m"}`, `{"message":"m","event":{"original":"m"}}`},
		{"disabled", `udp { port => 1 codec => cef }`, cef,
			`{"cefVersion":"0","deviceVendor":"Acme","deviceProduct":"Gate","deviceVersion":"1","deviceEventClassId":"7","name":"Blocked","severity":"5","sourceAddress":"10.0.0.1"}`},
		{"v8", `udp { port => 1 codec => cef }`, cef, // in ECS, the severity is a number
			`{"cef":{"version":"0","name":"Blocked"},"observer":{"vendor":"Acme","product":"Gate","version":"1"},"source":{"ip":"10.0.0.1"},
			"event":{"code":"7","severity":5,"original":"CEF:0|Acme|Gate|1|7|Blocked|5|src=10.0.0.1"}}`},
	} {
		name, _, _ := strings.Cut(c.input, " ")
		wantEvent(t, c.input, runPipeline(t, "input { "+c.input+" }", logstash.Options{ECS: c.ecs}, "from-"+name, c.in), c.want)
	}
}

// wantEvent compares two events, whatever the order of their fields.
func wantEvent(t *testing.T, what, got, want string) {
	t.Helper()
	var gotFields, wantFields any
	testkit.Must(t, json.Unmarshal([]byte(want), &wantFields))
	if err := json.Unmarshal([]byte(got), &gotFields); err != nil || !reflect.DeepEqual(gotFields, wantFields) {
		t.Errorf("%s\n got %s\nwant %s", what, got, want)
	}
}

func TestADictionaryFileHasNoHeader(t *testing.T) {
	for name, text := range map[string]string{"d.csv": "404,gone\n500,broken\n", "d.yml": "'404': gone\n", "d.json": `{"404":"gone"}`} {
		path := testkit.WriteFile(t, filepath.Join(t.TempDir(), name), text)
		wantEvent(t, name, run(t, `translate { field => c dictionary_path => "`+path+`" }`, `{"c":404}`), `{"c":404,"translation":"gone"}`)
	}
}

func TestGrokFindsLogstashsPatternsAndTheUsersOwn(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "core", "patterns", "legacy", "shop"), "ORDER %{INT:order}\n")
	testkit.WriteFile(t, filepath.Join(dir, "core", "patterns", "ecs-v1", "shop"), "ORDER %{INT:[order][id]}\n")
	testkit.WriteFile(t, filepath.Join(dir, "own", "shop"), "ORDER %{INT:mine}\n")
	t.Setenv("LOGSTASH_PATTERNS", filepath.Join(dir, "core", "patterns", "legacy"))
	for _, c := range []struct{ ecs, patterns, setting, want string }{
		{"disabled", dir + "/core", "", `"order":"7"`},
		{"v8", dir + "/core/patterns", "", `"order":{"id":"7"}`},
		{"disabled", dir + "/core/patterns/legacy", "", `"order":"7"`},
		{"disabled", "", "", `"order":"7"`},
		{"disabled", dir + "/core", `patterns_dir => "` + dir + `/own"`, `"mine":"7"`},
	} {
		got := runPipeline(t, `filter { grok { match => { a => "%{ORDER}" } `+c.setting+` } }`, logstash.Options{ECS: c.ecs, Patterns: c.patterns}, "main", `{"a":"7"}`)
		wantEvent(t, fmt.Sprint(c), got, `{"a":"7",`+c.want+`}`)
	}
}

func TestNamesThatOnlyECSHasTurnItOn(t *testing.T) {
	result, err := convert(t, `input { udp { port => 1 } } filter { mutate { remove_field => "[event][original]" } }`, logstash.Options{})
	testkit.Must(t, err)
	wantIn(t, result, "the names of Logstash 8", "(?<[host][ip]>")
}

func TestAListOfPipelinesThatCannotBeReadIsRefused(t *testing.T) {
	t.Setenv("PIPELINES", "conf.d")
	for list, want := range map[string]string{
		"- [":                      "pipelines.yml is not valid YAML",
		"pipeline.id: a":           "pipelines.yml:1: expected a list of pipelines",
		"- path.config: gone.conf": "pipelines.yml:1: the `path.config` of `main` matches no file",
		"- path.config: big.conf":  "big.conf is over 16 MiB",
		"- path.config: ${PIPELINES}/${NONE:a}.conf": "a.conf:2: expected a value",
		"- path.config: unused":                      "pipelines.yml:1: there is no `input`, `filter` or `output` here",
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"pipelines.yml": list, "big.conf": "", "conf.d/a.conf": "input {\n a { b => } }", "unused/.a": "input {}", "unused/a~": "input {}"} {
			testkit.WriteFile(t, filepath.Join(dir, name), text)
		}
		testkit.Must(t, os.Truncate(filepath.Join(dir, "big.conf"), 16<<20+1))
		if _, err := logstash.Import(dir, logstash.Options{Catalog: catalog.All}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", list, err)
		}
	}
}

func TestDNSAppendsOrReplacesAndDecoratesAnAnswer(t *testing.T) {
	server := `nameserver => ["` + ruletest.StartNameServer(t).Address + `", "127.0.0.1:1"] timeout => 30 `
	for _, c := range []struct{ settings, in, want string }{
		{`reverse => a add_tag => ok`, `{"a":"192.0.2.7"}`, `{"a":["192.0.2.7","printer.example.com"],"tags":["ok"]}`},
		{`reverse => a add_tag => ok`, `{"a":"192.0.2.8"}`, `{"a":"192.0.2.8"}`},
		{`resolve => b reverse => a action => replace`, `{"a":"192.0.2.7","b":"printer.example.com."}`, `{"a":"printer.example.com","b":"192.0.2.7"}`},
	} {
		wantEvent(t, c.settings, run(t, "dns { "+server+c.settings+" }", c.in), c.want)
	}
}
