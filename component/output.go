package component

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// An OutputType is a value of an output's `type`.
type OutputType struct {
	Name, Help string
	// Formats lists the values of `format` that it takes, the default first.
	// Without any, it takes format.Text.
	Formats []string
	// Schemes lists what its addresses may start with, the default first. If it
	// has any, the node reads `address`, `destinations` and `tls` for it.
	Schemes []string
	// IDField is the default `id_field`.
	IDField string

	// Options and one of the constructors are set by DeclareOutput or DeclareObjectOutput.
	Options  func() any
	New      func(options any, env OutputEnv) (Sender, error)
	NewStore func(options any, env OutputEnv) (ObjectStore, error)
}

// DeclareOutput is DeclareInput for an output. If *O has a method
// Role() transport.Role, that says whether its addresses are listened on.
func DeclareOutput[O any](t OutputType, build func(*O, OutputEnv) (Sender, error)) OutputType {
	if len(t.Formats) == 0 {
		t.Formats = format.Text
	}
	t.Options = func() any { return new(O) }
	t.New = func(options any, env OutputEnv) (Sender, error) { return build(options.(*O), env) }
	return t
}

// OutputEnv is what the node gives a sender.
type OutputEnv struct {
	Name         string
	Report       *observe.Reporter
	Format       string
	Destinations []*Destination
	Timeouts
	// SendBuffer is the most events that the node leaves unanswered; 0 if unknown.
	SendBuffer int
	// Metadata says that @metadata is to be sent with the other fields.
	Metadata bool
	Stdout   io.Writer
	// StateDir is the output's own directory, which may not exist yet.
	StateDir string
}

// CheckCompressions refuses a destination whose compression is none of those known.
func (env OutputEnv) CheckCompressions(known ...string) error {
	for _, to := range env.Destinations {
		if to.Compression != "" && !slices.Contains(known, to.Compression) {
			return option.At("destinations", fmt.Errorf("unknown compression `%s`; %s", to.Compression, option.Suggest(to.Compression, known)))
		}
	}
	return nil
}

// Timeouts are the waits that every output has. The node applies all but the
// keep-alives, which only a protocol can send; it does set TCP's own from them.
type Timeouts struct {
	ConnectTimeout    time.Duration `key:"connect_timeout" default:"10s" min:"1ms" help:"Longest wait for a connection."`
	RetryInterval     time.Duration `key:"retry_interval" default:"2s" min:"1ms" help:"Longest pause between tries while a destination is failing."`
	AckTimeout        time.Duration `key:"ack_timeout" default:"30s" min:"1ms" help:"How long a destination may hold events unanswered before they go elsewhere."`
	KeepAliveInterval time.Duration `key:"keep_alive_interval" default:"5s" min:"1ms" help:"How often a quiet connection is probed."`
	KeepAliveTimeout  time.Duration `key:"keep_alive_timeout" default:"20s" min:"1ms" help:"How long a probe may go unanswered before the connection is closed."`
}

// A Destination is one place that an output sends to.
type Destination struct {
	*transport.Endpoint
	// Compression overrides the output's, unless empty. The sender checks it.
	Compression string
	Group       string
	Weight      int
}

// A Sender speaks one protocol. The node does the rest: journal, formats,
// batching, retries, backoff, balancing and dead letters. A Sender that is an
// io.Closer is closed after its last Conn.
type Sender interface {
	Traits() Traits
	// Connect opens a connection; ctx covers only that. The destination is nil
	// if the type has no Schemes, or the sender has a SingleConn.
	Connect(ctx context.Context, to *Destination) (Conn, error)
}

// Traits tell the node how to drive a sender.
type Traits struct {
	// Payloads has payloads formatted ahead of Send, on other threads.
	Payloads bool
	// OneLine keeps events' values from breaking a payload's line.
	OneLine bool
	// Unordered allows `senders` connections to each destination, for a store
	// that does not keep order anyway. Otherwise there is one.
	Unordered bool
	// DetectsDeadPeers says that a Conn notices a dead peer by itself. A late answer
	// is then back pressure, and ack_timeout applies only if another destination is up.
	DetectsDeadPeers bool
	// SingleConn says that one Conn serves all the destinations.
	SingleConn bool
	// BatchSize is the default `batch_size`; 0 means no limit but a batch's bytes. A
	// send is held in memory, so the node adds no more to one that has 4 MiB. For
	// larger ones there is ObjectStore.
	BatchSize int
	// Single says that a send holds one event, whatever `batch_size` is.
	Single bool
	// Pipelined says that a send waits for no answer, so that BatchSize is only a
	// ceiling, and not worth merging full batches for.
	Pipelined bool
}

