package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/ruletest"
	"github.com/skidway/skidway/topologies"
)

func TestInitWritesAReadyTopologyAndOverwritesNothing(t *testing.T) {
	inNewDir(t, "mine.toml", "# my work")
	ready := topologies.Read("two-brokers")
	call(t, "init").want(0, "skidway init NAME").prints(topologies.Names()...)
	call(t, "init two-brokers.toml").want(0, "Wrote two-brokers.toml")
	if textOf(t, "two-brokers.toml") != ready || call(t, "init two-brokers -o -").want(0).stdout() != ready {
		t.Error("the file or stdout is not the ready topology")
	}
	call(t, "init two-broker").want(2, "did you mean `two-brokers`")
	call(t, "init two-brokers -o absent/site.toml").want(1, "absent/site.toml")
	call(t, "init two-brokers -o mine.toml").want(1, "mine.toml already exists")
	wantParts(t, "mine.toml", textOf(t, "mine.toml"), "# my work")
	wantFiles(t, ".", "mine.toml", "two-brokers.toml")
}

func TestCheckSaysWhereEventsAreStoredUnredacted(t *testing.T) {
	const topology = `
		inputs.in.type = "stdin"
		pipelines.always.rules = [{ type = "redact", fields = "password" }]
		pipelines.sometimes.rules = [{ type = "redact", fields = "password", condition = "app:shop" }]
		outputs.plain.type = "stdout"
		outputs.late = { type = "stdout", pipeline = "always" }
		routes.main.path = `
	for path, says := range map[string]string{
		"in => always => plain":    "Every event meets a redact rule before it is stored.",
		"in => plain":              "  in, in the journal and at the destination of plain\n",
		"in => late":               "  in, in the journal of late (its pipeline redacts only what it sends)",
		"in => sometimes => plain": "  some of in, in the journal of plain (its redact rules have conditions)",
	} {
		inNewDir(t, "site.toml", topology+`"`+path+`"`)
		call(t, "check site.toml --log-level warn").want(0, "site.toml is valid: 1 input, 1 route, ", "0 brokers", says)
		wantFiles(t, ".", "site.toml")
	}
}

func TestGraphJoinsComponentsByTheirAddresses(t *testing.T) {
	inNewDir(t, "site.toml", `
		inputs.lines = { type = "tcp", address = "127.0.0.1:5140" }
		pipelines.sort.rules = [{ type = "route", condition = "level:error", stream = "errors" }]
		outputs.to_hub = { type = "zeromq", address = "tcp://hub.example.com:5555" }
		outputs.alerts.type = "stdout"
		brokers.hub = { frontend = "tcp://*:5555", backend = "unix:///run/hub.sock" }
		inputs.from_hub = { type = "zeromq", mode = "client", address = "unix:///run/hub.sock" }
		outputs.siem = { type = "syslog", address = "tcp://${SIEM_HOST}:514" }
		routes.ship.path = "lines => sort => to_hub"
		routes.alert.path = "stream:errors => alerts"
		routes.index.path = "from_hub => siem"
		nodes.collector.routes = ["ship", "alert"]
		nodes.broker.brokers = ["hub"]
		nodes.indexer.routes = ["index"]`)
	call(t, "graph site.toml").want(0).prints(
		"node collector\nroute ship lines (tcp) => sort (pipeline) => to_hub (zeromq)\n",
		"rule in sort => stream:errors\n",
		"collector/to_hub -> broker/hub tcp://hub.example.com:5555 (same port)\n",
		"broker/hub -> indexer/from_hub unix:///run/hub.sock\n",
		"127.0.0.1:5140 -> collector/lines\n",
		"indexer/siem -> tcp://${SIEM_HOST}:514\n")
	call(t, "graph site.toml --node indexer").want(0).prints("node broker\n", "node indexer\n").omits("collector")
	call(t, "graph site.toml --format dot").want(0).prints("digraph topology {\n", `label="collector"`, `[label="unix:///run/hub.sock" style=bold]`, `(same port)" style=dashed]`)
	// Braces and dollars mean something to Mermaid.
	call(t, "graph site.toml --format mermaid").want(0).prints("flowchart LR\n", "#36;#123;SIEM#95;HOST#125;", "-.->|", "==>|").omits("${")
}

const scrubbing = `
[pipelines.scrub]
rules = [
  { type = "filter", condition = "level:debug" },
  { type = "route", condition = "level:audit", stream = "audit", move = true },
  { type = "redact", fields = "password" },
]
`

func TestTryWritesOnlyWhatComesOutToStdout(t *testing.T) {
	inNewDir(t, "site.toml", scrubbing)
	const lines = `{"level":"debug"}` + "\n" + `{"level":"audit"}` + "\r\n" + `{"user":"ann","password":"hunter2"}` + "\nno line end"
	for flag, says := range map[string][]string{"": {`stream:audit {`}, "--explain": {`stream:audit {`, "in  {", "(filter): ", "(redact): "}} {
		out := feed(t, lines, "try site.toml scrub "+flag).want(0, says...).prints(`"user":"ann"`, `"message":"no line end"`).stdout()
		if strings.Count(out, "\n") != 2 || strings.Contains(out, "hunter2") {
			t.Errorf("%q: stdout has %s", flag, out)
		}
	}
	feed(t, `{"level":"debug"}`, "try site.toml scrub --parser text").want(0).prints(`"message":"{\"level\":\"debug\"}"`)
	wantFiles(t, ".", "site.toml")
}

