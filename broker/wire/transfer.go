package wire

import (
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/event"
)

// The commands of a link between Skidway peers. Numbers in their bodies are
// big-endian and take 8 bytes.
const (
	cmdWant    = "WANT"    // credit given back, credit needed
	cmdCredit  = "CREDIT"  // credit
	cmdReclaim = "RECLAIM" // no body
	cmdAck     = "ACK"     // record number
	cmdRefuse  = "REFUSE"  // record number, reason
	cmdFailing = "FAILING" // 1 while the receiver's own outputs fail, and then 0

	numberSize = 8
	// recordOverhead is what a record costs in credit beyond its length.
	recordOverhead = 512
)

// MaxTopicSize is the longest topic of a record or a subscription.
const MaxTopicSize = 255

// A Refusal is a receiver's reason why it can never take a record.
type Refusal string

func (r Refusal) Error() string { return "the receiver refused a batch: " + string(r) }

// Reasons why a transfer was not delivered.
var (
	ErrAbandoned    = errors.New("the sender has gone, and will send the batch again")
	ErrUnwanted     = errors.New("nobody subscribes to the topic")
	ErrNoSubscriber = errors.New("the topic's last subscriber has left")
)

// A Transfer is some events that travel and are answered together. It has a
// Record, Messages or both.
type Transfer struct {
	// Record is the form for Skidway peers, and Topic goes with it.
	Record, Topic []byte
	// Messages is the form for stock peers.
	Messages Messages
	Events   int
	// Answer learns the transfer's fate from Done.
	Answer func(error)

	// Source, Arrived and FirstID are set if a stock peer sent the transfer.
	Source  string
	Arrived time.Time
	FirstID event.ID

	topical  bool
	from     *creditAccount
	buffer   *[]byte
	readers  atomic.Int32 // besides the owner
	tracking              // the Hub's own
}

// Size returns the length of what the transfer carries.
func (p *Transfer) Size() int { return len(p.Record) + len(p.Messages) }

// Done settles the transfer, once: nil if it was delivered, a Refusal if it never
// will be, or else why not now. It does not block. Its bytes are then reused.
func (p *Transfer) Done(err error) {
	p.Answer(err)
	p.release()
}

func (p *Transfer) release() {
	if p.readers.Add(-1) < 0 {
		freeBuffer(p.buffer)
		p.Record, p.Messages, p.buffer = nil, nil, nil
	}
}

// KeepRecord returns the record, whose bytes are then never reused.
func (p *Transfer) KeepRecord() []byte {
	p.buffer = nil
	return p.Record
}

// Abandoned reports whether the Skidway peer that sent the transfer has gone.
func (p *Transfer) Abandoned() bool { return p.from != nil && p.from.gone.Load() }

// TopicNote is where a broker keeps the topic of a stock peer's message, since the
// record that it makes of many messages has none.
var TopicNote = event.NewRef("@metadata.topic")

// A Payload is one event from a stock peer, with its message's topic if it has one.
type Payload struct{ Topic, Text []byte }

// Payloads yields each frame from a stock peer that is an event, with an id
// that is the same every time. That is every frame but a topic.
func (p *Transfer) Payloads() iter.Seq2[event.ID, Payload] { return p.payloads(everything) }

func (p *Transfer) payloads(wanted topics) iter.Seq2[event.ID, Payload] {
	return func(yield func(event.ID, Payload) bool) {
		var n uint64
		var topic []byte
		for rest, first, matches := p.Messages, true, false; len(rest) > 0; n++ {
			frame, more, next := rest.cut()
			if first {
				matches, topic = wanted.match(frame), nil
			}
			if p.topical && first && more {
				topic = frame
			} else if matches && !yield(p.FirstID.Plus(n), Payload{topic, frame}) {
				return
			}
			rest, first = next, !more
		}
	}
}

// topical reports whether messages on the connection start with a topic.
func (c *Conn) topical() bool {
	return c.kind == Pub || c.kind == Sub || c.kind == XPub || c.kind == XSub
}
