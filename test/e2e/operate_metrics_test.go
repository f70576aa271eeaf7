package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/skidway/skidway/component/testkit"
)

// busySite has one of each kind of component. Nothing listens at SIEM or FILTER.
func busySite(t *testing.T) (*site, *testkit.Process) {
	s := listeningSite(t, `metrics = "${METRICS}"
routes.ship.path = "in => scrub => to_broker"
routes.index.path = "from_broker => archive, siem, web"
routes.aside.path = "idle => geo => archive"
inputs.in = { type = "tcp", address = "${IN}", parser = "json" }
inputs.idle = { type = "udp", address = "`+testkit.FreeAddress(t)+`" }
inputs.from_broker = { type = "zeromq", mode = "client", address = "${BACK}" }
filters.geo.address = "${FILTER}"
brokers.hub = { frontend = "${FRONT}", backend = "${BACK}" }
outputs.to_broker = { type = "zeromq", address = "${FRONT}" }
outputs.archive = { type = "file", path = "out.jsonl", pipeline = "quiet" }
outputs.siem = { type = "tcp", address = "${SIEM}", retry_interval = "50ms" }
outputs.web = { type = "http", address = ["http://ann:made-up-secret@${WEB}/a?key=made-up-secret", "http://${WEB}/b"] }
pipelines.quiet.rules = [{ type = "filter", condition = "level:info" }]
pipelines.scrub.rules = [
  { type = "filter", name = 'no "debug"', condition = "level:debug" },
  { type = "redact", fields = "password" },
]
`, "FRONT", "BACK", "SIEM", "WEB", "FILTER")
	node := s.startAndAwait()
	_, err := io.WriteString(s.dialInput(), strings.Repeat(`{"level":"debug"}`+"\n"+strings.Repeat(`{"level":"info"}`+"\n", 2)+strings.Repeat(`{"level":"warn"}`+"\n", 3), 100))
	testkit.Must(t, err)
	s.awaitMetrics(map[string]int{`skidway_output_sent_events_total{output="archive"}`: 300, `skidway_journal_backlog_events{output="siem"}`: 500})
	return s, node
}

func (s *site) awaitMetrics(want map[string]int) {
	s.t.Helper()
	for series, value := range want {
		testkit.Eventually(s.t, fmt.Sprint(series, " ", value), func() bool { return s.scrape().sum(series) == value })
	}
}

func (e exposition) lint(t *testing.T) {
	t.Helper()
	problems, err := promlint.New(strings.NewReader(string(e))).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", err, problems)
	}
}

func TestInEqualsOutPlusDroppedPlusWaiting(t *testing.T) {
	t.Parallel()
	s, _ := busySite(t)
	s.call("", "journal", "purge", "site.toml", "siem", "level:info", "--yes").want(t, 0, "purged 200")
	check := func(waitingForSIEM int) {
		s.awaitMetrics(map[string]int{
			`skidway_input_received_events_total{input="in"}`:                       600,
			`skidway_route_received_events_total{route="ship"}`:                     600,
			`skidway_route_removed_events_total{route="ship"}`:                      100,
			`skidway_route_passed_events_total{route="ship"}`:                       500,
			`skidway_rule_dropped_events_total{pipeline="scrub",rule="no \"debug`:   100,
			`skidway_pipeline_dropped_events_total{pipeline="quiet",reason="filter`: 200,
			`skidway_broker_passed_events_total{broker="hub"}`:                      500,
			`skidway_broker_peers{broker="hub"}`:                                    2,
			`skidway_route_received_events_total{route="index"}`:                    500,
			`skidway_output_dropped_events_total{output="siem",reason="purged"}`:    200,
			`skidway_journal_backlog_events{output="siem"}`:                         waitingForSIEM,
			`skidway_journal_backlog_events{output="archive"}`:                      0,
			`skidway_journal_backlog_events{output="to_broker"}`:                    0,
		})
		m := s.scrape()
		for output, route := range map[string]string{"to_broker": "ship", "archive": "index", "siem": "index", "web": "index"} {
			ofRoute, ofOutput := `_events_total{route="`+route+`"`, `{output="`+output+`"`
			in, out := m.sum("skidway_route_received"+ofRoute), m.sum("skidway_output_sent_events_total"+ofOutput)
			dropped := m.sum("skidway_route_removed"+ofRoute) + m.sum("skidway_output_dropped_events_total"+ofOutput)
			if waiting := m.sum("skidway_journal_backlog_events" + ofOutput); in == 0 || in != out+dropped+waiting {
				t.Errorf("%s to %s: %d in, but %d out, %d dropped and %d waiting", route, output, in, out, dropped, waiting)
			}
		}
	}
	check(300)

	discardAt(t, s.variable("SIEM"))
	check(0)
	s.awaitMetrics(map[string]int{`skidway_destination_up{destination="tcp://` + s.variable("SIEM"): 1})
}

