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
	"syscall"
	"time"

	"github.com/skidway/skidway/internal/child"
)

// patience bounds every wait.
const patience = 5 * time.Minute

// A process is a program being measured.
type process struct {
	cmd     *exec.Cmd
	dir     string
	started time.Time
	lines   lineCounter // on stdout
	log     bytes.Buffer
	exited  chan struct{}
	peakKiB atomic.Int64
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.Add(int64(bytes.Count(p, []byte("\n"))))
	return len(p), nil
}

// start runs a shipper on these settings, in a directory of its own.
func (l *lab) start(s shipper, settings string) (*process, error) {
	dir, err := os.MkdirTemp(l.dir, s.name)
	if err != nil {
		return nil, err
	}
	conf := filepath.Join(dir, "conf"+s.ext)
	fill := strings.NewReplacer("{{CONF}}", conf, "{{DIR}}", dir).Replace
	if err := os.WriteFile(conf, []byte(fill(settings)), 0o600); err != nil {
		return nil, err
	}
	var argv []string
	for _, arg := range s.command {
		argv = append(argv, fill(arg))
	}
	p, err := startProcess(argv...)
	p.dir = dir
	return p, err
}

func startProcess(argv ...string) (*process, error) {
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), started: time.Now(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.lines, &p.log
	child.DieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return p, err
	}
	go func() {
		_ = p.cmd.Wait() // finish reads the exit code
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// until waits for done, and notes the process's peak memory meanwhile: the
// figure that the kernel gives at exit includes this program's own.
func (p *process) until(what string, done func() bool) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		exited := p.hasExited()
		p.peakKiB.Store(max(p.peakKiB.Load(), p.figure("status", "VmHWM:")))
		if done() {
			return nil
		}
		if exited || time.Now().After(deadline) {
			p.kill()
			return fmt.Errorf("gave up waiting for %s:\n%s", what, &p.log)
		}
	}
}

// figure returns the number after key in one of the process's files in /proc.
func (p *process) figure(file, key string) (n int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	_, rest, _ := strings.Cut(string(text), key)
	_, _ = fmt.Sscan(rest, &n) // 0 once it has gone
	return n
}

// cpu returns the CPU-seconds so far, over all threads.
func (p *process) cpu() (seconds float64) {
	if p.hasExited() {
		return (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	for _, path := range threads {
		var nanoseconds float64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		seconds += nanoseconds / 1e9
	}
	return seconds
}

// finish waits for the process to end by itself, and returns what it took.
func (p *process) finish() (result, error) {
	if err := p.until("the run to end", p.hasExited); err != nil {
		return nil, err
	}
	if !p.cmd.ProcessState.Success() {
		return nil, fmt.Errorf("%v:\n%s", p.cmd.ProcessState, &p.log)
	}
	return p.spent(), nil
}

func (p *process) spent() result {
	return result{"cpu": p.cpu(), "wall": time.Since(p.started).Seconds(), "peak": float64(p.peakKiB.Load()) / 1024, "lines": float64(p.lines.Load())}
}

func (p *process) kill() {
	_ = p.cmd.Process.Signal(syscall.SIGKILL) // it may have gone already
	<-p.exited
}

// close kills the process and removes its directory.
func (p *process) close() {
	p.kill()
	os.RemoveAll(p.dir)
}

// listening waits until the process takes connections at address.
func (p *process) listening(address string) error {
	return p.until("a listener", func() bool {
		c, err := net.Dial("tcp", address)
		if err == nil {
			c.Close()
		}
		return err == nil
	})
}

// running waits until Skidway has started.
func (p *process) running() error {
	return p.until("the start", func() bool {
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
func serve(handle func(net.Conn)) (net.Listener, error) {
	l, err := net.Listen("tcp", freeAddress())
	if err != nil {
		return nil, err
	}
	go accept(l, handle)
	return l, nil
}

func accept(l net.Listener, handle func(net.Conn)) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		go func() {
			defer c.Close()
			handle(c)
		}()
	}
}

func countingSink(lines *lineCounter) (net.Listener, error) {
	return serve(func(c net.Conn) { _, _ = io.CopyBuffer(lines, struct{ io.Reader }{c}, make([]byte, 256<<10)) })
}

// writeLines makes a file of count lines.
func (l *lab) writeLines(name string, count int, line func(i int) string) (string, error) {
	path := filepath.Join(l.dir, name)
	f, err := os.Create(path)
	if err != nil {
		return "", err
	}
	w := bufio.NewWriter(f)
	for i := range count {
		fmt.Fprintln(w, line(i))
	}
	return path, cmp.Or(w.Flush(), f.Close())
}

// generated returns count lines of one of shipbench's workloads.
func (l *lab) generated(workload string, count int) ([]string, error) {
	out, err := exec.Command(filepath.Join(l.dir, "shipbench"), "-dump", "-conns", "1", "-workload", workload, "-n", strconv.Itoa(count)).Output()
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n"), err
}

func cycle(lines []string) func(int) string { return func(i int) string { return lines[i%len(lines)] } }
