package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestAFleetShowsEveryProcessAndFindsAnEvent(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	s.awaitTop("broker: broker hub has no receivers")
	s.run("indexer-1")
	s.awaitTop("all is well", "4 processes", "collector/to_hub => broker/hub => indexer/from_hub")
	if config := s.process("collector").Config; len(config) != 8 || config != s.process("indexer-1").Config {
		t.Errorf("one file has the hashes %q and %q", config, s.process("indexer-1").Config)
	}

	tap := testkit.StartCmd(t, s.command(append([]string{"tap", "siem", "--limit", "1"}, s.fleetFlags("operator")...)...))
	testkit.Eventually(t, "a tapped event", func() bool { s.send(1, noFiller); return tap.HasExited() })
	outcome{tap.Wait(t), tap.Stdout.String(), ""}.want(t, 0, `"message":"+line `)
	s.awaitAllUnderOneID("indexer-1")

	s.processes["indexer-1"].Stop(t)
	s.awaitTop("GONE indexer-1: it stopped")
	s.setDown("indexer-2", true)
	s.run("indexer-2")
	s.send(3, func() string { return "wanted" })
	s.awaitWaiting("indexer-2", 3)
	s.operate("journal", "search", "wanted").want(t, 1, "# indexer-2, siem: waiting", "left out what is silent: indexer-1")
	s.operate("dismiss", "indexer-2").want(t, 2, "still reports")
	s.operate("dismiss", "indexer-1").want(t, 0, "dismissed indexer-1")
	var hit struct{ Node, Name, State, ID string }
	testkit.Must(t, json.Unmarshal([]byte(s.operate("journal", "search", "wanted", "--json", "--limit", "1").want(t, 0).stdout), &hit))
	found := s.operate("journal", "search", "@id:"+hit.ID, "--json").want(t, 0, `{"node":"indexer-2","name":"siem","state":"waiting"`)
	if strings.Count(found.stdout, "\n") != 1 {
		t.Errorf("one id finds:\n%s", found.stdout)
	}
	s.operate("journal", "status", "--node", "indexer").want(t, 0, "# indexer-2", "siem")
	s.operate("journal", "purge", "siem", "--yes").want(t, 1, `lacks "purge" in its`)
	awaitLog(t, s.processes["indexer-2"], "an operator's call")
	if log := s.processes["indexer-2"].Stderr.String(); !strings.Contains(log, "operator=operator") && !strings.Contains(log, "operator operator") || strings.Contains(log, "wanted") {
		t.Errorf("the log should name the operator, and not the query:\n%s", log)
	}

	// Events flow without the fleet broker, which remembers its members.
	s.processes["indexer-2"].Kill()
	s.awaitTop("GONE indexer-2: it has been silent for", "held 3 events")
	s.processes["watch"].Stop(t)
	s.run("indexer-1")
	s.send(5, noFiller)
	testkit.Eventually(t, "events without a fleet broker", func() bool { return len(s.idsByLine("indexer-1")) == s.sent-3 })
	s.operate("top").want(t, 1, "cannot use the fleet broker")
	s.run("watch")
	s.awaitTop("1 problem", "GONE indexer-2", "held 3 events")
	s.processes["collector"].Signal(syscall.SIGSTOP)
	s.awaitTop("GONE collector: it has been silent")
}

func TestACollectorsCertificateCanNeitherTakeEventsNorOperate(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	thief := s.as("collector").startAndAwait("--node", "indexer", "--data-dir", "thief.data")
	awaitLog(t, s.processes["broker"], `may not receive`)
	s.send(300, noFiller)
	s.awaitTop("broker hub has failing handshakes", "broker hub has no receivers")
	s.run("indexer-1")
	s.awaitAllUnderOneID("indexer-1")
	if stolen := s.textOf("collector.out/events.jsonl"); stolen != "" || thief.HasExited() {
		t.Errorf("the collector's certificate took %q", stolen)
	}

	s.call("", "keygen", "plain").want(t, 0)
	for _, certificate := range []string{"collector", "indexer-1", "plain"} {
		s.call("", append([]string{"top"}, s.fleetFlags(certificate)...)...).want(t, 1, "role operate")
		awaitLog(t, s.processes["watch"], certificate)
	}
	frontend := s.fleetFlags("collector")
	frontend[1] = "tls://" + s.variable("REPORTS")
	s.call("", append([]string{"top"}, frontend...)...).want(t, 1, "operators dial the backend")

	// A certificate without roles works as it always has, and is pointed out.
	s.as("plain").startAndAwait("--node", "indexer", "--data-dir", "plain.data")
	s.awaitTop("NOTE broker: broker hub has let in a certificate without roles")
}

