package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/test/campaign/must"
)

var nextPort = 21000 // below the range that outgoing connections draw from

func freeAddress() string {
	for ; ; nextPort++ {
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(nextPort)); err == nil {
			l.Close()
			nextPort++
			return l.Addr().String()
		}
	}
}

// A post is where a sink listens, and what it has counted.
type post struct {
	ctx             context.Context
	close           context.CancelFunc // ends ctx, and so the sink
	scheme, address string
	cert, key       string // paths; empty without TLS
	events          atomic.Int64
}

// newPost returns a post at a free address, where nothing listens yet.
func newPost() *post {
	ctx, cancel := context.WithCancel(context.Background())
	return &post{ctx: ctx, close: cancel, address: freeAddress()}
}

// countLines returns a post that counts the lines sent to it over TCP.
func countLines() *post {
	p := newPost()
	streamSink('\n')(p)
	return p
}

func (p *post) listen() net.Listener {
	l := must.Get(net.Listen("tcp", p.address))
	context.AfterFunc(p.ctx, func() { l.Close() })
	if p.cert == "" {
		return l
	}
	pair := must.Get(tls.LoadX509KeyPair(p.cert, p.key))
	return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}})
}

// serve calls handle with each connection.
func (p *post) serve(handle func(net.Conn)) {
	l := p.listen()
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() {
				defer c.Close()
				handle(c)
			}()
		}
	}()
}

func (p *post) serveHTTP(handle http.HandlerFunc) {
	l, server := p.listen(), &http.Server{Handler: handle, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(l) }() // ends with the listener
}

// allArrived returns a test of whether a count is complete, or has stood still
// for so long that it never will be.
func allArrived(count func() int64, want int, idle time.Duration) func() bool {
	seen, changed := int64(-1), time.Now()
	return func() bool {
		if now := count(); now != seen {
			seen, changed = now, time.Now()
		}
		return seen >= int64(want) || time.Since(changed) > idle
	}
}
