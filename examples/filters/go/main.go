// Drop health checks, and give other requests a status_class such as "4xx".
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/go-zeromq/zmq4"
)

func handle(request []byte) []byte {
	var event map[string]any
	_ = json.Unmarshal(request, &event) // fails only for a number past float64, and reads the rest
	if event["path"] == "/healthz" {
		return nil // an empty reply drops the event
	}
	if status, ok := event["status"].(float64); ok { // added to the text, as a map forgets the order of keys
		return fmt.Appendf(nil, `%s,"status_class":"%dxx"}`, request[:len(request)-1], int(status)/100)
	}
	return request
}

func main() {
	// A socket that listens must not reconnect: it would dial itself.
	socket := zmq4.NewRep(context.Background(), zmq4.WithAutomaticReconnect(len(os.Args) > 1), zmq4.WithDialerMaxRetries(-1))
	attach, address := socket.Listen, cmp.Or(os.Getenv("SKIDWAY_FILTER_ADDRESS"), "tcp://127.0.0.1:2121")
	if len(os.Args) > 1 {
		attach, address = socket.Dial, os.Args[1] // a broker's backend
	}
	if err := attach(address); err != nil {
		log.Fatal(err)
	}
	for { // a frame is an event; with `batch` there are several
		message, err := socket.Recv()
		if err != nil {
			continue // a peer left
		}
		for i, frame := range message.Frames {
			message.Frames[i] = handle(frame)
		}
		_ = socket.Send(message) // Skidway asks again for a reply that is lost
	}
}
