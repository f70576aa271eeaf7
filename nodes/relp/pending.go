package relp

import (
	"errors"

	"github.com/skidway/skidway/component"
)

// isAnswered takes an event's place in pending.events.
const isAnswered = -1

// A pending is a delivery that was sent and is not yet wholly answered.
type pending struct {
	delivery component.Delivery
	// events has the index in the delivery of each frame, from number first on.
	first    int
	events   []int
	answered int
	// The events from up to but not including to got a 200, and are yet to be marked.
	from, to int
	failure  error
}

// take notes the answer, unless it is not one that p waits for.
func (p *pending) take(answer frame) bool {
	at := (answer.number - p.first + lastNumber) % lastNumber
	if answer.number == 0 || at >= len(p.events) || p.events[at] == isAnswered {
		return false
	}
	i := p.events[at]
	p.events[at], p.answered = isAnswered, p.answered+1
	if !isOK(answer.data) {
		// RELP does not say whether the fault will last, so the node finds out.
		p.failure = component.Failure{Err: errors.New("the receiver answered a message with an error"), Kind: component.Rejected, Reason: string(answer.data)}
		return true
	}
	if i != p.to {
		p.flush()
		p.from = i
	}
	p.to = i + 1
	return true
}

// flush marks the latest run of acknowledged events as delivered.
func (p *pending) flush() {
	if p.from < p.to {
		p.delivery.Accept(p.from, p.to)
		p.from = p.to
	}
}
