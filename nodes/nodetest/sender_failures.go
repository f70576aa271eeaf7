package nodetest

import (
	"strings"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// This file has the parts of the sender contract in which a destination works,
// but slowly, or not for one event.

const shortTimeout = `ack_timeout = "300ms"`

// slowButHealthy has the destination need several times ack_timeout for a batch.
func (s *senderTest) slowButHealthy() {
	const events, timePerEvent = 400, 3 * time.Millisecond
	slow := func(string) { time.Sleep(timePerEvent) }
	s.onEvent.Store(&slow)
	s.start(true, shortTimeout)
	s.node.Feed("in", Numbered(0, events)...)
	s.fed = events
	s.awaitAll()
	if dead := s.node.Dead("out"); len(dead) > 0 {
		s.Errorf("a slow destination made dead letters: %v", dead[0])
	}
}

func (s *senderTest) eventClosesConnection() { s.oneEventFails(s.Reset != nil, s.Reset) }

func (s *senderTest) eventGetsNoAnswer() {
	s.oneEventFails(s.Mute != nil && !s.OneWay, s.Mute, shortTimeout, `keep_alive_interval = "100ms"`, `keep_alive_timeout = "300ms"`)
}

func (s *senderTest) eventDrawsStatus(status int) {
	s.oneEventFails(s.Answer != nil, func() { s.Answer(status) })
}

// oneEventFails has the destination call fail whenever it meets one event. That
// event must become the only dead letter, and all the others must arrive.
func (s *senderTest) oneEventFails(applies bool, fail func(), keys ...string) {
	const mark = "evt-failing"
	failOnMark := func(text string) {
		if strings.Contains(text, mark) {
			fail()
		}
	}
	s.onEvent.Store(&failOnMark)
	s.start(applies, keys...)
	failing := strings.Replace(Numbered(0, 1)[0], Message(0), mark, 1)
	s.node.Feed("in", append(append(Numbered(0, 5), failing), Numbered(5, 23)...)...)
	s.fed = 23
	// Blaming an event takes many tries, and each of those may have to time out.
	for end := time.Now().Add(3 * testkit.Patience); len(s.node.Dead("out")) == 0 && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	s.awaitAll()
	s.wantOnlyDead(failing)
	if strings.Contains(s.node.Log.String(), mark) {
		s.Error("the log quotes the event")
	}
}
