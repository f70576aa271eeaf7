package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/ruletest"
)

// No real Logstash was run. The events here are those that its documentation and its
// plugins' specs call for.

// importedSite has the topology that a configuration converts to.
func importedSite(t *testing.T, path string, env ...string) *site {
	t.Parallel()
	s := newSite(t, "")
	s.env = append(env, "LOGS="+s.dir)
	if !filepath.IsAbs(path) {
		path = testkit.Root("test", "e2e", "testdata", "logstash", path)
	}
	ruletest.WriteCityDatabase(t, s.path("city.mmdb"), "London")
	testkit.WriteFile(t, s.file, s.call("", "import", "logstash", path, "--geoip", "city.mmdb", "--out", "made").want(t, 0).stdout)
	return s
}

// wantEvents compares events whatever the order of their keys. A * in want stands for any value.
func wantEvents(t *testing.T, lines string, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSpace(lines), "\n")
	for i := range min(len(got), len(want)) {
		var have, wanted map[string]any
		testkit.Must(t, errors.Join(json.Unmarshal([]byte(got[i]), &have), json.Unmarshal([]byte(want[i]), &wanted)))
		for key, value := range wanted {
			if value == "*" && have[key] != nil {
				have[key] = value
			}
		}
		if !reflect.DeepEqual(have, wanted) {
			t.Errorf("\n got %s\nwant %s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("want %d events, got:\n%s", len(want), lines)
	}
}

func (s *site) content(name string) string {
	content, _ := os.ReadFile(s.path(name)) // it may not be there yet
	return string(content)
}

func TestAnImportedNginxPipeline(t *testing.T) {
	s := importedSite(t, "nginx.conf")
	log := testkit.WriteFile(t, s.path("access.log"), `81.2.69.160 - ann [04/Mar/2026:10:00:01 +0100] "GET /find?q=ink&page=2 HTTP/1.1" 503 512 "-" "Mozilla/5.0 (Windows NT 10.0; rv:128.0) Gecko/20100101 Firefox/128.0" 0.25
10.0.0.1 - - [04/Mar/2026:10:00:02 +0100] "GET /healthz HTTP/1.1" 200 2 "-" "probe"
10.0.0.2 - - [04/Mar/2026:10:00:03 +0100] "HEAD / HTTP/1.0" 404 - "http://example.com/" "curl/8.5.0"
not an access line
`)
	s.call("", "run", "site.toml").want(t, 0)
	common := fmt.Sprintf(`"@version":"1","type":"nginx","host":"*","path":%q,`, log)
	wantEvents(t, s.content("nginx-2026.03.04.jsonl"),
		`{`+common+`"@timestamp":"2026-03-04T09:00:01Z","clientip":"81.2.69.160","ident":"-","auth":"ann","verb":"GET","request":"/find?q=ink&page=2","httpversion":"1.1",
		"response":503,"bytes":512,"referrer":"-","request_time":0.25,"query":{"q":"ink"},"tags":["error"],
		"geoip":{"city_name":"London","country_code2":"GB","location":{"lat":51.5,"lon":-0.12}},
		"browser":{"name":"Firefox","version":"128.0","major":"128","minor":"0","os":"Windows","os_name":"Windows","os_full":"Windows 10","os_version":"10","os_major":"10","device":"Other"}}`,
		`{`+common+`"@timestamp":"2026-03-04T09:00:03Z","clientip":"10.0.0.2","ident":"-","auth":"-","verb":"HEAD","request":"/","httpversion":"1.0",
		"response":404,"referrer":"http://example.com/","browser":"*","tags":["_geoip_lookup_failure","refused"]}`)
	wantEvents(t, s.content("unparsed.jsonl"), `{`+common+`"@timestamp":"*","message":"not an access line","tags":["_grokparsefailure"]}`)
}

func needRuby(t *testing.T) {
	testkit.Need(t, "apt-get install ruby-ffi-rzmq", "ruby", "-e", "require 'ffi-rzmq'")
}

func TestAnImportedJavaPipeline(t *testing.T) {
	needRuby(t)
	const site = `"; exit! #{exit!}`
	s := importedSite(t, "java.conf", "SITE="+site)
	ran := s.call(`2026-03-04 10:20:01,120 DEBUG [main] com.example.Shop - starting
2026-03-04 10:20:02,120 ERROR [pool-1] com.example.Orders - cannot pay
java.lang.IllegalStateException: closed
	at com.example.Orders.pay(Orders.java:17)
2026-03-04 10:21:03,000  INFO [pool-2] com.example.Orders - order 7 took 1500 ms
2026-03-04 10:21:04,000  INFO [pool-2] com.example.Orders - order 8 took 0 ms
2026-03-04 10:21:05,000  WARN [pool-2] com.example.Orders - it took ages
`, "run", "site.toml").want(t, 0)
	const common = `"@version":"1","host":"*","service":{"name":"orders"},"logger":"com.example.Orders",`
	wantEvents(t, ran.stdout,
		`{`+common+`"@timestamp":"2026-03-04T09:20:02.120Z","level":"error","thread":"pool-1","exception":"java.lang.IllegalStateException","tags":["multiline"],
		"message":"cannot pay\njava.lang.IllegalStateException: closed\n\tat com.example.Orders.pay(Orders.java:17)"}`,
		`{`+common+`"@timestamp":"2026-03-04T09:21:03.000Z","level":"info","thread":"pool-2","message":"order 7 took 1500 ms",
		"timing":{"seconds":1.5,"minute":21},"site":`+strconv.Quote(site)+`,"tags":["slow","timed"]}`,
		`{`+common+`"@timestamp":"2026-03-04T09:21:05.000Z","level":"warn","thread":"pool-2","message":"it took ages","tags":["_grokparsefailure","_rubyexception"]}`)
}

func TestAnImportedFirewallPipeline(t *testing.T) {
	address := testkit.FreeAddress(t)
	s := importedSite(t, "firewall.conf", "PORT="+strings.TrimPrefix(address, "127.0.0.1:"))
	node := s.start()
	awaitRunning(t, node)
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "<4>2026-03-04T09:00:01Z gate kernel: [DROP] IN=eth0 OUT= SRC=81.2.69.160 DST=10.0.0.9 PROTO=TCP DPT=22 SYN\n",
		"<134>2026-03-04T10:00:02+01:00 edge filterlog[77]: pass,10.1.2.3,8080\n")
	testkit.Eventually(t, "two events", func() bool { return len(node.Stdout.Lines()) == 2 })
	const common = `"@version":"1","type":"firewall","host":"127.0.0.1",`
	wantEvents(t, node.Stdout.String(),
		`{`+common+`"@timestamp":"2026-03-04T09:00:01Z","device":"gate","program":"kernel","syslog_facility":"kernel","syslog_severity":"warning","verdict":"DROP",
		"source":{"ip":"81.2.69.160"},"destination":{"port":22},"service":"ssh","geoip":{"country_name":"United Kingdom"}}`,
		`{`+common+`"@timestamp":"2026-03-04T09:00:02Z","device":"edge","program":"filterlog","pid":"77","syslog_facility":"local0","syslog_severity":"informational",
		"verdict":"pass","source":{"ip":"10.1.2.3"},"destination":{"port":8080},"service":"other","tags":["internal"]}`)
}

