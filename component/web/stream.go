package web

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/event"
)

// A Stream is an HTTP/2 request that carries many records. Pressure holds it
// back, and ends it only if too many are waiting.
type Stream struct {
	*Exchange
	ctx context.Context
}

// Stream runs serve. A stop of the input ends its reads, but not its sends.
func (x *Exchange) Stream(serve func(*Stream)) {
	_ = x.control.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(x.Request.Context())
	defer cancel()
	defer context.AfterFunc(x.server.running, func() {
		cancel()
		x.Request.Body.Close()
	})()
	serve(&Stream{x, ctx})
}

// Stopping reports whether the input or the client has ended the stream.
func (s *Stream) Stopping() bool { return s.ctx.Err() != nil }

// SubmitRecord submits the next size bytes, and returns where their receipt
// will arrive. The recall is nil unless the sender may keep a history.
func (s *Stream) SubmitRecord(size int, recall *event.Recall) (<-chan error, error) {
	body, err := s.receive(s.ctx, size, size, math.MaxInt64)
	defer body.release()
	if err != nil {
		return nil, err
	}
	if body.size < size {
		return nil, io.ErrUnexpectedEOF
	}
	// Only the envelope tells how large a record becomes.
	l := s.server.classOf(size)
	if err := l.enter(s.ctx, body.windowed); err != nil {
		return nil, err
	}
	record := body.appendTo(nil)
	if header, _ := event.Peek(record); header.RawSize > l.longest {
		l.leave()
		l = s.server.large
		if err := l.enter(s.ctx, body.windowed); err != nil {
			return nil, err
		}
		record = body.appendTo(nil) // the first copy was not kept while waiting
	}
	body.release()
	if recall != nil {
		record, err = recall.Resolve(record)
		if err != nil {
			l.leave()
			return nil, err
		}
	}
	done := s.holdOpen()
	if l == s.server.small {
		defer l.leave()
	} else { // the node's own queues allow only for batches of the usual size
		release := done
		done = func() { release(); l.leave() }
	}
	settled, err := s.server.backlog.submit(func(receipt component.Receipt) error {
		return s.server.intake.SubmitRecord(s.ctx, record, func(err error) {
			receipt(err)
			done()
		})
	})
	if err != nil {
		done()
	}
	return settled, err
}
