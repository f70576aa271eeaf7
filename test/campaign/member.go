//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
	"github.com/skidway/skidway/test/campaign/sandbox"
)

var (
	lossInLog    = regexp.MustCompile(`events_lost\W+(\d+)`)
	runningInLog = regexp.MustCompile(`\b(running|listening)\b`)
)

// A member is a host: one program, started again and again.
type member struct {
	name     string
	command  []string
	gate     *sandbox.Gate
	disk     *sandbox.Disk // nil if it has none of its own
	log      *os.File
	verdict  *check.Verdict
	patience time.Duration

	// life is held from the end of one process to the start of the next.
	life    sync.Mutex
	current atomic.Pointer[process]

	reportedLost, reloads atomic.Int64
	usage
}

// A process is one life of a member.
type process struct {
	*os.Process
	started       time.Time
	running, over chan struct{}
	doomed        atomic.Bool
}

func (m *member) start() {
	output, input, err := os.Pipe()
	must.Do(err)
	defer input.Close()
	cmd := exec.Command(m.command[0], m.command[1:]...)
	cmd.Stdout, cmd.Stderr = input, input
	must.Do(m.gate.Start(cmd))
	p := &process{Process: cmd.Process, started: time.Now(), running: make(chan struct{}), over: make(chan struct{})}
	m.current.Store(p)
	fmt.Fprintln(m.log, "--- started", p.started.Format("15:04:05.000"))
	go func() {
		defer output.Close()
		m.readLog(p, output) // to its end, when the filter has gone too
		err := cmd.Wait()
		close(p.over)
		if !p.doomed.Load() {
			m.verdict.Fail(check.Crashed, "%s: %v", m.name, err)
			m.revive(p)
		}
	}()
}

// revive does what a service manager would.
func (m *member) revive(dead *process) {
	time.Sleep(time.Second)
	m.life.Lock()
	defer m.life.Unlock()
	if !dead.doomed.Load() {
		if err := must.Try(m.start); err != nil {
			m.verdict.Fail(check.Crashed, "%s: %v", m.name, err)
		}
	}
}

func (m *member) readLog(p *process, output io.Reader) {
	running := sync.OnceFunc(func() { close(p.running) })
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		_, _ = m.log.Write(line)
		if bytes.Contains(line, []byte(check.Secret)) || bytes.Contains(line, []byte(check.Mark)) {
			m.verdict.Fail(check.Leaked, "the log of %s quotes an event: %.300s", m.name, line)
		}
		if bytes.Contains(line, []byte(syscall.EMFILE.Error())) {
			m.verdict.Fail(check.Exhausted, "%s: %.300s", m.name, line)
		}
		if loss := lossInLog.FindSubmatch(line); loss != nil {
			events, _ := strconv.ParseInt(string(loss[1]), 10, 64)
			m.reportedLost.Add(events)
		}
		if bytes.Contains(line, []byte("reloaded")) {
			m.reloads.Add(1)
		}
		if runningInLog.Match(line) {
			running()
		}
		if err != nil {
			return
		}
	}
}

// awaitRunning returns the process once it says that it runs, or has ended.
func (m *member) awaitRunning() *process {
	p := m.current.Load()
	select {
	case <-p.running:
	case <-p.over:
	case <-time.After(m.patience):
		m.verdict.Fail(check.Stuck, "%s did not start", m.name)
	}
	return p
}

// stop ends the process with a signal. The caller holds life.
func (m *member) stop(signal syscall.Signal) {
	p := m.current.Load()
	if p == nil {
		return
	}
	p.doomed.Store(true)
	_ = p.Signal(signal) // fails if it is over already
	select {
	case <-p.over:
	case <-time.After(m.patience):
		m.verdict.Fail(check.Stuck, "%s did not stop; its log has its stacks", m.name)
		_ = p.Signal(syscall.SIGQUIT)
		time.Sleep(time.Second)
		_ = p.Kill()
		<-p.over
	}
}

// interrupt stops the process, calls meanwhile, and starts another.
func (m *member) interrupt(signal syscall.Signal, meanwhile func()) {
	m.life.Lock()
	defer m.life.Unlock()
	m.stop(signal)
	meanwhile()
	m.start()
}
