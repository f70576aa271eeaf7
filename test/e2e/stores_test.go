package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest/webtest"
)

// awkwardLine has what a store's own format could trip over.
const awkwardLine = `{"message":"tab\t, \"quote\", \\, \u0001 and é","level":"warn","n":12345678901234567890,"user":{"id":7}}`

func awaitServer(t *testing.T, server *testkit.Process, address string) {
	testkit.Eventually(t, address+" to answer", func() bool {
		if server.HasExited() {
			t.Fatal("the server ended")
		}
		response, err := http.Get(address)
		return err == nil && response.Body.Close() == nil
	})
}

// A victoriaLogs is the URL of a real one on loopback.
type victoriaLogs string

func startVictoriaLogs(t *testing.T) victoriaLogs {
	testkit.Need(t, "go install github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs@v1.52.2", "victoria-logs", "-version")
	address := testkit.FreeAddress(t)
	awaitServer(t, testkit.Start(t, "victoria-logs", "-httpListenAddr="+address, "-storageDataPath="+t.TempDir(), "-loggerLevel=WARN"), "http://"+address+"/health")
	return victoriaLogs("http://" + address)
}

// await returns the rows of a query once there are count of them.
func (v victoriaLogs) await(t *testing.T, count int, query string) (rows []map[string]any) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " rows of ", query), func() bool {
		time.Sleep(50 * time.Millisecond)
		text := webtest.Want(t, 200, string(v)+"/select/logsql/query?query="+url.QueryEscape(query), "").Body
		rows = nil
		for line := range strings.Lines(text) {
			var row map[string]any
			testkit.Must(t, json.Unmarshal([]byte(line), &row))
			rows = append(rows, row)
		}
		return len(rows) == count
	})
	return rows
}

// readyStoreSite runs a ready topology on three lines, of which two are equal.
func readyStoreSite(t *testing.T, name string, variables ...string) *site {
	s := newSite(t, strings.Replace(webtest.Topology(t, name), "\n[routes.main]", "journal.retain = '1h'\n[routes.main]", 1))
	s.env = append(variables, "LOGS="+testkit.WriteFile(t, s.path("app.log"), awkwardLine+"\nsame\nsame\n"))
	s.start()
	return s
}

func wantAwkwardRow(t *testing.T, store victoriaLogs, more map[string]any) {
	t.Helper()
	store.await(t, 3, "* | uniq by (event_id)")
	row := store.await(t, 1, "quote")[0]
	wantFields(t, row, map[string]any{"_msg": "tab\t, \"quote\", \\, \x01 and é", "n": "12345678901234567890", "user.id": "7"})
	wantFields(t, row, more)
}

func TestReadyVictoriaLogs(t *testing.T) {
	t.Parallel()
	store := startVictoriaLogs(t)
	readyStoreSite(t, "victorialogs", "VICTORIALOGS="+string(store))
	wantAwkwardRow(t, store, map[string]any{"severity_number": "13"})
}

// Loki does not install, so its path leads to VictoriaLogs.
func TestReadyLoki(t *testing.T) {
	t.Parallel()
	store := startVictoriaLogs(t)
	loki := webtest.Serve(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
		if r.URL.Path != "/otlp/v1/logs" || webtest.Post(string(store)+"/insert/opentelemetry/v1/logs", string(body), "Content-Type", r.Header.Get("Content-Type")) != nil {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	})
	readyStoreSite(t, "loki", "LOKI=http://"+loki, "SERVICE=shop")
	wantAwkwardRow(t, store, map[string]any{"_stream": `{host.name="` + format.Hostname() + `",service.name="shop"}`})
}

func TestSplunkOutputMeetsARealCollector(t *testing.T) {
	t.Parallel()
	store := startVictoriaLogs(t)
	newSite(t, fmt.Sprintf(`inputs.in = { type = "stdin", parser = ["json", "text"] }
		outputs.out = { type = "splunk", address = "%s/insert/splunk", token = "t", sourcetype = "_json", id_field = "event_id", compression = "gzip" }
		routes.main.path = "in => out"`, store)).call(awkwardLine+"\nsame\nsame\n", "run", "site.toml").want(t, 0)
	store.await(t, 3, "* | uniq by (event.event_id)")
	wantFields(t, store.await(t, 1, "event.user.id:7")[0], map[string]any{"event.n": "12345678901234567890", "sourcetype": "_json"})
}

