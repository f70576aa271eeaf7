package nodetest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// A Peer is a destination that a test has set up. The parts of the contract
// that need a field left nil or empty are not run.
type Peer struct {
	// Output is the keys of an output that sends to it, `type` included.
	Output string
	// Down and Up start and end an outage.
	Down, Up func()
	// Reset breaks its connections.
	Reset func()
	// Stall and Resume stop and start its reading and answering.
	Stall, Resume func()
	// Mute has its present connections stay open, but answer no more.
	Mute func()
	// Answer has it answer the HTTP requests under way with this status.
	Answer func(status int)
	// OneWay says that the protocol has no answers.
	OneWay bool
	// Refused is an event, as JSON, that cannot ever be delivered.
	Refused string
	// Unordered says that it need not get events in order.
	Unordered bool
	// Extras are passed to Start.
	Extras []any
}

// Behind puts a Proxy in front of a TCP server, and returns the Peer with all
// of its faults. output is given the host and port to send to.
func Behind(t testing.TB, server string, output func(address string) string) Peer {
	peer := BehindHTTP(t, server, output)
	peer.Answer = nil
	return peer
}

// BehindHTTP is Behind for a server that speaks HTTP/1.1.
func BehindHTTP(t testing.TB, server string, output func(address string) string) Peer {
	p := NewProxy(t, server)
	return Peer{Output: output(p.Address), Down: p.Down, Up: p.Up, Reset: p.Reset, Stall: p.Stall, Resume: p.Resume, Mute: p.Mute, Answer: p.Answer}
}

// SenderContract tests what every sender owes the node. setUp starts a new
// destination, which calls stored with the text of each event that it takes,
// before it answers. The extras are as for Start.
func SenderContract(t *testing.T, setUp func(t *testing.T, stored func(text string)) Peer, extras ...any) {
	tests := map[string]func(*senderTest){
		"delivers once": (*senderTest).deliversOnce, "outage": (*senderTest).outage, "reset": (*senderTest).reset,
		"slow peer": (*senderTest).slowPeer, "partial refusal": (*senderTest).partialRefusal, "stop while sending": (*senderTest).stopWhileSending,
		"slow but healthy": (*senderTest).slowButHealthy, "one event closes the connection": (*senderTest).eventClosesConnection,
		"one event gets no answer": (*senderTest).eventGetsNoAnswer,
	}
	for _, status := range []int{302, 401, 403, 404, 500, 502, 503, 504} {
		tests[fmt.Sprint("one event draws ", status)] = func(s *senderTest) { s.eventDrawsStatus(status) }
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := &senderTest{T: t}
			s.Peer = setUp(t, s.stored)
			s.Extras = append(s.Extras, extras...)
			t.Parallel()
			test(s)
		})
	}
}

type senderTest struct {
	*testing.T
	Peer
	topology string
	node     *Node
	tally    Tally
	fed      int
	// onEvent, if set, is called as the destination takes each event.
	onEvent atomic.Pointer[func(text string)]
}

func (s *senderTest) stored(text string) {
	if onEvent := s.onEvent.Load(); onEvent != nil {
		(*onEvent)(text)
	}
	s.tally.Add(text)
}

// start starts the node, unless the peer lacks what the test needs. The keys
// are added to the output's.
func (s *senderTest) start(applies bool, keys ...string) {
	if !applies {
		s.Skip("this destination cannot fail in that way")
	}
	s.topology = `drain_timeout = "30s"
		inputs.in.type = "feed"
		routes.main.path = "in => out"
		[outputs.out]
		retry_interval = "100ms"
		` + strings.Join(append(keys, s.Output), "\n")
	s.node = Start(s.T, s.topology, s.Extras...)
}

func (s *senderTest) feed(batches int) {
	const size = 50
	for range batches {
		s.node.Feed("in", Numbered(s.fed, s.fed+size)...)
		s.fed += size
	}
}

func (s *senderTest) awaitAll() {
	s.Helper()
	s.tally.Await(s.T, s.fed)
	s.node.AwaitDrained("out")
}

func (s *senderTest) wantOnceInOrder() {
	s.Helper()
	s.tally.WantNoRepeats(s.T)
	if !s.Unordered {
		s.tally.WantOrder(s.T)
	}
}

func (s *senderTest) wantOnlyDead(object string) {
	s.Helper()
	if dead := s.node.Dead("out"); len(dead) != 1 || dead[0].JSON != object || dead[0].Reason == "" {
		s.Errorf("want the one dead letter with its reason, got %.300v", dead)
	}
}

func (s *senderTest) deliversOnce() {
	s.start(true)
	s.feed(10)
	s.node.Restart()
	s.feed(10)
	s.awaitAll()
	s.wantOnceInOrder()
}

func (s *senderTest) outage() {
	if s.Down != nil {
		s.Down()
	}
	s.start(s.Down != nil)
	s.feed(4)
	testkit.Eventually(s.T, "the outage to be reported", func() bool { return len(s.node.Output("out").Troubles) > 0 })
	if waiting := s.node.Output("out").Journal.Events; waiting != int64(s.fed) {
		s.Errorf("%d of %d events wait in the journal", waiting, s.fed)
	}
	s.Up()
	s.awaitAll()
	s.tally.WantNoRepeats(s.T)
	if !s.Unordered {
		s.tally.WantOrderAfter(s.T, 1) // the outage may end just as one event is tried ahead of its turn
	}
	testkit.Eventually(s.T, "the recovery to be reported", func() bool { return len(s.node.Output("out").Troubles) == 0 })
	if dead := s.node.Dead("out"); len(dead) > 0 {
		s.Errorf("an outage made dead letters: %v", dead[0])
	}
}

func (s *senderTest) reset() {
	s.start(s.Reset != nil)
	for range 5 {
		s.feed(4)
		s.Reset()
	}
	s.feed(1)
	s.awaitAll()
}

func (s *senderTest) slowPeer() {
	s.start(s.Stall != nil)
	s.feed(1)
	s.awaitAll()
	s.Stall()
	s.feed(20)
	s.Resume()
	s.awaitAll()
	s.wantOnceInOrder()
}

func (s *senderTest) partialRefusal() {
	s.start(s.Refused != "")
	s.node.Feed("in", append(append(Numbered(0, 20), s.Refused), Numbered(20, 49)...)...)
	s.fed = 49
	s.awaitAll()
	s.wantOnceInOrder()
	s.wantOnlyDead(s.Refused)
}

func (s *senderTest) stopWhileSending() {
	s.start(s.Stall != nil)
	s.feed(1)
	s.awaitAll()
	testkit.Must(s.T, s.node.Rewrite(strings.Replace(s.topology, `"30s"`, `"200ms"`, 1)))
	s.Stall()
	s.feed(20)
	s.node.Stop()
	s.Resume()
	testkit.Must(s.T, s.node.Start())
	s.awaitAll()
}
