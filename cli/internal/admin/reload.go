package admin

import (
	"context"

	"github.com/skidway/skidway/nodes"
	"github.com/skidway/skidway/nodes/store"
)

// A Rejection is a node's reason for running on as it was.
type Rejection string

func (r Rejection) Error() string { return string(r) }

func reload(_ context.Context, node journals, _ store.Selection, send func(reply) error) error {
	if err := node.(*nodes.Node).Reload(); err != nil {
		return send(reply{Error: err.Error()})
	}
	return nil
}

// Reload is nodes.Node.Reload. The node's own error comes as a Rejection.
func (c *Client) Reload(ctx context.Context) error {
	return c.call(ctx, "reload", store.Selection{}, func(r reply) error { return Rejection(r.Error) })
}
