package output

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
)

const (
	// windowBytes bounds the compressed events that are read and unsettled, where
	// send_buffer alone would let large ones take too much memory.
	windowBytes = 8 << 20
	// timeoutInterval is how often unanswered sends are looked at, once they are
	// overdue or batches wait behind them.
	timeoutInterval = 100 * time.Millisecond
)

var errLate = errors.New("no answer within ack_timeout")

// A dispatcher is the sink of a component.Sender. It joins the scheduler, which has
// the batches that wait, to the balancer, which has the connections.
//
// Its lock guards those two, with their connections and deliveries. Whoever changes
// any of them calls assign before unlocking. That guarantees that no connection
// is idle while a batch could be sent on it, and that each batch is in one place
// only: waiting in the scheduler, or unanswered on one connection.
type dispatcher struct {
	*shared
	window      *window
	deadLetters *deadLetterWriter
	// queueOpen is raised when the scheduler may take another batch.
	queueOpen   async.Signal
	lastDecoded decodedRecord

	mu        sync.Mutex
	balancer  balancer
	scheduler scheduler
	// timer calls assign at timerAt, for a retry that falls due or a send that times out.
	timer   *time.Timer
	timerAt time.Time
}

func newDispatcher(s *shared) *dispatcher {
	d := &dispatcher{shared: s, queueOpen: async.NewSignal()}
	d.window = &window{shared: s, opened: async.NewSignal(), groups: map[*recordGroup]bool{}}
	d.deadLetters = &deadLetterWriter{shared: s, window: d.window, added: async.NewSignal()}
	d.balancer = newBalancer(s.Output)
	d.scheduler = scheduler{shared: s, balancer: &d.balancer, window: d.window, deadLetters: d.deadLetters}
	for _, c := range d.balancer.connections {
		c.dispatcher = d
	}
	return d
}

func (d *dispatcher) run(r *reader) {
	d.forgetOldFaults()
	removeObjects(d.shared)
	sender, err := d.NewSender()
	if err != nil { // it was built once already, when the plan was made
		d.Report.Broken("sender", err, "restart the node")
		return
	}
	d.scheduler.partition = partitionFunc(sender)
	var connections, own sync.WaitGroup
	for _, c := range d.balancer.connections {
		connections.Go(func() { c.run(sender) })
	}
	own.Go(func() { d.feed(r) })
	own.Go(d.deadLetters.run)
	own.Wait()

	// A write to a pipe that nobody reads cannot be interrupted.
	const stuck = time.Second
	closing, closed := context.WithTimeout(context.Background(), stuck)
	go func() {
		defer closed()
		connections.Wait()
		if closer, ok := sender.(io.Closer); ok {
			closer.Close()
		}
	}()
	<-closing.Done()
	d.ignoreAnswers()
	d.window.saveProgress()
}

// partitionFunc returns nil unless the destination has parts that fail by themselves.
func partitionFunc(sender component.Sender) func([]byte, event.Event) []byte {
	switch sender := sender.(type) {
	case component.Partitioner:
		return sender.Partition
	case component.FileWriter:
		return func(dst []byte, e event.Event) []byte { return append(dst, sender.PathOf(e)...) }
	}
	return nil
}

// forgetOldFaults clears what earlier runners reported, and this one would never heal.
func (d *dispatcher) forgetOldFaults() {
	for subject := range d.Report.Troubles() {
		own := d.balancer.any(func(c *connection) bool { return c.name == subject })
		if subject == someEvents || strings.HasPrefix(subject, destinationPrefix) && !own {
			d.Report.Forget(subject)
		}
	}
}

// feed turns records into batches for the scheduler, until the runner stops reading.
// Pipelines and formatters may each work on several, but keep their order.
func (d *dispatcher) feed(r *reader) {
	var pipelines, formatters async.Ordered
	defer formatters.Wait()
	defer pipelines.Wait()
	var next *pendingBatch
	for d.awaitRoom() {
		p := next
		if p == nil {
			p = r.next(d.reading, true)
		}
		if p == nil {
			return
		}
		next = r.merge(p)
		d.window.add(p.group, p.batch.Len())
		pipelines.Do(max(d.Pipelines, 1), func() { d.prepare(p) }, func() {
			defer p.batch.Release()
			for from, size := 0, d.batchSize(); from < len(p.origins) && d.reading.Err() == nil; from += size {
				b := d.cut(p, from, min(from+size, len(p.origins)))
				formatters.Do(d.Formatters, b.prepare, func() { d.enqueue(b) })
			}
		})
	}
}

