package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestInitWritesEveryReadyTopologyAndOverwritesNone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "mine")
	list := s.call("", "init").want(t, 0, "Two brokers between any number of collectors and indexers\n").stdout
	paths, err := filepath.Glob(testkit.Root("topologies", "*.toml"))
	testkit.Must(t, err)
	for _, path := range paths {
		file := filepath.Base(path)
		name := strings.TrimSuffix(file, ".toml")
		if !regexp.MustCompile(`(?m)^` + name + ` +\S`).MatchString(list) {
			t.Errorf("%s is not listed with a summary:\n%s", name, list)
		}
		s.call("", "init", name).want(t, 0, "Wrote "+file)
		if want, _ := os.ReadFile(path); s.textOf(file) != string(want) {
			t.Errorf("%s differs from the ready topology", file)
		}
		s.call("", "graph", file).want(t, 0, "  route ")
	}
	s.call("", "init", "two-brokers", "-o", "site.toml").want(t, 1, "already exists")
	if s.textOf("site.toml") != "mine" {
		t.Error("the file was overwritten")
	}
	s.call("", "init", "two-broker").want(t, 2, "did you mean `two-brokers`")
}

const spreadTopology = `data_dir = "${UNSET_DIR}"
inputs.syslog = { type = "syslog", address = "udp://*:514" }
pipelines.split.rules = [{ type = "route", stream = "audit" }]
outputs.to_hub = { type = "zeromq", address = "tls://hub.example.com:5555" }
outputs.siem = { type = "syslog", address = "udp://siem.example.com:514" }
brokers.main = { frontend = "tls://*:5555", backend = "${UNSET_BACK}" }
inputs.from_hub = { type = "zeromq", mode = "client", address = "${UNSET_BACK}" }
filters.geo = {}
outputs.store = { type = "http", destinations = [{ address = "https://ann:hunter22@${UNSET_HOST}:9200/x?key=hunter22" }] }
routes.ship.path = "syslog => split => to_hub"
routes.audit.path = "stream:audit => siem"
routes.index.path = "from_hub => geo => store"
nodes.edge.routes = ["ship", "audit"]
nodes.hub.brokers = "main"
nodes.end.routes = "index"
`

func TestGraphJoinsNodesByAddressWithNoVariableSet(t *testing.T) {
	t.Parallel()
	s := newSite(t, spreadTopology)
	const want = `node edge
  route ship     syslog (syslog) => split (pipeline) => to_hub (zeromq)
  route audit    stream:audit => siem (syslog)
  rule in split  => stream:audit

node hub
  broker main  pushpull

node end
  route index  from_hub (zeromq) => geo (filter) => store (http)

connections
  edge/to_hub   -> hub/main  tls://hub.example.com:5555 (same port)
  hub/main      -> end/from_hub  ${UNSET_BACK}
  udp://*:514   -> edge/syslog
  edge/siem     -> udp://siem.example.com:514
  end/geo       -> tcp://localhost:2121
  end/store     -> https://${UNSET_HOST}:9200`
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if got := s.call("", "graph", "site.toml").want(t, 0).stdout; words(got) != words(want) {
		t.Errorf("got:\n%s", got)
	}
	wantNone(t, s.call("", "graph", "site.toml", "--node", "end").want(t, 0, "node hub", "node end").stdout, "edge")
	s.call("", "graph", "site.toml", "--node", "hup").want(t, 2, "did you mean `hub`")
	s.call("", "graph", "site.toml", "--format", "svg").want(t, 2, "`mermaid`")
	newSite(t, `routes.r.path = "a => b"`).call("", "graph", "site.toml").want(t, 2, "site.toml:1: there is no input `a`")
}

func TestNamesStayTextInAGraph(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(spreadTopology, `stream = "audit"`, `stream = "a\"]; x -> y\n<b>&lt;\\N%s\\"`, 1))
	mermaid := s.call("", "graph", "site.toml", "--format", "mermaid").want(t, 0, "stream#58;a#34;#93;#59; x -#62; y #60;b#62;", "-.->").stdout
	statement := regexp.MustCompile(`^(flowchart LR| +(subgraph n\d+|v\d+)[[({>]+"([^"<>]|<br>)*"[])}]+| +end| +v\d+ [-=.]+>(\|"[^"<>|]*"\|)? v\d+)\n$`)
	for line := range strings.Lines(mermaid) {
		if !statement.MatchString(line) {
			t.Errorf("not one plain statement: %s", line)
		}
	}
	testkit.Need(t, "apt-get install graphviz", "dot", "-V")
	dot := exec.Command("dot", "-Tsvg")
	dot.Stdin = strings.NewReader(s.call("", "graph", "site.toml", "--format", "dot").want(t, 0).stdout)
	if svg, err := dot.CombinedOutput(); err != nil || !strings.Contains(string(svg), `>stream:a&quot;]; x &#45;&gt; y &lt;b&gt;&amp;lt;\N%s\</text>`) {
		t.Errorf("dot: %v\n%s", err, svg)
	}
}

