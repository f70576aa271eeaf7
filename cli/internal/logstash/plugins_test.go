package logstash_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/component/testkit"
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
