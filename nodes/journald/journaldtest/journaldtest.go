// Package journaldtest makes journals with systemd's own programs, apart from the
// machine's journal.
package journaldtest

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

const (
	daemon = "/lib/systemd/systemd-journald"
	// Importer is the program that makes journal files from the export format.
	Importer = "/lib/systemd/systemd-journal-remote"
)

// Need ends the test unless systemd's programs are installed.
func Need(t testing.TB) {
	t.Helper()
	testkit.Need(t, "apt-get install systemd systemd-journal-remote", Importer, "--version")
}

// encode writes fields, each NAME=VALUE, in the form that both programs read.
func encode(fields []string) (text []byte) {
	for _, field := range fields {
		if name, value, _ := strings.Cut(field, "="); strings.Contains(value, "\n") {
			field = name + "\n" + string(binary.LittleEndian.AppendUint64(nil, uint64(len(value)))) + value
		}
		text = append(append(text, field...), '\n')
	}
	return text
}

// Entry returns an entry for Import. Its fields may be those that only journald can set.
func Entry(boot int, at time.Time, uptime time.Duration, fields ...string) string {
	return fmt.Sprintf("__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%d\n_BOOT_ID=%032x\n%s\n", at.UnixMicro(), uptime.Microseconds(), boot, encode(fields))
}

// Import adds entries to a file whose name ends in .journal.
func Import(path string, entries io.Reader) error {
	cmd := exec.Command(Importer, "--output="+path, "-")
	cmd.Stdin = entries
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", Importer, err, output)
	}
	return nil
}

// A Daemon is a running systemd-journald.
type Daemon struct {
	// Dir holds its journal files.
	Dir string

	t       testing.TB
	process *testkit.Process
	socket  net.Conn
}

// script gives the daemon a /run of its own for its settings. With a name, it
// reads neither the kernel's log nor audit records.
const script = `mount -t tmpfs none /run
mkdir -p /run/systemd/journald@test.conf.d
printf '[Journal]\nStorage=persistent\nRateLimitBurst=0\nForwardToSyslog=no\nForwardToWall=no\nSystemKeepFree=0\n' >/run/systemd/journald@test.conf.d/test.conf
exec "$0" test`

// Start runs a daemon until the test ends.
func Start(t testing.TB) *Daemon {
	t.Helper()
	Need(t)
	unshare := []string{"--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	testkit.Need(t, "allow mount namespaces", append(append([]string{"unshare"}, unshare...), "true")...)
	run, err := os.MkdirTemp("", "journald") // a socket's path must be short
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(run) })

	d := &Daemon{Dir: t.TempDir(), t: t}
	cmd := exec.Command("unshare", append(unshare, "sh", "-ec", script, daemon)...)
	cmd.Env = append(os.Environ(), "RUNTIME_DIRECTORY="+run, "LOGS_DIRECTORY="+d.Dir, "SYSTEMD_LOG_TARGET=console")
	d.process = testkit.StartCmd(t, cmd)
	d.socket = d.dial("unixgram", filepath.Join(run, "socket"))
	d.dial("unix", filepath.Join(run, "stdout")) // without a stream it exits when idle
	return d
}

func (d *Daemon) dial(network, path string) (conn net.Conn) {
	testkit.Eventually(d.t, "journald to listen", func() bool {
		if d.process.HasExited() {
			d.t.Fatal("journald ended")
		}
		conn, _ = net.Dial(network, path)
		return conn != nil
	})
	d.t.Cleanup(func() { conn.Close() })
	return conn
}

// Log sends one entry of fields, each NAME=VALUE.
func (d *Daemon) Log(fields ...string) error {
	_, err := d.socket.Write(encode(fields))
	return err
}

// Await waits until the journal has an entry with this message.
func (d *Daemon) Await(message string) {
	d.t.Helper()
	testkit.Eventually(d.t, "journald to write", func() bool {
		found, _ := exec.Command("journalctl", "--quiet", "--directory="+d.Dir, "MESSAGE="+message).Output()
		return len(found) > 0
	})
}

func (d *Daemon) archives() []string {
	paths, _ := filepath.Glob(filepath.Join(d.Dir, "*@*.journal")) // the pattern is valid
	return paths
}

// Rotate has the daemon close its file and start another.
func (d *Daemon) Rotate() {
	d.t.Helper()
	before := len(d.archives())
	d.process.Signal(syscall.SIGUSR2)
	testkit.Eventually(d.t, "journald to rotate", func() bool { return len(d.archives()) > before })
}

// Vacuum removes the closed files.
func (d *Daemon) Vacuum() {
	d.t.Helper()
	testkit.Eventually(d.t, "the closed files to go", func() bool {
		testkit.Must(d.t, exec.Command("journalctl", "--directory="+d.Dir, "--vacuum-size=1").Run())
		return len(d.archives()) == 0
	})
}

// AsMachines returns a value for PATH under which journalctl takes the daemon's journal
// to be the machine's.
func (d *Daemon) AsMachines() string {
	real, err := exec.LookPath("journalctl")
	testkit.Must(d.t, err)
	dir := d.t.TempDir()
	testkit.Must(d.t, os.WriteFile(filepath.Join(dir, "journalctl"), fmt.Appendf(nil, "#!/bin/sh\nexec %q --directory=%q \"$@\"\n", real, d.Dir), 0o700))
	return dir + ":" + os.Getenv("PATH")
}
