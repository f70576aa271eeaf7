package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/budget"
)

func TestIdleConnectionsGiveWayOnlyToClientsThatWait(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	report, _ := testkit.Reporter(t)
	const places = 7
	a := newAcceptor(l, budget.NewDescriptors(32+places), report)
	a.idleLimit = time.Millisecond
	defer a.Close()
	var received testkit.Buffer
	go func() {
		for c, err := a.Accept(); err == nil; c, err = a.Accept() {
			go func() {
				defer c.Close()
				_, _ = io.Copy(&received, c)
			}()
		}
	}()
	dial := func(text string) net.Conn {
		c, err := net.Dial("tcp", l.Addr().String())
		testkit.Must(t, err)
		t.Cleanup(func() { c.Close() })
		_, err = io.WriteString(c, text)
		testkit.Must(t, err)
		return c
	}
	var idle []net.Conn
	for range places {
		idle = append(idle, dial("early\n"))
	}
	testkit.Eventually(t, "the first clients", func() bool { return len(received.Lines()) == places })
	if troubles := report.Troubles(); len(troubles) > 0 {
		t.Errorf("nobody waits, yet: %v", troubles)
	}
	dial("late\n")
	testkit.Eventually(t, "the client that waited", func() bool { return strings.Contains(received.String(), "late") })
	closed := 0
	for _, c := range idle {
		_ = c.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			closed++
		}
	}
	if counted := report.Counts()["connections_closed_idle"]; closed != 1 || counted != 1 {
		t.Errorf("%d connections were closed for one client, and %d counted", closed, counted)
	}
}
