package web

import (
	"context"
	"io"
	"math"
	"sync"
	"time"

	"github.com/skidway/skidway/nodes/component"
)

// A Stream is an HTTP/2 request that carries many records. Pressure holds it
// back instead of failing it.
type Stream struct {
	*Exchange
	ctx context.Context
}

// Stream runs serve. A stop of the input ends its reads, but not its sends.
func (x *Exchange) Stream(serve func(*Stream)) {
	x.owe()
	_ = x.control.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(x.Request.Context())
	defer cancel()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-ctx.Done():
		case <-x.server.running.Done():
			cancel()
			x.Request.Body.Close()
		}
	})
	serve(&Stream{x, ctx})
	cancel()
	watcher.Wait()
}

// SubmitRecord submits the next size bytes, and returns where their receipt
// will arrive.
func (s *Stream) SubmitRecord(size int) (<-chan error, error) {
	body, err := s.receive(s.ctx, size, math.MaxInt64)
	defer body.release()
	if err != nil {
		return nil, err
	}
	if body.size < size {
		return nil, io.ErrUnexpectedEOF
	}
	if err := s.server.turns.Acquire(s.ctx, 1); err != nil {
		return nil, err
	}
	defer s.server.turns.Release(1)
	record := body.appendTo(nil)
	body.release()
	return s.server.backlog.submit(func(receipt component.Receipt) error { return s.server.intake.SubmitRecord(s.ctx, record, receipt) })
}
