// Package component is the contract between the running node and its inputs and
// outputs. A protocol's package declares its types with DeclareInput,
// DeclareOutput or DeclareObjectOutput, and knows nothing else of the node.
//
// The packages under this one hold what components share: option reads settings,
// observe counts and logs, transport dials and listens, format makes payloads, and
// socket and web do most of the work of a protocol over streams or HTTP. Rules are
// declared in package filter and parsers in filter/parse. Package nodes/nodetest
// tests a component against its contract.
package component

import (
	"context"
	"io"
	"sync"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// An InputType is a value of an input's `type`.
type InputType struct {
	Name, Help string
	// Parser is the default `parser`; empty means "text".
	Parser string
	// Relays says that events may come from another node with any field.
	Relays bool
	// Scheme is that of an address which names none; empty means "tcp".
	Scheme string

	// Options and New are set by DeclareInput.
	Options func() any
	New     func(options any, env InputEnv) (Input, error)
}

// DeclareInput completes t with its options, a struct that package option can
// fill, and its constructor. The constructor does no I/O, and blames mistakes
// with option.At. What it returns beside an error is discarded. It may be called
// several times with the same options.
func DeclareInput[O any](t InputType, build func(*O, InputEnv) (Input, error)) InputType {
	t.Options = func() any { return new(O) }
	t.New = func(options any, env InputEnv) (Input, error) { return build(options.(*O), env) }
	return t
}

// Networked is implemented by the options of a component that listens or dials, so
// that `graph`, `keygen` and `check` know of it. Uses may be called on options
// that are only partly filled. An output with Schemes need not implement it.
type Networked interface {
	Uses() []transport.Use
}

// InputEnv is what the node gives an input.
type InputEnv struct {
	Name   string
	Report *observe.Reporter
	// Records holds the options that all inputs share.
	Records *Records
	// StateDir is the input's own directory, which it makes (0700) if it needs it.
	StateDir string
	// AllInputs names every input in the topology file, of any node. State under
	// any other name belongs to an input that has left it.
	AllInputs []string
	Stdin     io.Reader
}

// An Input brings events into the node. It is used once: Open, Run, Close.
//
// A reload opens a new input while the one that it replaces still runs, and
// closes it unused if the reload is refused. It runs only once the old one is
// closed. An input that listens is therefore a Listener, and one that saves its
// place is Stateful.
type Input interface {
	// Open binds sockets and loads state. If it fails it leaves nothing open.
	Open() error
	// Run reads until its source ends or ctx does. Then it submits what it has
	// already read, waits for its receipts, passes on the acknowledgements or
	// offsets they allow, and returns nil. An error stops the node, so it is
	// only for what cannot be retried.
	Run(ctx context.Context, intake Intake) error
	// Close frees what Open took, whether or not Run was called.
	Close() error
}

// A Listener is an Input whose sockets the node binds for it, and passes on to
// the next input that wants the same address.
type Listener interface {
	// Endpoints returns those that Open calls Listen or ListenPacket on. Any that
	// are dialed are ignored.
	Endpoints() []*transport.Endpoint
}

// A Stateful is an Input that cannot be opened beside the one that it replaces:
// one of the same name, or one of the same type that the reload removes. It is
// then opened after that one is closed.
type Stateful interface {
	// Check returns the error that Open would, but changes and locks nothing.
	Check() error
}

// A Receipt learns the fate of one submitted batch. Nil means that every
// journal it reached has synced it; only then may its source be acknowledged.
// An error means that the node is stopping, and all later receipts fail too.
//
// An input's receipts are called once each, one at a time, in the order of
// submission, and must not block.
type Receipt func(error)

// An Intake takes an input's batches. It is safe for concurrent use, and
// merges small batches, so an input submits whenever it has nothing more to
// read and needs no timer.
type Intake interface {
	// Submit takes over b, which may be empty. It blocks under pressure, until
	// there is room, ctx ends or the node gives up draining. If it fails, no
	// event was taken and receipt, which may be nil, is never called.
	//
	// What cannot be read again is submitted with context.WithoutCancel and no
	// receipt. When the input stops, it is stored even if a journal is full.
	Submit(ctx context.Context, b *event.Batch, receipt Receipt) error
	// SubmitRecord is Submit for a batch that another node encoded. The record
	// is checked, and is stored as it is unless something changes its events, so
	// the caller must not reuse its bytes. A bad one gives event.ErrMalformed,
	// event.ErrTooLarge or event.ErrVersion.
	SubmitRecord(ctx context.Context, record []byte, receipt Receipt) error
}

// Receipts counts those that an input is still owed, so that it can Wait for them.
type Receipts struct{ sync.WaitGroup }

// Submit is Intake.Submit for an input that only notes its place once a batch is
// synced. That is for stored to do, which must not block.
func (r *Receipts) Submit(ctx context.Context, intake Intake, b *event.Batch, stored func()) error {
	r.Add(1)
	err := intake.Submit(ctx, b, func(err error) {
		if err == nil {
			stored()
		}
		r.Done()
	})
	if err != nil {
		r.Done()
	}
	return err
}

// A Pressured is an Intake that tells a stopping input when to read no more
// than it must.
type Pressured interface {
	// HeldBack reports whether batches are going into a full journal's reserve.
	HeldBack() bool
}

// A Diagnosed is an Intake that knows whether its events are getting any further. An input
// can tell its senders, so that they prefer another node.
type Diagnosed interface {
	// OutputsFailing reports whether an output that the input feeds delivers nothing.
	OutputsFailing() bool
}

// A Patient is an Intake for an input whose receipts no sender waits for, such as a file's.
type Patient interface {
	// MayGather reports whether the input may keep what it has read for a moment, to
	// submit fewer batches.
	MayGather() bool
	// SubmitUnawaited is Submit, but the receipt may come a few milliseconds later.
	SubmitUnawaited(context.Context, *event.Batch, Receipt) error
}

// A FileReader is an Input that reads files. With FileWriter it lets the node
// refuse a route that would read what it writes.
type FileReader interface {
	Reads(path string) bool
}

// A FileWriter is a Sender that writes files.
type FileWriter interface {
	PathOf(event.Event) string
}
