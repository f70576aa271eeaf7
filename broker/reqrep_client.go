package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skidway/skidway/broker/reqrep"
	"github.com/skidway/skidway/broker/wire"
)

const (
	// clientWindow is how many requests a client may have whose replies are
	// not yet written. Past that it is not read from.
	clientWindow = 1024
	// The bookkeeping of a request and of a frame, counted against buffer_size.
	jobOverhead, frameOverhead = 256, 24

	// A stock client cannot state its terms, nor be told of a failure.
	stockTimeout  = 5 * time.Minute
	stockAttempts = 3

	clientLinger = time.Second
	// A job that cost more than this is left to the collector, not pooled.
	maxPooledJob = 128 << 10
)

// A requester is one connection on the frontend.
type requester struct {
	*exchange
	conn              *wire.Conn
	out               *wire.SendQueue
	window            *semaphore.Weighted
	reading           context.Context // ends when the client leaves or the broker stops
	requests, replies *atomic.Int64
}

// A job is a client's request, until it is settled.
type job struct {
	reqrep.Request
	client   *requester
	envelope [][]byte // what its reply starts with
	cost     int64
	failures int
	data     []byte // what message points into
	message  [][]byte
}

var jobs = sync.Pool{New: func() any { return new(job) }}

func (x *exchange) serveClient(ctx context.Context, conn *wire.Conn) error {
	reading, stop := context.WithCancel(ctx)
	c := &requester{
		exchange: x, conn: conn, out: wire.NewSendQueue(conn), window: semaphore.NewWeighted(clientWindow),
		reading: reading, requests: x.report.Counter("requests"), replies: x.report.Counter("replies"),
	}
	connected, left := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	x.unread.join(c)
	defer x.unread.leave(c)
	helpers.Go(func() {
		c.out.Run(connected.Done(), func(messages, bytes int) {
			c.window.Release(int64(messages))
			x.unread.add(c, -bytes)
		})
	})
	helpers.Go(func() {
		<-reading.Done()
		c.drain(connected)
	})
	err := c.read()
	left()
	stop()
	conn.Close()
	helpers.Wait()
	return err
}

// drain gives up what no worker has yet, and sends the replies to the rest.
func (c *requester) drain(connected context.Context) {
	c.pool.Withdraw(func(r *reqrep.Request) bool { return r.Owner.(*job).client == c })
	ctx, cancel := context.WithTimeout(connected, c.options.DrainTimeout)
	defer cancel()
	if c.window.Acquire(ctx, clientWindow) == nil {
		c.conn.Finish(clientLinger)
	} else {
		c.conn.Close()
	}
}

func (c *requester) read() error {
	for {
		m, err := c.conn.Receive()
		if err != nil {
			return err
		}
		if m.Command != "" || c.window.Acquire(c.reading, 1) != nil {
			continue
		}
		size := 0
		for _, frame := range m.Frames {
			size += len(frame)
		}
		cost := min(int64(size+jobOverhead+frameOverhead*len(m.Frames)), int64(c.options.BufferSize))
		if c.memory.Acquire(c.reading, cost) != nil {
			c.window.Release(1)
			continue
		}
		j := jobs.Get().(*job)
		j.client, j.cost = c, cost
		if !j.parse(j.copy(m.Frames, size)) {
			j.discard()
			return errors.New("a Skidway peer sent something that is not a request")
		}
		c.requests.Add(1)
		c.pool.Submit(&j.Request)
	}
}

func (j *job) copy(frames [][]byte, size int) [][]byte {
	if cap(j.data) < size || cap(j.data) > 4*int(j.cost) { // it holds little more than it paid for
		j.data, j.message = make([]byte, 0, size+size/4), nil
	}
	for _, frame := range frames {
		j.data = append(j.data, frame...)
		j.message = append(j.message, j.data[len(j.data)-len(frame):])
	}
	return j.message
}

func (j *job) parse(message [][]byte) (ok bool) {
	if j.client.conn.Skidway {
		var serial []byte
		serial, j.Request, ok = reqrep.ParseRelayed(message)
		if ok {
			j.Owner, j.envelope = j, append(message[:0], serial, nil)
		}
		return ok
	}
	// The envelope ends at the first empty frame. A DEALER may send none.
	body := 1 + slices.IndexFunc(message[:len(message)-1], func(frame []byte) bool { return len(frame) == 0 })
	j.envelope, j.Request = message[:body], reqrep.Request{Frames: message[body:], Timeout: stockTimeout, Owner: j}
	return true
}

// Settle tells a Skidway client whatever happened, as it is for the client to
// judge. For a stock client the broker does the judging.
func (j *job) Settle(_ *reqrep.Request, outcome reqrep.Outcome, reply [][]byte) {
	c := j.client
	switch {
	case c.conn.Skidway:
		j.envelope[0] = reqrep.AnswerHeader(j.envelope[0], outcome)
	case outcome != reqrep.Answered:
		j.retry(outcome)
		return
	case len(j.envelope)+len(reply) == 0:
		reply = [][]byte{nil} // a message has at least one frame
	}
	if outcome == reqrep.Answered {
		c.replies.Add(1)
	}
	c.unread.add(c, c.out.Put(j.envelope, reply))
	j.free()
}

func (j *job) retry(outcome reqrep.Outcome) {
	c := j.client
	if outcome != reqrep.Suspected {
		j.failures++
	}
	switch {
	case c.reading.Err() != nil:
		j.discard()
	case j.failures >= stockAttempts:
		c.report.CountAndWarn("dropped_on_failure", "dropped a stock client's request that kept failing in workers", "peer", c.conn.Peer())
		j.discard()
	default:
		j.Alone = true
		c.pool.Submit(&j.Request)
	}
}

// discard ends a job that gets no reply.
func (j *job) discard() {
	j.client.window.Release(1)
	j.free()
}

func (j *job) free() {
	j.client.memory.Release(j.cost)
	if j.cost <= maxPooledJob {
		*j = job{data: j.data[:0], message: j.message[:0]}
		jobs.Put(j)
	}
}
