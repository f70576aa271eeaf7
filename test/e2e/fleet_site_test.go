package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// fleetTopology has an output on each indexer that is down while NAME.out is a file.
const fleetTopology = `
drain_timeout = "1s"
fleet = { address = "tls://${REPORTS}", allow = ["search", "drain", "tap"], tls = { ca = "certs/ca.pem", cert = "certs/${NAME}.pem", key = "certs/${NAME}.key" } }

[brokers.fleet]
topology = "fleet"
frontend = "tls://${REPORTS}"
backend = "tls://${OPERATORS}"
tls = { ca = "certs/ca.pem", cert = "certs/${NAME}.pem", key = "certs/${NAME}.key" }

[brokers.hub]
frontend = "tls://${FRONT}"
backend = "tls://${BACK}"
tls = { ca = "certs/ca.pem", cert = "certs/${NAME}.pem", key = "certs/${NAME}.key" }

[inputs.lines]
type = "tcp"
address = "${IN}"

[pipelines.quiet]
rules = [{ type = "filter", condition = "message:debug" }]

[outputs.to_hub]
type = "zeromq"
address = "tls://${FRONT}"
tls = { ca = "certs/ca.pem", cert = "certs/${NAME}.pem", key = "certs/${NAME}.key" }

[inputs.from_hub]
type = "zeromq"
mode = "client"
address = "tls://${BACK}"
tls = { ca = "certs/ca.pem", cert = "certs/${NAME}.pem", key = "certs/${NAME}.key" }

[pipelines.mark]
rules = [{ type = "replace", field = "message", regex = "^", with = "+" }]

[outputs.siem]
type = "file"
path = "${NAME}.out/events.jsonl"
id_field = "id"
journal = { max_size = "${ROOM:-1GiB}" }

[routes]
ship.path = "lines => quiet => to_hub"
index.path = "from_hub => mark => siem"

[nodes]
watch.brokers = ["fleet"]
broker.brokers = ["hub"]
collector.routes = ["ship"]
indexer.routes = ["index"]
`

// A fleetSite is a collector, a broker and indexers, which all report to a fleet broker.
type fleetSite struct {
	*site
	processes map[string]*testkit.Process
	input     net.Conn
	sent      int
}

func newFleetSite(t *testing.T) *fleetSite {
	s := &fleetSite{site: listeningSite(t, fleetTopology, "REPORTS", "OPERATORS", "FRONT", "BACK"), processes: map[string]*testkit.Process{}}
	s.call("", "keygen", "site.toml").want(t, 0, "collector.key: may send;", "indexer.key: may receive;", "operator.key: may operate;")
	s.call("", "keygen", "indexer-1", "indexer-2", "--role", "receive").want(t, 0)
	for _, name := range []string{"watch", "broker", "collector"} {
		s.run(name)
	}
	return s
}

// as returns the site with the variables of one process.
func (s *fleetSite) as(name string, variables ...string) *site {
	own := *s.site
	own.env = append(append([]string{"NAME=" + name}, variables...), s.env...)
	return &own
}

func nodeFlags(name string) []string {
	role, _, _ := strings.Cut(name, "-")
	return []string{"--node", role, "--data-dir", name + ".data"}
}

func (s *fleetSite) run(name string, variables ...string) {
	s.t.Helper()
	s.processes[name] = s.as(name, variables...).startAndAwait(nodeFlags(name)...)
}

func (s *fleetSite) setDown(indexer string, down bool) {
	if down {
		testkit.WriteFile(s.t, s.path(indexer+".out"), "")
	} else {
		testkit.Must(s.t, os.Remove(s.path(indexer+".out")))
	}
}

func (s *fleetSite) fleetFlags(certificate string) []string {
	return []string{"--fleet", "tls://" + s.variable("OPERATORS"), "--tls-ca", "certs/ca.pem", "--tls-cert", "certs/" + certificate + ".pem", "--tls-key", "certs/" + certificate + ".key"}
}

func (s *fleetSite) operate(args ...string) outcome {
	s.t.Helper()
	return s.call("", append(args, s.fleetFlags("operator")...)...)
}

