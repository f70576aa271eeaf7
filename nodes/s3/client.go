package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/aws"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/web"
)

const (
	largestError = 64 << 10
	// Patience doubles at each time-out in a row, at most this often.
	mostDoublings = 4
)

var errSilent = errors.New("the server made no progress within ack_timeout")

// A client makes signed requests about one bucket, one at a time. Its errors have no
// key in them, since a key can hold a value from an event.
type client struct {
	root      url.URL // the bucket's, ending in a slash
	endpoint  *transport.Endpoint
	web       *web.Client
	signer    *aws.Signer
	timeouts  component.Timeouts
	doublings int
}

func newClient(o *Options, timeouts component.Timeouts) (*client, error) {
	signer, err := o.NewSigner("s3", o.Endpoint != nil && !aws.IsAmazon(o.Endpoint.Host))
	if err != nil {
		return nil, err
	}
	address := addressOf(o, signer.Region())
	endpoints, err := transport.Endpoints("endpoint", []transport.Address{address}, o.TLS, transport.Dialing, "https", "http")
	if err == nil && (address.User != nil || strings.Contains(address.Path, "?")) {
		err = option.At("endpoint", errors.New("takes no user, password or query; use `access_key_id` and `secret_access_key`"))
	}
	to := &component.Destination{Endpoint: endpoints[0]}
	to.ConnectTimeout = timeouts.ConnectTimeout
	c := &client{root: urlOf(to.Address), endpoint: to.Endpoint, web: web.NewClient(to, nil), signer: signer, timeouts: timeouts}
	c.web.Proxying = o.Proxying
	// Amazon closes an idle connection after 20 s. With TLS none is kept, so that each
	// request uses the certificates as they are now.
	t := c.web.Transport
	t.IdleConnTimeout, t.DisableKeepAlives, t.MaxResponseHeaderBytes = 15*time.Second, to.Secure(), largestError
	return c, errors.Join(err, o.CheckProxy())
}

// addressOf returns the bucket's address. Amazon prefers the bucket in the host's name,
// but its certificates fit only a name without dots.
func addressOf(o *Options, region string) transport.Address {
	address := transport.Address{Scheme: "https", Host: "s3." + region + ".amazonaws.com"}
	if strings.HasPrefix(region, "cn-") {
		address.Host += ".cn"
	}
	switch {
	case o.Endpoint != nil:
		address = *o.Endpoint
	case o.Bucket == strings.ToLower(o.Bucket) && !strings.ContainsAny(o.Bucket, "._"):
		address.Host, address.Path = o.Bucket+"."+address.Host, "/"
		return address
	}
	address.Path = strings.TrimSuffix(address.Path, "/") + "/" + o.Bucket + "/"
	return address
}

func urlOf(a transport.Address) url.URL {
	return url.URL{Scheme: a.Scheme, Host: strings.TrimPrefix(a.String(), a.Scheme+"://"), Path: a.Path}
}

// A request is about one key, or without one about the bucket.
type request struct {
	method, key string
	query       url.Values
	header      http.Header
	body        io.Reader
	size        int64
	sha256      string
}

// do returns a response with a status of 2xx. However large the bodies are, it gives up
// only if no byte moves for ack_timeout.
func (c *client) do(ctx context.Context, r request) (*http.Response, error) {
	watch := newWatchdog(ctx, c.timeouts.AckTimeout<<c.doublings)
	response, err := c.send(r, watch)
	if err != nil {
		watch.end()
		if errors.Is(context.Cause(watch.ctx), errSilent) {
			c.doublings = min(c.doublings+1, mostDoublings)
			return nil, errSilent
		}
		return nil, err
	}
	watch.pause()
	c.doublings, response.Body = 0, &responseBody{response.Body, watch}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, refusalOf(web.ReadReply(response, largestError))
	}
	return response, nil
}

func (c *client) send(r request, watch *watchdog) (*http.Response, error) {
	target := c.root
	target.Path, target.RawQuery = target.Path+r.key, r.query.Encode()
	out := (&http.Request{Method: r.method, URL: &target, Header: c.web.Header.Clone(), ContentLength: r.size}).WithContext(watch.ctx)
	maps.Copy(out.Header, r.header)
	if r.body != nil {
		out.Body = io.NopCloser(&requestBody{r.body, watch})
		out.Header.Set("Expect", "100-continue") // or a refusal could be lost with the connection
	}
	if err := c.signer.Sign(out, cmp.Or(r.sha256, aws.PayloadSHA256(nil))); err != nil {
		return nil, err
	}
	response, err := c.web.Transport.RoundTrip(out)
	if err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", c.endpoint, err)
	}
	return response, nil
}

// A refusal is an answer with a status other than 2xx.
type refusal struct {
	status int
	code   string
}

func refusalOf(reply *web.Reply) error {
	var body struct{ Code string }
	_ = xml.Unmarshal(reply.Body, &body) // a proxy's answer has no code
	if len(body.Code) > 64 || strings.ContainsFunc(body.Code, func(r rune) bool { return !isAlphanumeric(r) }) {
		body.Code = ""
	}
	failure, _ := errors.AsType[component.Failure](reply.Err())
	return component.Failure{Err: refusal{reply.Status, body.Code}, Kind: component.Unavailable, Wait: failure.Wait}
}

func (r refusal) Error() string {
	text := fmt.Sprint("the server answered ", r.status, " ", cmp.Or(r.code, http.StatusText(r.status)))
	switch {
	case r.code == "NoSuchBucket":
		return text + "; create the bucket, or check `bucket`"
	case r.code == "RequestTimeTooSkewed":
		return text + "; set this machine's clock"
	case r.code == "InvalidObjectState":
		return text + "; bring the object back from its cold storage class first"
	case r.code == "AuthorizationHeaderMalformed", r.status/100 == 3:
		return text + "; check `region` and `endpoint`"
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return text + "; check the credentials and what they may do"
	}
	return text
}

// isLasting reports whether trying again soon is of no use.
func isLasting(err error) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && r.status < 500 && r.status != http.StatusRequestTimeout && r.status != http.StatusTooManyRequests
}

// A watchdog ends a request that makes no progress.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func newWatchdog(ctx context.Context, patience time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return &watchdog{ctx, cancel, time.AfterFunc(patience, func() { cancel(errSilent) }), patience}
}

func (w *watchdog) restart() { w.timer.Reset(w.patience) }
func (w *watchdog) pause()   { w.timer.Stop() }

func (w *watchdog) end() {
	w.pause()
	w.cancel(nil)
}

// A requestBody takes each read as a sign that the bytes before it have been sent.
type requestBody struct {
	from  io.Reader
	watch *watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.watch.restart()
	return b.from.Read(p)
}

// A responseBody is watched only during a read, since its reader may pause.
type responseBody struct {
	from  io.ReadCloser
	watch *watchdog
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.watch.restart()
	defer b.watch.pause()
	return b.from.Read(p)
}

func (b *responseBody) Close() error {
	defer b.watch.end()
	return b.from.Close()
}
