package demo

import (
	"context"
	"io"
	"log"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/event"
)

var statusField, classField = event.NameOf("status"), event.NameOf("demo_class")

// startFilter answers as any external filter does, on a plain REP socket.
func startFilter(ctx context.Context, address string) error {
	socket := zmq4.NewRep(ctx, zmq4.WithLogger(log.New(io.Discard, "", 0)))
	if err := socket.Listen(address); err != nil {
		return err
	}
	go func() {
		defer socket.Close()
		for ctx.Err() == nil {
			request, err := socket.Recv()
			if err != nil {
				continue // an indexer left
			}
			for i, frame := range request.Frames {
				request.Frames[i] = classify(frame)
			}
			_ = socket.Send(request) // a lost reply is asked for again
		}
	}()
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
