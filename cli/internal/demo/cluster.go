package demo

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/child"
	"github.com/skidway/skidway/nodes"
)

//go:embed demo.toml
var topology []byte

// A cluster is the demo's processes, and the directory that they work in.
type cluster struct {
	dir, path string
	addresses map[string]string
	processes []*process
}

type process struct {
	name   string
	cmd    *exec.Cmd
	config nodes.Config
	stdin  io.WriteCloser
	log    bytes.Buffer
	exited chan struct{}
}

func newCluster() (*cluster, error) {
	dir, err := os.MkdirTemp("", "skidway-demo")
	if err != nil {
		return nil, err
	}
	c := &cluster{dir: dir, path: filepath.Join(dir, "demo.toml"), addresses: map[string]string{}}
	for _, name := range []string{"A_FRONT", "A_BACK", "B_FRONT", "B_BACK", "FILTER"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return c, err
		}
		defer l.Close() // only at the end, so that the five differ
		c.addresses[name] = "tcp://" + l.Addr().String()
	}
	return c, os.WriteFile(c.path, topology, 0o600)
}

// start runs a node of the topology as a process of its own.
func (c *cluster) start(name, node string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{name: name, exited: make(chan struct{}), config: nodes.Config{Path: c.path, Node: node, DataDir: filepath.Join(c.dir, name)}}
	p.cmd = exec.Command(self, "run", c.path, "--node", node, "--data-dir", p.config.DataDir)
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), "NAME="+name), &p.log
	for variable, address := range c.addresses {
		p.cmd.Env = append(p.cmd.Env, variable+"="+address)
	}
	child.DieWithParent(p.cmd)
	p.stdin, err = p.cmd.StdinPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // wait reads the exit code
		close(p.exited)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

// await returns when the node answers, and its status satisfies ready.
func (p *process) await(ctx context.Context, ready func(nodes.Status) bool) error {
	for transport.Sleep(ctx, 10*time.Millisecond) {
		select {
		case <-p.exited:
			return p.failure()
		default:
		}
		if client, err := admin.Connect(p.config, false); err == nil {
			status, err := client.Status(ctx)
			client.Close()
			if err == nil && ready(status) {
				return nil
			}
		}
	}
	return context.Cause(ctx)
}

// wait returns when the process has exited, which it must do with code 0.
func (p *process) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.exited:
	}
	if !p.cmd.ProcessState.Success() {
		return p.failure()
	}
	return nil
}

func (p *process) failure() error {
	return fmt.Errorf("%s ended with %v:\n%s", p.name, p.cmd.ProcessState, &p.log)
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it may have gone already

func (c *cluster) close() {
	for _, p := range c.processes {
		p.signal(syscall.SIGKILL)
		<-p.exited
	}
	os.RemoveAll(c.dir)
}