func TestATestFailsForEachWayInWhichAnEventCanBeWrong(t *testing.T) {
	for _, c := range []struct {
		test, says string
		code       int
	}{
		{`input = { a = { x = 1, y = [{ p = 1, q = 2 }] } }; expect = { a = { y = [{ q = 2, p = 1 }] } }`, "ok    test 1, of scrub\n1 passed, 0 failed", 0},
		{`input = '{"level":"debug"}'; expect = []; name = "quiet"`, "ok    quiet", 0},
		{`input = { password = "hunter2", a = [{ b = "c" }] }; absent = ["hunter2"]`, "1 passed", 0},
		{`input = { n = 1 }; expect = { n = "1" }`, "  - n: \"1\"\n        + n: 1\n", 1},
		{`input = '{"n":9007199254740993}'; expect = { n = 9007199254740992 }`, "+ n: 9007199254740993", 1},
		{`input = "text"; expect = { n = 1 }`, "+ n: (absent)", 1},
		{`input = ["one", "two"]; expect = { message = "one" }`, "events out: want 1, got 2", 1},
		{`input = "text"; expect = []`, "events out: want 0, got 1", 1},
		{`input = { token = 1 }; absent = ["token"]`, "the field token should be absent", 1},
		{`input = { a = [1, { b = "my hunter2" }] }; absent = ["hunter2"]`, `"hunter2" should be absent, but is in a`, 1},
		{`input = { a = [{ token = 1 }] }; absent = ["token"]`, `"token" should be absent, but is in a`, 1},
		{`input = { level = "audit", note = "hunter2" }; absent = ["hunter2"]`, "stream:audit: {", 1},
		{`input = "text"`, "site.toml:8: this test checks nothing", 2},
		{`input = "text"; expect = "text"`, "`expect` must be a table of fields", 2},
		{`input = "text"; expcet = {}`, "did you mean `expect`", 2},
		{`input = "text"; expect = []; parser = ["jsno"]`, "site.toml:8: ", 2},
	} {
		inNewDir(t, "site.toml", scrubbing+"[[tests]]\npipeline = 'scrub'\n"+strings.ReplaceAll(c.test, "; ", "\n"))
		ran := call(t, "test site.toml").want(c.code, c.says)
		if c.code == exitFailure {
			ran.want(c.code, "FAIL  test 1, of scrub (site.toml:8)", "0 passed, 1 failed")
		}
	}
}

func TestImportWritesATopologyAndOverwritesNothing(t *testing.T) {
	const ends = "input { stdin {} }\noutput { stdout { codec => json_lines } }\n"
	inNewDir(t, "plain.conf", ends, "ruby.conf", ends+`filter { ruby { code => "event.set('a', 1)" } }`,
		"odd.conf", ends+"filter { unheard_of {} }", "broken.conf", "input {", "mine/topology.toml", "# my work")
	for range 2 { // files that already have the right content are no obstacle
		if out := call(t, "import logstash plain.conf --ecs v8 --patterns mine --out site").want(0).stdout(); out != textOf(t, "site/topology.toml") {
			t.Errorf("stdout differs from the file:\n%s", out)
		}
	}
	call(t, "check site/topology.toml").want(0, "1 input")

	call(t, "import logstash ruby.conf --out mine").want(1, "topology.toml already exists")
	wantFiles(t, "mine", "topology.toml")
	wantParts(t, "the file", textOf(t, "mine/topology.toml"), "# my work")

	// What goes to stdout may be saved anywhere, and the directory may be moved.
	dir, err := filepath.Abs("programs")
	testkit.Must(t, err)
	call(t, "import logstash ruby.conf --out programs").want(0).prints(dir + string(os.PathSeparator))
	if saved := textOf(t, "programs/topology.toml"); strings.Contains(saved, dir) {
		t.Errorf("the saved topology names its own directory:\n%s", saved)
	}

	testkit.WriteFile(t, "odd.toml", call(t, "import logstash odd.conf").want(1, "odd.conf:3", "1 part could not be converted").stdout())
	wantRefusals(t, exitBadCall, map[string]string{
		"check odd.toml":                                 "unconverted",
		"import logstash broken.conf":                    "broken.conf:1",
		"import logstash plain.conf --ecs v1":            "--ecs must be disabled or v8",
		"import logstash plain.conf --patterns absent":   "absent",
		"import logstash plain.conf --geoip absent.mmdb": "absent.mmdb",
	})
}

func TestImportNamesADatabaseByItsAbsolutePath(t *testing.T) {
	inNewDir(t, "geo.conf", `input { stdin {} } filter { geoip { source => "ip" target => "geo" } } output { stdout { codec => json_lines } }`)
	path, err := filepath.Abs("cities.mmdb")
	testkit.Must(t, err)
	ruletest.WriteCityDatabase(t, path, "Oslo")
	call(t, "import logstash geo.conf --geoip cities.mmdb").want(0).prints(path).omits("GEOIP_CITY_DATABASE")
}
