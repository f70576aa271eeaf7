package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/event/swar"
)

const (
	cmdSubscribe, cmdCancel = "SUBSCRIBE", "CANCEL"
	maxSubscriptions        = 1000
)

// topics are the prefixes that a peer subscribed to. A slice is never changed.
type topics []string

var everything = topics{""}

func (t topics) match(topic []byte) bool { return swar.StartsWith(topic, t...) }

// extend reports whether one of the topics starts with prefix.
func (t topics) extend(prefix []byte) bool {
	return slices.ContainsFunc(t, func(topic string) bool { return strings.HasPrefix(topic, string(prefix)) })
}

func (t topics) want(p *Transfer) bool {
	if p.Record != nil {
		return t.match(p.Topic)
	}
	for first := range p.Messages.each() {
		if t.match(first) {
			return true
		}
	}
	return false
}

// Subscribe asks a publisher for the topics with a prefix, or takes that back.
// It does not block.
func (c *Conn) Subscribe(prefix string, on bool) {
	frame := append([]byte{0}, prefix...)
	if on {
		frame[0] = 1
	}
	c.post(func(dst []byte) []byte { return Messages(dst).Append(frame) })
}

// takeSubscription obeys m if it is a subscription, in either form.
func (p *peer) takeSubscription(m Message) error {
	topic, on := m.Frames[0], m.Command == cmdSubscribe
	if m.Command == "" {
		if len(topic) == 0 || topic[0] > 1 {
			return nil
		}
		topic, on = topic[1:], topic[0] == 1
	}
	if on && (len(topic) > MaxTopicSize || len(p.topics) >= maxSubscriptions) {
		return fmt.Errorf("a peer may have %d subscriptions of %d bytes each", maxSubscriptions, MaxTopicSize)
	}
	p.subscribe(string(topic), on)
	return nil
}

func (p *peer) subscribe(topic string, on bool) {
	if on {
		p.topics = append(slices.Clip(p.topics), topic)
	} else if i := slices.Index(p.topics, topic); i >= 0 {
		p.topics = slices.Concat(p.topics[:i], p.topics[i+1:])
	} else {
		return
	}
	if p.hub.Subscribed != nil {
		p.hub.Subscribed(topic, on)
	}
}

// publish gives p to its subscribers, but to late ones only if all are.
func (h *Hub) publish(p *Transfer) {
	p.outcome, p.holders = ErrNoSubscriber, 1
	var late []*peer
	for _, to := range h.peers {
		switch {
		case !to.topics.want(p):
		case to.late:
			late = append(late, to)
		default:
			to.give(p)
		}
	}
	allLate := p.holders == 1
	for _, to := range late {
		if allLate {
			to.give(p)
		} else {
			h.countSkipped(p)
		}
	}
	if p.holders == 1 {
		p.outcome = ErrUnwanted
	}
	h.leave(p)
}

func (h *Hub) countSkipped(p *Transfer) {
	if h.Fanout {
		h.Report.Counter("dropped_late_subscriber").Add(int64(p.Events))
	}
}

// leave stops waiting for one of p's subscribers.
func (h *Hub) leave(p *Transfer) {
	p.holders--
	if p.holders > 0 {
		return
	}
	if p.outcome != nil {
		p.outcome = cmp.Or(h.closed, p.outcome)
	}
	h.settle(p, p.outcome)
}
