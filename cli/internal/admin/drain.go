package admin

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// ConnectOrRescue is Connect. If the node is not running, it is run here until Close, only
// to empty its data directory.
func ConnectOrRescue(c nodes.Config, rescue nodes.Rescue) (*Client, error) {
	client, err := Connect(c, false)
	if !errors.Is(err, errNotRunning) {
		return client, err
	}
	if err := checkJournalsExist(c); err != nil {
		return nil, err
	}
	c.Rescue = &rescue
	node, err := nodes.Start(c)
	if err != nil {
		return nil, err
	}
	return &Client{direct: node, close: node.Stop}, nil
}

// Drain is nodes.Node.Drain.
func (c *Client) Drain(ctx context.Context, on bool) error {
	return c.call(ctx, "drain", request{Cancel: !on}, ignoreReply)
}

// Remaining is nodes.Node.Remaining.
func (c *Client) Remaining(ctx context.Context) ([]nodes.Remainder, error) {
	r, err := c.ask(ctx, "remaining", request{})
	return r.Remaining, err
}

// Move is nodes.Node.Move.
func (c *Client) Move(ctx context.Context, put func(*store.Parcel) error) error {
	var putting sync.Mutex // a node in this process does not wait for put once ctx ends
	defer putting.Lock()
	return c.call(ctx, verbMove, request{}, func(r reply) error {
		if !putting.TryLock() {
			return context.Canceled
		}
		defer putting.Unlock()
		return put(r.Parcel)
	})
}

// Put is nodes.Node.Put.
func (c *Client) Put(ctx context.Context, p *store.Parcel) error {
	return c.call(ctx, "put", request{Parcel: p}, ignoreReply)
}

// Audit has the node read all its journals, and returns its report.
func (c *Client) Audit(ctx context.Context) (fleet.Report, error) {
	r, err := c.ask(ctx, "audit", request{})
	return *cmp.Or(r.Report, new(fleet.Report)), err
}

func ignoreReply(reply) error { return nil }
