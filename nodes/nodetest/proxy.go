package nodetest

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// A Proxy passes TCP connections to a server of the test's, and can fail.
type Proxy struct {
	Address string

	t       testing.TB
	target  string
	stalled gate

	mu       sync.Mutex
	listener net.Listener // nil during an outage
	conns    []*net.TCPConn
	muted    map[*net.TCPConn]bool
	// asking has the clients that have sent something since they last got anything.
	asking map[*net.TCPConn]bool
}

// NewProxy starts a proxy to target.
func NewProxy(t testing.TB, target string) *Proxy {
	p := &Proxy{Address: testkit.FreeAddress(t), t: t, target: target, muted: map[*net.TCPConn]bool{}, asking: map[*net.TCPConn]bool{}}
	p.Up()
	t.Cleanup(func() {
		p.Down()
		p.Resume()
	})
	return p
}

// Up accepts connections.
func (p *Proxy) Up() {
	l := testkit.Listen(p.t, p.Address)
	p.mu.Lock()
	p.listener = l
	p.mu.Unlock()
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go p.join(l, client.(*net.TCPConn))
		}
	}()
}

// Down refuses new connections and resets the others.
func (p *Proxy) Down() {
	p.mu.Lock()
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
	p.mu.Unlock()
	p.Reset()
}

// Reset resets every client's connection.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.SetLinger(0)
		c.Close()
	}
	p.conns = nil
}

// Mute passes nothing more on the present connections, and leaves them open.
func (p *Proxy) Mute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		p.muted[c] = true
	}
}

// Answer gives the clients that wait for an HTTP reply one with this status, in
// place of the server's.
func (p *Proxy) Answer(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		if p.asking[c] && !p.muted[c] {
			p.muted[c] = true
			fmt.Fprintf(c, "HTTP/1.1 %d No\r\nLocation: /blocked\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status)
		}
	}
}

// pass notes that from has sent n bytes, and returns how many of them go on.
func (p *Proxy) pass(to, from *net.TCPConn, n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asking[from], p.asking[to] = true, false
	if p.muted[to] || p.muted[from] {
		return 0
	}
	return n
}

// Stall passes nothing on, either way, until Resume.
func (p *Proxy) Stall() { p.stalled.shut() }

// Resume undoes Stall.
func (p *Proxy) Resume() { p.stalled.open() }

func (p *Proxy) join(from net.Listener, client *net.TCPConn) {
	defer client.Close()
	p.mu.Lock()
	p.conns = append(p.conns, client)
	missedByDown := p.listener != from
	p.mu.Unlock()
	if missedByDown { // it was accepted just before an outage, and must not outlive it
		_ = client.SetLinger(0)
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.SetLinger(0)
		return
	}
	defer server.Close()
	var both sync.WaitGroup
	both.Go(func() { p.copy(server.(*net.TCPConn), client) })
	p.copy(client, server.(*net.TCPConn))
	both.Wait()
}

func (p *Proxy) copy(to, from *net.TCPConn) {
	defer func() { _ = to.CloseWrite() }()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		p.stalled.pass()
		if n > 0 {
			n = p.pass(to, from, n)
		}
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
