// Package e2e tests the built programs as users run them.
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

var skidway, skidwayBroker string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "skidway-e2e")
	if err == nil {
		build := exec.Command("go", "build", "-o", dir, "./cmd/...")
		build.Dir, build.Stderr = testkit.Root(), os.Stderr
		err = build.Run()
	}
	code := 1
	if err == nil {
		skidway, skidwayBroker = filepath.Join(dir, "skidway"), filepath.Join(dir, "skidway-broker")
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "cannot build the programs:", err)
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// A site is a directory with a topology file, and the variables for it.
type site struct {
	t         *testing.T
	dir, file string
	env       []string
}

func newSite(t *testing.T, topology string) *site {
	dir := t.TempDir()
	return &site{t: t, dir: dir, file: testkit.WriteFile(t, filepath.Join(dir, "site.toml"), topology)}
}

// readySite uses one of the ready topologies, with a free port in each variable.
func readySite(t *testing.T, name string, addresses ...string) *site {
	topology, err := os.ReadFile(testkit.Root("topologies", name+".toml"))
	testkit.Must(t, err)
	s := newSite(t, string(topology))
	for _, variable := range addresses {
		s.env = append(s.env, variable+"=tcp://"+testkit.FreeAddress(t))
	}
	return s
}

func (s *site) variable(name string) string {
	for _, pair := range s.env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (s *site) path(parts ...string) string {
	return filepath.Join(append([]string{s.dir}, parts...)...)
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(skidway, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// start runs the topology in the background.
func (s *site) start(flags ...string) *testkit.Process {
	return testkit.StartCmd(s.t, s.command(append([]string{"run", "site.toml"}, flags...)...))
}

// An outcome is what a command left when it ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// call runs a command to its end.
func (s *site) call(stdin string, args ...string) outcome {
	s.t.Helper()
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	p := testkit.StartCmd(s.t, cmd)
	code := p.Wait(s.t)
	return outcome{code, p.Stdout.String(), p.Stderr.String()}
}

// want checks the exit code, and that stdout or stderr holds each text.
func (o outcome) want(t *testing.T, code int, texts ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Errorf("exit code %d, want %d:\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			t.Errorf("no %q in:\n%.3000s%.3000s", text, o.stdout, o.stderr)
		}
	}
	return o
}

func awaitLog(t *testing.T, p *testkit.Process, text string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(p.Stderr.String(), text) })
}

// started is the log's line, and not a remedy that has the same word.
var started = regexp.MustCompile(`INFO  running|"msg":"running"`)

func awaitRunning(t *testing.T, p *testkit.Process) {
	t.Helper()
	testkit.Eventually(t, "the node to run", func() bool { return started.MatchString(p.Stderr.String()) })
}

func needPython(t *testing.T) string {
	testkit.Need(t, "apt-get install python3-zmq", "/usr/bin/python3", "-c", "import zmq")
	return "/usr/bin/python3"
}