func TestKeygenFilesRunATLSTopology(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, `routes.ship.path = "stdin => to_hub"
routes.keep.path = "pull => stdout"
nodes.collector.routes = "ship"
nodes.hub.routes = "keep"
inputs.stdin.type = "stdin"
outputs.stdout = { type = "stdout", format = "message" }
[outputs.to_hub]
type = "zeromq"
address = "tls://${IN}"
tls = { ca = "certs/ca.pem", cert = "${WHO:-certs/collector}.pem", key = "${WHO:-certs/collector}.key" }
[inputs.pull]
type = "zeromq"
address = "tls://${IN}"
tls = { ca = "certs/ca.pem", cert = "certs/hub.pem", key = "certs/hub.key" }
`)
	s.call("", "keygen", "site.toml").want(t, 0, "certs/hub.pem", "tls = {")
	keys := func() string { return s.textOf("certs/ca.key") + s.textOf("certs/hub.key") }
	before := keys()
	s.call("", "keygen", "site.toml").want(t, 0, "kept")
	s.call("", "keygen", "late", "hub").want(t, 1, "hub.pem already exists")
	s.call("", "keygen", "late=late.example.com,10.0.0.5").want(t, 0, "for late.example.com, 10.0.0.5")
	s.call("", "keygen", "--dir", "foreign").want(t, 0)
	for _, bad := range []string{"ca", "../up", "a=tls://b:1", "a=", "--days=0"} {
		s.call("", "keygen", bad).want(t, 2)
	}
	if keys() != before {
		t.Error("a key was overwritten")
	}
	for _, name := range []string{"ca", "hub", "collector", "late"} {
		if info, err := os.Stat(s.path("certs", name+".key")); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s.key: %v, %v", name, info, err)
		}
	}

	hub := s.startAndAwait("--node", "hub")
	for _, who := range []string{"certs/collector", "certs/late"} {
		s.env = append(s.env, "WHO="+who)
		s.call(who, "run", "site.toml", "--node", "collector").want(t, 0)
		testkit.Eventually(t, who, func() bool { return strings.Contains(hub.Stdout.String(), who) })
	}
	s.env = append(s.env, "WHO=foreign/client")
	stranger := s.command("run", "site.toml", "--node", "collector")
	stranger.Stdin = strings.NewReader("stranger")
	testkit.StartCmd(t, stranger)
	awaitLog(t, hub, "TLS failed")

	testkit.Must(t, os.Remove(s.path("foreign", "ca.key")))
	s.call("", "keygen", "more", "--dir", "foreign").want(t, 1, "signing needs both")
	newSite(t, spreadTopology).call("", "keygen", "site.toml").want(t, 0, "hub.key: for 127.0.0.1, ::1, hub, hub.example.com, localhost")
}

func TestCompletionOffersNamesFromTheFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, spreadTopology)
	for line, want := range map[string]string{
		"run ":                           "toml\n:8",
		"run site.toml --node ":          "edge\nhub\nend\n:4",
		"run site.toml --log-format ":    "text\njson\n:4",
		"try site.toml ":                 "split\n:4",
		"tap site.toml ":                 "syslog\nfrom_hub\nsplit\ngeo\nship\naudit\nindex\nto_hub\nsiem\nstore\n:4",
		"tap absent.toml ":               ":4",
		"journal replay site.toml ":      "to_hub\nsiem\nstore\ngeo\n:4",
		"journal replay site.toml siem ": ":4",
	} {
		if got := s.call("", strings.Split("__complete "+line, " ")...).want(t, 0).stdout; got != want+"\n" {
			t.Errorf("%q completes to %q", line, got)
		}
	}
	s.call("", "__complete", "init", "").want(t, 0, "two-brokers\tTwo brokers")
	s.call("", "completion", "bash").want(t, 0, "__start_skidway")
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for _, command := range []string{"run", "init", "graph", "top", "tap", "keygen", "journal", "journal status", "journal search", "journal replay", "journal purge"} {
		s.call("", strings.Fields(command+" --help")...).want(t, 0, "Examples:\n  skidway "+command)
	}
	s.call("", "run", "site.toml", "--log-level", "loud").want(t, 2, "choose from debug, info, warn, error")
}

func TestVersionComesFromTheBuildOrTheLinker(t *testing.T) {
	t.Parallel()
	stamped := filepath.Join(t.TempDir(), "skidway-broker")
	build := exec.Command("go", "build", "-o", stamped, "-ldflags", "-s -X github.com/skidway/skidway/internal/version.Version=v9.8.7", "./cmd/skidway-broker")
	build.Dir, build.Stderr = testkit.Root(), os.Stderr
	if build.Run() != nil {
		t.Fatal("cannot build the broker")
	}
	const recorded = `(v\d\S+|\(devel\))`
	for program, version := range map[string]string{skidway: recorded, skidwayBroker: recorded, stamped: `v9\.8\.7`} {
		out, err := exec.Command(program, "--version").Output()
		if err != nil || !regexp.MustCompile(fmt.Sprintf(`^%s version %s \(go`, filepath.Base(program), version)).Match(out) {
			t.Errorf("%s: %v: %s", program, err, out)
		}
	}
}
