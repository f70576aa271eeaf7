package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/child"
	"github.com/skidway/skidway/nodes"
)

// A cluster is the demo's processes, and the directory that they work in.
type cluster struct {
	dir, path string
	addresses map[string]string
	processes []*process
}

type process struct {
	*child.Process
	name   string
	config nodes.Config
	stdin  io.WriteCloser
	log    bytes.Buffer
}

// prepare makes the directory and picks the addresses. The cluster must be closed even if it fails.
func (c *cluster) prepare(topology []byte) (err error) {
	c.dir, err = os.MkdirTemp("", "skidway-demo")
	if err != nil {
		return err
	}
	c.path, c.addresses = filepath.Join(c.dir, "demo.toml"), map[string]string{}
	for _, name := range []string{"A_FRONT", "A_BACK", "B_FRONT", "B_BACK", "FILTER"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer l.Close() // only at the end, so that the five differ
		c.addresses[name] = "tcp://" + l.Addr().String()
	}
	return os.WriteFile(c.path, topology, 0o600)
}

// startAll starts the filter and then the processes. Brokers come first, so that no
// outgoing connection takes one of their ports.
func (c *cluster) startAll(ctx context.Context, brokers, others []string) error {
	if err := startFilter(ctx, c.addresses["FILTER"]); err != nil {
		return err
	}
	for _, wave := range [][]string{brokers, others} {
		for _, name := range wave {
			if err := c.start(name); err != nil {
				return err
			}
		}
		for _, p := range c.processes {
			if err := p.await(ctx, func(nodes.Status) bool { return true }); err != nil {
				return err
			}
		}
	}
	return nil
}

// start runs a node of the topology as a process of its own.
func (c *cluster) start(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p := &process{name: name, config: nodes.Config{Path: c.path, Node: name, DataDir: filepath.Join(c.dir, name)}}
	cmd := exec.Command(self, "run", c.path, "--node", name, "--data-dir", p.config.DataDir)
	cmd.Env, cmd.Stderr = append(os.Environ(), "NAME="+name), &p.log
	for variable, address := range c.addresses {
		cmd.Env = append(cmd.Env, variable+"="+address)
	}
	p.stdin, err = cmd.StdinPipe()
	if err == nil {
		p.Process, err = child.Start(cmd)
	}
	if err == nil {
		c.processes = append(c.processes, p)
	}
	return err
}

// await returns when the node answers, and its status satisfies ready.
func (p *process) await(ctx context.Context, ready func(nodes.Status) bool) error {
	for async.Sleep(ctx, 10*time.Millisecond) {
		if p.HasExited() {
			return p.failure()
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
	if !async.Wait(ctx, p.Exited) {
		return context.Cause(ctx)
	}
	if !p.ProcessState.Success() {
		return p.failure()
	}
	return nil
}

func (p *process) failure() error {
	return fmt.Errorf("%s ended with %v:\n%s", p.name, p.ProcessState, &p.log)
}

func (c *cluster) close() {
	for _, p := range c.processes {
		p.Kill()
	}
	os.RemoveAll(c.dir)
}
