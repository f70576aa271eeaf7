// Package web is the HTTP that several inputs and outputs share.
package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/skidway/skidway/component"
)

const (
	userAgent       = "skidway"
	defaultMaxReply = 64 << 10
	// A body past askFirstSize waits for 100 Continue. A server that refuses it
	// half sent would break the connection, and its 413 could be lost.
	askFirstSize = 1 << 20
)

// A Client makes requests to one destination, one at a time, and connects to
// nothing else but its proxy. Its errors have no password, URL path or text of a reply.
type Client struct {
	// Header goes with every request. It starts with User-Agent, and with
	// Authorization if the address has a user.
	Header http.Header
	// Gzip compresses request bodies.
	Gzip bool
	// MaxReply is the most bytes of a reply that are read.
	MaxReply int
	// Proxying says which proxy to go through, if any.
	Proxying
	// Sign, if set, is the last to change each request that Post makes.
	Sign func(r *http.Request, body []byte) error
	// Transport dials the destination, whatever host a request names.
	Transport *http.Transport

	to          *component.Destination
	compressor  *gzip.Writer
	packed      bytes.Buffer
	neverExpect bool
}

// NewClient returns a client that adds header, which may be nil, to its
// requests. It does no I/O.
func NewClient(to *component.Destination, header http.Header) *Client {
	c := &Client{Header: http.Header{"User-Agent": {userAgent}}, MaxReply: defaultMaxReply, to: to}
	if user := to.User; user != nil {
		password, _ := user.Password()
		c.LogIn(user.Username(), password)
	}
	maps.Copy(c.Header, header)
	c.Transport = &http.Transport{
		Proxy:                  c.forwarder,
		DialContext:            c.dialPlain,
		DialTLSContext:         c.dialTLS,
		DisableCompression:     true,
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		WriteBufferSize:        64 << 10,
	}
	return c
}

// LogIn has requests carry basic auth.
func (c *Client) LogIn(user, password string) {
	c.Header.Set("Authorization", basicAuth(user, password))
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// AllowReplyAbout sets MaxReply for a request in which every event may fail,
// with a reason that quotes it several times.
func (c *Client) AllowReplyAbout(events, size int) {
	c.MaxReply = defaultMaxReply + events<<12 + 8*size
}

func (c *Client) dialPlain(ctx context.Context, _, _ string) (net.Conn, error) {
	if c.Proxy != nil {
		return c.dialProxy(ctx)
	}
	return c.to.DialPlain(ctx)
}

func (c *Client) dialTLS(ctx context.Context, _, _ string) (net.Conn, error) {
	config, err := c.to.ClientTLS()
	if err != nil {
		return nil, err
	}
	if p := c.Transport.Protocols; p != nil && p.HTTP2() {
		config.NextProtos = []string{"h2"}
	}
	ctx, cancel := context.WithTimeout(ctx, c.to.ConnectTimeout)
	defer cancel()
	plain, err := c.dialPlain(ctx, "", "")
	if err != nil {
		return nil, err
	}
	secure := tls.Client(plain, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secure, nil
}

// Reach checks that the destination takes connections. Call it in Connect, so
// that one that is down is reported, and passed over, before it is given events.
func (c *Client) Reach(ctx context.Context) error {
	dial := c.dialPlain
	if c.to.Secure() {
		dial = c.dialTLS
	}
	conn, err := dial(ctx, "", "")
	if err == nil {
		conn.Close()
	}
	return err
}

// Close ends the client's connections, once no request is running.
func (c *Client) Close() error {
	c.Transport.CloseIdleConnections()
	return nil
}

// Path returns the address's path and query, with fallback in place of an empty
// path.
func (c *Client) Path(fallback string) string {
	if path, _, _ := strings.Cut(c.to.Path, "?"); len(path) <= 1 {
		return fallback + c.to.Path[len(path):]
	}
	return c.to.Path
}

// NewRequest returns a request with the client's headers, for its Transport.
// The path starts with a slash, and may have a query.
func (c *Client) NewRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.to.String()+path, body)
	if err != nil {
		return nil, errors.New("the address is not a valid URL")
	}
	request.Header, request.Host = c.Header.Clone(), cmp.Or(c.Header.Get("Host"), request.Host)
	return request, nil
}

// Post sends body, which is free for reuse once it returns. The error is for a
// request that got no reply, so look at Reply.Err too. A redirect is the reply,
// unless it is followed and leads to the destination's own answer.
func (c *Client) Post(ctx context.Context, path string, body []byte) (*Reply, error) {
	size := len(body)
	if c.Gzip {
		body = c.compress(body)
	}
	var redirect *Reply
	for redirects := 0; ; redirects++ {
		reply, next, err := c.post(ctx, path, body)
		switch {
		case err != nil:
			return nil, err
		case reply.Status == http.StatusExpectationFailed && !c.neverExpect:
			c.neverExpect = true
		case next != nil && redirects < mostRedirects:
			path, redirect = next.RequestURI(), reply
		case redirect != nil && reply.Status/100 == 2 && reply.isPage():
			return redirect, nil
		default:
			reply.sent = size
			return reply, nil
		}
	}
}

// post also returns where a redirect that may be followed leads.
func (c *Client) post(ctx context.Context, path string, body []byte) (*Reply, *url.URL, error) {
	revocable := &revocableBody{rest: body}
	defer revocable.Close()
	request, err := c.NewRequest(ctx, http.MethodPost, path, revocable)
	if err != nil {
		return nil, nil, err
	}
	request.ContentLength = int64(len(body))
	if c.Gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	if len(body) > askFirstSize && !c.neverExpect {
		request.Header.Set("Expect", "100-continue")
	}
	if c.Sign != nil {
		if err := c.Sign(request, body); err != nil {
			return nil, nil, err
		}
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, nil, fmt.Errorf("no reply: %w", err)
	}
	defer response.Body.Close()
	return ReadReply(response, c.MaxReply), movedTo(response), nil
}

func (c *Client) compress(body []byte) []byte {
	if c.compressor == nil {
		c.compressor, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	c.packed.Reset()
	c.compressor.Reset(&c.packed)
	_, _ = c.compressor.Write(body) // a buffer takes every write
	_ = c.compressor.Close()
	return c.packed.Bytes()
}

// A revocableBody is a request body that can be taken back: after an early reply,
// net/http may go on reading it.
type revocableBody struct {
	mu   sync.Mutex
	rest []byte
}

func (l *revocableBody) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

func (l *revocableBody) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest = nil
	return nil
}