// awaitTop waits until top shows every text, whatever its line breaks.
func (s *fleetSite) awaitTop(texts ...string) {
	s.t.Helper()
	var shown string
	defer func() {
		if s.t.Failed() {
			s.t.Log(shown)
		}
	}()
	testkit.Eventually(s.t, fmt.Sprintf("top to show %q", texts), func() bool {
		shown = s.operate("top").stdout
		for _, text := range texts {
			if !strings.Contains(strings.Join(strings.Fields(shown), " "), text) {
				return false
			}
		}
		return true
	})
}

// send writes numbered lines, with filler after each.
func (s *fleetSite) send(count int, filler func() string) {
	if s.input == nil {
		s.input = s.dialInput()
	}
	out := bufio.NewWriter(s.input)
	for range count {
		s.sent++
		fmt.Fprintf(out, "line %d %s\n", s.sent, filler())
	}
	testkit.Must(s.t, out.Flush())
}

func noFiller() string { return "" }

type fleetProcess struct {
	Name, State, Config string
	Silent              bool
	Waiting             int
	Components          []struct {
		Kind    string
		Balance auditRow
	}
}

func (s *fleetSite) process(name string) (found fleetProcess) {
	var shown struct{ Processes []fleetProcess }
	testkit.Must(s.t, json.Unmarshal([]byte(s.operate("top", "--once", "--json").stdout), &shown))
	for _, p := range shown.Processes {
		if p.Name == name {
			found = p
		}
	}
	return found
}

func (s *fleetSite) awaitWaiting(name string, count int) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint(count, " events to wait at ", name), func() bool {
		p := s.process(name)
		return p.Name != "" && p.Waiting == count
	})
}

// idsByLine returns the ids under which each line was written. It checks that the indexers'
// rule has run once on each.
func (s *fleetSite) idsByLine(indexers ...string) map[string]map[string]bool {
	ids := map[string]map[string]bool{}
	for _, name := range indexers {
		for line := range strings.Lines(s.textOf(name + ".out/events.jsonl")) {
			var e struct{ Message, ID string }
			if json.Unmarshal([]byte(line), &e) != nil {
				continue // it is being written
			}
			if !strings.HasPrefix(e.Message, "+line") {
				s.t.Fatalf("the rule has not run once on %s", line)
			}
			if ids[e.Message] == nil {
				ids[e.Message] = map[string]bool{}
			}
			ids[e.Message][e.ID] = true
		}
	}
	return ids
}

func (s *fleetSite) awaitAllUnderOneID(indexers ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, "every line to be written", func() bool { return len(s.idsByLine(indexers...)) == s.sent })
	for line, ids := range s.idsByLine(indexers...) {
		if len(ids) != 1 {
			s.t.Fatalf("%q has the ids %v", line, ids)
		}
	}
}

type auditRow struct {
	Node, Kind, Name                                                            string
	Received, Added, Repeats, Delivered, Waiting, Removed, Dropped, Moved, Lost int
	DeadLetters                                                                 int `json:"dead_letters"`
	AtRisk                                                                      int `json:"at_risk"`
}

type audit struct {
	Lost, Gaps int
	AtRisk     int `json:"at_risk"`
	Rows       []auditRow
}

// readAudit checks the exit code, and that each row balances.
func readAudit(t *testing.T, o outcome, code int) (a audit) {
	t.Helper()
	o.want(t, code)
	testkit.Must(t, json.Unmarshal([]byte(o.stdout), &a))
	for _, r := range a.Rows {
		if r.Received+r.Added+r.Repeats != r.Delivered+r.Waiting+r.Removed+r.DeadLetters+r.Dropped+r.Moved+r.Lost+r.AtRisk {
			t.Errorf("this does not balance: %+v", r)
		}
	}
	return a
}

func (a audit) wantRow(t *testing.T, want auditRow) {
	t.Helper()
	for _, r := range a.Rows {
		if r == want {
			return
		}
	}
	t.Errorf("no %+v in:\n%+v", want, a.Rows)
}
