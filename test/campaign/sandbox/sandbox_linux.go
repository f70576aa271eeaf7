// Package sandbox makes disks, links and fsync fail, from outside the programs
// that use them. Its mounts and rules live in namespaces of this process, so
// they touch nothing else and go when it does, however it ends.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/test/campaign/must"
)

// parentVariable holds the namespaces that the copy was started from.
const parentVariable = "SKIDWAY_CAMPAIGN_PARENT"

// A Sandbox is a network that has only loopback, and a private table of mounts.
type Sandbox struct{ Firewall }

// Enter runs this program again in namespaces of its own. There it returns;
// here it exits as that copy does. It fails if the system allows no namespaces.
func Enter() (*Sandbox, error) {
	here, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return nil, err
	}
	if parent := os.Getenv(parentVariable); parent != "" && parent != here {
		return new(Sandbox), errors.Join(must.Try(raiseLoopback), unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), parentVariable+"="+here)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: unix.SIGTERM}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot make namespaces: %w", err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM)
	go func() { _ = cmd.Process.Signal(<-signals) }()
	_ = cmd.Wait()
	os.Exit(cmd.ProcessState.ExitCode())
	return nil, nil
}

func raiseLoopback() {
	socket := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
	defer unix.Close(socket)
	request := must.Get(unix.NewIfreq("lo"))
	request.SetUint16(unix.IFF_UP)
	must.Do(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
