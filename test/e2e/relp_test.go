package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
)

// startRELPPeer runs rsyslogd with these rules, in the site's directory.
func startRELPPeer(s *site, rules string) *testkit.Process {
	const install = "apt-get install rsyslog rsyslog-relp, and put /usr/sbin on PATH"
	testkit.Need(s.t, install, "rsyslogd", "-v")
	if modules, _ := filepath.Glob("/usr/lib/*/rsyslog/imrelp.so"); len(modules) == 0 {
		testkit.Missing(s.t, install)
	}
	config := fmt.Sprintf("global(workDirectory=%q localHostname=\"web1\")\n%s\naction(type=\"omfile\" file=%q)", s.dir, rules, s.path("rsyslog.log"))
	return testkit.Start(s.t, "rsyslogd", "-n", "-iNONE", "-f", testkit.WriteFile(s.t, s.path("rsyslog.conf"), config))
}

// relpParameters are those that imrelp and omrelp share.
func relpParameters(place sockettest.Place) string {
	parameters := fmt.Sprintf("port=%q", place.Port)
	if c := place.Certs; place.Secure() {
		parameters += fmt.Sprintf(` tls="on" tls.caCert=%q tls.myCert=%q tls.myPrivKey=%q tls.authMode="certvalid"`, c.CA, c.Cert, c.Key)
	}
	return parameters
}

// A relpRun is numbered lines that travel from one file to another.
type relpRun struct {
	*site
	written int
}

func (r *relpRun) write(count int) {
	var text strings.Builder
	for range count {
		fmt.Fprintln(&text, nodetest.Message(r.written), "café")
		r.written++
	}
	f, err := os.OpenFile(r.path("in"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	testkit.Must(r.t, err)
	defer f.Close()
	_, err = f.WriteString(text.String())
	testkit.Must(r.t, err)
}

// await waits for count different lines, and returns all that have arrived.
func (r *relpRun) await(count int) (lines []string) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprint(count, " lines"), func() bool {
		text, _ := os.ReadFile(r.path("out"))
		lines = strings.Split(string(text), "\n")
		var tally nodetest.Tally
		for _, line := range lines {
			tally.Add(line)
		}
		return tally.Distinct() >= count
	})
	return lines
}

func TestRsyslogSendsOverRELPThroughKills(t *testing.T) {
	sockettest.Each(t, []string{"tcp", "tls"}, func(t *testing.T, scheme string) {
		place := sockettest.NewPlace(t, scheme)
		r := &relpRun{site: newSite(t, `routes.r.path = "in => out"
			outputs.out = { type = "file", path = "out", format = "template", template = "{facility}.{severity} {host} {app} {pid} {message}" }
			[inputs.in]
			`+place.Keys("relp"))}
		rules := fmt.Sprintf(`module(load="imfile") module(load="omrelp")
			input(type="imfile" file=%q tag="shop[42]:" facility="local3" severity="warning" ruleset="forward")
			ruleset(name="forward") {
				action(type="omrelp" target="127.0.0.1" %s action.resumeRetryCount="-1" action.resumeInterval="1" action.resumeIntervalMax="1")
			}`, r.path("in"), relpParameters(place))
		node := r.start()
		awaitRunning(t, node)
		r.write(5000)
		rsyslog := startRELPPeer(r.site, rules)
		if got, want := r.await(1)[0], "local3.warning web1 shop 42 "+nodetest.Message(0)+" café"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		node.Kill()
		node = r.start()
		r.await(r.written)

		r.write(5000)
		r.await(5001)
		rsyslog.Kill() // it has saved no position, so the next one reads the whole file
		startRELPPeer(r.site, rules)
		r.await(r.written)
		if code := node.Stop(t); code != 0 || strings.Contains(node.Stderr.String(), "RELP connection") {
			t.Errorf("exit code %d:\n%s", code, node.Stderr)
		}
	})
}

func TestRsyslogCutsNoMessageUnderTheDefaults(t *testing.T) {
	t.Parallel()
	const longest = 8096
	place := sockettest.NewPlace(t, "tcp")
	r := &relpRun{site: newSite(t, `routes.r.path = "in => out"
		inputs.in = { type = "file", paths = "in" }
		[outputs.out]
		retry_interval = "100ms"
		header = "none"
		`+place.Keys("relp"))}
	startRELPPeer(r.site, fmt.Sprintf(`module(load="imrelp")
		input(type="imrelp" address="127.0.0.1" %s ruleset="keep")
		template(name="raw" type="string" string="%%rawmsg%%\n")
		ruleset(name="keep") { action(type="omfile" file=%q template="raw") }`, relpParameters(place), r.path("out")))
	fits := strings.Repeat("x", longest)
	testkit.WriteFile(t, r.path("in"), strings.Repeat("y", longest+1)+"\n"+fits+"\n")
	r.write(1)
	r.start()
	if got := r.await(1)[0]; got != fits {
		t.Errorf("the first message has %d bytes, and starts with %.1s", len(got), got)
	}
}

func TestRsyslogReceivesOverRELPThroughKills(t *testing.T) {
	sockettest.Each(t, []string{"tcp", "tls"}, func(t *testing.T, scheme string) {
		place := sockettest.NewPlace(t, scheme)
		r := &relpRun{site: newSite(t, `routes.r.path = "in => out"
			inputs.in = { type = "file", paths = "in", fields = { host = "web2", severity = "err", pid = 42 } }
			[outputs.out]
			retry_interval = "100ms"
			app = "shop"
			`+place.Keys("relp"))}
		// With no queue, rsyslog writes a message before it answers.
		rules := fmt.Sprintf(`module(load="imrelp")
			input(type="imrelp" address="127.0.0.1" %s ruleset="keep")
			template(name="fields" type="string" string="%%pri-text%% %%hostname%% %%app-name%% %%procid%% %%msg%%\n")
			ruleset(name="keep" queue.type="Direct") { action(type="omfile" file=%q template="fields") }
			main_queue(queue.type="Direct")`, relpParameters(place), r.path("out"))
		rsyslog := startRELPPeer(r.site, rules)
		r.write(5000)
		node := r.start()
		if got, want := r.await(1)[0], "user.err web2 shop 42 "+nodetest.Message(0)+" café"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		node.Kill()
		node = r.start()
		r.await(r.written)

		r.write(5000)
		r.await(5001)
		rsyslog.Kill()
		r.write(1000)
		startRELPPeer(r.site, rules)
		r.await(r.written)
		if code := node.Stop(t); code != 0 {
			t.Errorf("exit code %d:\n%s", code, node.Stderr)
		}
	})
}
