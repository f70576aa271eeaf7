package demo

import (
	"context"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/observe"
	"github.com/skidway/skidway/internal/transport"
	"github.com/skidway/skidway/internal/wire"
)

var statusField, classField = event.NameOf("status"), event.NameOf("demo_class")

// startFilter answers as an external filter does, on a REP socket.
func startFilter(ctx context.Context, address string) error {
	parsed, err := transport.ParseAddress(address)
	if err != nil {
		return err
	}
	endpoints, err := transport.Endpoints("address", []transport.Address{parsed}, nil, transport.Listening, "tcp")
	if err != nil {
		return err
	}
	l, err := endpoints[0].Listen()
	if err != nil {
		return err
	}
	go l.Serve(ctx, transport.DefaultMaxConnections, observe.Discard(), func(socket *transport.Conn) {
		c, err := wire.Open(ctx, socket, wire.Config{Type: wire.Rep, ReadBuffer: 64 << 10})
		for err == nil {
			var request wire.Message
			if request, err = c.Receive(); err != nil || request.Command != "" {
				continue
			}
			last := len(request.Frames) - 1 // those before it are the envelope
			request.Frames[last] = classify(request.Frames[last])
			if err = c.Send(request.Frames...); err == nil && !c.Buffered() {
				err = c.Flush()
			}
		}
	})
	return nil
}

// classify adds the class of an event's HTTP status, such as "4xx".
func classify(request []byte) []byte {
	b := event.NewBatch()
	defer b.Release()
	e := b.Add(event.ID{})
	e.ParseJSON(b.Put(event.String, request))
	class := "other"
	if status := e.Text(statusField); len(status) == 3 && status[0] >= '1' && status[0] <= '5' {
		class = string(status[:1]) + "xx"
	}
	e.Set(classField, b.PutString(class))
	return e.AppendJSON(nil)
}
