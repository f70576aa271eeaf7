package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
)

// A command is a command line that runs in this process. It has the process's standard
// streams until it ends, so only one runs at a time, and no test here is parallel.
type command struct {
	t         *testing.T
	line, dir string
	interrupt func()
	wait      func() (code int)
}

// begin splits the line at spaces. An argument of two single quotes is empty.
func begin(t *testing.T, stdin, line string) *command {
	ctx, interrupt := context.WithTimeout(t.Context(), testkit.Patience)
	c := &command{t: t, line: line, dir: t.TempDir(), interrupt: interrupt}
	testkit.WriteFile(t, filepath.Join(c.dir, "stdin"), stdin)
	var restores []func()
	for name, stream := range map[string]**os.File{"stdin": &os.Stdin, "stdout": &os.Stdout, "stderr": &os.Stderr} {
		file, err := os.OpenFile(filepath.Join(c.dir, name), os.O_RDWR|os.O_CREATE, 0o600)
		testkit.Must(t, err)
		before := *stream
		*stream, restores = file, append(restores, func() { *stream = before; file.Close() })
	}
	args := append([]string{}, strings.Fields(line)...)
	for i := range args {
		args[i] = strings.TrimSuffix(args[i], "''")
	}
	ended := make(chan int, 1)
	go func() { ended <- execute(ctx, catalog.All, args) }()
	c.wait = sync.OnceValue(func() int {
		code := <-ended
		for _, restore := range restores {
			restore()
		}
		return code
	})
	t.Cleanup(func() { interrupt(); c.wait() })
	return c
}

// feed runs a command line to its end.
func feed(t *testing.T, stdin, line string) *command {
	c := begin(t, stdin, line)
	c.wait()
	return c
}

func call(t *testing.T, line string) *command { return feed(t, "", line) }

func (c *command) stdout() string { return textOf(c.t, filepath.Join(c.dir, "stdout")) }
func (c *command) stderr() string { return textOf(c.t, filepath.Join(c.dir, "stderr")) }

// want checks the exit code, and what stderr has.
func (c *command) want(code int, parts ...string) *command {
	c.t.Helper()
	if got := c.wait(); got != code {
		c.t.Errorf("%s: exit %d, want %d, with:\n%s%s", c.line, got, code, c.stdout(), c.stderr())
	}
	wantParts(c.t, c.line, c.stderr(), parts...)
	return c
}

// prints checks what stdout has. The padding of a table counts as one space.
func (c *command) prints(parts ...string) *command {
	c.t.Helper()
	var text strings.Builder
	for line := range strings.Lines(c.stdout()) {
		text.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	wantParts(c.t, c.line, text.String(), parts...)
	return c
}

// omits checks that neither stream has any of the parts.
func (c *command) omits(parts ...string) *command {
	c.t.Helper()
	all := c.stdout() + c.stderr()
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(all, part) }); i >= 0 {
		c.t.Errorf("%s: %q is in:\n%s", c.line, parts[i], all)
	}
	return c
}

func (c *command) awaitStderr(part string) {
	c.t.Helper()
	testkit.Eventually(c.t, part, func() bool { return strings.Contains(c.stderr(), part) })
}

func wantParts(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s: %q is not in:\n%s", what, part, text)
		}
	}
}

