package socket

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

const (
	defaultReceiveBuffer = 8 << 20
	// One call reads as many datagrams as fit burstSize at their largest.
	burstSize   = 2 << 20
	largestUDP  = 64 << 10
	largestUnix = 256 << 10
	// mostPeers is how many senders' names and unfinished records are kept.
	mostPeers = 4096
)

// A datagram is one that was read. The next read reuses its bytes.
type datagram struct {
	data []byte
	from netip.AddrPort
	cut  bool
}

type packetConn interface {
	net.PacketConn
	syscall.Conn
	SetReadBuffer(int) error
}

// A receiver reads one datagram socket.
type receiver struct {
	*input
	address transport.Address
	// inherited says that the socket served another input until this one ran.
	inherited bool
	conn      packetConn
	raw       syscall.RawConn
	peers     map[netip.AddrPort]*datagramPeer
	// held is the bytes in lines being joined; due is when the first times out.
	held int
	due  time.Time
}

// A datagramPeer is one peer of a receiver.
type datagramPeer struct {
	*Source
	due time.Time
}

func newReceiver(in *input, e *transport.Endpoint, conn packetConn) *receiver {
	r := &receiver{input: in, address: e.Address, inherited: e.Inherited(), conn: conn, peers: map[netip.AddrPort]*datagramPeer{}}
	r.raw, _ = conn.SyscallConn() // fails only on a nil connection
	if !r.inherited {
		r.sizeBuffer()
	}
	return r
}

func (r *receiver) sizeBuffer() {
	// Linux caps the size, and macOS refuses one that is too large.
	for size := cmp.Or(int(r.ReceiveBuffer), defaultReceiveBuffer); size > 0 && r.conn.SetReadBuffer(size) != nil; {
		size /= 2
	}
	if got := option.Size(r.bufferSize()); got < r.ReceiveBuffer {
		r.env.Report.Warn("the kernel gave less than receive_buffer", "size", got.String(), "remedy", "raise net.core.rmem_max with sysctl")
	}
}

func (r *receiver) bufferSize() (size int) {
	_ = r.raw.Control(func(fd uintptr) { size, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF) })
	return size
}

func (r *receiver) run(ctx context.Context, sink *Sink) {
	if r.inherited {
		r.sizeBuffer()
	}
	defer r.watchDrops()()
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = r.conn.SetReadDeadline(past)
		close(interrupted)
	})
	largest := largestUDP
	if r.address.Scheme == "unix" {
		largest = largestUnix
	}
	reader := newBurstReader(burstSize/largest, largest)
	var burst []datagram
	var err error
	var waits bool
	read := func(fd uintptr) bool {
		burst, err = reader.read(int(fd))
		return !waits || len(burst) > 0 || !errors.Is(err, unix.EAGAIN)
	}
	for ctx.Err() == nil {
		// It waits only with an empty batch, so a busy socket fills them.
		burst, err, waits = nil, nil, sink.builder.Empty()
		if closed := r.raw.Read(read); errors.Is(closed, net.ErrClosed) {
			return
		}
		if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			r.env.Report.Warn("cannot read a datagram", "cause", err.Error())
			async.Sleep(ctx, stopQuiet)
		}
		r.take(sink, burst)
		if !r.due.IsZero() && !time.Now().Before(r.due) {
			r.expire(sink)
		}
		if len(burst) < burstSize/largest {
			sink.Submit()
		}
	}
	<-interrupted
	// A queued datagram takes more of the buffer than its bytes and overhead
	// here, so this reaches all that came before the stop.
	const overhead = 64
	waits = false
	for left := r.bufferSize() + burstSize; left > 0; {
		burst = nil
		if r.raw.Control(func(fd uintptr) { read(fd) }) != nil || len(burst) == 0 {
			break
		}
		left -= r.take(sink, burst) + overhead*len(burst)
	}
	r.forgetPeers(sink)
	sink.Submit()
}

// take adds the datagrams' records to sink, and returns their size.
func (r *receiver) take(sink *Sink, burst []datagram) (size int) {
	var from *datagramPeer
	for i, d := range burst {
		size += len(d.data)
		if i == 0 || d.from != burst[i-1].from {
			from = r.peer(sink, d.from)
		}
		if !r.SplitDatagrams {
			sink.add(Record{Data: d.data, Peer: &from.Peer, Cut: d.cut})
			continue
		}
		r.held -= from.held()
		from.Push(sink, d.data)
		from.EndRecord(sink, d.cut)
		from.splitter.Reset(0)
		if r.held+from.held() > heldTotal {
			from.EndJoin(sink)
		}
		r.held += from.held()
		if wait := from.Joining(); wait > 0 {
			from.due = time.Now().Add(wait)
			if r.due.IsZero() {
				r.wakeAt(from.due)
			}
		}
	}
	return size
}

func (r *receiver) peer(sink *Sink, address netip.AddrPort) *datagramPeer {
	p := r.peers[address]
	if p == nil {
		if len(r.peers) == mostPeers {
			r.forgetPeers(sink)
		}
		p = &datagramPeer{Source: r.newSource(PeerAt(r.address, net.UDPAddrFromAddrPort(address)))}
		r.peers[address] = p
	}
	return p
}

func (r *receiver) forgetPeers(sink *Sink) {
	for _, p := range r.peers {
		p.EndJoin(sink)
	}
	clear(r.peers)
	r.held = 0
}

// expire ends the records that have waited long enough for another line.
func (r *receiver) expire(sink *Sink) {
	now := time.Now()
	var next time.Time
	for _, p := range r.peers {
		switch {
		case p.Joining() == 0:
		case !now.Before(p.due):
			r.held -= p.held()
			p.EndJoin(sink)
		case next.IsZero():
			next = now.Add(p.Joining() / 8) // a few sweeps a timeout, however many peers
		}
	}
	r.wakeAt(next)
}

func (r *receiver) wakeAt(due time.Time) {
	r.due = due
	_ = r.conn.SetReadDeadline(due) // if it is closed, the read says so
}

// watchDrops counts what the kernel drops, even while the reader is held back,
// until the function it returns is called.
func (r *receiver) watchDrops() (stop func()) {
	counter := r.env.Report.Counter("dropped_by_kernel")
	var known uint32
	if r.inherited { // the drops so far were counted by the input before
		_ = r.raw.Control(func(fd uintptr) { known, _ = kernelDrops(int(fd)) })
	}
	return async.Background(func(ctx context.Context) {
		for live := true; live; {
			live = async.Sleep(ctx, time.Second)
			_ = r.raw.Control(func(fd uintptr) {
				if total, ok := kernelDrops(int(fd)); ok && total != known {
					counter.Add(int64(total - known))
					r.env.Report.Warn("the kernel dropped datagrams", "count", total-known, "remedy", "raise receive_buffer, or send over TCP")
					known = total
				}
			})
		}
	})
}
