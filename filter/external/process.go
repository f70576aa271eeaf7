package external

import (
	"cmp"
	"os/exec"
	"syscall"

	"github.com/skidway/skidway/internal/child"
)

// guardScript kills its process group when its stdin ends, as it does when
// Skidway dies in any way. A parent-death signal would miss the children of a
// wrapper such as `npm start`. First it removes the private directory, if its
// argument names one.
const guardScript = `trap '' TERM; read _; [ -z "$1" ] || { rm -f "$1/` + socketName + `"; rmdir "$1"; }; kill -KILL 0`

// A process is a program and what it has started, in a process group of their own.
type process struct {
	*child.Process
	guard *exec.Cmd // nil in an image with no shell
	group int
}

func startProcess(cmd *exec.Cmd, private privateDir) (_ *process, err error) {
	p := &process{guard: startGuard(private)}
	if p.guard != nil {
		p.group = p.guard.Process.Pid
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.group}
	p.Process, err = child.Start(cmd)
	if err != nil {
		p.stopGuard()
		return nil, err
	}
	p.group = cmp.Or(p.group, cmd.Process.Pid)
	return p, nil
}

func startGuard(private privateDir) *exec.Cmd {
	guard := exec.Command("/bin/sh", "-c", guardScript, "sh", string(private))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		return nil
	}
	return guard
}

func (p *process) signal(s syscall.Signal) {
	_ = syscall.Kill(-p.group, s) // fails only if they have all gone
}

// kill ends the whole group, and waits for the program.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	p.Kill() // it may have left the group
	p.stopGuard()
}

func (p *process) stopGuard() {
	if p.guard != nil {
		_ = p.guard.Process.Kill()
		_ = p.guard.Wait()
	}
}
