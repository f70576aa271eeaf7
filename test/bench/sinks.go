package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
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
	"github.com/skidway/skidway/test/campaign/must"
)

// A sink starts a receiver that only counts, and answers where it must.
type sink func(p *post)

// streamSink counts a byte that each event has once.
func streamSink(mark byte) sink {
	return func(p *post) {
		p.serve(func(c net.Conn) {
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
}

// datagramSink naps between reads. On loopback the sender's CPU would otherwise
// pay for waking it at each datagram, as it would not for another machine.
func datagramSink(p *post) {
	c := must.Get(net.ListenPacket("udp4", p.address))
	context.AfterFunc(p.ctx, func() { c.Close() })
	messages := make([]ipv4.Message, 1024)
	for i := range messages {
		messages[i].Buffers = [][]byte{make([]byte, 1)}
	}
	go func() {
		for reader := ipv4.NewPacketConn(c); p.ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
			n, _ := reader.ReadBatch(messages, 0) // what is lost shows in the count
			p.events.Add(int64(max(n, 0)))
		}
	}()
	must.Do(c.(*net.UDPConn).SetReadBuffer(16 << 20))
}

// requestSink counts a mark in each request, gzipped or not, and accepts all.
func requestSink(mark string, accept func(w http.ResponseWriter, events int)) sink {
	return func(p *post) {
		p.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
			var body io.Reader = r.Body
			if r.Header.Get("Content-Encoding") == "gzip" || strings.HasSuffix(r.URL.Path, ".gz") {
				body, _ = gzip.NewReader(body)
			}
			text, _ := io.ReadAll(body) // what is cut short shows in the count
			n := bytes.Count(text, []byte(mark))
			p.events.Add(int64(n))
			accept(w, n)
		})
	}
}

// storeSink is a requestSink whose reply never varies.
func storeSink(mark, replyType, reply string) sink {
	return requestSink(mark, func(w http.ResponseWriter, _ int) {
		w.Header().Set("Content-Type", replyType)
		fmt.Fprint(w, reply)
	})
}

func acceptBulk(w http.ResponseWriter, events int) {
	w.Header().Set("Content-Type", jsonType)
	fmt.Fprint(w, `{"errors":false,"items":[`+strings.Repeat(`,{"create":{"status":201}}`, max(events, 1))[1:]+"]}")
}

// acceptCall answers gRPC with an empty message.
func acceptCall(w http.ResponseWriter, _ int) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = w.Write(make([]byte, 5)) // the sender tries again
}

func acceptObject(w http.ResponseWriter, _ int) { w.Header().Set("ETag", `"1"`) }

func forwardSink(p *post) {
	p.serveHTTP(func(w http.ResponseWriter, r *http.Request) {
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

func zeromqSink(p *post) { serveZeromq(p, nil) }

func serveZeromq(p *post, keys *curve.Keys) {
	address := must.Get(transport.ParseAddress(p.scheme + "://" + p.address))
	var settings *transport.TLS
	if p.cert != "" {
		settings = &transport.TLS{Cert: option.Path(p.cert), Key: option.Path(p.key)}
	}
	socket := &wire.Socket{Config: wire.Config{Type: wire.Pull, Curve: keys}, MaxConnections: 16, Report: observe.Discard()}
	socket.Wanted = must.Get(transport.Endpoints("address", []transport.Address{address}, settings, transport.Listening, transport.Streams...))
	must.Do(socket.Open())
	receiver := wire.NewReceiver(8<<20, socket.Report, func(transfer *wire.Transfer) {
		p.events.Add(int64(transfer.Events))
		transfer.Done(nil)
	})
	go socket.Run(p.ctx, func(c *wire.Conn) error { return receiver.Serve(p.ctx, c) })
}

func lumberjackSink(p *post) {
	lumberlog.Logger = log.New(io.Discard, "", 0)
	server := must.Get(lumberjack.NewWithListener(p.listen(), lumberjack.V1(true), lumberjack.V2(true), lumberjack.JSONDecoder(func([]byte, any) error { return nil })))
	go func() {
		for batch := range server.ReceiveChan() {
			p.events.Add(int64(len(batch.Events)))
			batch.ACK()
		}
	}()
}
