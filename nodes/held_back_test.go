package nodes_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// heldBackTopology has a small journal, which the input "fill" is there to fill.
func heldBackTopology(input string) string {
	topology := `drain_timeout = "1ms"
		inputs.fill.type = "feed"
		outputs.out = { type = "capture", format = "message", retry_interval = "10ms", journal.max_size = "4MiB" }
		routes.fill.path = "fill => out"
		`
	if input != "" {
		topology += "inputs.in = { " + input + " }\nroutes.main.path = 'in => out'\n"
	}
	return topology
}

// fillJournal takes the destination down, and writes until the journal is full.
func fillJournal(t *testing.T, n *nodetest.Node) {
	n.Capture("out").SetDown(true)
	for i := 0; !n.Output("out").Journal.Full; i++ {
		testkit.Must(t, n.Intake("fill").Submit(t.Context(), noise(i*100, 100, 1000), nil))
		testkit.Eventually(t, "the write", func() bool {
			j := n.Output("out").Journal
			return j.Full || j.Written == int64(i+1)*100
		})
	}
}

// keptLines returns lines of a kilobyte each, which hardly compress.
func keptLines(count int) (lines []string) {
	random := rand.NewChaCha8([32]byte{})
	for i := range count {
		filling := make([]byte, 750)
		_, _ = random.Read(filling) // it never fails
		lines = append(lines, fmt.Sprintf("kept-%06d-%s", i, base64.RawURLEncoding.EncodeToString(filling)))
	}
	return lines
}

// wantKept brings the destination back, and wants these lines once each, in order.
func wantKept(t *testing.T, n *nodetest.Node, want []string) {
	t.Helper()
	n.Capture("out").SetDown(false)
	kept := func() []string {
		return slices.DeleteFunc(n.Capture("out").Payloads(), func(p string) bool { return !strings.HasPrefix(p, "kept-") })
	}
	testkit.Eventually(t, "the lines", func() bool { return len(kept()) >= len(want) })
	if got := kept(); !slices.Equal(got, want) {
		t.Errorf("got %d lines, which are not the %d that were sent, in order", len(got), len(want))
	}
	testkit.Eventually(t, "no dead letters", func() bool { return n.Output("out").DeadLetters.Events == 0 })
}

// A oneWaySource sends lines to an input that cannot ask for them again.
type oneWaySource struct {
	keys string // with a verb for the address
	send func(t *testing.T, address string, stdin io.Writer, lines []string)
}

func sendOver(network, format string) func(*testing.T, string, io.Writer, []string) {
	return func(t *testing.T, address string, _ io.Writer, lines []string) {
		c, err := net.Dial(network, address)
		testkit.Must(t, err)
		defer c.Close()
		for _, line := range lines {
			_, err := fmt.Fprintf(c, format, line)
			testkit.Must(t, err)
		}
	}
}

var oneWaySources = map[string]oneWaySource{
	"tcp":    {`type = "tcp", address = %q`, sendOver("tcp", "%s\n")},
	"udp":    {`type = "udp", address = %q`, sendOver("udp", "%s\n")},
	"syslog": {`type = "syslog", address = "tcp://%s"`, sendOver("tcp", "<14>1 2026-03-04T09:10:11Z web1 app - - - %s\n")},
	"gelf":   {`type = "gelf", address = "tcp://%s"`, sendOver("tcp", `{"version":"1.1","host":"web1","short_message":"%s"}`+"\x00")},
	"stdin": {`type = "stdin", fields.unused = %q`, func(t *testing.T, _ string, stdin io.Writer, lines []string) {
		_, err := io.WriteString(stdin, strings.Join(lines, "\n")+"\n")
		testkit.Must(t, err)
	}},
	"zeromq": {`type = "zeromq", parser = "text", address = %q`, func(t *testing.T, address string, _ io.Writer, lines []string) {
		push := zmq4.NewPush(t.Context())
		t.Cleanup(func() { push.Close() })
		testkit.Must(t, push.Dial("tcp://"+address))
		for _, line := range lines {
			testkit.Must(t, push.Send(zmq4.NewMsgString(line)))
		}
	}},
}

func TestWhatAHeldBackInputHasReadIsStoredWhenItLeaves(t *testing.T) {
	for kind, source := range oneWaySources {
		for _, how := range []string{"stop", "removal", "change"} {
			t.Run(kind+"/"+how, func(t *testing.T) {
				t.Parallel()
				address, lines := testkit.FreeAddress(t), keptLines(50)
				stdin, writer := io.Pipe()
				defer writer.Close()
				keys := fmt.Sprintf(source.keys, address)
				n := nodetest.Start(t, heldBackTopology(keys), catalog.All, stdin)
				fillJournal(t, n)
				report := n.Plan().Inputs["in"].Report
				source.send(t, address, writer, lines)
				switch how {
				case "stop":
					n.Restart()
				case "removal":
					testkit.Must(t, n.Rewrite(heldBackTopology("")))
				case "change":
					testkit.Must(t, n.Rewrite(heldBackTopology(keys+", fields.changed = true")))
				}
				testkit.Eventually(t, "the lines to be stored", func() bool { return report.Counts()["events"] == int64(len(lines)) })
				if n.Output("out").DeadLetters.Events > 0 {
					t.Error("the lines were not stored in the journal's reserve")
				}
				wantKept(t, n, lines)
			})
		}
	}
}