func startClickHouse(t *testing.T) (address string) {
	if _, err := exec.LookPath("clickhouse-server"); err != nil {
		testkit.Missing(t, "apt-get install clickhouse-server")
	}
	dir, address := t.TempDir(), testkit.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	settings := filepath.Join(dir, "config.xml")
	testkit.WriteFile(t, settings, fmt.Sprintf(`<yandex>
		<logger><level>warning</level><console>1</console></logger>
		<listen_host>127.0.0.1</listen_host><http_port>%s</http_port>
		<path>%s/</path><tmp_path>%[2]s/tmp/</tmp_path><timezone>UTC</timezone><mark_cache_size>1048576</mark_cache_size>
		<users_config>%s</users_config><profiles><default/></profiles><quotas><default/></quotas>
		<users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users>
	</yandex>`, port, dir, settings))
	awaitServer(t, testkit.Start(t, "clickhouse-server", "--config-file="+settings), "http://"+address+"/ping")
	return "http://" + address
}

func TestReadyClickHouseKeepsOneCopyOfEachWholeEvent(t *testing.T) {
	t.Parallel()
	store := startClickHouse(t)
	query := func(sql string) string { return strings.TrimSpace(webtest.Want(t, 200, store, sql).Body) }
	table := regexp.MustCompile(`CREATE TABLE.*\n#.*`).FindString(webtest.Topology(t, "clickhouse"))
	query(strings.ReplaceAll(table, "#", ""))
	query("SYSTEM STOP MERGES")
	s := readyStoreSite(t, "clickhouse", "CLICKHOUSE="+store)
	testkit.Eventually(t, "three rows", func() bool { return query("SELECT count() FROM logs") == "3" })
	testkit.Eventually(t, "the acknowledgement", func() bool { return s.delivered() == 3 })
	s.call("", "journal", "replay", "site.toml", "clickhouse", "--since", "1h").want(t, 0)
	testkit.Eventually(t, "the repeats", func() bool { return query("SELECT count() FROM logs") == "6" })
	if got := query("SELECT count(), uniqExact(id), min(time) > now() - 3600 FROM logs FINAL"); got != "3\t3\t1" {
		t.Errorf("rows, ids and whether the times are right: %s", got)
	}
	if got := query("SELECT event FROM logs FINAL WHERE event LIKE '%quote%' FORMAT TabSeparatedRaw"); !strings.HasPrefix(got, strings.TrimSuffix(awkwardLine, "}")) {
		t.Errorf("the event is stored as %s", got)
	}
}

func TestHTTPOutputsGoThroughARealProxy(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "apt-get install tinyproxy-bin", "tinyproxy", "-v")
	proxy := testkit.FreeAddress(t)
	_, port, _ := net.SplitHostPort(proxy)
	testkit.Start(t, "tinyproxy", "-d", "-c", testkit.WriteFile(t, filepath.Join(t.TempDir(), "proxy.conf"),
		"Listen 127.0.0.1\nPort "+port+"\nBasicAuth ann opensesame\nLogLevel Connect\nTimeout 60\n"))
	testkit.Eventually(t, "the proxy", func() bool {
		conn, err := net.Dial("tcp", proxy)
		return err == nil && conn.Close() == nil
	})
	certs := testkit.NewCerts(t)
	for _, link := range []struct{ kind, scheme, keys string }{
		{"http", "http", ""}, {"http", "https", ""}, {"otlp", "http", "protocol = 'grpc'"}, {"forward", "https", ""},
	} {
		address := testkit.FreeAddress(t)
		keys := fmt.Sprintf("type = %q\naddress = '%s://%s'\n", link.kind, link.scheme, address)
		if link.scheme == "https" {
			keys += certs.TOML() + "\n"
		}
		receiver := newSite(t, "routes.r.path = 'in => out'\noutputs.out.type = 'stdout'\n[inputs.in]\n"+keys).start()
		awaitRunning(t, receiver)
		sender := newSite(t, "routes.r.path = 'in => out'\ninputs.in.type = 'stdin'\n[outputs.out]\nproxy = 'http://ann:${PASSWORD}@"+proxy+"'\n"+keys+link.keys)

		sender.env = []string{"PASSWORD=not-the-password"}
		cmd := sender.command("run", "site.toml")
		cmd.Stdin = strings.NewReader("hello\n")
		refused := testkit.StartCmd(t, cmd)
		awaitLog(t, refused, "answered 40")
		refused.Kill()
		if log := refused.Stderr.String(); strings.Contains(log, "not-the-password") || receiver.Stdout.String() != "" {
			t.Errorf("%v: the password was logged, or the proxy was passed by:\n%s", link, log)
		}

		sender.env = []string{"PASSWORD=opensesame"}
		sender.call("hello\n", "run", "site.toml").want(t, 0)
		testkit.Eventually(t, "the event, by way of the proxy", func() bool { return strings.Contains(receiver.Stdout.String(), "hello") })
	}
}
