package tail

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

const logrotate = "/usr/sbin/logrotate"

// steadyWriter appends numbered lines, and reopens its log when a file appears,
// which it then removes: a daemon's answer to a signal.
func steadyWriter(r *rig) (stop func()) {
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		var file *os.File
		defer func() { _ = file.Close() }()
		for i := 0; ; i++ {
			if file == nil || statFile(r.path("reopen")) != nil {
				_ = file.Close()
				file, _ = os.OpenFile(r.path("app.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
				_ = os.Remove(r.path("reopen"))
			}
			if _, err := fmt.Fprintf(file, "line %08d of a steady writer\n", i); err != nil {
				r.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(200 * time.Microsecond):
			}
		}
	})
	return func() { close(done); writer.Wait() }
}

// onDisk returns the lines in the log and all its rotations.
func onDisk(r *rig) (lines []string) {
	paths, _ := filepath.Glob(r.path("app.log*"))
	for _, path := range paths {
		text := r.read(filepath.Base(path))
		if strings.HasSuffix(path, ".gz") {
			stream, err := gzip.NewReader(strings.NewReader(text))
			testkit.Must(r, err)
			data, err := io.ReadAll(stream)
			testkit.Must(r, err)
			text = string(data)
		}
		lines = append(lines, strings.Split(text, "\n")...)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return !wholeLine(line) })
}

// wholeLine is false for the piece of a line that a copy can end in.
func wholeLine(line string) bool { return strings.HasSuffix(line, "writer") }

func TestLogrotateUnderASteadyWriterWithRestarts(t *testing.T) {
	testkit.Need(t, "apt-get install logrotate", logrotate, "--version")
	const reopen = "\npostrotate\ntouch REOPEN; while [ -e REOPEN ]; do sleep 0.01; done\nendscript"
	for name, directives := range map[string]string{
		"create":                 "create" + reopen,
		"create, compress":       "create\ncompress" + reopen,
		"create, delaycompress":  "create\ncompress\ndelaycompress" + reopen,
		"copytruncate":           "copytruncate",
		"copytruncate, compress": "copytruncate\ncompress",
	} {
		for _, paths := range []string{"app.log", "app.log*"} {
			t.Run(name+" "+paths, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, "paths", paths, "poll_interval", "200ms")
				r.write("rotate.conf", fmt.Sprintf("%s {\nrotate 99\n%s\n}\n", r.path("app.log"), strings.ReplaceAll(directives, "REOPEN", r.path("reopen"))))
				r.write("app.log", "")
				r.start()
				stopWriter := steadyWriter(r)
				for _, step := range "rrsrSrrsrrSrsSr" {
					time.Sleep(40 * time.Millisecond)
					switch step {
					case 's':
						r.stop()
					case 'S':
						r.start()
					default:
						if out, err := exec.Command(logrotate, "-f", "-s", r.path("status"), r.path("rotate.conf")).CombinedOutput(); err != nil {
							t.Errorf("%v: %s", err, out)
						}
					}
				}
				stopWriter()
				r.stop()
				r.once()
				// What copytruncate itself drops is on no disk, though it may have been read.
				got := slices.DeleteFunc(r.got(), func(line string) bool { return !wholeLine(line) })
				for i := 1; i < len(got); i++ {
					if got[i] <= got[i-1] {
						t.Fatalf("%q came after %q; a repeat: %v", got[i], got[i-1], slices.Contains(got[:i], got[i]))
					}
				}
				for _, line := range onDisk(r) {
					if _, found := slices.BinarySearch(got, line); !found {
						t.Fatalf("%q is not among the %d events", line, len(got))
					}
				}
			})
		}
	}
}
