package http

import (
	"context"
	"errors"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/format"
	"github.com/skidway/skidway/internal/option"
	"github.com/skidway/skidway/nodes/component"
	"github.com/skidway/skidway/nodes/internal/web"
)

// Output is the `http` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "http",
	Help:    "Posts events to a URL, as JSON Lines unless told otherwise.",
	Formats: format.Text,
	Schemes: web.Schemes,
}, newSender)

type outputOptions struct {
	web.Posting
	Framing string `key:"framing" default:"line" oneof:"line,array,single" help:"What a request holds: a line for each event, a JSON array, or one event."`
}

func newSender(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	p := web.Protocol{
		Traits: component.Traits{Payloads: true}, Posting: o.Posting, ContentType: "text/plain; charset=utf-8",
		Start: func(c *web.Client) web.Request {
			return (&poster{client: c, path: c.Path("/"), framing: o.Framing}).post
		},
	}
	isJSON := env.Format == format.JSON || env.Format == format.Pretty
	switch {
	case o.Framing == "array" && !isJSON:
		return nil, option.At("framing", errors.New(`an array needs format = "json"`))
	case o.Framing == "line" && isJSON:
		p.ContentType = "application/x-ndjson"
	case o.Framing == "array" || isJSON:
		p.ContentType = "application/json"
	}
	p.OneLine = o.Framing == "line"
	if o.Framing == "single" {
		p.BatchSize = 1
	}
	return web.NewSender(p, env)
}

// A poster makes one connection's requests.
type poster struct {
	client        *web.Client
	path, framing string
	body          []byte
}

func (p *poster) post(ctx context.Context, d component.Delivery, from, to int) error {
	if p.framing == "single" && to-from > 1 { // has the range split, whatever batch_size says
		return &web.Rejection{}
	}
	reply, err := p.client.Post(ctx, p.path, p.frame(d, from, to))
	if err != nil {
		return err
	}
	return reply.Err()
}

func (p *poster) frame(d component.Delivery, from, to int) []byte {
	switch {
	case p.framing == "single":
		return d.Payload(from)
	case p.framing == "array":
		p.body = event.CloseJSON(join(append(p.body[:0], '['), d, from, to, ','), ']')
	case to-from == d.Len():
		return d.Lines()
	default:
		p.body = join(p.body[:0], d, from, to, '\n')
	}
	return p.body
}

func join(dst []byte, d component.Delivery, from, to int, terminator byte) []byte {
	for i := from; i < to; i++ {
		dst = append(append(dst, d.Payload(i)...), terminator)
	}
	return dst
}
