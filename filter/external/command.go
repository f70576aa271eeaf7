package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/child"
)

const (
	// stopGrace is how long a program has between SIGTERM and SIGKILL.
	stopGrace = time.Second
	// A program that lasted steadyAfter is restarted as promptly as a new one.
	steadyAfter     = 10 * time.Second
	maxRestartDelay = 5 * time.Second
)

// A command is a worker that Skidway keeps running.
type command struct {
	argv    []string
	dir     string
	address string
	private privateDir // holds the address, unless empty
	report  *observe.Reporter

	addressLock chan struct{}
	settled     chan struct{} // closed once no other command has the address
	hung        async.Signal  // has the program killed, and so started again
	answered    atomic.Bool   // since it was last started
}

func (f *Filter) newCommand(address transport.Address) *command {
	c := &command{
		argv: f.options.Command, dir: f.dir, address: bindAddress(address), private: f.private, report: f.report,
		settled: make(chan struct{}), hung: async.NewSignal(),
	}
	lock, _ := addressLocks.LoadOrStore(c.address, make(chan struct{}, 1))
	c.addressLock = lock.(chan struct{})
	return c
}

// bindAddress returns the address as libzmq can bind it.
func bindAddress(a transport.Address) string {
	if a.Scheme == "unix" {
		return "ipc://" + a.Path
	}
	if a.Host == "localhost" {
		a.Host = "127.0.0.1"
	}
	return a.String()
}

// supervise runs the program until ctx ends. It sends the result of the first
// start, and gives up if that failed. If it must wait for its address, it sends
// whether the program exists.
func (c *command) supervise(ctx context.Context, started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	atOnce := c.claimAddress()
	if !atOnce {
		err := c.find()
		started <- err
		if err != nil || !c.awaitAddress(ctx) {
			return
		}
	}
	defer func() { <-c.addressLock }()
	close(c.settled)
	p, err := c.start()
	if atOnce {
		started <- err
		if err != nil {
			return
		}
	}
	backoff := transport.Backoff{Max: maxRestartDelay}
	for {
		if err == nil {
			began := time.Now()
			err = c.wait(ctx, p)
			if c.answered.Swap(false) || time.Since(began) > steadyAfter {
				backoff.Reset()
			}
		}
		if ctx.Err() != nil {
			return
		}
		c.report.Warn("the filter's command ended and will be started again", "cause", err.Error())
		if !backoff.Wait(ctx) {
			return
		}
		c.report.Counter("restarts").Add(1)
		p, err = c.start()
	}
}

func (c *command) start() (*process, error) {
	select {
	case <-c.hung: // that was the one before
	default:
	}
	if c.private != "" {
		if err := c.private.clear(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	cmd.Dir = c.dir
	cmd.Env = append(cmd.Environ(), "SKIDWAY_FILTER_ADDRESS="+c.address)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // Skidway's stdout is for events
	p, err := startProcess(cmd, c.private)
	return p, cannotStart(err)
}

func cannotStart(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf(`cannot be started (%w); write a program and its arguments, such as ["python3", "filter.py"]`, err)
}

// wait returns why the program ended, once all of its process group has been killed.
func (c *command) wait(ctx context.Context, p *process) error {
	defer p.kill()
	select {
	case <-p.Exited:
		return errors.New(p.ProcessState.String())
	case <-c.hung:
		return errors.New("killed, as it took longer than `timeout` over a request")
	case <-ctx.Done():
	}
	p.signal(syscall.SIGTERM)
	select {
	case <-p.Exited:
	case <-time.After(stopGrace):
	}
	return ctx.Err()
}

// addressLocks has a channel for each address, which is full while a command has it.
// A reload opens a changed filter before it closes the old one, whose program
// would otherwise keep the new from binding, and answer in its place.
var addressLocks sync.Map

// claimAddress reports whether the command has its address at once. If not,
// awaitAddress gets it.
func (c *command) claimAddress() bool {
	select {
	case c.addressLock <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *command) awaitAddress(ctx context.Context) bool {
	subject := "the command for " + c.address
	defer c.report.Forget(subject)
	for late := time.After(3 * stopGrace); ; {
		select {
		case c.addressLock <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		case <-late:
			c.report.Broken(subject, errors.New("another filter's command has this address"), "give each filter its own `address`")
		}
	}
}

// find checks what it can of a program that cannot be started yet.
func (c *command) find() error {
	program := c.argv[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.dir, ".") + "/" + program
	}
	_, err := exec.LookPath(program)
	return cannotStart(err)
}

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
