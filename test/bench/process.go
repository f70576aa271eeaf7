package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/internal/child"
	"github.com/skidway/skidway/test/campaign/must"
)

// patience bounds every wait.
const patience = 5 * time.Minute

// A process is a program being measured. It must stay in the foreground as one
// process, so a wrapper script has to exec it.
type process struct {
	*child.Process
	dir     string
	started time.Time
	lines   lineCounter // on stdout
	log     bytes.Buffer
	peakKiB int64
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.Add(int64(bytes.Count(p, []byte("\n"))))
	return len(p), nil
}

// start runs a shipper on these settings, in a directory of its own.
func (l *lab) start(s shipper, settings string) *process {
	dir := must.Get(os.MkdirTemp(l.dir, s.name))
	conf := filepath.Join(dir, "conf"+s.ext)
	fill := strings.NewReplacer("{{CONF}}", conf, "{{DIR}}", dir).Replace
	writeFile(conf, fill(settings))
	var argv []string
	for _, arg := range s.command {
		argv = append(argv, fill(arg))
	}
	p := startProcess(argv...)
	p.dir = dir
	return p
}

// command runs one of Skidway's to its end.
func (l *lab) command(args ...string) result {
	return startProcess(append([]string{l.path("skidway")}, args...)...).finish()
}

func startProcess(argv ...string) *process {
	p, cmd := &process{started: time.Now()}, exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &p.lines, &p.log
	p.Process = must.Get(child.Start(cmd))
	return p
}

// must fails with the process's log, unless err is nil.
func (p *process) must(err error) {
	if err != nil {
		p.Kill()
		must.Failf("%v: %w\n%s", p.Cmd, err, &p.log)
	}
}

// poll waits for done, for as long as the process lives.
func (p *process) poll(interval time.Duration, what string, done func() bool) {
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		exited := p.HasExited()
		if done() {
			return
		}
		if exited || time.Now().After(deadline) {
			p.must(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// until waits for done, and notes the process's peak memory meanwhile: the
// figure that the kernel gives at exit includes this program's own.
func (p *process) until(what string, done func() bool) {
	p.poll(2*time.Millisecond, what, func() bool {
		p.peak()
		return done()
	})
}

// peak notes and returns the most resident memory so far, in MiB. It includes mapped pages of files.
func (p *process) peak() float64 {
	p.peakKiB = max(p.peakKiB, p.figure("status", "VmHWM:"))
	return float64(p.peakKiB) / 1024
}

// figure returns the number after key in one of the process's files in /proc.
func (p *process) figure(file, key string) (n int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, file))
	_, rest, _ := strings.Cut(string(text), key)
	_, _ = fmt.Sscan(rest, &n) // 0 once it has gone
	return n
}

// cpu returns the CPU-seconds so far, over all threads.
func (p *process) cpu() (seconds float64) {
	if p.HasExited() {
		return (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Cmd.Process.Pid))
	for _, path := range threads {
		var nanoseconds float64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		seconds += nanoseconds / 1e9
	}
	return seconds
}

// tickedCPU is cpu to a hundredth of a second, but with the threads that have ended,
// as a busy peer's workers may.
func (p *process) tickedCPU() float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Cmd.Process.Pid))
	p.must(err)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, system := must.Get(strconv.Atoi(fields[11])), must.Get(strconv.Atoi(fields[12]))
	return float64(user+system) / 100 // USER_HZ
}

// finish waits for the process to end by itself, and returns what it took.
func (p *process) finish() result {
	p.until("the run to end", p.HasExited)
	if !p.ProcessState.Success() {
		p.must(errors.New(p.ProcessState.String()))
	}
	return p.spent()
}

func (p *process) spent() result {
	return result{"cpu": p.cpu(), "wall": time.Since(p.started).Seconds(), "peak": p.peak(), "lines": float64(p.lines.Load())}
}

// close kills the process and removes its directory.
func (p *process) close() {
	p.Kill()
	os.RemoveAll(p.dir)
}

// listening waits until the process takes connections at address.
func (p *process) listening(address string) {
	p.until("a listener", func() bool {
		c, err := net.Dial("tcp", address)
		if err == nil {
			c.Close()
		}
		return err == nil
	})
}

// running waits until Skidway has started.
func (p *process) running() {
	p.until("the start", func() bool {
		sockets, _ := filepath.Glob(filepath.Join(p.dir, "control", "*"))
		return len(sockets) > 0
	})
}
