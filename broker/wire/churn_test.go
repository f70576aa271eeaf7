package wire

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
)

// redial keeps one connection to s until the test ends.
func (s server) redial(t *testing.T, kind Type, handle func(*Conn) error) {
	endpoints, err := transport.Endpoints("address", []transport.Address{s.Wanted[0].Address}, nil, transport.Dialing, transport.Streams...)
	testkit.Must(t, err)
	socket := &Socket{Config: Config{Type: kind}, Listeners: transport.Listeners{Wanted: endpoints}, RetryInterval: time.Millisecond, Report: observe.Discard()}
	ctx := t.Context()
	var running sync.WaitGroup
	running.Go(func() {
		socket.Run(ctx, func(c *Conn) error {
			defer context.AfterFunc(ctx, c.Close)()
			return handle(c)
		})
	})
	t.Cleanup(running.Wait)
}

// Senders and receivers of a relay with little memory leave and answer late at
// random. No record may change, or be answered before a receiver has it.
func TestRelaySurvivesChurn(t *testing.T) {
	const senders, each = 6, 150
	var mu sync.Mutex
	source, stored := rand.NewChaCha8([32]byte{1}), map[string]bool{}
	random := rand.New(rand.NewPCG(3, 4))
	roll := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	relay := newCrew(t, &Hub{AckTimeout: 10 * time.Millisecond})
	front := inbox{Receiver: NewReceiver(1<<20, observe.Discard(), func(p *Transfer) {
		relay.Push(p)
		if roll(200) == 0 {
			p.from.conn.Close()
		}
	})}
	frontend := listen(t, Pull, front.Serve)
	for range 3 {
		receiver := NewReceiver(1<<20, observe.Discard(), func(p *Transfer) {
			if roll(100) == 0 {
				p.Done(ErrAbandoned)
				return
			}
			time.AfterFunc(time.Duration(roll(30)/29*30+roll(2))*time.Millisecond, func() {
				mu.Lock()
				defer mu.Unlock()
				if _, sent := stored[string(p.Record)]; !sent {
					t.Error("a record changed on its way")
				}
				stored[string(p.Record)] = true
				p.Done(nil)
			})
		})
		relay.redial(t, Pull, func(c *Conn) error { return receiver.Serve(context.Background(), c) })
	}
	answers := make(chan bool, senders*each)
	hubs := make([]*Hub, senders)
	for i := range hubs {
		hub := &Hub{Report: observe.Discard()}
		hubs[i] = hub
		frontend.redial(t, Push, hub.Serve)
		for range each {
			r := bulky(source, 1<<roll(17)+roll(100)/99<<20)
			mu.Lock()
			stored[string(r)] = false
			mu.Unlock()
			hub.Push(&Transfer{Record: r, Answer: func(err error) {
				mu.Lock()
				defer mu.Unlock()
				answers <- err == nil && stored[string(r)]
			}})
		}
	}
	for range senders * each {
		if !next(t, answers) {
			t.Fatal("a record was answered that no receiver has")
		}
	}
	relay.until(t, "the relay to hold nothing", func() bool { return relay.unsettled == 0 })
	for _, hub := range hubs {
		hub.Close(ErrAbandoned)
	}
	testkit.Eventually(t, "all memory to be free", func() bool { return front.used() == 0 })
}
