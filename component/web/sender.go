package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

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
	// Open takes the place of Start if a reply does not yet say that events were
	// delivered. Its Conn closes the client.
	Open func(*Client) component.Conn
}

type sender struct {
	protocol Protocol
	header   http.Header
}

// NewSender returns a sender with a Client for each connection. It checks the
// options, and what the destinations override of them.
func NewSender(p Protocol, env component.OutputEnv) (component.Sender, error) {
	header, err := p.Header(p.ContentType)
	return &sender{p, header}, errors.Join(err, env.CheckCompressions("gzip", "none"), p.CheckProxy())
}

func (s *sender) Traits() component.Traits { return s.protocol.Traits }

func (s *sender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	p, client := &s.protocol, NewClient(to, s.header)
	client.Proxying, client.Gzip = p.Proxying, cmp.Or(to.Compression, p.Compression) == "gzip"
	if err := client.Reach(ctx); err != nil {
		return nil, err
	}
	if p.Open != nil {
		return p.Open(client), nil
	}
	return &Conn{client, p.Start(client)}, nil
}

// A Conn is a component.Conn that makes one Request for each delivery.
type Conn struct {
	*Client
	Request Request
}

// Send ends d if its request succeeds.
func (c *Conn) Send(ctx context.Context, d component.Delivery) error {
	err := c.Request(ctx, d)
	if err == nil {
		d.Done(nil)
	}
	return err
}

// Schemes are the schemes of an HTTP address.
var Schemes = []string{"http", "https"}

// Headers are the options that add to an output's requests.
type Headers struct {
	Extra map[string]option.Secret `key:"headers" help:"Headers to send with every request."`
	Token option.Secret            `key:"token" help:"Sent as Authorization: Bearer TOKEN."`
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// Header checks the options, and returns them for NewClient. They may override
// contentType.
func (o Headers) Header(contentType string) (http.Header, error) {
	header := http.Header{"Content-Type": {contentType}}
	var errs []error
	set := func(key, name, value string) {
		if strings.ContainsFunc(value, unicode.IsControl) {
			errs = append(errs, option.At(key, fmt.Errorf("the value for %s has a line break or another control character", name)))
		}
		header.Set(name, value)
	}
	if o.Token != "" {
		set("token", "Authorization", "Bearer "+string(o.Token))
	}
	for name, value := range o.Extra {
		switch strings.ToLower(name) {
		case "content-length", "content-encoding", "transfer-encoding":
			errs = append(errs, option.At("headers", fmt.Errorf("%s follows from the request; remove it", name)))
		}
		if !headerName.MatchString(name) {
			errs = append(errs, option.At("headers", errors.New(`has a name that no header can have; write headers = { X-Name = "value" }`)))
			continue
		}
		set("headers", name, string(value))
	}
	return header, errors.Join(errs...)
}

// Posting is the options of an output that posts bodies.
type Posting struct {
	Headers
	Proxying
	Compression string `key:"compression" default:"none" oneof:"none,gzip" help:"How request bodies are compressed."`
}
