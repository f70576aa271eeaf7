// Package socket has what the protocols without acknowledgements share: a
// server for streams, a reader of datagrams, and a sender for both. A protocol
// supplies only the work on each record.
package socket

import (
	"context"
	"net"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
)

// A Peer is where records come from.
type Peer struct {
	// Source is the events' @source.
	Source string
	// Host is the peer's IP address, or this machine's name on a Unix socket.
	Host string
}

// PeerAt describes the peer that has reached local from remote.
func PeerAt(local transport.Address, remote net.Addr) Peer {
	if local.Scheme == "unix" {
		return Peer{local.String(), format.Hostname()}
	}
	address := remote.String()
	host, _, _ := net.SplitHostPort(address)
	return Peer{local.Scheme + "://" + address, host}
}

// A Record is a datagram, or a stream's record without its framing.
type Record struct {
	// Data is never empty, and is reused once the Handler returns.
	Data []byte
	Peer *Peer
	// Cut says that the record's end never came.
	Cut bool
}

// Begin starts the record's event, as Builder.Begin does.
func (r Record) Begin(b *component.Builder) (event.Event, event.Value) {
	e, text := b.Begin(b.NewID(), r.Data)
	if r.Cut && len(r.Data) <= b.MaxEventSize { // a longer one is tagged already
		b.MarkTruncated(e)
	}
	return e, text
}

// A Handler adds a record's events, if any, to b. Several calls may run at
// once, each with a Builder of its own.
type Handler func(b *component.Builder, r Record)

// Text is the Handler that gives the whole record to the input's parser.
func Text(b *component.Builder, r Record) {
	if b.Skips(r.Data) {
		return
	}
	e, text := r.Begin(b)
	b.Parse(e, text)
	b.Finish(e)
}

// A Sink turns records into batches and submits them, for one goroutine at a time.
type Sink struct {
	ctx     context.Context
	intake  component.Intake
	builder *component.Builder
	handle  Handler
}

// NewSink returns a Sink that goes on submitting after ctx ends, since none of
// these sources can be read twice.
func NewSink(ctx context.Context, intake component.Intake, records *component.Records, handle Handler) *Sink {
	return &Sink{context.WithoutCancel(ctx), intake, records.NewBuilder(""), handle}
}

func (s *Sink) add(r Record) {
	if len(r.Data) == 0 {
		return
	}
	s.builder.SetSource(r.Peer.Source)
	s.handle(s.builder, r)
	if s.builder.Full() {
		s.Submit()
	}
}

// Submit hands over the events so far. It blocks under pressure.
func (s *Sink) Submit() {
	if s.builder.Empty() {
		return
	}
	batch := s.builder.Take()
	if events := batch.Len(); s.intake.Submit(s.ctx, batch, nil) != nil {
		s.builder.Report.Counter("dropped_at_stop").Add(int64(events))
		s.builder.Report.Warn("stopped with events that no journal had room for", "events", events)
	}
}

// A Source finds the records in one peer's bytes, and keeps what is unfinished.
type Source struct {
	Peer
	splitter *frame.Splitter
	joiner   *multiline.Joiner
	timeout  time.Duration
}

// NewSource returns a Source that joins lines by rule, unless it is nil.
func NewSource(peer Peer, framing frame.Framing, rule *multiline.Rule, limit int) *Source {
	s := &Source{Peer: peer, splitter: frame.NewSplitter(framing, limit)}
	if rule != nil {
		s.joiner, s.timeout = rule.NewJoiner(limit), rule.Timeout
	}
	return s
}

// Push adds the records that end in chunk to sink.
func (s *Source) Push(sink *Sink, chunk []byte) {
	s.splitter.Push(chunk)
	for r, ok := s.splitter.Next(); ok; r, ok = s.splitter.Next() {
		if r.Unframed {
			sink.builder.Report.Warn("a record has no length before it, so it was read as a line", "peer", s.Source, "remedy", "give both ends the same framing")
		}
		s.add(sink, r.Data)
	}
}

func (s *Source) add(sink *Sink, line []byte) {
	if s.joiner == nil {
		sink.add(Record{Data: line, Peer: &s.Peer})
	} else if !s.joiner.Join(line) {
		s.EndJoin(sink)
		s.joiner.Join(line)
	}
}

// Joining returns how long the lines gathered so far wait for another, or 0 if
// there are none.
func (s *Source) Joining() time.Duration {
	if s.joiner == nil || s.joiner.Empty() {
		return 0
	}
	return s.timeout
}

// EndJoin makes an event of the lines gathered so far.
func (s *Source) EndJoin(sink *Sink) {
	if s.joiner != nil {
		sink.add(Record{Data: s.joiner.Take(), Peer: &s.Peer})
	}
}

// EndRecord keeps a last record that has no terminator. With cut, there is
// reason to think that more of it was to come.
func (s *Source) EndRecord(sink *Sink, cut bool) {
	switch r, ok := s.splitter.Flush(); {
	case !ok:
	case cut || r.Short:
		s.EndJoin(sink)
		sink.add(Record{Data: r.Data, Peer: &s.Peer, Cut: true})
	default:
		s.add(sink, r.Data)
	}
}

// End adds all that is unfinished to sink.
func (s *Source) End(sink *Sink, cut bool) {
	s.EndRecord(sink, cut)
	s.EndJoin(sink)
}

// held returns the bytes of memory that unfinished records take.
func (s *Source) held() int {
	if s.joiner == nil {
		return s.splitter.Held()
	}
	return s.splitter.Held() + s.joiner.Len()
}
