package broker

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/component/transport"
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
func (b *Broker) runReqRep(ctx context.Context) error {
	x := &exchange{b, reqrep.NewPool(workerWindow, b.report), semaphore.NewWeighted(int64(b.options.BufferSize)), unread{byClient: map[*requester]int{}}}
	for _, side := range []*wire.Socket{b.frontend, b.backend} {
		side.MaxSize, side.ReadBuffer = reqrep.MaxMessage, reqRepReadBuffer
		side.Room = transport.NewRoom(int(b.options.BufferSize))
	}
	// Workers stay until the clients have had their last replies.
	working, dismiss := context.WithCancel(context.WithoutCancel(ctx))
	var backend sync.WaitGroup
	backend.Go(func() { b.backend.Run(working, func(c *wire.Conn) error { return x.serveWorker(working, c) }) })
	b.frontend.Run(ctx, func(c *wire.Conn) error { return x.serveClient(ctx, c) })
	dismiss()
	backend.Wait()
	return nil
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
