package wire

import "sync"

// A creditPool shares some memory among all of a Receiver's connections. It counts
// credit as used, and says yes to any request while some is left: so a record
// larger than the whole still passes, and nothing else does until it has.
type creditPool struct {
	mu          sync.Mutex
	limit, used int
	waiting     []func()                    // each takes what it asked for
	granted     map[*creditAccount]struct{} // links whose credit was not yet asked back
}

// ask has take called, with the lock held, once its turn comes.
func (b *creditPool) ask(take func()) {
	b.waiting = append(b.waiting, take)
	b.serve()
}

func (b *creditPool) free(size int) {
	b.used -= size
	b.serve()
}

func (b *creditPool) serve() {
	for len(b.waiting) > 0 && b.used < b.limit {
		take := b.waiting[0]
		b.waiting[0], b.waiting = nil, b.waiting[1:]
		take()
	}
	if len(b.waiting) > 0 {
		for l := range b.granted {
			l.reclaim()
		}
	}
}

// reserve waits its turn for size bytes, which hold messages from a stock peer.
func (b *creditPool) reserve(size int) {
	granted := make(chan struct{})
	b.mu.Lock()
	b.ask(func() {
		b.used += size
		close(granted)
	})
	b.mu.Unlock()
	<-granted
}

// release gives back some of what was reserved.
func (b *creditPool) release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free(size)
}
