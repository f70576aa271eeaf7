package broker

import (
	"sync"

	"github.com/skidway/skidway/broker/wire"
)

// subscriptions tells publishers what the subscribers want, so that a Skidway
// publisher keeps in its journal what nobody would get.
type subscriptions struct {
	mu         sync.Mutex
	counts     map[string]int
	publishers map[*wire.Conn]struct{}
}

// follow keeps a publisher informed until stop is called.
func (s *subscriptions) follow(c *wire.Conn) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publishers[c] = struct{}{}
	for topic := range s.counts {
		c.Subscribe(topic, true)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.publishers, c)
	}
}

func (s *subscriptions) change(topic string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.counts[topic]
	switch {
	case on:
		s.counts[topic]++
	case before > 1:
		s.counts[topic]--
	default:
		delete(s.counts, topic)
	}
	if before == 0 || s.counts[topic] == 0 {
		for c := range s.publishers {
			c.Subscribe(topic, on)
		}
	}
}