// wantRefusals takes command lines, each with what it must say on stderr.
func wantRefusals(t *testing.T, code int, refusals map[string]string) {
	t.Helper()
	for line, says := range refusals {
		if out := call(t, line).want(code, says).stdout(); out != "" {
			t.Errorf("%s: stdout has %s", line, out)
		}
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	return string(content)
}

// inNewDir makes an empty directory the current one, and writes pairs of a name and a content.
func inNewDir(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(files, 2) {
		testkit.WriteFile(t, pair[0], pair[1])
	}
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(dir) // one that is absent has none
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

const plainTopology = `
inputs.in.type = "stdin"
outputs.out.type = "stdout"
outputs.archive = { type = "file", path = "archive.jsonl" }
pipelines.quiet.rules = [{ type = "filter", condition = "message:debug" }]
routes.main.path = "in => quiet => out"
nodes.one.routes = ["main"]
`

func TestMistakesInACallExitWith2AndChangeNothing(t *testing.T) {
	inNewDir(t, "site.toml", plainTopology, "broken.toml", "[inputs", "other.json", `{"clean":true}`)
	mistakes := map[string]string{
		"chekc site.toml":          `unknown command "chekc"`,
		"check":                    "FILE is missing\nUsage: skidway check FILE",
		"check site.toml --colour": "unknown flag: --colour",
		"check site.toml more":     "`more` is one argument too many",
		"journal":                  "needs one of these after it: status, search, replay, purge",
		"journal serach":           "did you mean `search`",

		"journal purge site.toml ''":                         "OUTPUT is empty",
		"journal purge site.toml out ''":                     "QUERY is empty",
		"journal purge site.toml --state=":                   "--state must be waiting, retained or dead",
		"journal purge site.toml --reason=":                  "--reason is empty",
		"journal purge site.toml --limit 0":                  "--limit must be 1 or more",
		"journal purge site.toml --since=":                   "give an age such as 2h",
		"journal purge site.toml --since 1h --until 2h":      "--since is later than --until",
		"journal purge site.toml --reason x --state waiting": "nothing can match --state waiting",

		"top site.toml --interval 1ms":          "--interval must be 100ms or more",
		"audit site.toml --baseline none.json":  "none.json",
		"audit site.toml --baseline other.json": "other.json is not what `skidway audit --json` writes",
		"graph site.toml --format mermiad":      "did you mean `mermaid`",
		"try site.toml quite":                   "did you mean `quiet`",
		"try site.toml quiet --parser jsno":     "did you mean `json`",
		"test site.toml":                        "site.toml has no [[tests]]",
		"demo --watch some.log":                 "takes no LOGFILE",
		"demo some.log":                         "some.log",

		"drain":                                "name the node with FILE, or with --fleet and --node",
		"drain --fleet unix://fleet.sock":      "name the node with FILE, or with --fleet and --node",
		"drain site.toml --to=":                "--to needs a node",
		"drain site.toml --to one --cancel":    "does not go with --cancel",
		"drain site.toml --to two":             "--to two: it is neither a node of the file nor a data directory",
		"restore site.toml archive":            "--to is missing",
		"restore site.toml archive --to otu":   "site.toml has no output `otu`",
		"restore site.toml out --to out":       "--to names the archive itself",
		"restore site.toml archive ( --to out": "query: ",
		"restore site.toml archive --to out --since 2026-03-04 --until 2026-03-04": "--since is not before --until",

		"dismiss one": `"fleet" not set`,
		"top site.toml --fleet unix://fleet.sock":       "--fleet takes the place of FILE and --data-dir",
		"top --data-dir d --fleet unix://fleet.sock":    "--fleet takes the place of FILE and --data-dir",
		"tap --fleet unix://fleet.sock":                 "NAME is missing",
		"top --fleet=":                                  "--fleet is empty",
		"console --fleet=":                              "--fleet is empty",
		"journal status --fleet=":                       "--fleet is empty",
		"tap out --fleet=":                              "--fleet is empty",
		"dismiss one --fleet=":                          "--fleet is empty",
		"audit --fleet tcp://" + testkit.FreeAddress(t): "--fleet: ",
		"audit --fleet tls://" + testkit.FreeAddress(t): "needs --tls-cert and --tls-key",
	}
	for _, line := range []string{
		"check FILE", "run FILE", "graph FILE", "test FILE", "try FILE quiet", "top FILE", "tap FILE in", "console FILE", "audit FILE",
		"journal status FILE", "drain FILE", "drain FILE --to one", "restore FILE archive --to out",
	} {
		mistakes[strings.Replace(line, "FILE", "broken.toml", 1)] = "broken.toml:1"
		mistakes[strings.Replace(line, "FILE", "site.toml --node onee", 1)] = "did you mean `one`"
	}
	wantRefusals(t, exitBadCall, mistakes)
	wantFiles(t, ".", "broken.toml", "other.json", "site.toml")
}

func TestMainReturnsTheExitCode(t *testing.T) {
	inNewDir(t)
	stderr, err := os.Create("stderr")
	testkit.Must(t, err)
	defer stderr.Close()
	defer func(before *os.File) { os.Stderr = before }(os.Stderr)
	os.Stderr = stderr
	for _, want := range []int{0, exitFailure} { // the file is not overwritten
		if code := Main(catalog.All, []string{"init", "two-brokers"}); code != want {
			t.Errorf("exit %d, want %d, with %s", code, want, textOf(t, "stderr"))
		}
	}
}

func TestCompletionOffersTheNamesInTheFile(t *testing.T) {
	inNewDir(t, "site.toml", plainTopology)
	for line, want := range map[string][]string{
		"check":                        {"toml"},
		"check site.toml":              nil,
		"check site.toml --node":       {"one"},
		"check --node":                 nil,
		"check absent.toml --node":     nil,
		"try site.toml":                {"quiet"},
		"tap site.toml":                {"in", "quiet", "main", "out", "archive"},
		"journal search site.toml":     {"out", "archive"},
		"journal search site.toml out": nil,
		"graph site.toml --format":     {"dot", "mermaid", "text"},
		"init two-brokers":             nil,
	} {
		// The last line is a directive for the shell.
		if got := strings.Fields(call(t, "__completeNoDesc "+line+" ''").want(0).stdout()); !slices.Equal(got[:len(got)-1], want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	call(t, "__completeNoDesc init ''").want(0).prints("two-brokers\n")
}

func TestATimeIsLocalUnlessItHasAZone(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2026-03-04":                time.Date(2026, 3, 4, 0, 0, 0, 0, time.Local),
		"2026-03-04 09:10":          time.Date(2026, 3, 4, 9, 10, 0, 0, time.Local),
		"2026-03-04 09:10:11":       time.Date(2026, 3, 4, 9, 10, 11, 0, time.Local),
		"2026-03-04T09:10:11":       time.Date(2026, 3, 4, 9, 10, 11, 0, time.Local),
		"2026-03-04T09:10:11+05:30": time.Date(2026, 3, 4, 3, 40, 11, 0, time.UTC),
	} {
		var got time.Time
		if err := timeInto(&got)(text); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v and %v", text, got, err)
		}
	}
}
