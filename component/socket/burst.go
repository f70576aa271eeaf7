package socket

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/skidway/skidway/component"
)

// A burst is sent once it has this many datagrams or bytes.
const (
	burstDatagrams = 64
	burstBytes     = 64 << 10
)

// A burst gathers datagrams, so that one system call sends many.
type burst struct {
	pack   Packer
	writer burstWriter
	data   []byte
	// datagrams are parts of data, and events says whose each is.
	datagrams [][]byte
	events    []int
}

func (b *burst) write(to packets, d component.Delivery) error {
	var i int
	add := func(datagram []byte) error {
		b.data = append(b.data, datagram...)
		b.datagrams, b.events = append(b.datagrams, b.data[len(b.data)-len(datagram):]), append(b.events, i)
		if len(b.datagrams) < burstDatagrams && len(b.data) < burstBytes {
			return nil
		}
		return b.flush(to, d)
	}
	for i = range d.Len() {
		if err := b.pack(d, i, add); err != nil {
			return err
		}
	}
	return b.flush(to, d)
}

func (b *burst) flush(to packets, d component.Delivery) error {
	datagrams, events := b.datagrams, b.events
	b.data, b.datagrams, b.events = b.data[:0], datagrams[:0], events[:0]
	for len(datagrams) > 0 {
		n, err := b.send(to, datagrams)
		if n == 0 && errors.Is(err, syscall.EMSGSIZE) { // which may be a router's word on an earlier one
			n, err = b.send(to, datagrams[:1])
			if err == nil {
				return errors.New("a router dropped a datagram that needed fragmenting")
			}
		}
		switch {
		case n == 0 && errors.Is(err, syscall.EMSGSIZE):
			d.Refuse(events[0], TooLarge)
			n = 1
		case errors.Is(err, syscall.ENOBUFS): // the interface's queue is full
			time.Sleep(time.Millisecond)
		case err != nil:
			if to.LocalAddr().Network() != "udp" {
				d.Accept(0, events[0])
			}
			return err
		}
		datagrams, events = datagrams[n:], events[n:]
	}
	return nil
}

// send waits for room, and sends one or more of the datagrams.
func (b *burst) send(to packets, datagrams [][]byte) (n int, err error) {
	if closed := to.raw.Write(func(fd uintptr) bool {
		n, err = b.writer.write(int(fd), datagrams)
		return !errors.Is(err, syscall.EAGAIN)
	}); closed != nil {
		return 0, closed
	}
	return n, os.NewSyscallError("send", err)
}
