package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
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

// A process is a program being measured.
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

// until waits for done, and notes the process's peak memory meanwhile: the
// figure that the kernel gives at exit includes this program's own.
func (p *process) until(what string, done func() bool) {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		exited := p.HasExited()
		p.peakKiB = max(p.peakKiB, p.figure("status", "VmHWM:"))
		if done() {
			return
		}
		if exited || time.Now().After(deadline) {
			p.Kill()
			must.Failf("gave up waiting for %s:\n%s", what, &p.log)
		}
	}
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

// finish waits for the process to end by itself, and returns what it took.
func (p *process) finish() result {
	p.until("the run to end", p.HasExited)
	if !p.ProcessState.Success() {
		must.Failf("%v:\n%s", p.ProcessState, &p.log)
	}
	return p.spent()
}

func (p *process) spent() result {
	return result{"cpu": p.cpu(), "wall": time.Since(p.started).Seconds(), "peak": float64(p.peakKiB) / 1024, "lines": float64(p.lines.Load())}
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

var nextPort = 21000 // below the range that outgoing connections draw from

func freeAddress() string {
	for ; ; nextPort++ {
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(nextPort)); err == nil {
			l.Close()
			nextPort++
			return l.Addr().String()
		}
	}
}

// serve calls handle with each connection to a new loopback listener.
func serve(handle func(net.Conn)) net.Listener {
	l := must.Get(net.Listen("tcp", freeAddress()))
	go accept(l, handle)
	return l
}

func accept(l net.Listener, handle func(net.Conn)) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		go func() {
			defer c.Close()
			handle(c)
		}()
	}
}

func countingSink(lines *lineCounter) net.Listener {
	return serve(func(c net.Conn) { _, _ = io.CopyBuffer(lines, struct{ io.Reader }{c}, make([]byte, 256<<10)) })
}

func writeFile(path, text string) { must.Do(os.WriteFile(path, []byte(text), 0o600)) }

// writeLines makes a file of count lines.
func (l *lab) writeLines(name string, count int, line func(i int) string) string {
	f := must.Get(os.Create(l.path(name)))
	w := bufio.NewWriter(f)
	for i := range count {
		fmt.Fprintln(w, line(i))
	}
	must.Do(cmp.Or(w.Flush(), f.Close()))
	return f.Name()
}

// generated returns count lines of one of shipbench's workloads.
func (l *lab) generated(workload string, count int) []string {
	out := must.Get(exec.Command(l.path("shipbench"), "-dump", "-conns", "1", "-workload", workload, "-n", strconv.Itoa(count)).Output())
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

func cycle(lines []string) func(int) string { return func(i int) string { return lines[i%len(lines)] } }
