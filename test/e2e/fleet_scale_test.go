package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
)

var (
	backlog    = flag.Int("backlog", 50_000, "events that an indexer holds when it is drained")
	fleetLooks = flag.Int("looks", 3, "times that top looks at a thousand nodes, a second apart")
)

func TestABacklogIsDrainedToAPeerUnderLoad(t *testing.T) {
	t.Parallel()
	s := newFleetSite(t)
	s.setDown("indexer-2", true)
	s.run("indexer-2")
	s.send(*backlog, noFiller)
	s.awaitWaiting("indexer-2", *backlog)
	s.run("indexer-1")
	s.awaitTop("indexer-1 ok")
	drain := func() *testkit.Process {
		return testkit.StartCmd(t, s.command(append([]string{"drain", "--node", "indexer-2", "--to", "indexer-1"}, s.fleetFlags("operator")...)...))
	}
	// The first try ends with the death of the node, once something has been moved.
	first := drain()
	testkit.Eventually(t, "the move to begin", func() bool { return strings.Contains(s.textOf("indexer-1.out/events.jsonl"), `"+line 1 "`) })
	s.processes["indexer-2"].Kill()
	first.Wait(t)
	s.run("indexer-2")
	s.awaitTop("DRAIN indexer-2")
	began, second := time.Now(), drain()
	for !second.HasExited() && time.Since(began) < testkit.Patience {
		s.send(500, noFiller)
		time.Sleep(10 * time.Millisecond)
	}
	outcome{second.Wait(t), "", second.Stderr.String()}.want(t, 0, "its host can go")
	t.Logf("%s%s took %v, beside %d live events", first.Stderr, second.Stderr, time.Since(began), s.sent-*backlog)
	s.awaitWaiting("indexer-1", 0)
	s.awaitAllUnderOneID("indexer-1")
	readAudit(t, s.operate("audit", "--json"), 0)
	t.Logf("%d events, %d lines", s.sent, strings.Count(s.textOf("indexer-1.out/events.jsonl"), "\n"))
}

// busyCollector is the report of a node with three inputs, two routes and two outputs.
func busyCollector() fleet.Report {
	r := fleet.Report{Role: "collector", Config: "0123abcd", Uptime: time.Hour, Allow: fleet.Actions}
	for i, kind := range []string{"input", "input", "input", "route", "route", "output", "output"} {
		const events = 123_456_789_012
		r.Components = append(r.Components, fleet.Component{
			Kind: kind, Name: fmt.Sprint("component_", i), Type: "zeromq", Events: events, Idle: time.Second,
			Balance: observe.Balance{Received: events, Added: events, Delivered: events, Removed: events},
			Ports:   []fleet.Port{{Protocol: "zeromq", Host: "broker-1.example.com", Port: "5555", Sends: kind == "output"}},
		})
	}
	return r
}

// The nodes are simulated, but each has its own certificate and TLS connection.
func TestAFleetBrokerServesAThousandNodes(t *testing.T) {
	const nodes = 1000
	s := &fleetSite{site: listeningSite(t, "", "REPORTS", "OPERATORS")}
	names := []string{"keygen", "fleet"}
	for i := range nodes {
		names = append(names, fmt.Sprint("web-", i))
	}
	s.call("", names...).want(t, 0)
	s.call("", "keygen", "operator", "--role", "operate").want(t, 0)
	broker := testkit.Start(t, skidwayBroker, "--topology", "fleet", "--frontend", s.variable("REPORTS"), "--backend", s.variable("OPERATORS"),
		"--tls-ca", s.path("certs/ca.pem"), "--tls-cert", s.path("certs/fleet.pem"), "--tls-key", s.path("certs/fleet.key"), "--state-file", s.path("members"))
	awaitLog(t, broker, "listening")
	address, err := transport.ParseAddress("tls://" + s.variable("REPORTS"))
	testkit.Must(t, err)
	var reporters sync.WaitGroup
	defer reporters.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for _, name := range names[2:] {
		file := func(name string) option.Path { return option.Path(s.path("certs", name)) }
		options := fleet.Options{Address: []transport.Address{address}, TLS: &transport.TLS{CA: file("ca.pem"), Cert: file(name + ".pem"), Key: file(name + ".key")}}
		brokers, err := options.Endpoints()
		testkit.Must(t, err)
		reporter := fleet.Reporter{Brokers: brokers, Name: "another", Instance: "data", Describe: busyCollector, Report: observe.Discard()}
		reporters.Go(func() { reporter.Run(ctx) })
	}
	s.awaitTop("all is well", "1,000 processes", "web-999 ok")

	proc := fmt.Sprint("/proc/", broker.Cmd.Process.Pid)
	cpu := func() time.Duration {
		stat, _ := os.ReadFile(proc + "/stat")
		var user, system time.Duration
		if fields := strings.Fields(string(stat)); len(fields) > 14 {
			_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
		}
		return (user + system) * 10 * time.Millisecond
	}
	began, before := time.Now(), cpu()
	var oldest, slowest time.Duration
	for range *fleetLooks {
		asked := time.Now()
		var shown struct{ Processes []struct{ Age time.Duration } }
		answer := s.operate("top", "--once", "--json").stdout
		slowest = max(slowest, time.Since(asked))
		testkit.Must(t, json.Unmarshal([]byte(answer), &shown))
		for _, p := range shown.Processes {
			oldest = max(oldest, p.Age)
		}
		time.Sleep(time.Second - time.Since(asked))
	}
	status, err := os.ReadFile(proc + "/status")
	if err != nil {
		t.Skip("a process's memory is read from /proc")
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var peak int
	if _, err := fmt.Sscan(line, &peak); err != nil || peak>>10 > 64 {
		t.Errorf("want a broker within 64 MiB (%v)", err)
	}
	t.Logf("peak %d MiB, %.1f%% of a core, oldest report %v, slowest top %v", peak>>10, 100*float64(cpu()-before)/float64(time.Since(began)), oldest, slowest)
}
