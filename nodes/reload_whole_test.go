package nodes_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// listening returns a topology whose one input has these keys.
func listening(keys string, args ...any) string {
	return "inputs.in = { " + fmt.Sprintf(keys, args...) + ` }
		outputs.out.type = "capture"
		routes.main.path = "in => out"
		`
}

func takenAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l.Addr().String()
}

func isFree(address string) bool {
	l, err := net.Listen("tcp", address)
	if err == nil {
		l.Close()
	}
	return err == nil
}

func wantRefused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("the reload gave %v, want an error with %q", err, cause)
	}
}

// awaitMessages waits for the capture to have these messages, in this order.
func awaitMessages(t *testing.T, n *nodetest.Node, want ...string) {
	t.Helper()
	for i, got := range n.Await("out", len(want)) {
		if !strings.Contains(got, fmt.Sprintf(`"message":%q`, want[i])) {
			t.Errorf("event %d is %s, want the message %s", i, got, want[i])
		}
	}
}

// metricsListeners stands in for the metrics server.
func metricsListeners(t *testing.T) func(*nodes.Config) {
	var serving net.Listener
	serve := func(l net.Listener) {
		if serving != nil {
			serving.Close()
		}
		serving = l
	}
	t.Cleanup(func() { serve(nil) })
	return func(c *nodes.Config) { c.ServeMetrics = serve }
}

func TestRefusedReloadDisturbsNothing(t *testing.T) {
	taken := takenAddress(t)
	const inUse, otherRoute = "address already in use", "\nroutes.other.path = "
	for name, fault := range map[string]struct{ addition, cause string }{
		"input":               {fmt.Sprintf(`inputs.b = { type = "http", address = %q }`, taken) + otherRoute + `"b => out"`, inUse},
		"broker":              {fmt.Sprintf(`brokers.b = { frontend = %q, backend = %q }`, testkit.FreeAddress(t), taken), inUse},
		"listening output":    {fmt.Sprintf(`outputs.b = { type = "zeromq", mode = "server", address = %q }`, taken) + otherRoute + `"in => b"`, inUse},
		"metrics":             {fmt.Sprintf(`metrics = %q`, taken), inUse},
		"filter":              {`filters.b.command = ["./absent"]` + otherRoute + `"in => b => out"`, "cannot be started"},
		"finite input's file": {`inputs.b = { type = "file", paths = "absent.log", follow = false }` + otherRoute + `"b => out"`, "absent.log"},
		"output's certificate": {fmt.Sprintf(`outputs.b = { type = "zeromq", mode = "server", address = "tls://%s", tls = { cert = "absent.pem", key = "absent.pem" } }`,
			testkit.FreeAddress(t)) + otherRoute + `"in => b"`, "absent.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, added := testkit.FreeAddress(t), testkit.FreeAddress(t)
			n := nodetest.Start(t, listening(`type = "tcp", address = %q`, address), catalog.All, metricsListeners(t))
			c := dial(t, address)
			fmt.Fprint(c, "first\nhalf a ")
			n.Await("out", 1)

			wantRefused(t, n.Rewrite(listening(`type = "tcp", address = [%q, %q]`, address, added)+fault.addition), fault.cause)
			fmt.Fprintln(c, "line")
			awaitMessages(t, n, "first", "half a line")
			testkit.Eventually(t, "the refused address to be free", func() bool { return isFree(added) })
		})
	}
}

func TestTwoComponentsCannotShareAnAddress(t *testing.T) {
	address := testkit.FreeAddress(t)
	first := listening(`type = "tcp", address = %q`, address)
	n := nodetest.Start(t, first, catalog.All)
	_, port, _ := net.SplitHostPort(address)
	for _, same := range []string{address, "localhost:" + port} {
		second := fmt.Sprintf("inputs.b = { type = 'tcp', address = %q }\nroutes.b.path = 'b => out'", same)
		wantRefused(t, n.Rewrite(first+second), "address already in use")
	}
}

func TestEveryListenerKeepsItsSocketThroughAChange(t *testing.T) {
	for _, kind := range catalog.All.Inputs {
		if kind.Name == "file" || kind.Name == "stdin" || kind.Name == "kafka" || kind.Name == "journald" {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			address := testkit.FreeAddress(t)
			n := nodetest.Start(t, listening(`type = %q, address = %q`, kind.Name, address), kind)
			testkit.Must(t, n.Rewrite(listening(`type = %q, address = %q, fields.changed = true`, kind.Name, address)))
		})
	}
}

func TestNoPeerIsTurnedAwayWhileAnInputChanges(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		t.Run(network, func(t *testing.T) {
			address := testkit.FreeAddress(t)
			topology := func(version int) string {
				return listening(`type = %q, address = %q, fields.version = %d`, network, address, version)
			}
			n := nodetest.Start(t, topology(0), catalog.All)
			reloaded := make(chan error, 1)
			go func() {
				var err error
				for version := 1; version <= 10 && err == nil; version++ {
					err = n.Rewrite(topology(version))
				}
				reloaded <- err
			}()
			sent := 0
			for ; len(reloaded) == 0; sent++ {
				c, err := net.Dial(network, address)
				testkit.Must(t, err)
				fmt.Fprintln(c, sent)
				c.Close()
				n.Await("out", sent+1)
			}
			testkit.Must(t, <-reloaded)
		})
	}
}