func TestAStallIsTracedToItsSource(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	s.setDown("indexer-2", true)
	s.run("indexer-2", "ROOM=4MiB")
	s.send(100_000, func() string { return rand.Text() + rand.Text() + rand.Text() })
	s.awaitTop("HELD collector is held because indexer-2's output siem is down", "FULL indexer-2: output siem")
	s.setDown("indexer-2", false)
	s.awaitTop("all is well")
	s.awaitAllUnderOneID("indexer-2")
	readAudit(t, s.operate("audit", "--json"), 0)
}

func TestAFailingIndexerIsPassedOverAndThenDrained(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	s.setDown("indexer-2", true)
	s.run("indexer-2")
	s.send(20_000, noFiller)
	s.awaitWaiting("indexer-2", 20_000)
	s.awaitTop("STUCK indexer-2: output siem: 20,000 waiting")
	s.run("indexer-1")
	s.awaitTop("indexer-1 ok")
	for range 50 {
		s.send(10, noFiller)
		testkit.Eventually(t, "the healthy indexer to get all", func() bool { return strings.Count(s.textOf("indexer-1.out/events.jsonl"), "\n") == s.sent-20_000 })
	}

	s.operate("drain", "--node", "indexer-2", "--to", "indexer-2").want(t, 2, "the node that is to be drained")
	s.operate("drain", "--node", "indexer-2", "--timeout", "1s").want(t, 1, "Left: 20,000 events waiting for output siem", "cannot go yet")
	s.processes["indexer-2"].Kill()
	s.run("indexer-2")
	s.awaitTop("DRAIN indexer-2: the node is being drained")
	s.operate("drain", "--node", "indexer-1", "--to", "indexer-2").want(t, 1, "being drained itself")
	s.send(1000, noFiller)
	s.operate("drain", "--node", "indexer-2", "--to", "indexer-1").want(t, 0, "Moved 20,000 events to indexer-1", "its host can go")
	s.awaitAllUnderOneID("indexer-1")
	a := readAudit(t, s.operate("audit", "--json"), 0)
	a.wantRow(t, auditRow{Node: "indexer-2", Kind: "output", Name: "siem", Received: 20_000, Moved: 20_000})
	a.wantRow(t, auditRow{Node: "indexer-1", Kind: "output", Name: "siem", Received: 1500, Added: 20_000, Delivered: 21_500})
	a.wantRow(t, auditRow{Kind: "link", Name: "collector/to_hub => broker/hub => indexer/from_hub", Received: 21_500, Delivered: 21_500})

	s.setDown("indexer-2", false)
	s.operate("drain", "--node", "indexer-2", "--cancel").want(t, 0)
	s.processes["indexer-1"].Stop(t)
	s.send(10, noFiller)
	s.awaitAllUnderOneID("indexer-1", "indexer-2")
}

func TestTheAuditOfAFleetKnowsWhatADeletedDiskHeld(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	s.setDown("indexer-1", true)
	s.run("indexer-1")
	s.send(5000, noFiller)
	fmt.Fprintln(s.input, "debug")
	s.awaitWaiting("indexer-1", 5000)
	readAudit(t, s.operate("audit", "--json"), 0).wantRow(t, auditRow{Node: "collector", Kind: "route", Name: "ship", Received: 5001, Delivered: 5000, Removed: 1})

	s.processes["indexer-1"].Kill()
	testkit.Must(t, os.Rename(s.path("indexer-1.data"), s.path("old-disk")))
	s.setDown("indexer-1", false)
	s.run("indexer-1")
	s.awaitTop("held 5,000 events it has come back without its data")
	if a := readAudit(t, s.operate("audit", "--json"), 1); a.AtRisk != 5000 || a.Lost != 0 {
		t.Errorf("want 5000 at risk: %+v", a)
	}
	s.operate("audit").want(t, 1, "0 events lost, 5,000 at risk", "they were waiting when the node fell silent")

	// The disk turns up again, and is emptied into the fleet.
	rescue := append([]string{"drain", "site.toml", "--node", "indexer", "--data-dir", "old-disk", "--to", "indexer-1"}, s.fleetFlags("operator")...)
	s.as("indexer-2").call("", rescue...).want(t, 0, "Moved 5,000 events", "its host can go")
	s.awaitAllUnderOneID("indexer-1")
	_, title, _ := strings.Cut(s.operate("top").stdout, "indexer-1#")
	s.operate("dismiss", "indexer-1#"+title[:6]).want(t, 0, "held 5,000 events")
	s.operate("audit").want(t, 0, "Nothing is lost or at risk")
}

func TestKeygenNamesTheHostThatAFleetReportsTo(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.ReplaceAll(fleetTopology, `address = "tls://${REPORTS}"`, `address = "tls://fleet.example.com:5570"`))
	s.call("", "keygen", "site.toml").want(t, 0, "watch.key: for 127.0.0.1, ::1, fleet.example.com, localhost, watch;")
}
