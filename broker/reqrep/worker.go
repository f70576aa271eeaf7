package reqrep

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/skidway/skidway/broker/wire"
	"github.com/skidway/skidway/internal/async"
)

const (
	// MaxMessage is the most bytes in a request or a reply.
	MaxMessage = 16 << 20

	// unknownPace is assumed of a worker until it has answered.
	unknownPace = 100 * time.Millisecond
	// paceSamples is about how many replies a worker's pace is averaged over.
	paceSamples = 64
	// A worker that was passed over for retestAfter times its pace gets a
	// request anyway, in case it has sped up.
	retestAfter = 20
	// restPause is how long a broker that had no worker is left alone, and a
	// worker that gave an invalid reply to a probe.
	restPause = 100 * time.Millisecond
)

// A worker is one connection that requests go to. The pool's lock guards it.
type worker struct {
	out *wire.SendQueue
	// relay marks a Skidway broker, which reports outcomes itself.
	relay bool
	// inOrder marks a REP socket, which answers every request, in turn.
	inOrder bool
	notify  func(Outcome)

	inFlight  []sentRequest // oldest first
	headSince time.Time     // when flights[0] became the oldest
	lastSent  uint64
	// stalled says that a REP worker has yet to answer requests that timed out.
	stalled   bool
	restUntil time.Time
	// window grows with each reply, so that a new worker holds few requests
	// until it has shown that it works.
	window    int
	pace      time.Duration // from one reply to the next, when busy
	samples   int
	lastReply time.Time

	header   [termsSize]byte
	envelope [3][]byte
}

// A sentRequest is a request at a worker.
type sentRequest struct {
	serial  uint64
	request *Request
	probing bool // only the request's probe has gone so far
	sent    time.Time
}

func (w *worker) usable(now time.Time) bool { return !w.stalled && !now.Before(w.restUntil) }

func (w *worker) hasRoom(r *Request) bool {
	if len(w.inFlight) == 0 {
		return true
	}
	return len(w.inFlight) < w.window && (w.relay || !r.Alone && !w.inFlight[0].request.Alone)
}

func (w *worker) dueForRetest(now time.Time) bool {
	return len(w.inFlight) == 0 && now.Sub(w.lastReply) > retestAfter*w.pace
}

// currentPace takes into account a request that is taking longer than usual.
func (w *worker) currentPace(now time.Time) time.Duration {
	if len(w.inFlight) == 0 {
		return w.pace
	}
	return max(w.pace, w.busyFor(w.inFlight[0], now))
}

func (w *worker) busyFor(f sentRequest, now time.Time) time.Duration {
	return min(now.Sub(f.sent), now.Sub(w.lastReply))
}

// Serve adds the peer of c to the pool until it leaves or ctx ends. notify
// hears the outcome of each of its requests, and must not call the pool.
func (p *Pool) Serve(ctx context.Context, c *wire.Conn, notify func(Outcome)) error {
	defer context.AfterFunc(ctx, c.Close)()
	w := &worker{
		out: wire.NewSendQueue(c), relay: c.Skidway, inOrder: c.PeerType == wire.Rep,
		notify: notify, window: 1, pace: unknownPace,
	}
	if w.relay {
		w.window = p.window
	}
	defer async.Background(func(connected context.Context) { w.out.Run(connected.Done(), func(_, _ int) {}) })()

	p.mu.Lock()
	p.workers = append(p.workers, w)
	p.unlock()
	for {
		m, err := c.Receive()
		if err != nil {
			p.removeWorker(w, err)
			return err
		}
		if m.Command != "" {
			continue
		}
		if r, outcome, reply := p.takeReply(w, m.Frames); r != nil {
			r.Owner.Settle(r, outcome, reply)
		}
	}
}

func (p *Pool) send(w *worker, r *Request, probing bool, now time.Time) {
	p.serial++
	w.lastSent = p.serial
	if len(w.inFlight) == 0 {
		w.headSince = now
	}
	w.inFlight = append(w.inFlight, sentRequest{p.serial, r, probing, now})
	header := binary.BigEndian.AppendUint64(w.header[:0], p.serial)
	if w.relay {
		header = appendTerms(header, r)
	}
	w.envelope = [...][]byte{header, nil, r.Probe}
	switch {
	case probing:
		w.out.Put(w.envelope[:], nil)
	case w.relay && r.Probe != nil:
		w.out.Put(w.envelope[:], r.Frames)
	default:
		w.out.Put(w.envelope[:2], r.Frames)
	}
}

// takeReply takes a message from w, and returns the request that it settles, if any.
func (p *Pool) takeReply(w *worker, message [][]byte) (*Request, Outcome, [][]byte) {
	serial, outcome, reply, ok := parseReply(message, w.relay)
	p.mu.Lock()
	defer p.unlock()
	i := slices.IndexFunc(w.inFlight, func(f sentRequest) bool { return f.serial == serial })
	if !ok || i < 0 {
		p.report.Counter("replies_ignored").Add(1)
		if ok && w.stalled && serial == w.lastSent {
			w.stalled = false
			w.notify(Answered)
		}
		return nil, 0, nil
	}
	now, f := time.Now(), w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	if i == 0 {
		w.headSince = now
	}
	if f.probing && !f.request.isValidReply(reply) {
		outcome, reply, w.restUntil = ProbeFailed, nil, now.Add(restPause)
	}
	w.notify(outcome)
	switch outcome {
	case Unserved:
		w.restUntil = now.Add(restPause)
		p.requeue(f)
		return nil, 0, nil
	case Answered:
		w.samples = min(w.samples+1, paceSamples)
		w.pace += (w.busyFor(f, now) - w.pace) / time.Duration(w.samples)
		w.lastReply, w.window = now, min(w.window+1, p.window)
	}
	if f.probing && outcome == Answered {
		p.send(w, f.request, false, now)
		return nil, 0, nil
	}
	return f.request, outcome, reply
}

// timeOut fails w's oldest request, and takes back those that waited behind it.
// The connection stays: on a new one the worker would look well, and would mix
// what it had been sent before with what it is sent next.
func (p *Pool) timeOut(w *worker, now time.Time) {
	head, outcome := w.inFlight[0], TimedOut
	if head.probing {
		outcome = ProbeTimedOut
	}
	p.report.Counter("timeouts").Add(1)
	p.settle(head.request, outcome)
	p.requeue(w.inFlight[1:]...)
	w.inFlight, w.stalled, w.window = nil, w.inOrder, 1
	w.pace, w.samples, w.lastReply = now.Sub(w.headSince), 0, now
	w.notify(outcome)
}

// removeWorker takes w out of the pool, and deals with what it had not answered.
func (p *Pool) removeWorker(w *worker, cause error) {
	p.mu.Lock()
	defer p.unlock()
	p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
	if w.relay { // no request is to blame for a broker's end
		p.requeue(w.inFlight...)
		return
	}
	_, network := errors.AsType[net.Error](cause)
	for _, f := range w.inFlight {
		switch {
		case len(w.inFlight) > 1:
			p.settle(f.request, Suspected)
		case f.probing:
			p.settle(f.request, ProbeFailed)
		case network || wire.Left(cause):
			p.settle(f.request, Killed)
		default:
			p.settle(f.request, Oversized)
		}
	}
}
