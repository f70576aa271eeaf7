package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// A terminal is a shell command in a tmux server of its own.
type terminal struct {
	*site
	socket string
}

func (s *site) inTerminal(width int, command string) *terminal {
	testkit.Need(s.t, "apt-get install tmux", "tmux", "-V")
	term := &terminal{s, "skidway-" + strings.ReplaceAll(testkit.FreeAddress(s.t), ":", "-")}
	term.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", "24", "-c", s.dir,
		"sh", "-c", `skidway() { "$0" "$@"; }; `+command+`; echo "exit $?"; read line`, skidway)
	s.t.Cleanup(func() { term.tmux("kill-session") })
	return term
}

func (term *terminal) tmux(args ...string) string {
	cmd := exec.Command("tmux", append([]string{"-f", "/dev/null", "-L", term.socket}, args...)...)
	cmd.Env = term.command().Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}

// await returns the screen once it matches.
func (term *terminal) await(pattern string) (screen string) {
	term.t.Helper()
	defer func() {
		if term.t.Failed() {
			term.t.Log(screen)
		}
	}()
	testkit.Eventually(term.t, pattern+" on the screen", func() bool {
		time.Sleep(50 * time.Millisecond)
		screen = term.tmux("capture-pane", "-p")
		return regexp.MustCompile(pattern).MatchString(screen)
	})
	return screen
}

func TestTopShowsWhatIsStuckAndWhy(t *testing.T) {
	t.Parallel()
	s, node := busySite(t)
	awaitLog(t, node, "output siem: ")
	printed := s.call("", "top", "site.toml", "--interval", "100ms").want(t, 0,
		"STUCK  output siem: 500 waiting", "connection refused", "BROKER", `scrub/no "debug"`, "in => scrub => to_broker")
	wantNone(t, printed.stdout, "\x1b", "STUCK  output archive")

	term := s.inTerminal(80, "skidway top site.toml --interval 200ms")
	term.await(`(?s)^\d problems.*STUCK  output siem.*refused.*\(\d+ more;`)
	term.tmux("send-keys", "Space", "Space", "Space", "Space")
	term.await(`scrub/redact`)
	term.tmux("send-keys", "b", "b", "b", "b")
	node.Stop(t)
	term.await(`GONE`)
	s.call("", "top", "site.toml").want(t, 1, "no node is running")
	s.start()
	term.await(`STUCK  output siem: 500 waiting`)
	term.tmux("send-keys", "q")
	term.await(`^exit 0\n`)
}

func TestProgressIsShownOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	s := listeningSite(t, `routes.main.path = "in => out"
inputs.in = { type = "file", paths = "in.log", follow = false }
outputs.out = { type = "tcp", address = "${IN}" }
`)
	testkit.WriteFile(t, s.path("in.log"), strings.Repeat("line\n", 1500))
	term := s.inTerminal(200, "skidway run site.toml")
	screen := term.await(`(?s)is failing.*\nread 1,500 events, delivered 0, 1,500 waiting in [\d.]+s\n`)
	if strings.Count(screen, "read 1,500") != 1 {
		t.Errorf("the line is not redrawn in place:\n%s", screen)
	}
	purge := s.inTerminal(80, "until [ -e go ]; do sleep 0.1; done; skidway journal purge site.toml out --yes --limit 500")
	purge.tmux("pipe-pane", fmt.Sprintf("cat > '%s'", s.path("raw")))
	testkit.WriteFile(t, s.path("go"), "")
	purge.await(`^purged 500 events\nexit 0`)
	testkit.Eventually(t, "the purge's progress", func() bool { return strings.Contains(s.textOf("raw"), "purging: ") })
	wantNone(t, s.call("", "journal", "purge", "site.toml", "out", "--yes", "--limit", "400").want(t, 0, "purged 400").stderr, "purging", "\x1b")
	discardAt(t, s.variable("IN"))
	term.await(`read 1,500 events, delivered 600 in [\d.]+s\nexit 0`)
}

func TestTapShowsMatchingEventsRedacted(t *testing.T) {
	t.Parallel()
	s, node := busySite(t)
	limited := testkit.StartCmd(t, s.command("tap", "site.toml", "in", "level:error", "--limit", "3"))
	endless := testkit.StartCmd(t, s.command("tap", "site.toml", "archive"))
	in := s.dialInput()
	testkit.Eventually(t, "both taps to see events", func() bool {
		fmt.Fprint(in, `{"level":"warn"}`+"\n"+strings.Repeat(`{"level":"error","password":"hunter22"}`+"\n", 2))
		return limited.HasExited() && len(endless.Stdout.Lines()) > 0
	})
	want := regexp.MustCompile(`^(\{"level":"error","password":"\[REDACTED\]".*\}\n){3}$`)
	if got := limited.Stdout.String(); limited.Wait(t) != 0 || !want.MatchString(got) {
		t.Errorf("the tap showed:\n%s", got)
	}
	if code := endless.Stop(t); code != 0 {
		t.Errorf("an interrupted tap exits with %d", code)
	}
	s.call("", "tap", "site.toml", "archiv").want(t, 2, "did you mean `archive`")
	s.call("", "tap", "site.toml", "archive", "(").want(t, 2)
	node.Stop(t)
	s.call("", "tap", "site.toml", "archive").want(t, 1, "no node is running")
}
