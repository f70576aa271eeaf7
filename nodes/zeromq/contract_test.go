package zeromq_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/zeromq"
)

// runSocket serves a socket with the package's own links until the test ends.
func runSocket(t *testing.T, config wire.Config, role transport.Role, at string, handle func(context.Context, *wire.Conn) error) {
	parsed, err := transport.ParseAddress(at)
	testkit.Must(t, err)
	endpoints, err := transport.Endpoints("address", []transport.Address{parsed}, nil, role, "tcp")
	testkit.Must(t, err)
	s := &wire.Socket{Config: config, Listeners: transport.Listeners{Wanted: endpoints}, MaxConnections: 100, RetryInterval: 50 * time.Millisecond, Report: observe.Discard()}
	testkit.Must(t, s.Open())
	var running sync.WaitGroup
	running.Go(func() {
		s.Run(t.Context(), func(c *wire.Conn) error {
			defer context.AfterFunc(t.Context(), c.Close)()
			return handle(t.Context(), c)
		})
	})
	t.Cleanup(running.Wait)
}

func sendGarbage(t *testing.T, at string) func() {
	return func() {
		c, err := net.Dial("tcp", at)
		testkit.Must(t, err)
		defer c.Close()
		fmt.Fprint(c, "GET / HTTP/1.0\r\n\r\n")
		_, _ = io.Copy(io.Discard, c)
	}
}

func objects(messages []string) (all []string) {
	for _, m := range messages {
		all = append(all, fmt.Sprintf(`{"message":%q}`, m))
	}
	return all
}

func TestInputContractWithSkidwayPeer(t *testing.T) { eachMechanism(t, inputContractWithSkidwayPeer) }

func inputContractWithSkidwayPeer(t *testing.T, m mechanism) {
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		at, hub := testkit.FreeAddress(t), &wire.Hub{Report: observe.Discard()}
		runSocket(t, wire.Config{Type: wire.Push, Curve: m.keys}, transport.Dialing, at, func(_ context.Context, c *wire.Conn) error { return hub.Serve(c) })
		return nodetest.Source{
			Input: keys("pushpull", "server", at) + m.table, Acknowledged: true, Garbage: sendGarbage(t, at),
			Send: func(messages []string) error {
				answer := make(chan error, 1)
				hub.Push(&wire.Transfer{Record: testkit.Batch(t, objects(messages)...).Encode(), Answer: func(err error) { answer <- err }})
				return <-answer
			},
		}
	}, zeromq.Input)
}

func TestInputContractWithLibzmq(t *testing.T) { eachMechanism(t, inputContractWithLibzmq) }

func inputContractWithLibzmq(t *testing.T, m mechanism) {
	python.need(t)
	nodetest.InputContract(t, func(t *testing.T) nodetest.Source {
		at := testkit.FreeAddress(t)
		send := python.send(t, m.args("PUSH", "connect", "tcp://"+at)...)
		return nodetest.Source{
			Input: keys("pushpull", "server", at) + m.table, Garbage: sendGarbage(t, at),
			Send: func(messages []string) error { return send(objects(messages)...) },
		}
	}, zeromq.Input)
}

func TestSenderContract(t *testing.T) { eachMechanism(t, senderContract) }

func senderContract(t *testing.T, m mechanism) {
	for _, c := range []struct {
		topology, mode string
		peer           wire.Type
	}{{"pushpull", "client", wire.Pull}, {"pushpull", "server", wire.Pull}, {"pubsub", "client", wire.Sub}} {
		t.Run(c.topology+" "+c.mode, func(t *testing.T) {
			t.Parallel()
			nodetest.SenderContract(t, func(t *testing.T, stored func(string)) nodetest.Peer {
				receiver := wire.NewReceiver(1<<20, observe.Discard(), func(p *wire.Transfer) {
					b, err := event.Decode(p.Record)
					if err == nil {
						for _, text := range testkit.JSON(b) {
							stored(text)
						}
					}
					p.Done(err)
				})
				handle := func(ctx context.Context, conn *wire.Conn) error {
					if c.peer == wire.Sub {
						conn.Subscribe("", true)
					}
					return receiver.Serve(ctx, conn)
				}
				at := testkit.FreeAddress(t)
				output := func(at string) string { return keys(c.topology, c.mode, at) + m.table + "connect_timeout = '500ms'" }
				if c.mode == "client" {
					runSocket(t, wire.Config{Type: c.peer, Curve: m.keys}, transport.Listening, at, handle)
					return nodetest.Behind(t, at, output)
				}
				return nodetest.Behind(t, at, func(proxy string) string {
					runSocket(t, wire.Config{Type: c.peer, Curve: m.keys}, transport.Dialing, proxy, handle)
					return output(at)
				})
			}, zeromq.Output)
		})
	}
}
