package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
)

// clients are a server's connections.
type clients struct {
	limit  int
	report *observe.Reporter

	mu   sync.Mutex
	open map[net.Conn]*client
}

// A client is one connection. Its fields are guarded by the lock of clients.
type client struct {
	served int       // requests that are read, and wait for their answer
	since  time.Time // when it connected, or was last answered
}

type clientKey struct{}

// admit notes a new connection. Past the limit it closes the one that has gone
// longest without a whole request, so that idle and slow ones lock nobody out.
func (c *clients) admit(ctx context.Context, conn net.Conn) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := &client{since: time.Now()}
	c.open[conn] = fresh
	c.report.Counter("connections").Add(1)
	if len(c.open) > c.limit {
		victim, since := conn, fresh.since.Add(-patience)
		for other, state := range c.open {
			if state.served == 0 && state.since.Before(since) {
				victim, since = other, state.since
			}
		}
		c.close(victim)
		c.report.CountAndWarn("connections_refused", "closed a connection: too many are open", "limit", c.limit, "peer", victim.RemoteAddr().String())
	}
	return context.WithValue(ctx, clientKey{}, fresh)
}

func (c *clients) follow(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, conn)
	}
}

// serve changes the count of a client's requests that are owed an answer.
func (c *clients) serve(who *client, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	who.served, who.since = who.served+change, time.Now()
}

// closeUnserved closes connections that are owed nothing, and have had time to
// read their last answer.
func (c *clients) closeUnserved() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn, state := range c.open {
		if state.served == 0 && time.Since(state.since) > patience {
			c.close(conn)
		}
	}
}

func (c *clients) close(conn net.Conn) {
	delete(c.open, conn)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // TLS's goodbye could wait on the peer
	}
	conn.Close()
}
