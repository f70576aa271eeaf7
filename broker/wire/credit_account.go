package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
)

// A creditAccount is the account of one Skidway sender, under its pool's lock.
type creditAccount struct {
	conn       *Conn
	creditPool *creditPool
	records    uint64 // read so far; only the reader uses it

	credit, held int
	// advance is the credit that the sender is kept supplied with. It doubles
	// whenever it falls short, so that an idle sender ties up next to nothing.
	advance int
	need    int // what the sender waits for
	asked   bool

	stopping, gone atomic.Bool
}

// window is the most that one sender may have unanswered, but for one record.
func (l *creditAccount) window() int { return l.creditPool.limit / 2 }

func (l *creditAccount) want(returned, need uint64) error {
	b := l.creditPool
	b.mu.Lock()
	defer b.mu.Unlock()
	if returned > uint64(l.credit) {
		return errors.New("the peer gave back credit that it did not have")
	}
	if need > uint64(l.conn.maxSize+recordOverhead) {
		return fmt.Errorf("the peer asks to send %d bytes; the limit is %d", need, l.conn.maxSize)
	}
	// If any is left, it is on its way to the sender, which will ask again.
	l.credit -= int(returned)
	if l.credit == 0 {
		l.need = int(need)
		l.advance = min(2*max(l.advance, l.need), l.window()/2)
	}
	if need == 0 {
		l.advance = 0
	}
	b.free(int(returned))
	l.supply()
	return nil
}

func (l *creditAccount) spend(cost int) error {
	l.creditPool.mu.Lock()
	defer l.creditPool.mu.Unlock()
	if cost > l.credit {
		return fmt.Errorf("the peer sent a batch that costs %d bytes with credit for %d", cost, l.credit)
	}
	l.credit, l.held = l.credit-cost, l.held+cost
	return nil
}

func (l *creditAccount) answer(number uint64, cost int, err error) {
	l.creditPool.mu.Lock()
	defer l.creditPool.mu.Unlock()
	l.held -= cost
	body := binary.BigEndian.AppendUint64(nil, number)
	refusal, refused := errors.AsType[Refusal](err)
	if err == nil {
		l.conn.Post(cmdAck, body)
	} else if refused {
		l.conn.Post(cmdRefuse, append(body, refusal...))
	}
	if err != nil && !refused || l.stopping.Load() {
		l.stop() // the sender learns of the failure from the connection's end
	}
	l.creditPool.free(cost)
	l.supply()
}

// supply queues for what the sender needs, or else tops up its advance.
func (l *creditAccount) supply() {
	switch {
	case l.asked:
	case l.need == 0:
		l.grant()
	case l.held == 0 || l.held+l.need <= l.window():
		l.asked = true
		l.creditPool.ask(func() {
			l.asked = false
			l.grant()
		})
	}
}

func (l *creditAccount) grant() {
	b, amount := l.creditPool, l.need
	if len(b.waiting) == 0 {
		spare := min(l.advance-l.credit, l.window()-l.held-l.credit, b.limit-b.limit/4-b.used)
		amount = max(amount, spare)
	}
	if amount == 0 || l.stopping.Load() {
		return
	}
	l.need, l.credit, b.used = 0, l.credit+amount, b.used+amount
	b.granted[l] = struct{}{}
	l.conn.Post(cmdCredit, binary.BigEndian.AppendUint64(nil, uint64(amount)))
}

func (l *creditAccount) reclaim() {
	delete(l.creditPool.granted, l)
	if l.credit > 0 {
		l.conn.Post(cmdReclaim, nil)
	}
}

// stop ends the link once all that was taken from it has been answered.
func (l *creditAccount) stop() {
	l.stopping.Store(true)
	if l.held == 0 && !l.gone.Swap(true) {
		go l.conn.Finish(linger)
	}
}

func (l *creditAccount) end() {
	l.creditPool.mu.Lock()
	defer l.creditPool.mu.Unlock()
	l.stopping.Store(true)
	l.gone.Store(true)
	delete(l.creditPool.granted, l)
	unused := l.credit
	l.credit = 0
	l.creditPool.free(unused)
}
