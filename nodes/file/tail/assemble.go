package tail

import (
	"slices"
	"time"

	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/multiline"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/container"
)

// An assembler turns one tail's lines into events. It joins a container's
// partial lines, then the lines of a multiline record.
type assembler struct {
	follower *follower
	tail     *tail
	ids      idMaker
	labels   container.Origin
	streams  []stream
	// awaited has the inherited fragments that no line has continued yet.
	awaited []*fragment
	// provisional says that the events being made may be sent again, longer.
	provisional bool
}

// Each of a container's streams is joined by itself, in its own stream.
const (
	bareStream = iota // lines that no runtime wrapped
	stdoutStream
	stderrStream
	streamCount
)

type stream struct {
	number     int
	pieces     []byte
	piecesSpan span
	joiner     *multiline.Joiner
	recordSpan span
	heardAt    time.Time
}

// A span is the part of the file that some text came from.
type span struct {
	// held is false when there is no text.
	held       bool
	start, end int64
	// oneLine says that it is a single line with its ending.
	oneLine  bool
	envelope container.Envelope
	// fragments are the parts of the text that came from earlier files.
	fragments []*fragment
}

func (s *span) extend(by *span) {
	if s.held {
		s.oneLine = false
	} else {
		s.held, s.start, s.oneLine, s.fragments = true, by.start, by.oneLine, nil
		s.envelope.CopyFrom(&by.envelope)
	}
	s.end, s.fragments = by.end, append(s.fragments, by.fragments...)
}

func (f *follower) newAssembler(t *tail) assembler {
	a := assembler{
		follower: f, tail: t, ids: idMaker{log: &t.identity}, awaited: slices.Clone(t.inherited),
		streams: make([]stream, 1),
	}
	if f.unwrapper != nil {
		a.labels, a.streams = container.OriginOf(t.Source), make([]stream, streamCount)
	}
	for i := range a.streams {
		a.streams[i].number = i
		if f.Multiline != nil {
			a.streams[i].joiner = f.Multiline.NewJoiner(f.builder.MaxEventSize)
		}
	}
	return a
}

// add takes the next line, which ended unless the wait for its newline did.
func (a *assembler) add(r *frame.Record, ended bool) {
	from := span{start: r.Start, end: r.End, oneLine: ended}
	l, line := &a.streams[bareStream], container.Line{Text: r.Data}
	if start := a.takeAwaited(bareStream); start != nil {
		line.Text, from.oneLine, from.fragments = slices.Concat(start.text, line.Text), false, []*fragment{start}
		if start.sent && len(r.Data) == 0 { // it has gained only its ending
			a.confirmFragments(&from)
			return
		}
	}
	if unwrapper := a.follower.unwrapper; unwrapper != nil {
		if unwrapped, ok := unwrapper.Unwrap(line.Text); ok {
			l, line, from.envelope = &a.streams[stdoutStream], unwrapped, unwrapped.Envelope
			if string(line.Stream) == "stderr" {
				l = &a.streams[stderrStream]
			}
			a.resumePieces(l, r.Start)
		}
	}
	l.heardAt = a.follower.now
	if !line.Partial && !l.piecesSpan.held {
		a.join(l, line.Text, &from)
		return
	}
	l.piecesSpan.extend(&from)
	l.pieces = append(l.pieces, line.Text[:min(len(line.Text), a.follower.builder.MaxEventSize+1-len(l.pieces))]...)
	if !line.Partial {
		a.endPieces(l)
	}
}

func (a *assembler) takeAwaited(stream int) *fragment {
	for i, fragment := range a.awaited {
		if fragment.stream == stream {
			a.awaited = slices.Delete(a.awaited, i, i+1)
			return fragment
		}
	}
	return nil
}

// resumePieces starts a stream with the pieces that an earlier file ended in.
func (a *assembler) resumePieces(l *stream, at int64) {
	if start := a.takeAwaited(l.number); start != nil {
		l.pieces = slices.Clone(start.text)
		l.piecesSpan.extend(&span{start: at, end: at, envelope: start.envelope, fragments: []*fragment{start}})
	}
}

func (a *assembler) endPieces(l *stream) {
	if l.piecesSpan.held {
		a.join(l, l.pieces, &l.piecesSpan)
		l.pieces, l.piecesSpan.held = nil, false
	}
}

func (a *assembler) join(l *stream, text []byte, from *span) {
	if l.joiner == nil {
		a.emit(l, text, from)
		return
	}
	if !l.joiner.Join(text) {
		a.endRecord(l)
		l.joiner.Join(text)
	}
	if len(text) > 0 {
		l.recordSpan.extend(from)
	} else {
		a.confirmFragments(from)
	}
}

func (a *assembler) endRecord(l *stream) {
	if l.recordSpan.held {
		a.emit(l, l.joiner.Take(), &l.recordSpan)
		l.recordSpan.held = false
	}
}

func (a *assembler) endRecords() {
	for i := range a.streams {
		a.endRecord(&a.streams[i])
	}
}

func (a *assembler) emit(l *stream, record []byte, from *span) {
	a.confirmFragments(from)
	b, sent := a.follower.builder, &a.tail.Sent[l.number]
	if from.end <= *sent || b.Skips(record) {
		return
	}
	*sent = from.end
	e, text := b.Begin(a.ids.idOfSpan(from, record), record)
	from.envelope.AddTo(e)
	b.Parse(e, text)
	if a.follower.unwrapper != nil && l.number == bareStream && b.Parser == nil {
		e.Tag(event.TagParseFailure)
		b.Report.Counter("parse_failures").Add(1)
	}
	a.labels.AddTo(e) // last, so that a container cannot pose as another
	b.Finish(e)
}

// confirmFragments lets the earlier files whose text is in s move past it.
func (a *assembler) confirmFragments(s *span) {
	if a.provisional {
		return
	}
	for _, confirmed := range s.fragments {
		a.follower.confirmFragment(confirmed)
		a.tail.inherited = slices.DeleteFunc(a.tail.inherited, func(other *fragment) bool { return other == confirmed })
	}
}

// earliestHeld returns where the earliest text still held begins, or else next.
func (a *assembler) earliestHeld(next int64) int64 {
	for i := range a.streams {
		for _, s := range [...]*span{&a.streams[i].piecesSpan, &a.streams[i].recordSpan} {
			if s.held {
				next = min(next, s.start)
			}
		}
	}
	return next
}

// holdsPieces reports whether a stream has pieces that were never sent.
func (a *assembler) holdsPieces(l *stream) bool {
	return l.piecesSpan.held && l.piecesSpan.end > a.tail.Sent[l.number]
}

// expireRecords makes events of the records that have waited long enough.
func (a *assembler) expireRecords(due *deadline) {
	for i := range a.streams {
		l := &a.streams[i]
		if l.recordSpan.held && !l.piecesSpan.held && due.passed(l.heardAt.Add(a.follower.Multiline.Timeout)) {
			a.endRecord(l)
		}
	}
}