// A Conn carries deliveries to one destination.
type Conn interface {
	// Send transmits d, and is never called twice at once. It blocks while the
	// peer has no room, and returns soon after ctx ends. It returns an error, or
	// sees to it that d.Done is called, before or after it returns.
	Send(ctx context.Context, d Delivery) error
	// Close ends the connection without waiting for the peer. It is called once,
	// when Send is not running. The node resends what was unanswered.
	Close() error
}

// A Reluctant is a Conn whose peer can ask to be sent events only when no other has room.
type Reluctant interface {
	// IsReluctant is called before each send, and must not block.
	IsReluctant() bool
}

// A Flusher is a Conn that holds its answers back for a while, as one must that can
// only wait to see whether the peer objects.
type Flusher interface {
	// Flush asks for the answers soon, since the node is about to stop. It is never
	// called during Send.
	Flush()
}

// A Delivery is some events to send, numbered from 0.
//
// Batch, Payload and Lines are for use within Send: their results are read-only
// and are reused once it returns. The other methods may be called at any time,
// from any goroutine, and do not block. Those of a delivery that is done or was
// taken back do nothing.
type Delivery interface {
	Len() int
	// Batch returns the events.
	Batch() *event.Batch
	// Payload returns event i in the output's format.
	Payload(i int) []byte
	// Lines returns all the payloads, each followed by a newline.
	Lines() []byte
	// Record returns the encoded batch, in the version that every Skidway reads: the
	// journal's own bytes if it can. Call it within Send; the result may be kept.
	Record() []byte
	// CompactRecord is Record for a peer that has announced event.CompactVersion.
	// With a nil history, the record decodes alone.
	CompactRecord(history *event.History) []byte

	// Accept marks events from up to but not including to as delivered.
	Accept(from, to int)
	// Refuse makes event i a dead letter: it would be refused every time. The
	// reason is stored with it, and never logged.
	Refuse(i int, reason string)
	// Done ends the delivery. With nil, the unmarked events were delivered. With
	// an error, as when Send returns one, the node closes the Conn and sends the
	// unmarked events again, in smaller sends if they keep failing. A Failure can
	// say more. The error is logged, so it quotes no event and no credential.
	Done(err error)
}

// RefuseRange refuses d's events from up to but not including to, for one reason.
func RefuseRange(d Delivery, from, to int, reason string) {
	for i := from; i < to; i++ {
		d.Refuse(i, reason)
	}
}

// A Failure is an error from a send that says what kind of fault it was, so that
// the node can choose how to try again. Any other error is Unexplained, unless
// it is plainly a time-out, a failure to connect or a full disk.
type Failure struct {
	// Err is logged, so it quotes no event and no credential.
	Err  error
	Kind FailureKind
	// Reason is the destination's own words. They may quote an event, so they are
	// only stored with a dead letter.
	Reason string
	// Wait is how long the destination asked to be left alone.
	Wait time.Duration
}

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// A FailureKind says whose fault a failed send may be.
type FailureKind int

const (
	// Unexplained may be the fault of the destination or of one event. The node
	// finds out by sending the events apart.
	Unexplained FailureKind = iota
	// Unavailable is certainly the destination's fault, so no event is blamed.
	Unavailable
	// TimedOut may only mean that the send was too large to finish in time.
	TimedOut

	// The kinds below are rejections: the destination answered, and blamed what
	// was sent. If Send returns one, the Conn may be used again.

	// Rejected means that none of the unmarked events was stored, or that storing
	// one twice does no harm.
	Rejected
	// PartlyRejected means that the good events may have been stored. They are
	// sent again singly, so that none is stored more than twice.
	PartlyRejected
	// TooLarge is Rejected, but an event that draws it alone is refused at once.
	TooLarge
)

// IsRejection reports whether the destination blamed what was sent.
func (k FailureKind) IsRejection() bool { return k >= Rejected }