func TestInputsSwapTheirAddresses(t *testing.T) {
	topology := func(a, b string) string {
		return listening(`type = "tcp", address = %q`, a) +
			fmt.Sprintf("inputs.b = { type = 'tcp', address = %q }\noutputs.b_out.type = 'capture'\nroutes.b.path = 'b => b_out'", b)
	}
	one, other := testkit.FreeAddress(t), testkit.FreeAddress(t)
	n := nodetest.Start(t, topology(one, other), catalog.All)
	testkit.Must(t, n.Rewrite(topology(other, one)))
	fmt.Fprintln(dial(t, other), "swapped")
	awaitMessages(t, n, "swapped")
}

func TestInputMovesToAnAddressThatOverlapsItsOwn(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			address := testkit.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			n := nodetest.Start(t, listening(`type = %q, address = %q`, network, address), catalog.All)
			var want []string
			send := func(message string) {
				c, err := net.Dial(network, address)
				testkit.Must(t, err)
				defer c.Close()
				fmt.Fprintln(c, message)
				want = append(want, message)
				awaitMessages(t, n, want...)
			}
			wide := listening(`type = %q, address = "*:%s"`, network, port)
			wantRefused(t, n.Rewrite(wide+"filters.b.command = ['./absent']\nroutes.b.path = 'in => b => out'"), "cannot be started")
			send("refused")
			testkit.Must(t, n.Rewrite(wide))
			send("widened")
			testkit.Must(t, n.Rewrite(listening(`type = %q, address = %q`, network, address)))
			send("narrowed")
		})
	}
}

func TestUnixSocketFollowsReloads(t *testing.T) {
	dir, err := os.MkdirTemp("", "skidway") // short enough for a socket's path
	testkit.Must(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "in.sock")
	const refusal = "filters.b.command = ['./absent']\nroutes.b.path = 'in => b => out'"
	stream := func(mode string) string {
		return listening(`type = "tcp", address = "unix://%s", socket_mode = %q`, path, mode)
	}
	datagrams := listening(`type = "syslog", address = "unix://%s"`, path)
	n := nodetest.Start(t, stream("0600"), catalog.All)
	var sent []string
	want := func(network string, mode os.FileMode) {
		t.Helper()
		files, err := os.ReadDir(dir)
		testkit.Must(t, err)
		info, err := os.Stat(path)
		testkit.Must(t, err)
		if len(files) != 1 || mode != 0 && info.Mode().Perm() != mode {
			t.Errorf("got %v with mode %v, want one file with %v", files, info.Mode(), mode)
		}
		c, err := net.Dial(network, path)
		testkit.Must(t, err)
		defer c.Close()
		sent = append(sent, fmt.Sprint(network, len(sent)))
		fmt.Fprintln(c, sent[len(sent)-1])
		awaitMessages(t, n, sent...)
	}
	wantRefused(t, n.Rewrite(stream("0666")+refusal), "cannot be started")
	wantRefused(t, n.Rewrite(datagrams+refusal), "cannot be started")
	want("unix", 0o600)
	testkit.Must(t, n.Rewrite(stream("0660")))
	want("unix", 0o660)
	testkit.Must(t, n.Rewrite(datagrams))
	want("unixgram", 0)
	n.Stop()
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("the stop left %v", files)
	}
}

func TestMetricsAndAnInputSwapTheirAddresses(t *testing.T) {
	topology := func(input, metrics string) string {
		return listening(`type = "tcp", address = %q`, input) + fmt.Sprintf("metrics = %q", metrics)
	}
	one, other := testkit.FreeAddress(t), testkit.FreeAddress(t)
	n := nodetest.Start(t, topology(one, other), catalog.All, metricsListeners(t))
	testkit.Must(t, n.Rewrite(topology(other, one)))
	fmt.Fprintln(dial(t, other), "swapped")
	awaitMessages(t, n, "swapped")
	testkit.Must(t, n.Rewrite(listening(`type = "tcp", address = %q`, other)))
	testkit.Eventually(t, "the metrics' address to be free", func() bool { return isFree(one) })
}

// A slowInput's Open waits until the test lets it go on.
type slowInput struct {
	component.Input
	opening, proceed chan struct{}
}

func (in slowInput) Open() error {
	close(in.opening)
	<-in.proceed
	return os.ErrPermission
}

func TestStatusAnswersDuringAReload(t *testing.T) {
	slow := slowInput{opening: make(chan struct{}), proceed: make(chan struct{})}
	kind := component.DeclareInput(component.InputType{Name: "slow"}, func(*struct{}, component.InputEnv) (component.Input, error) { return slow, nil })
	n := nodetest.Start(t, oneRoute, kind)
	reloaded := make(chan error, 1)
	go func() { reloaded <- n.Rewrite(listening(`type = "slow"`)) }()
	<-slow.opening
	answered := make(chan bool, 1)
	go func() { answered <- n.Status().Running && !n.Stopping() }()
	select {
	case running := <-answered:
		if !running {
			t.Error("a node that is reloading does not count as running")
		}
	case <-time.After(30 * time.Second):
		t.Error("Status waits for the reload")
	}
	close(slow.proceed)
	wantRefused(t, <-reloaded, os.ErrPermission.Error())
}
