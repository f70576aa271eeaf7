// Package opensearch sends events to OpenSearch or Elasticsearch with _bulk.
package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/aws"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

// Output is the `opensearch` output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "opensearch",
	Help:    "Stores each event once in OpenSearch or Elasticsearch.",
	Formats: []string{format.JSON, format.Passthrough},
	Schemes: web.Schemes,
}, newSender)

type options struct {
	Index          format.Template  `key:"index" default:"skidway-{@timestamp:%Y.%m.%d}" help:"The index, alias or data stream. A template, whose values are made legal."`
	IngestPipeline *format.Template `key:"ingest_pipeline" help:"The ingest pipeline of each event, a template such as {@metadata.pipeline}. An event without the field gets that of the address or the index."`
	User           string           `key:"user" help:"The user name for basic authentication."`
	Password       option.Secret    `key:"password" help:"That user's password."`
	DottedKeys     string           `key:"dotted_keys" default:"replace" oneof:"replace,keep" help:"Whether a dot in a field's name becomes an underscore, or is kept and makes an object."`
	AWS            *awsOptions      `key:"aws" help:"Signs requests for Amazon OpenSearch Service, with Signature Version 4."`
	web.Posting
}

func (o *options) checkLogin() error {
	switch {
	case o.User == "" && o.Password != "":
		return option.At("password", errors.New("needs a `user`"))
	case o.User != "" && o.Token != "":
		return option.At("token", errors.New("takes the place of `user` and `password`; keep one or the other"))
	case strings.Contains(o.User, ":"):
		return option.At("user", errors.New("cannot hold a colon; put the password in `password`"))
	}
	return nil
}

func newSender(o *options, env component.OutputEnv) (component.Sender, error) {
	sign, signErr := o.signing(env.Destinations)
	sender, err := web.NewSender(web.Protocol{
		Traits: component.Traits{Unordered: true}, Posting: o.Posting, ContentType: "application/x-ndjson",
		Start: func(c *web.Client) web.Request {
			if o.User != "" {
				c.LogIn(o.User, string(o.Password))
			}
			c.Sign = sign
			encoder := newEncoder(o)
			encoder.documents.Metadata, encoder.pipeline = env.Metadata, o.IngestPipeline
			return (&bulk{client: c, path: bulkPath(c.Path("/"), env.AckTimeout), encoder: encoder}).send
		},
	}, env)
	return indexed{sender, &o.Index}, errors.Join(err, signErr, o.checkLogin(), option.At("index", checkIndex(&o.Index)))
}

// indexed is a component.Partitioner, since one index can fail while others work.
type indexed struct {
	component.Sender
	index *format.Template
}

func (s indexed) Partition(dst []byte, e event.Event) []byte { return s.index.Append(dst, e, nil) }

// bulkPath keeps an address's own path and query, such as ?pipeline=NAME.
//
// The server waits a minute for a missing shard unless told otherwise. It has to
// give up before we do, or we would never hear why, and would repeat the rest.
func bulkPath(address string, ackTimeout time.Duration) string {
	path, query, _ := strings.Cut(address, "?")
	if own, _ := url.ParseQuery(query); !own.Has("timeout") {
		query = fmt.Sprintf("timeout=%dms&%s", (ackTimeout / 3).Milliseconds(), query)
	}
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/"), "/_bulk")
	return strings.TrimSuffix(path+"/_bulk?filter_path=errors,items.*.status,items.*.error&"+query, "&")
}

// A bulk makes one connection's requests.
type bulk struct {
	client *web.Client
	path   string
	*encoder
	body []byte
}

func (b *bulk) send(ctx context.Context, d component.Delivery) error {
	b.body = b.body[:0]
	b.documents.Start(d.Batch())
	for _, e := range d.Batch().All() {
		b.body = b.appendAction(b.body, e)
	}
	b.client.AllowReplyAbout(d.Len(), len(b.body))
	reply, err := b.client.Post(ctx, b.path, b.body)
	if err != nil {
		return err
	}
	if err := reply.ErrAsWhole(); err != nil {
		return err
	}
	return settle(reply.Body, d, b.index)
}

type awsOptions struct {
	Service string `key:"service" default:"es" oneof:"es,aoss" help:"Whether the address is a managed domain (es) or a serverless collection (aoss)."`
	aws.Options
}

// signing returns what signs a request, or nil if they are not signed.
func (o *options) signing(destinations []*component.Destination) (func(*http.Request, []byte) error, error) {
	if o.AWS == nil {
		return nil, nil
	}
	hasUser := func(to *component.Destination) bool { return to.User != nil }
	if o.User != "" || o.Token != "" || slices.ContainsFunc(destinations, hasUser) {
		return nil, option.At("aws", errors.New("takes the place of a user, password or token; keep one or the other"))
	}
	notAmazon := func(to *component.Destination) bool { return !aws.IsAmazon(to.Host) }
	signer, err := o.AWS.NewSigner(o.AWS.Service, slices.ContainsFunc(destinations, notAmazon))
	return func(r *http.Request, body []byte) error { return signer.Sign(r, aws.PayloadSHA256(body)) }, option.At("aws", err)
}
