package nodetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

// A Capture is the destination of a "capture" output. It outlives restarts.
type Capture struct {
	mu   sync.Mutex
	down bool
	// failedAlone is the event of the last send, if that failed and had no other.
	failedAlone event.ID
	payloads    []string
	ids         []event.ID
}

var errDown = errors.New("the test has it down")

func (n *Node) captureType() component.OutputType {
	return component.DeclareOutput(component.OutputType{Name: "capture", Formats: format.Text}, func(_ *struct{}, env component.OutputEnv) (component.Sender, error) {
		return captureSender{n.Capture(env.Name)}, nil
	})
}

// Capture returns the destination of the "capture" output with this name.
func (n *Node) Capture(output string) *Capture {
	c, _ := n.captures.LoadOrStore(output, new(Capture))
	return c.(*Capture)
}

// Await returns a "capture" output's payloads once there are count or more.
func (n *Node) Await(output string, count int) []string {
	n.t.Helper()
	c := n.Capture(output)
	testkit.Eventually(n.t, fmt.Sprintf("%d events at %s", count, output), func() bool { return c.Len() >= count })
	return c.Payloads()
}

// SetDown starts or ends an outage.
func (c *Capture) SetDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
}

// Len returns how many events have arrived.
func (c *Capture) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.payloads)
}

// Payloads returns what has arrived.
func (c *Capture) Payloads() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.payloads)
}

// IDs returns the ids of what has arrived.
func (c *Capture) IDs() []event.ID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ids)
}

type captureSender struct{ *Capture }

func (captureSender) Traits() component.Traits { return component.Traits{Payloads: true} }
func (captureSender) Close() error             { return nil }

func (c captureSender) Connect(context.Context, *component.Destination) (component.Conn, error) {
	return c, nil
}

func (c captureSender) Send(_ context.Context, d component.Delivery) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var alone event.ID
	if d.Len() == 1 {
		alone = d.Batch().At(0).ID()
	}
	// An outage does not end with an event that is tried ahead of its turn, so tests can expect the order.
	isProbe := d.Len() == 1 && c.failedAlone != (event.ID{}) && alone != c.failedAlone
	c.failedAlone = event.ID{}
	if isProbe {
		return errDown
	} else if c.down {
		c.failedAlone = alone
		return errDown
	}
	for i, e := range d.Batch().All() {
		c.payloads, c.ids = append(c.payloads, string(d.Payload(i))), append(c.ids, e.ID())
	}
	d.Done(nil)
	return nil
}