func TestWhatTheReserveCannotTakeIsSentLater(t *testing.T) {
	for _, how := range []string{"stop", "removal"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			address, lines := testkit.FreeAddress(t), keptLines(6000)
			n := nodetest.Start(t, heldBackTopology(fmt.Sprintf(`type = "tcp", address = %q`, address)), catalog.All)
			fillJournal(t, n)
			output, c := n.Plan().Outputs["out"].Report, dial(t, address)
			fmt.Fprintln(c, lines[0])
			testkit.Eventually(t, "the connection", func() bool { return n.Count("in", "connections") == 1 })
			rest, writing := []byte(strings.Join(lines[1:], "\n")+"\n"), make(chan struct{})
			go func() { // what the kernels do not hold is written while the input stops
				close(writing)
				_, _ = c.Write(rest) // a failure shows as missing lines
				c.Close()
			}()
			<-writing // or the stop may find the connection quiet
			if how == "stop" {
				n.Restart()
			} else {
				testkit.Must(t, n.Rewrite(heldBackTopology("")))
			}
			if output.Counts()["overflowed"] == 0 {
				t.Error("nothing overflowed")
			}
			if j := n.Output("out").Journal; j.Disk > j.MaxSize {
				t.Errorf("the journal takes %d bytes, and may take %d", j.Disk, j.MaxSize)
			}
			wantKept(t, n, lines)
		})
	}
}

func TestAStopOutwaitsAStallRatherThanLoseWhatWasRead(t *testing.T) {
	t.Parallel()
	stalled := make(chan struct{})
	stallOnce := sync.OnceFunc(func() {
		close(stalled)
		time.Sleep(5 * time.Second) // longer than a stop waits for a full disk
	})
	stall := filter.DeclareRule("stall", "", func(*struct{}, filter.RuleEnv) (filter.Rule, error) {
		return filter.Rule{Apply: func(*filter.Run, event.Event) filter.Outcome {
			stallOnce()
			return filter.Changed
		}}, nil
	})
	address, lines := testkit.FreeAddress(t), keptLines(50)
	n := nodetest.Start(t, heldBackTopology("")+fmt.Sprintf(`inputs.in = { type = "tcp", address = %q }
		pipelines.slow.rules = [{ type = "stall" }]
		routes.main.path = "in => slow => out"`, address), catalog.All, stall)
	oneWaySources["tcp"].send(t, address, nil, lines)
	<-stalled
	n.Restart()
	wantKept(t, n, lines)
}

func TestHeldBackInputIsNotMovedToATakenPort(t *testing.T) {
	address, lines := testkit.FreeAddress(t), keptLines(50)
	at := func(address string) string {
		return heldBackTopology(fmt.Sprintf(`type = "tcp", address = %q`, address))
	}
	n := nodetest.Start(t, at(address), catalog.All)
	fillJournal(t, n)
	before := dial(t, address)
	fmt.Fprintln(before, strings.Join(lines[:20], "\n"))
	wantRefused(t, n.Rewrite(at(takenAddress(t))), "address already in use")
	dial(t, address)
	fmt.Fprintln(before, strings.Join(lines[20:], "\n"))
	wantKept(t, n, lines)
}

func TestFiniteRunDeliversTheOverflowOfAnEarlierStop(t *testing.T) {
	t.Parallel()
	stdin, writer := io.Pipe()
	defer writer.Close()
	n := nodetest.Start(t, heldBackTopology(""), catalog.All, stdin)
	fillJournal(t, n)
	output := n.Plan().Outputs["out"].Report
	for i := range 2 { // each is more than the reserve
		testkit.Must(t, n.Intake("fill").Submit(t.Context(), noise(1_000_000+i*2000, 2000, 1000), nil))
	}
	n.Stop()
	if output.Counts()["overflowed"] == 0 {
		t.Fatal("nothing overflowed")
	}
	stored := n.Count("fill", "events")
	testkit.WriteFile(t, n.Path, strings.Replace(heldBackTopology(""), `"feed"`, `"stdin"`, 1))
	writer.Close()
	n.Capture("out").SetDown(false)
	testkit.Must(t, n.Start())
	testkit.Must(t, n.Wait())
	// A batch that takes several writes repeats its first part, under the same ids.
	distinct := map[event.ID]bool{}
	for _, id := range n.Capture("out").IDs() {
		distinct[id] = true
	}
	if got := len(distinct); int64(got) != stored {
		t.Errorf("%d events of %d were delivered", got, stored)
	}
}
