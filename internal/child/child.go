// Package child ties the life of a started program to that of this process.
package child

import (
	"os/exec"
	"syscall"
)

// DieWithParent has cmd, not yet started, killed when this process dies. Only
// Linux can; elsewhere it does nothing.
func DieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	dieWithParent(cmd.SysProcAttr)
}
