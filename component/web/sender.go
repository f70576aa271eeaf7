package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
)

// A Request sends a delivery's events in one request, and may mark some of them.
// It returns nil if the others were delivered.
type Request func(ctx context.Context, d component.Delivery) error

// A Protocol is an output that sends a request and waits for its reply.
type Protocol struct {
	component.Traits
	Posting
	ContentType string
	// Start returns the Request of a new connection.
	Start func(*Client) Request
}

type sender struct {
	protocol Protocol
	header   http.Header
}

// NewSender returns a sender with a Client for each connection.
func NewSender(p Protocol, env component.OutputEnv) (component.Sender, error) {
	header, err := p.Header(p.ContentType)
	for _, to := range env.Destinations {
		if c := cmp.Or(to.Compression, "none"); c != "none" && c != "gzip" {
			err = errors.Join(err, option.At("destinations", fmt.Errorf(`there is no compression %q here; use "gzip" or "none"`, c)))
		}
	}
	if err != nil {
		return nil, err
	}
	return &sender{protocol: p, header: header}, nil
}

func (s *sender) Traits() component.Traits { return s.protocol.Traits }

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	client := NewClient(to, s.header)
	client.Gzip = cmp.Or(to.Compression, s.protocol.Compression) == "gzip"
	if err := client.Reach(ctx); err != nil {
		return nil, err
	}
	return &conn{client, s.protocol.Start(client)}, nil
}

type conn struct {
	*Client
	request Request
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	err := c.request(ctx, d)
	if err == nil {
		d.Done(nil)
	}
	return err
}
