package gelf

import (
	"context"
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
)

// newHTTPSender posts one message a request, which is all that Graylog takes by default.
func newHTTPSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	if o.Compression == "zlib" {
		return nil, option.At("compression", errors.New(`over HTTP, use "gzip" or "none"`))
	}
	return web.NewSender(web.Protocol{
		Traits: component.Traits{Single: true}, ContentType: "application/json",
		Posting: web.Posting{Headers: o.Headers, Proxying: o.Proxying, Compression: o.Compression},
		Start: func(c *web.Client) web.Request {
			enc := encoder{metadata: env.Metadata}
			return func(ctx context.Context, d component.Delivery) error {
				enc.prepare(d.Batch())
				message := enc.append(nil, d.Batch().At(0))
				if o.refuses(d, 0, len(message)) {
					return nil
				}
				reply, err := c.Post(ctx, c.Path("/gelf"), message)
				if err != nil {
					return err
				}
				return reply.Err()
			}
		},
	}, env)
}
