package broker

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/async"
)

const (
	// workerWindow is the most requests in flight at one worker.
	workerWindow     = 128
	reqRepReadBuffer = 16 << 10
)

// An exchange is what the clients of a reqrep broker share.
type exchange struct {
	*Broker
	pool   *reqrep.Pool
	memory *semaphore.Weighted // buffer_size, for requests not yet settled
	unread unread
}

// runReqRep passes requests from b.frontend, a ROUTER, to the workers on
// b.backend, a DEALER, and their replies back, until ctx ends.
func (b *Broker) runReqRep(ctx context.Context) {
	x := &exchange{b, reqrep.NewPool(workerWindow, b.report), semaphore.NewWeighted(int64(b.options.BufferSize)), unread{byClient: map[*requester]int{}}}
	for _, side := range []*wire.Socket{b.frontend, b.backend} {
		side.MaxSize, side.ReadBuffer = reqrep.MaxMessage, reqRepReadBuffer
		side.Limiter = transport.NewMemoryLimiter(int(b.options.BufferSize))
	}
	// Workers stay until the clients have had their last replies.
	stopWorkers := async.Background(func(working context.Context) {
		b.backend.Run(working, b.asReceiver(func(c *wire.Conn) error { return x.serveWorker(working, c) }))
	})
	b.frontend.Run(ctx, func(c *wire.Conn) error { return x.serveClient(ctx, c) })
	stopWorkers()
}

func (x *exchange) serveWorker(ctx context.Context, c *wire.Conn) error {
	if c.Skidway {
		return errors.New("the backend is for workers; a filter's `address` names the frontend")
	}
	workers := x.report.Counter("workers")
	workers.Add(1)
	defer workers.Add(-1)
	return x.pool.Serve(ctx, c, func(outcome reqrep.Outcome) {
		if outcome.Hung() {
			x.report.Warn("a worker took too long over a request", "peer", c.Peer())
		}
	})
}

// maxUnread is how many bytes of replies may wait for all clients together.
const maxUnread = 4 * reqrep.MaxMessage

// unread counts the bytes of replies that wait to be written to each client.
type unread struct {
	mu       sync.Mutex
	byClient map[*requester]int
	total    int
}

func (u *unread) join(c *requester) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.byClient[c] = 0
}

func (u *unread) leave(c *requester) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.forget(c)
}

func (u *unread) forget(c *requester) {
	u.total -= u.byClient[c]
	delete(u.byClient, c)
}

// add changes a client's count. Past maxUnread it closes the client that has
// the most, so that those who read go on being served.
func (u *unread) add(c *requester, bytes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, joined := u.byClient[c]; joined {
		u.byClient[c] += bytes
		u.total += bytes
	}
	for u.total > maxUnread {
		worst := c
		for other, waiting := range u.byClient {
			if waiting > u.byClient[worst] {
				worst = other
			}
		}
		u.forget(worst)
		worst.report.Warn("closed the connection of a client that does not read its replies", "peer", worst.conn.Peer())
		worst.conn.Close()
	}
}
