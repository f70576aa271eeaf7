package reqrep

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
)

const (
	// tick is how often clocks are looked at while there is work.
	tick = 20 * time.Millisecond
	// slack is how much later than the best worker another may finish and
	// still get a request.
	slack = 2 * time.Millisecond
)

// A Pool queues requests for the workers that Serve adds. It is safe for
// concurrent use.
type Pool struct {
	window int
	report *observe.Reporter

	mu        sync.Mutex
	workers   []*worker
	queue     []*Request
	loneQueue []*Request // requests that go alone, served first
	serial    uint64
	ticking   bool
	settled   []settlement // told to their owners by unlock
}

type settlement struct {
	request *Request
	outcome Outcome
}

// NewPool returns a pool that keeps up to window requests in flight at a worker.
func NewPool(window int, report *observe.Reporter) *Pool {
	return &Pool{window: window, report: report}
}

// Submit queues requests, and never waits.
func (p *Pool) Submit(requests ...*Request) {
	p.mu.Lock()
	defer p.unlock()
	for _, r := range requests {
		queue := p.queueOf(r)
		*queue = append(*queue, r)
	}
}

// Withdraw settles as Unserved the queued requests that are unwanted. Those in
// flight run their course.
func (p *Pool) Withdraw(unwanted func(*Request) bool) {
	p.mu.Lock()
	defer p.unlock()
	p.withdraw(unwanted)
}

func (p *Pool) withdraw(unwanted func(*Request) bool) {
	remove := func(r *Request) bool {
		if !unwanted(r) {
			return false
		}
		p.settle(r, Unserved)
		return true
	}
	p.loneQueue, p.queue = slices.DeleteFunc(p.loneQueue, remove), slices.DeleteFunc(p.queue, remove)
}

func (p *Pool) queueOf(r *Request) *[]*Request {
	if r.Alone {
		return &p.loneQueue
	}
	return &p.queue
}

// requeue puts requests that did no wrong back at the front.
func (p *Pool) requeue(inFlight ...sentRequest) {
	for _, f := range slices.Backward(inFlight) {
		queue := p.queueOf(f.request)
		*queue = slices.Insert(*queue, 0, f.request)
	}
}

func (p *Pool) settle(r *Request, outcome Outcome) {
	p.settled = append(p.settled, settlement{r, outcome})
}

// unlock ends every change: it hands out what can now be handed out, and tells
// owners of failures once the lock is free.
func (p *Pool) unlock() {
	p.dispatch(time.Now())
	settled := p.settled
	p.settled = nil
	p.mu.Unlock()
	for _, s := range settled {
		s.request.Owner.Settle(s.request, s.outcome, nil)
	}
}

func (p *Pool) dispatch(now time.Time) {
	// While a lone request waits nothing else is sent, so that some worker runs dry.
	if p.drain(&p.loneQueue, now) {
		p.drain(&p.queue, now)
	}
	waiting := len(p.loneQueue)+len(p.queue) > 0
	if waiting && !slices.ContainsFunc(p.workers, func(w *worker) bool { return w.usable(now) }) {
		p.withdraw(func(r *Request) bool { return r.NoWait })
	}
	if !p.ticking && slices.ContainsFunc(p.workers, func(w *worker) bool { return waiting && !w.stalled || len(w.inFlight) > 0 }) {
		p.ticking = true
		time.AfterFunc(tick, p.checkClocks)
	}
}

// drain sends what it can of a queue, and reports whether that was all.
func (p *Pool) drain(queue *[]*Request, now time.Time) bool {
	for len(*queue) > 0 {
		r := (*queue)[0]
		w := p.choose(r, len(*queue), now)
		if w == nil {
			return false
		}
		(*queue)[0], *queue = nil, (*queue)[1:]
		p.send(w, r, r.Probe != nil && !w.relay, now)
	}
	return true
}

// choose returns the worker that would answer r soonest. It returns nil rather
// than one so slow that another could answer all that is queued before it.
func (p *Pool) choose(r *Request, queued int, now time.Time) (best *worker) {
	soonest, horizon := math.Inf(1), math.Inf(1)
	for _, w := range p.workers {
		if !w.usable(now) {
			continue
		}
		if !r.Alone && w.dueForRetest(now) {
			w.samples = 0
			return w
		}
		pace, ahead := float64(w.currentPace(now)), len(w.inFlight)
		horizon = min(horizon, pace*float64(ahead+queued))
		if done := pace * float64(ahead+1); w.hasRoom(r) && done < soonest {
			best, soonest = w, done
		}
	}
	if soonest > horizon+float64(slack) {
		return nil
	}
	return best
}

func (p *Pool) checkClocks() {
	p.mu.Lock()
	defer p.unlock()
	p.ticking = false
	now := time.Now()
	for _, w := range p.workers {
		// A broker keeps the clock itself: only it knows how long a request queued.
		if !w.relay && len(w.inFlight) > 0 && now.Sub(w.headSince) > w.inFlight[0].request.Timeout {
			p.timeOut(w, now)
		}
	}
}