func TestMetricsFollowConventionsAndServeNothingElse(t *testing.T) {
	t.Parallel()
	s, _ := busySite(t)
	m := s.scrape()
	m.lint(t)
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/": 404, "/debug/pprof/": 404, "/debug/vars": 404, "/status": 404} {
		if got, _ := askHTTP(http.MethodGet, s.variable("METRICS"), path); got != want {
			t.Errorf("%s gives %d, want %d", path, got, want)
		}
	}
	for _, name := range []string{"examples/alerts.yml", "docs/operating.md"} {
		text, err := os.ReadFile(testkit.Root(name))
		testkit.Must(t, err)
		for _, metric := range regexp.MustCompile(`skidway_[a-z_]+[a-z]\b`).FindAllString(string(text), -1) {
			if !strings.Contains(string(m), "# TYPE "+metric+" ") {
				t.Errorf("%s names %s, which is not served", name, metric)
			}
		}
	}

	testkit.Need(t, "apt-get install prometheus", "promtool", "--version")
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", testkit.Root("examples", "alerts.yml")}} {
		promtool := exec.Command("promtool", args...)
		promtool.Stdin = strings.NewReader(string(m))
		if out, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

func TestPasswordInAnAddressIsShownNowhere(t *testing.T) {
	t.Parallel()
	s, node := busySite(t)
	address := "http://" + s.variable("WEB")
	awaitLog(t, node, "WARN  output web: destination "+address+" is failing: ")
	shown := []string{
		string(s.scrape()),
		s.call("", "top", "site.toml", "--interval", "100ms").want(t, 0).stdout,
		s.call("", "graph", "site.toml").want(t, 0).stdout,
	}
	node.Stop(t)
	inJSON := s.start("--log-format", "json", "--log-level", "warn")
	awaitLog(t, inJSON, `"output":"web"`)
	for _, line := range inJSON.Stderr.Lines() {
		var record struct{ Time, Level, Msg string }
		if json.Unmarshal([]byte(line), &record) != nil || record.Level != "WARN" || record.Time == "" || record.Msg == "" {
			t.Errorf("no warning in JSON: %s", line)
		}
	}
	for _, text := range append(shown, node.Stderr.String(), inJSON.Stderr.String()) {
		wantNone(t, text, "made-up-secret")
		if !strings.Contains(text, address) {
			t.Errorf("no %s in:\n%s", address, text)
		}
	}
}

func TestStoppingNodeIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, `metrics = "${METRICS}"
drain_timeout = "10m"
routes.main.path = "in => out"
inputs.in = { type = "tcp", address = "${IN}" }
outputs.out = { type = "http", address = "http://${MUTE}/", ack_timeout = "10m" }
`, "MUTE")
	mute, err := net.Listen("tcp", s.variable("MUTE"))
	testkit.Must(t, err)
	defer mute.Close()
	node := s.startAndAwait()
	fmt.Fprintln(s.dialInput(), "one")
	request, err := mute.Accept()
	testkit.Must(t, err)
	defer request.Close()
	s.awaitMetrics(map[string]int{"skidway_journal_backlog_events": 1})
	node.Signal(syscall.SIGTERM)
	testkit.Eventually(t, "/readyz to fail", func() bool {
		status, _ := askHTTP(http.MethodGet, s.variable("METRICS"), "/readyz")
		return status == http.StatusServiceUnavailable
	})
	if status, body := askHTTP(http.MethodGet, s.variable("METRICS"), "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d: %s", status, body)
	}
}

func TestBrokerProgramServesMetrics(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, `routes.ship.path = "in => to_broker"
routes.index.path = "from_broker => out"
inputs.in = { type = "tcp", address = "${IN}" }
outputs.to_broker = { type = "zeromq", address = "${FRONT}" }
inputs.from_broker = { type = "zeromq", mode = "client", address = "${BACK}" }
outputs.out.type = "stdout"
`, "FRONT", "BACK")
	start := func(front, back, metrics string) *testkit.Process {
		return testkit.Start(t, skidwayBroker, "--frontend", front, "--backend", back, "--metrics", metrics, "--log-format", "json")
	}
	broker := start(s.variable("FRONT"), s.variable("BACK"), s.variable("METRICS"))
	awaitLog(t, broker, `"msg":"listening"`)
	broker.Signal(syscall.SIGHUP)
	node := s.startAndAwait()
	fmt.Fprint(s.dialInput(), "a\nb\nc\n")
	s.awaitMetrics(map[string]int{"skidway_broker_received_events_total": 3, "skidway_broker_passed_events_total": 3, "skidway_broker_peers": 2})
	s.scrape().lint(t)
	node.Stop(t)
	s.awaitMetrics(map[string]int{"skidway_broker_peers": 0})

	for address, want := range map[string]outcome{s.variable("METRICS"): {1, "", "metrics: cannot listen"}, ":9598": {2, "", "--metrics names no host"}} {
		other := start(testkit.FreeAddress(t), testkit.FreeAddress(t), address)
		outcome{other.Wait(t), "", other.Stderr.String()}.want(t, want.code, want.stderr)
	}
}
