package zeromq_test

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/zeromq"
)

func address(t *testing.T) string { return "tcp://" + testkit.FreeAddress(t) }

func keys(topology, mode string, addresses ...string) string {
	return fmt.Sprintf("type = 'zeromq'\ntopology = %q\nmode = %q\naddress = ['%s']\n", topology, mode, strings.Join(addresses, "', '"))
}

// collector runs a node from the feed "in" to a zeromq output "out".
func collector(t *testing.T, output string) *nodetest.Node {
	return nodetest.Start(t, "drain_timeout = '1s'\ninputs.in.type = 'feed'\nroutes.main.path = 'in => out'\n[outputs.out]\nretry_interval = '50ms'\n"+output, zeromq.Output)
}

// indexer runs a node from a zeromq input "in" to the capture "out".
func indexer(t *testing.T, input string) *nodetest.Node {
	return nodetest.Start(t, "outputs.out.type = 'capture'\nroutes.main.path = 'in => out'\n[inputs.in]\nretry_interval = '50ms'\n"+input, zeromq.Input)
}

func hub(t *testing.T, topology, extra string) (node *nodetest.Node, frontend, backend string) {
	frontend, backend = address(t), address(t)
	node = nodetest.Start(t, fmt.Sprintf("[brokers.b]\ntopology = %q\nfrontend = %q\nbackend = %q\n%s", topology, frontend, backend, extra))
	return node, frontend, backend
}

func awaitPeers(t *testing.T, hub *nodetest.Node, count int64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " peers"), func() bool { return hub.Plan().Brokers["b"].Report.Counts()["peers"] == count })
}

// feed gives a collector numbered events, so many to a batch.
func feed(n *nodetest.Node, from, to, batch int) {
	for ; from < to; from += batch {
		n.Feed("in", nodetest.Numbered(from, min(from+batch, to))...)
	}
}

// awaitAll waits until the indexers together have count different events.
func awaitAll(t *testing.T, count int, indexers ...*nodetest.Node) *nodetest.Tally {
	t.Helper()
	tally, read := new(nodetest.Tally), make([]int, len(indexers))
	testkit.Eventually(t, fmt.Sprint(count, " different events"), func() bool {
		for i, n := range indexers {
			for _, payload := range n.Capture("out").Payloads()[read[i]:] {
				tally.Add(payload)
				read[i]++
			}
		}
		return tally.Distinct() >= count
	})
	return tally
}

// A language runs its script in testdata on the real libzmq.
type language struct {
	install       string
	probe, script []string
}

var (
	python = language{"apt-get install python3-zmq", []string{"/usr/bin/python3", "-c", "import zmq"}, []string{"/usr/bin/python3", "testdata/peer.py"}}
	ruby   = language{"apt-get install ruby-ffi-rzmq", []string{"ruby", "-e", "require 'ffi-rzmq'"}, []string{"ruby", "testdata/peer.rb"}}
)

func (l language) need(t *testing.T) { testkit.Need(t, l.install, l.probe...) }

func (l language) command(direction string, args []string) *exec.Cmd {
	return exec.Command(l.script[0], append([]string{l.script[1], direction}, args...)...)
}

func (l language) receive(t *testing.T, args ...string) *testkit.Process {
	return testkit.StartCmd(t, l.command("receive", args))
}

// send starts a peer, and returns what has it send messages.
func (l language) send(t *testing.T, args ...string) func(messages ...string) error {
	cmd := l.command("send", args)
	stdin, err := cmd.StdinPipe()
	testkit.Must(t, err)
	testkit.StartCmd(t, cmd)
	return func(messages ...string) error {
		_, err := io.WriteString(stdin, strings.Join(messages, "\n")+"\n")
		return err
	}
}

func awaitLines(t *testing.T, p *testkit.Process, count int) []string {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " messages"), func() bool { return len(p.Stdout.Lines()) >= count })
	return p.Stdout.Lines()
}

func wantEqual[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d, want %d: %.300v", len(got), len(want), fmt.Sprint(got))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("number %d is %.300v, want %.300v", i, fmt.Sprint(got[i]), fmt.Sprint(want[i]))
		}
	}
}

func prefixed(prefix string, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, prefix+line)
	}
	return all
}
