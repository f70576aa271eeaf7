package testkit

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/internal/child"
)

// A Process is a program that a test started. It is killed when the test ends.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr *Buffer
	exited         chan struct{}
}

// Start runs a program.
func Start(t testing.TB, argv ...string) *Process {
	t.Helper()
	return StartCmd(t, exec.Command(argv[0], argv[1:]...))
}

// StartCmd is Start for a prepared command.
func StartCmd(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd, new(Buffer), Log(t, cmd.String()), make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p.Stdout
	}
	cmd.Stderr, cmd.WaitDelay = p.Stderr, time.Second
	child.DieWithParent(cmd) // even if the test times out
	Must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reads the exit code
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Signal sends a signal, if the process is still there.
func (p *Process) Signal(s os.Signal) { _ = p.Cmd.Process.Signal(s) }

// Kill sends SIGKILL and waits for the process to go.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited reports whether the process has gone.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Eventually(t, p.Cmd.String()+" to exit", p.Exited)
	return p.Cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(t)
}
