package testkit

import (
	"cmp"
	"io"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/skidway/skidway/internal/child"
)

// A Process is a program that a test started. It is killed when the test ends, even by timing out.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr *Buffer
	child          *child.Process
}

// Start runs a program.
func Start(t testing.TB, argv ...string) *Process {
	t.Helper()
	return StartCmd(t, exec.Command(argv[0], argv[1:]...))
}

// StartCmd is Start for a prepared command.
func StartCmd(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, Stdout: new(Buffer), Stderr: Log(t, cmd.String())}
	cmd.Stdout = cmp.Or[io.Writer](cmd.Stdout, p.Stdout)
	cmd.Stderr, cmd.WaitDelay = p.Stderr, time.Second
	var err error
	p.child, err = child.Start(cmd)
	Must(t, err)
	t.Cleanup(p.Kill)
	return p
}

// Signal does nothing if the program has ended.
func (p *Process) Signal(s syscall.Signal) { p.child.Signal(s) }

// Kill ends the program with SIGKILL, and waits for that.
func (p *Process) Kill() { p.child.Kill() }

// HasExited reports whether the program has ended.
func (p *Process) HasExited() bool { return p.child.HasExited() }

// Wait returns the exit code.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Eventually(t, p.Cmd.String()+" to exit", p.HasExited)
	return p.Cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(t)
}
