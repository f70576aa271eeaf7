package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Proxying is the option of an output that can go through a forward proxy.
type Proxying struct {
	Proxy *transport.Address `key:"proxy" help:"The HTTP proxy to connect through, as http://HOST:PORT, with USER:PASSWORD@ before the host if it needs a login."`
}

// CheckProxy checks the option.
func (o Proxying) CheckProxy() error {
	if o.Proxy == nil {
		return nil
	}
	address := *o.Proxy
	if len(address.Path) > 1 || address.Host == "*" {
		return option.At("proxy", errors.New("must be like http://proxy.example.com:3128; in a password, write / as %2F and ? as %3F"))
	}
	return option.At("proxy", address.Settle("http"))
}

// ProxyURL returns the proxy with its password, for a library's own client, or nil.
func (o Proxying) ProxyURL() *url.URL {
	if o.Proxy == nil {
		return nil
	}
	return &url.URL{Scheme: "http", Host: o.Proxy.Target(), User: o.Proxy.User}
}

// forwards reports whether requests are handed to the proxy, and not tunnelled.
// Many proxies allow tunnels only to port 443, so plain HTTP/1 does without one,
// unless a Host header would lead the proxy to another server.
func (c *Client) forwards() bool {
	return c.Proxy != nil && !c.to.Secure() && c.Transport.Protocols == nil && c.Header.Get("Host") == ""
}

func (c *Client) forwarder(*http.Request) (*url.URL, error) {
	if !c.forwards() {
		return nil, nil
	}
	return c.ProxyURL(), nil
}

// dialProxy returns a connection on which the destination can be spoken to.
func (c *Client) dialProxy(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.to.ConnectTimeout)
	defer cancel()
	dialer := net.Dialer{KeepAliveConfig: c.to.KeepAlive}
	conn, err := dialer.DialContext(ctx, "tcp", c.Proxy.Target())
	if err != nil {
		return nil, fmt.Errorf("cannot reach the proxy: %w", err)
	}
	if c.forwards() {
		return conn, nil
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	err = c.openTunnel(conn)
	if !stop() {
		err = errors.New("the proxy did not answer within connect_timeout")
	}
	if err != nil {
		conn.Close()
		// As a failure to dial, it is not held against any event.
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: conn.RemoteAddr(), Err: err}
	}
	return conn, nil
}

func (c *Client) openTunnel(conn net.Conn) error {
	target := c.to.Target()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{"User-Agent": {userAgent}}}
	if user := c.Proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(user.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, defaultMaxReply)}), request) //nolint:bodyclose // Closing would read from the tunnel.
	if err != nil {
		return errors.New("the proxy's answer is not HTTP") // the error would quote it
	}
	if status := response.StatusCode; status/100 != 2 {
		return fmt.Errorf("the proxy answered %s when asked for a tunnel; check `proxy`, and that it allows %s", statusText(status), target)
	}
	return nil
}

// A byteReader reads one byte at a time, so that a buffer above it takes nothing
// that follows the proxy's answer. An HTTP/2 server may speak first.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
