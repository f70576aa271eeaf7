package nodetest

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

func TestNoConnectionOutlivesAnOutage(t *testing.T) {
	server := testkit.Listen(t, testkit.FreeAddress(t))
	go func() {
		for {
			c, err := server.Accept()
			if err != nil {
				return
			}
			defer c.Close()
		}
	}()
	p := NewProxy(t, server.Addr().String())
	for range 300 { // Down often comes while the proxy is still taking the connection
		c, err := net.Dial("tcp", p.Address)
		testkit.Must(t, err)
		p.Down()
		testkit.Must(t, c.SetReadDeadline(time.Now().Add(testkit.Patience)))
		if _, err := c.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a connection stayed open")
		}
		c.Close()
		p.Up()
	}
}
