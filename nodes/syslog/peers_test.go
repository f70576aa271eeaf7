package syslog_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest/sockettest"
	"github.com/skidway/skidway/nodes/syslog"
)

// startRsyslog runs rsyslogd with these rules, in dir.
func startRsyslog(t *testing.T, dir string, place sockettest.Place, rules string) {
	const install = "apt-get install rsyslog rsyslog-gnutls"
	program, err := exec.LookPath("rsyslogd")
	if err != nil {
		program = "/usr/sbin/rsyslogd"
	}
	testkit.Need(t, install, program, "-v")
	global := fmt.Sprintf("workDirectory=%q", dir)
	if c := place.Certs; place.Secure() {
		if drivers, _ := filepath.Glob("/usr/lib/*/rsyslog/lmnsd_gtls.so"); len(drivers) == 0 {
			testkit.Missing(t, install)
		}
		global += fmt.Sprintf(` defaultNetstreamDriver="gtls" defaultNetstreamDriverCAFile=%q defaultNetstreamDriverCertFile=%q defaultNetstreamDriverKeyFile=%q`, c.CA, c.Cert, c.Key)
	}
	config := testkit.WriteFile(t, filepath.Join(dir, "rsyslog.conf"), "global("+global+")\n"+rules)
	testkit.Start(t, program, "-n", "-f", config, "-i", filepath.Join(dir, "pid"))
}

func TestRsyslogReadsWhatWeSend(t *testing.T) {
	sockettest.Each(t, networks, func(t *testing.T, scheme string) {
		dir, place := t.TempDir(), sockettest.NewPlace(t, scheme)
		out := filepath.Join(dir, "out")
		module, settings := "imtcp", ""
		switch scheme {
		case "udp":
			module = "imudp"
		case "tls":
			settings = `streamDriver.mode="1" streamDriver.authMode="x509/certvalid"`
		}
		startRsyslog(t, dir, place, fmt.Sprintf(`module(load=%q %s)
			module(load="mmpstrucdata")
			input(type=%[1]q address="127.0.0.1" port=%[3]q ruleset="keep")
			template(name="fields" type="string" string="%%pri-text%%|%%timereported:::date-rfc3339%%|%%hostname%%|%%app-name%%|%%procid%%|%%msgid%%|%%$!rfc5424-sd!t!a%%|%%msg%%\n")
			ruleset(name="keep") {
				action(type="mmpstrucdata")
				action(type="omfile" file=%q template="fields")
			}
			action(type="omfile" file="/dev/null")`, module, settings, place.Port, out))
		testkit.Eventually(t, "rsyslogd to start", func() bool { // or the first of two datagrams could be refused
			_, err := os.Stat(filepath.Join(dir, "pid"))
			return err == nil
		})
		n := sockettest.Transmit(t, place.Keys("syslog")+"retry_interval = '50ms'", syslog.Output)
		n.Feed("in",
			`{"@timestamp":"2026-03-04T09:10:11.123456789Z","facility":"local3","severity":"err","host":"web1","app":"shop","pid":42,"msgid":"PAY","sd":{"t":{"a":"x]\"\\y"}},"message":"café"}`,
			`{"@timestamp":"2026-03-04T09:10:12Z","host":"web 2","message":"two\nlines"}`)
		lineBreak := "#012" // rsyslog's own escape
		if scheme == "tcp" {
			lineBreak = `\n`
		}
		want := `local3.err|2026-03-04T09:10:11.123456Z|web1|shop|42|PAY|x]"\y|café` + "\nuser.notice|2026-03-04T09:10:12Z|web_2|-|-|-||two" + lineBreak + "lines\n"
		if got := awaitFile(t, out, "lines\n"); got != want {
			t.Fatalf("\n got %q\nwant %q", got, want)
		}
	})
}

