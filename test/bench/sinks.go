package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	lumberlog "github.com/elastic/go-lumber/log"
	lumberjack "github.com/elastic/go-lumber/server"
	"golang.org/x/net/ipv4"

	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// A post is where a sink listens, and what it has counted.
type post struct {
	scheme, address string
	cert, key       string // paths; empty without TLS
	events          atomic.Int64
}

// A sink starts a receiver that only counts, and answers where it must. It runs
// until ctx ends.
type sink func(ctx context.Context, p *post) error

func (p *post) listen(ctx context.Context) (net.Listener, error) {
	l, err := net.Listen("tcp", p.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { l.Close() })
	if p.cert == "" {
		return l, nil
	}
	pair, err := tls.LoadX509KeyPair(p.cert, p.key)
	return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}), err
}

// streamSink counts a byte that each event has once.
func streamSink(mark byte) sink {
	return func(ctx context.Context, p *post) error {
		l, err := p.listen(ctx)
		if err == nil {
			go accept(l, func(c net.Conn) {
				buffer := make([]byte, 256<<10)
				for {
					n, err := c.Read(buffer)
					p.events.Add(int64(bytes.Count(buffer[:n], []byte{mark})))
					if err != nil {
						return
					}
				}
			})
		}
		return err
	}
}

// datagramSink naps between reads. On loopback the sender's CPU would otherwise
// pay for waking it at each datagram, as it would not for another machine.
func datagramSink(ctx context.Context, p *post) error {
	c, err := net.ListenPacket("udp4", p.address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { c.Close() })
	messages := make([]ipv4.Message, 1024)
	for i := range messages {
		messages[i].Buffers = [][]byte{make([]byte, 1)}
	}
	go func() {
		for reader := ipv4.NewPacketConn(c); ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
			n, _ := reader.ReadBatch(messages, 0) // what is lost shows in the count
			p.events.Add(int64(max(n, 0)))
		}
	}()
	return c.(*net.UDPConn).SetReadBuffer(16 << 20)
}

func (p *post) serveHTTP(ctx context.Context, handle http.HandlerFunc) error {
	l, err := p.listen(ctx)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handle, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(l) }() // ends with the listener
	return nil
}

// storeSink counts a mark in each request, and accepts all.
func storeSink(mark, replyType string, reply func(events int) string) sink {
	return func(ctx context.Context, p *post) error {
		return p.serveHTTP(ctx, func(w http.ResponseWriter, r *http.Request) {
			var body io.Reader = r.Body
			if r.Header.Get("Content-Encoding") == "gzip" {
				body, _ = gzip.NewReader(body)
			}
			text, _ := io.ReadAll(body) // what is cut short shows in the count
			n := bytes.Count(text, []byte(mark))
			p.events.Add(int64(n))
			w.Header().Set("Content-Type", replyType)
			fmt.Fprint(w, reply(max(n, 1)))
		})
	}
}

func always(reply string) func(int) string { return func(int) string { return reply } }

func bulkReply(events int) string {
	return `{"errors":false,"items":[` + strings.Repeat(`,{"create":{"status":201}}`, events)[1:] + "]}"
}

func forwardSink(ctx context.Context, p *post) error {
	return p.serveHTTP(ctx, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		w.Header().Set("Skidway-Record-Version", "2")
		w.Header().Set("Skidway-History", "1")
		var size uint32
		for http.NewResponseController(w).Flush() == nil && binary.Read(r.Body, binary.BigEndian, &size) == nil {
			record, _ := io.ReadAll(io.LimitReader(r.Body, int64(size)))
			header, _ := event.Peek(record) // a bad one shows in the count
			p.events.Add(int64(header.Count))
			_, _ = w.Write([]byte{0}) // the next Flush fails too
		}
	})
}

func zeromqSink(ctx context.Context, p *post) error { return serveZeromq(ctx, p, nil) }

func serveZeromq(ctx context.Context, p *post, keys *curve.Keys) error {
	address, err := transport.ParseAddress(p.scheme + "://" + p.address)
	if err != nil {
		return err
	}
	var settings *transport.TLS
	if p.cert != "" {
		settings = &transport.TLS{Cert: option.Path(p.cert), Key: option.Path(p.key)}
	}
	socket := &wire.Socket{Config: wire.Config{Type: wire.Pull, Curve: keys}, MaxConnections: 16, Report: observe.Discard()}
	socket.Wanted, err = transport.Endpoints("address", []transport.Address{address}, settings, transport.Listening, transport.Streams...)
	if err != nil {
		return err
	}
	if err := socket.Open(); err != nil {
		return err
	}
	receiver := wire.NewReceiver(8<<20, socket.Report, func(transfer *wire.Transfer) {
		p.events.Add(int64(transfer.Events))
		transfer.Done(nil)
	})
	go socket.Run(ctx, func(c *wire.Conn) error { return receiver.Serve(ctx, c) })
	return nil
}

func lumberjackSink(ctx context.Context, p *post) error {
	l, err := p.listen(ctx)
	if err != nil {
		return err
	}
	lumberlog.Logger = log.New(io.Discard, "", 0)
	server, err := lumberjack.NewWithListener(l, lumberjack.V1(true), lumberjack.V2(true), lumberjack.JSONDecoder(func([]byte, any) error { return nil }))
	if err == nil {
		go func() {
			for batch := range server.ReceiveChan() {
				p.events.Add(int64(len(batch.Events)))
				batch.ACK()
			}
		}()
	}
	return err
}
