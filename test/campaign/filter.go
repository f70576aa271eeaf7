//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"os"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/skidway/skidway/test/campaign/check"
)

const (
	// filterArgument makes this program the external filter.
	filterArgument = "filter"
	// moodFile, beside the topology file, names the filter's fault while it has one.
	moodFile = "filter.mood"

	hang, crash, babble = "filter-hang", "filter-crash", "filter-babble"
)

var nonsense = []string{"not JSON", `{"message":"cut sho`, "42", `[1,2]`, "\xff\x00\xfe", `{"a":1}{"b":2}`}

// serveFilter marks each event as seen, unless it is told to misbehave.
func serveFilter() error {
	socket := zmq4.NewRep(context.Background())
	if err := socket.Listen(os.Getenv("SKIDWAY_FILTER_ADDRESS")); err != nil {
		return err
	}
	for {
		request, err := socket.Recv()
		if err != nil {
			continue // the node hung up
		}
		event := request.Bytes()
		reply := string(event[:len(event)-1]) + check.FilterMark + "}"
		for mood() == hang {
			time.Sleep(50 * time.Millisecond)
		}
		switch mood() {
		case crash:
			os.Exit(3)
		case babble:
			reply = nonsense[rand.IntN(len(nonsense))]
		}
		_ = socket.Send(zmq4.NewMsgString(reply)) // the node asks again
	}
}

func mood() string {
	text, _ := os.ReadFile(moodFile)
	return string(text)
}
