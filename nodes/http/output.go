package http

import (
	"context"
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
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
	p.Single = o.Framing == "single"
	return web.NewSender(p, env)
}

// A poster makes one connection's requests.
type poster struct {
	client        *web.Client
	path, framing string
	body          []byte
}

func (p *poster) post(ctx context.Context, d component.Delivery) error {
	reply, err := p.client.Post(ctx, p.path, p.frame(d))
	if err != nil {
		return err
	}
	return reply.Err()
}

func (p *poster) frame(d component.Delivery) []byte {
	switch p.framing {
	case "single":
		return d.Payload(0)
	case "array":
		p.body = append(p.body[:0], '[')
		for i := range d.Len() {
			p.body = append(append(p.body, d.Payload(i)...), ',')
		}
		return event.CloseJSON(p.body, ']')
	}
	return d.Lines()
}