func TestImportedPipelinesSendToEachOther(t *testing.T) {
	needRuby(t)
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "conf.d", "2-out.conf"), `output { pipeline { send_to => second } }`)
	testkit.WriteFile(t, filepath.Join(dir, "conf.d", "1-in.conf"), "\uFEFFinput { stdin { codec => json } }\r\n"+`filter { mutate { rename => { v => "%{k}" } copy => { k => "[@metadata][k]" } } }`)
	s := importedSite(t, testkit.WriteFile(t, filepath.Join(dir, "pipelines.yml"), `- pipeline.id: first
  path.config: "/etc/no-logstash/conf.d/*.conf"
- pipeline: { id: second }
  config.string: |
    input { pipeline { address => second } }
    output { stdout { codec => line { format => "%{[@metadata][k]}=%{n}" } } }
`))
	cmd := s.command("run", "site.toml")
	cmd.Stdin = strings.NewReader(`{"k":"n","v":1.10}` + "\n")
	node := testkit.StartCmd(t, cmd)
	testkit.Eventually(t, "the event", func() bool { return node.Stdout.String() == "n=1.10\n" })
}

func TestImportSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	testkit.WriteFile(t, s.path("a.conf"), "filter {\n  mutate { add_tag => x }\n  elapsed { }\n}")
	testkit.WriteFile(t, s.file, s.call("", "import", "logstash", "a.conf").want(t, 1, "a.conf:3: unconverted: elapsed").stdout)
	s.call("", "check", "site.toml").want(t, 2, "this was not converted: a.conf, line 3")
	testkit.WriteFile(t, s.file, regexp.MustCompile(`(?s)\{\s*unconverted.*?\},`).ReplaceAllString(s.content("site.toml"), ""))
	s.call("hello\n", "try", "site.toml", "main").want(t, 0, `"tags":["x"]`)
	testkit.WriteFile(t, s.path("a.conf"), "filter {\n  mutate { add_tag = x } }")
	s.call("", "import", "logstash", "a.conf").want(t, 2, "a.conf:2: expected `=>`")
}
