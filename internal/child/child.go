// Package child starts programs whose lives are tied to that of this process. External
// filters, the demo and the tests use it.
package child

import (
	"os/exec"
	"syscall"

	"github.com/skidway/skidway/internal/async"
)

// A Process is a program that has been started.
type Process struct {
	*exec.Cmd
	// Exited is closed when the program has ended. ProcessState then says how.
	Exited chan struct{}
}

// Start starts cmd, which is killed if this process dies. Only Linux can do that.
func Start(cmd *exec.Cmd) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState tells the same
		close(p.Exited)
	}()
	return p, nil
}

// HasExited reports whether the program has ended.
func (p *Process) HasExited() bool { return async.IsClosed(p.Exited) }

// Signal does nothing if the program has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.Process.Signal(s) }

// Kill ends the program with SIGKILL, and waits for that.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Exited
}