func TestWeReadWhatRsyslogForwards(t *testing.T) {
	const count = 200
	ways := map[string]string{
		"tcp":         `protocol="tcp"`,
		"tcp counted": `protocol="tcp" tcp_framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"`,
		"udp":         `protocol="udp" template="RSYSLOG_ForwardFormat"`,
		"tls":         `protocol="tcp" streamDriverMode="1" streamDriverAuthMode="x509/certvalid" tcp_framing="octet-counted"`,
	}
	sockettest.Each(t, []string{"tcp", "tcp counted", "udp", "tls"}, func(t *testing.T, way string) {
		dir, place := t.TempDir(), sockettest.NewPlace(t, way[:3])
		n := sockettest.Receive(t, place.Keys("syslog"), "{facility}.{severity} {host} {app} {pid} {message}", syslog.Input)
		var text string
		var want []string
		for i := range count {
			text += fmt.Sprintln(i, "café")
			want = append(want, fmt.Sprint("local3.warning web1 shop 42 ", i, " café"))
		}
		startRsyslog(t, dir, place, fmt.Sprintf(`global(localHostname="web1")
			module(load="imfile")
			input(type="imfile" file=%q tag="shop[42]:" facility="local3" severity="warning" ruleset="forward")
			ruleset(name="forward") { action(type="omfwd" target="127.0.0.1" port=%q %s) }
			action(type="omfile" file="/dev/null")`, testkit.WriteFile(t, filepath.Join(dir, "in"), text), place.Port, ways[way]))
		sockettest.Expect(t, n, want...)
	})
}

func TestWeReadWhatLoggerSends(t *testing.T) {
	testkit.Need(t, "apt-get install bsdutils (util-linux's logger)", "logger", "--version")
	sockettest.Each(t, []string{"tcp", "udp", "datagram", "stream"}, func(t *testing.T, way string) {
		var keys string
		var to []string
		if way == "tcp" || way == "udp" {
			place := sockettest.NewPlace(t, way)
			host, port, _ := net.SplitHostPort(place.Target())
			keys, to = place.Keys("syslog"), []string{"--" + way, "--server", host, "--port", port}
		} else {
			place := sockettest.NewPlace(t, "unix")
			keys, to = place.Keys("syslog")+"unix_socket = '"+way+"'", []string{"--socket", place.Path, "--socket-errors=on"}
		}
		n := sockettest.Receive(t, keys, "{facility}.{severity} {app} {pid} {sd.t@1.a} {message}", syslog.Input)
		dialects := [][]string{{}, {"--rfc3164"}, {"--rfc5424", "--sd-id", "t@1", "--sd-param", `a="b"`}}
		if way == "tcp" || way == "stream" {
			dialects = append(dialects, []string{"--octet-count"})
		}
		var want []string
		for _, dialect := range dialects {
			arguments := append(append([]string{"--tag", "shop", "--id=42", "--priority", "local3.err"}, to...), dialect...)
			if output, err := exec.Command("logger", append(arguments, "12 café")...).CombinedOutput(); err != nil {
				t.Fatal(err, string(output))
			}
			sd := "-"
			if len(dialect) > 1 {
				sd = "b"
			}
			want = append(want, "local3.err shop 42 "+sd+" 12 café")
			sockettest.Expect(t, n, want...)
		}
	})
}

// Why the mark is off by default.
func TestRsyslogStoresABOMAsText(t *testing.T) {
	dir, place := t.TempDir(), sockettest.NewPlace(t, "tcp")
	out := filepath.Join(dir, "out")
	startRsyslog(t, dir, place, fmt.Sprintf(`module(load="imtcp")
		input(type="imtcp" address="127.0.0.1" port=%q)
		:app-name, isequal, "shop" action(type="omfile" file=%q)`, place.Port, out))
	sockettest.Transmit(t, place.Keys("syslog")+"bom = true\napp = 'shop'", syslog.Output).Feed("in", `{"message":"café"}`)
	if got := awaitFile(t, out, "café\n"); !strings.HasSuffix(got, " \ufeffcafé\n") {
		t.Fatalf("got %q", got)
	}
}

func awaitFile(t *testing.T, path, ending string) string {
	var text []byte
	testkit.Eventually(t, "rsyslogd to write", func() bool {
		text, _ = os.ReadFile(path)
		return strings.HasSuffix(string(text), ending)
	})
	return string(text)
}
