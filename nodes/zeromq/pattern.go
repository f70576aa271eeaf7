// Package zeromq is the input and output for ZeroMQ peers: other nodes,
// brokers, and programs that use a stock ZeroMQ library.
package zeromq

import (
	"errors"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// A pattern is a value of `topology`.
type pattern struct{ sender, receiver wire.Type }

var patterns = map[string]pattern{
	"pushpull": {wire.Push, wire.Pull},
	"pubsub":   {wire.Pub, wire.Sub},
	"pair":     {wire.Pair, wire.Pair},
}

var errNoTopics = errors.New(`is used only with topology = "pubsub"`)

func (p pattern) hasTopics() bool { return p.sender == wire.Pub }

// peers returns how many peers a listener serves.
func (p pattern) peers(limit int) int {
	if p.sender == wire.Pair {
		return 1
	}
	return limit
}

// check finds the settings that do not go with the pattern.
func (p pattern) check(addresses int, topic bool) error {
	var errs []error
	if p.sender == wire.Pair && addresses > 1 {
		errs = append(errs, option.At("topology", errors.New(`a pair has one address; for several, use "pushpull"`)))
	}
	if topic && !p.hasTopics() {
		errs = append(errs, option.At("topic", errNoTopics))
	}
	return errors.Join(errs...)
}

func roleOf(mode string) transport.Role {
	if mode == "server" {
		return transport.Listening
	}
	return transport.Dialing
}
