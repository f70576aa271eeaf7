package console

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/skidway/skidway/cli/internal/admin"
	"github.com/skidway/skidway/nodes"
)

var errNoAnswer = errors.New("the node does not answer")

// nodeConfig describes the console's node, which is named once one has been found.
func (c *Console) nodeConfig() nodes.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	config := c.config
	if config.Node == "" && c.node != nil {
		config.Node = *c.node
	}
	return config
}

// running returns the node's client and status, if it runs. The client is kept
// so that the node is still found while its file is half edited.
func (c *Console) running(ctx context.Context) (*admin.Client, nodes.Status, error) {
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	if client != nil {
		status, err := askStatus(ctx, client, c.statusTimeout)
		if err == nil || errors.Is(err, errNoAnswer) {
			return client, status, err
		}
	}
	client, err := admin.Connect(c.nodeConfig(), false)
	if err != nil {
		return nil, nodes.Status{}, err
	}
	status, err := askStatus(ctx, client, c.statusTimeout)
	if err == nil {
		err = c.adopt(client, status.Node)
	}
	if err != nil {
		client.Close()
		return nil, nodes.Status{}, err
	}
	return client, status, nil
}

func askStatus(ctx context.Context, client *admin.Client, timeout time.Duration) (nodes.Status, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errNoAnswer)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return status, err
}

// adopt keeps the client, unless it leads to another node than the one found first.
// A process that runs the whole file has no name, and runs that node too.
func (c *Console) adopt(client *admin.Client, node string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node == nil {
		c.node = &node
	}
	if c.config.Node == "" && node != "" && node != *c.node {
		return fmt.Errorf("the process that ran the whole file has stopped; to watch `%s`, start a console with --node %[1]s", node)
	}
	if c.client != nil {
		c.client.Close()
	}
	c.client = client
	return nil
}

// with implements reachableNode. Only a tap needs the node to run. A stopped node's
// journals are open meanwhile, so use must not wait for the browser.
func (c *Console) with(ctx context.Context, action string, use func(*admin.Client) error) error {
	client, _, absence := c.running(ctx)
	switch {
	case absence == nil:
		return c.variables().hideIn(use(client))
	case action == "tap":
		return c.variables().hideIn(absence)
	case errors.Is(absence, errNoAnswer):
		return absence
	}
	c.opening.Lock()
	defer c.opening.Unlock()
	client, err := admin.ConnectExisting(c.nodeConfig())
	if err != nil {
		return c.variables().hideIn(err)
	}
	err = absence // a running node that is found only now may be another one
	if client.Offline() {
		err = use(client)
	}
	return c.variables().hideIn(errors.Join(err, client.Close()))
}

type statusRequest struct {
	// Journals asks for a stopped node's too. Polls leave them alone.
	Journals bool `json:"journals"`
}

type statusReply struct {
	File string `json:"file"`
	// Revision changes when the pipelines have to be loaded again.
	Revision string        `json:"revision"`
	Status   *nodes.Status `json:"status"`
	// Absent says where no running node was found, or why else there is no Status.
	Absent string `json:"absent,omitempty"`
	// Unresponsive is set if the node is there, but does not answer.
	Unresponsive bool `json:"unresponsive,omitempty"`
}

func (c *Console) status(ctx context.Context, r statusRequest) (statusReply, error) {
	reply, vars := statusReply{File: filepath.Base(c.config.Path)}, c.variables()
	_, status, err := c.running(ctx)
	reply.Revision = c.revision() // after the status, so that it is never older than what the node runs
	if err != nil {
		reply.Absent, reply.Unresponsive = vars.hide(err.Error()), errors.Is(err, errNoAnswer)
	}
	if err != nil && r.Journals && !reply.Unresponsive {
		err = c.with(ctx, "", func(client *admin.Client) (err error) {
			status, err = client.Status(ctx)
			return err
		})
	}
	if err != nil {
		reply.Absent = vars.hide(err.Error())
		return reply, nil
	}
	vars.hideInStatus(&status)
	reply.Status = &status
	return reply, nil
}