func (d *dispatcher) prepare(p *pendingBatch) {
	if d.transform(p) {
		d.window.track(p)
		for _, r := range p.refused {
			d.deadLetters.add(r)
		}
	}
}

// awaitRoom returns false if the runner stops reading before more may be read.
func (d *dispatcher) awaitRoom() bool {
	for d.reading.Err() == nil && !d.hasRoom() {
		d.window.opened.Wait(d.reading)
	}
	return d.reading.Err() == nil
}

func (d *dispatcher) hasRoom() bool {
	mostBytes := min(windowBytes, d.journal.ReadAhead())
	d.mu.Lock()
	defer d.mu.Unlock()
	events, bytes := d.window.size()
	// A suspect keeps its whole record in memory, and must not use up the window.
	events -= len(d.scheduler.suspects)
	return (events < d.SendBuffer && bytes < mostBytes || events == 0 && bytes < 2*windowBytes) && d.scheduler.wantsMore()
}

// enqueue waits until the scheduler takes b, or the runner stops reading.
func (d *dispatcher) enqueue(b *sendBatch) {
	for d.reading.Err() == nil && !d.tryEnqueue(b) {
		d.queueOpen.Wait(d.reading)
	}
}

// tryEnqueue queues b if the connections are ready for more. While sends are failing
// it always does, and b waits in its smallest form.
func (d *dispatcher) tryEnqueue(b *sendBatch) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	failing := d.scheduler.failing()
	if len(d.scheduler.queue) > 0 && !failing {
		return false
	}
	d.scheduler.add(b)
	d.assign()
	if failing {
		d.scheduler.packQueue()
	}
	return true
}

// assign gives waiting batches to the connections that are ready for them. The lock
// is held.
func (d *dispatcher) assign() {
	s, reading := &d.scheduler, d.reading.Err() == nil
	for reading && len(s.queue)+len(s.suspects) > 0 {
		c := d.balancer.choose()
		if c == nil {
			break
		}
		b := s.takeFor(c)
		if b == nil {
			break
		}
		d.window.removeDropped(b)
		if len(b.origins) == 0 {
			s.removeSuspect(b)
			continue
		}
		s.clock++
		c.give(&delivery{owner: d, connection: c, batch: b, count: len(b.origins), sent: time.Now(), sentAt: s.clock})
		d.balancer.charge(c, len(b.origins))
	}
	if len(s.queue) == 0 {
		d.queueOpen.Raise()
	}
	if s.retrying {
		d.window.opened.Raise()
	}
	// While sends are failing, a peer is given its usual time to object.
	if !reading || s.draining.callers > 0 && s.draining.exhausted && len(s.queue) == 0 && !s.retrying {
		for _, c := range d.balancer.connections {
			c.askForAnswers()
		}
	}
	for _, c := range d.balancer.connections {
		if len(c.unanswered) > 0 {
			wait := min(timeoutInterval, d.AckTimeout)
			if len(s.queue)+len(s.suspects) == 0 {
				wait = max(wait, time.Until(c.waitingSince.Add(c.destination.timeout)))
			}
			s.wakeAt(time.Now().Add(wait))
		}
	}
	d.setTimer(s.wake)
	s.wake = time.Time{}
	d.changed.Raise()
}

// setTimer has onTimer called at t or sooner, unless t is zero. The lock is held.
func (d *dispatcher) setTimer(t time.Time) {
	switch {
	case t.IsZero() || !d.timerAt.IsZero() && !t.Before(d.timerAt):
		return
	case d.timer == nil:
		d.timer = time.AfterFunc(time.Until(t), d.onTimer)
	default:
		d.timer.Reset(time.Until(t))
	}
	d.timerAt = t
}

func (d *dispatcher) onTimer() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timerAt = time.Time{}
	if d.ctx.Err() != nil {
		return
	}
	for _, c := range d.balancer.connections {
		if d.balancer.hasTimedOut(c) {
			c.fail(errLate)
		}
	}
	d.assign()
}

// ignoreAnswers ends the deliveries that a stuck sender may still answer.
func (d *dispatcher) ignoreAnswers() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.balancer.connections {
		for _, delivery := range c.unanswered {
			delivery.over = true
		}
	}
}

func (d *dispatcher) update(state draining) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scheduler.draining = state
	d.assign()
}

func (d *dispatcher) reachable() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.balancer.any((*connection).reachable)
}

func (d *dispatcher) idle() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.balancer.any(func(c *connection) bool { return len(c.unanswered) > 0 }) && d.deadLetters.idle()
}

func (d *dispatcher) destinations() []observe.Destination {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.balancer.destinations()
}
