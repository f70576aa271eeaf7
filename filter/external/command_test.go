package external_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter/external"
)

// hostVariable holds the settings of a filter that the test binary is to run
// in place of the tests, until it is killed.
const hostVariable = "EXTERNAL_TEST_HOST"

func TestCommandNeitherWritesToStdoutNorOutlivesSkidway(t *testing.T) {
	if settings := os.Getenv(hostVariable); settings != "" {
		open(t, "%s", settings).passes(1)
		time.Sleep(testkit.Patience)
		return
	}
	t.Parallel()
	needPython(t)
	address := testkit.FreeAddress(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	// Behind a wrapper, so that the worker is a grandchild.
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), fmt.Sprintf("%s=address = %q\ncommand = ['/bin/sh', '-c', '\"$@\"; exit', 'sh', %q, %q]",
		hostVariable, address, python, workerScript))
	host := testkit.StartCmd(t, cmd)
	testkit.Eventually(t, "the worker's output on stderr", func() bool { return strings.Contains(host.Stderr.String(), `{"n":0}`) })
	host.Kill()
	awaitUnbound(t, address)
	if text := host.Stdout.String(); text != "" {
		t.Errorf("stdout has %q", text)
	}
}

func awaitUnbound(t *testing.T, address string) {
	t.Helper()
	testkit.Eventually(t, "the worker to go", func() bool {
		c, err := net.Dial("tcp", address)
		if err == nil {
			c.Close()
		}
		return err != nil
	})
}

func TestCommandRunsInTheDirectoryOnceForEachAddress(t *testing.T) {
	t.Parallel()
	needPython(t)
	dir, one, two := t.TempDir(), testkit.FreeAddress(t), testkit.FreeAddress(t)
	script := fmt.Sprintf("#!/bin/sh\ntrap '' TERM\necho $SKIDWAY_FILTER_ADDRESS >>started\n%s %s >/dev/null\n", python, workerScript)
	testkit.WriteFile(t, filepath.Join(dir, "run"), script)
	toml := fmt.Sprintf("command = ['/bin/sh', 'run']\naddress = [%q, %q]", strings.Replace(one, "127.0.0.1", "localhost", 1), two)
	report, _ := testkit.Reporter(t)
	f, err := external.New(decode[external.Options](t, toml), dir, report)
	testkit.Must(t, err)
	testkit.Must(t, f.Open())
	defer f.Close()
	awaitCount(t, report, "peers", 2)
	started, err := os.ReadFile(filepath.Join(dir, "started"))
	testkit.Must(t, err)
	if text := string(started); !strings.Contains(text, "tcp://"+one) || !strings.Contains(text, "tcp://"+two) {
		t.Errorf("the commands were given %q", text)
	}
	testkit.Must(t, f.Close()) // though they ignore SIGTERM
	awaitUnbound(t, one)
	awaitUnbound(t, two)
}

func TestACommandThatCannotBeFoundIsAnError(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"no-such-program", "./no-such-program"} {
		toml := fmt.Sprintf("address = %q\ncommand = %q", freeAddress(t), program)
		f, err := external.New(decode[external.Options](t, toml), t.TempDir(), observe.Discard())
		testkit.Must(t, err)
		if err := f.Open(); !strings.Contains(fmt.Sprint(err), program) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEventsWaitForACommandThatKeepsExiting(t *testing.T) {
	t.Parallel()
	r := open(t, "address = %q\ncommand = 'false'\non_failure = 'pass'", freeAddress(t))
	p := r.send(`{"n":1}`)
	awaitCount(t, r.report, "restarts", 5)
	p.stillWaits()
	if n := strings.Count(r.log.String(), "exit status 1"); n != 1 {
		t.Errorf("the log tells of it %d times", n)
	}
}

// A reload opens the new filter while the old one still runs.
func TestAChangedCommandWaitsForTheOldOnesAddress(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	old := open(t, "address = %q\n%s", address, command(t))
	old.passes(1)

	missing, err := external.New(decode[external.Options](t, fmt.Sprintf("address = %q\ncommand = './missing'", address)), t.TempDir(), observe.Discard())
	testkit.Must(t, err)
	if err := missing.Open(); !strings.Contains(fmt.Sprint(err), "missing") {
		t.Errorf("got %v", err)
	}

	changed := open(t, "address = %q\n%s", address, command(t))
	in, out := numbered(1)
	p := changed.send(in...)
	changed.awaitTrouble("another filter's command has this address")
	p.stillWaits()
	testkit.Must(t, old.Close())
	p.expect(out)
	changed.expectCounts(map[string]int64{"restarts": 0, "retries": 0})
}
