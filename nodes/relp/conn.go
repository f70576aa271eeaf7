package relp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

const (
	// longestAnswer is how much of an answer's text is kept.
	longestAnswer = 4 << 10
	// lastAnswersWait is how long a connection that cannot be written to is still
	// read, for what the receiver acknowledged before it left.
	lastAnswersWait = time.Second
	// closeWait is how long a receiver gets to answer close. Without that exchange
	// rsyslog logs a broken session.
	closeWait = 50 * time.Millisecond
)

var errReceiverClosed = errors.New("the receiver closed the connection")

// A conn is an output's session with one receiver.
type conn struct {
	*sender
	socket *transport.Conn
	// opened is closed when the receiver has accepted the session, and broken,
	// with err set, once its answers have ended.
	opened, broken chan struct{}

	// number is the transaction number of the last frame written.
	number       int
	text, frames []byte

	mu      sync.Mutex
	isOpen  bool
	err     error
	pending []*pending
}

func (c *conn) open(ctx context.Context) error {
	if _, err := c.socket.Write(appendFrame(nil, c.number, commandOpen, "relp_version=0"+offers)); err != nil {
		return err
	}
	select {
	case <-c.opened:
		return nil
	case <-c.broken:
		return fmt.Errorf("opening a RELP session: %w", c.err)
	case <-ctx.Done():
		return fmt.Errorf("no answer to RELP's open command; check the port, and whether it wants tls://: %w", ctx.Err())
	}
}

func (c *conn) Send(ctx context.Context, d component.Delivery) error {
	defer context.AfterFunc(ctx, c.socket.Abort)()
	p := &pending{delivery: d, first: numberAfter(c.number, 1), events: make([]int, 0, d.Len())}
	c.frames = c.frames[:0]
	for i := range d.Len() {
		c.text = c.message(c.text[:0], d, i)
		if len(c.text) > int(c.maxSize) {
			d.Refuse(i, fmt.Sprintf("the message has %d bytes, and max_message_size is %s", len(c.text), c.maxSize))
			continue
		}
		c.number = numberAfter(c.number, 1)
		c.frames, p.events = appendFrame(c.frames, c.number, commandSyslog, c.text), append(p.events, i)
	}
	if len(p.events) == 0 {
		d.Done(nil)
		return nil
	}
	if err := c.expect(p); err != nil {
		return err
	}
	if _, err := c.socket.Write(c.frames); err != nil {
		c.abortAfter(lastAnswersWait)
	}
	return nil // readAnswers ends d either way
}

func (c *conn) expect(p *pending) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.pending = append(c.pending, p)
	}
	return c.err
}

func (c *conn) readAnswers() {
	answers, buffer := decoder{limit: longestAnswer}, make([]byte, 32<<10)
	var err error
	for err == nil {
		n, readErr := c.socket.Read(buffer)
		c.mu.Lock()
		err = cmp.Or(answers.push(buffer[:n], c.take), readErr)
		for _, p := range c.pending {
			p.flush()
		}
		c.mu.Unlock()
	}
	if errors.Is(err, io.EOF) {
		err = errReceiverClosed
	}
	c.socket.Abort()
	c.mu.Lock()
	unanswered := c.pending
	c.err, c.pending = err, nil
	c.mu.Unlock()
	for _, p := range unanswered {
		p.delivery.Done(err)
	}
	close(c.broken)
}

// take handles a frame from the receiver, with the lock held. The specification
// lets answers come in any order.
func (c *conn) take(f frame) error {
	switch {
	case f.command == commandServerClose:
		return errReceiverClosed
	case f.command != commandAnswer:
		return protocolError("the receiver sent a command where an answer was due")
	case !c.isOpen:
		if !isOK(f.data) || !slices.Contains(strings.Split(offered(f.data, "commands"), ","), commandSyslog) {
			return errors.New("the receiver does not accept syslog from this sender")
		}
		c.isOpen = true
		close(c.opened)
		return nil
	}
	for i, p := range c.pending {
		if p.take(f) {
			if p.answered == len(p.events) {
				c.pending = slices.Delete(c.pending, i, i+1)
				p.flush()
				p.delivery.Done(p.failure)
			}
			return nil
		}
	}
	return protocolError("the receiver answered a message that awaits no answer")
}

func isOK(answer []byte) bool {
	rest, ok := bytes.CutPrefix(answer, []byte("200"))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\n')
}

// abortAfter gives the answers this long to end by themselves.
func (c *conn) abortAfter(wait time.Duration) {
	defer time.AfterFunc(wait, c.socket.Abort).Stop()
	<-c.broken
}

func (c *conn) Close() error {
	c.mu.Lock()
	idle := c.err == nil && len(c.pending) == 0
	c.mu.Unlock()
	var wait time.Duration
	if idle {
		wait = closeWait
		_ = c.socket.WriteWithin(appendFrame(nil, numberAfter(c.number, 1), commandClose, ""), closeWait) // nothing depends on it
	}
	c.abortAfter(wait)
	return nil
}

// isAnswered takes an event's place in pending.events.
const isAnswered = -1

// A pending is a delivery that was sent and is not yet wholly answered.
type pending struct {
	delivery component.Delivery
	// events has the index in the delivery of each frame, from number first on.
	first    int
	events   []int
	answered int
	// The events from up to but not including to got a 200, and are yet to be marked.
	from, to int
	failure  error
}

// take notes the answer, unless it is not one that p waits for.
func (p *pending) take(answer frame) bool {
	at := (answer.number - p.first + lastNumber) % lastNumber
	if answer.number == 0 || at >= len(p.events) || p.events[at] == isAnswered {
		return false
	}
	i := p.events[at]
	p.events[at], p.answered = isAnswered, p.answered+1
	if !isOK(answer.data) {
		// RELP does not say whether the fault will last, so the node finds out.
		p.failure = component.Failure{Err: errors.New("the receiver answered a message with an error"), Kind: component.Rejected, Reason: string(answer.data)}
		return true
	}
	if i != p.to {
		p.flush()
		p.from = i
	}
	p.to = i + 1
	return true
}

// flush marks the latest run of acknowledged events as delivered.
func (p *pending) flush() {
	if p.from < p.to {
		p.delivery.Accept(p.from, p.to)
		p.from = p.to
	}
}
