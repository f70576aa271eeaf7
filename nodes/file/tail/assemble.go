package tail

import (
	"strconv"
	"time"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/container"
	"github.com/skidway/skidway/internal/frame"
	"github.com/skidway/skidway/internal/multiline"
	"github.com/skidway/skidway/nodes/component"
)

// A workshop is what the assemblers of one input share.
type workshop struct {
	builder   *component.Builder
	unwrapper *container.Unwrapper // nil unless the files are containers' logs
	rule      *multiline.Rule
	// now is the time of the turn in progress.
	now time.Time
}

// An assembler turns one file's lines into events. It joins a container's
// partial lines, then the lines of a multiline record.
type assembler struct {
	*workshop
	generation event.ID
	origin     container.Origin
	lanes      []lane
	// latest is where the furthest event so far begins.
	latest int64
}

// Each of a container's streams is joined by itself, in its own lane.
const (
	bareLane = iota // lines that no runtime wrapped
	stdoutLane
	stderrLane
	laneCount
)

type lane struct {
	bare        bool
	pieces      []byte
	piecesSpan  span
	joiner      *multiline.Joiner
	recordSpan  span
	lastHeardAt time.Time
}

// A span is the part of the file that some text came from. It is empty when no
// text is held.
type span struct {
	start, end int64
	// oneLine says that it is a single line with its ending.
	oneLine  bool
	envelope container.Envelope
}

func (s *span) empty() bool { return s.end == s.start }

func (s *span) extend(by *span) {
	if s.empty() {
		s.start, s.oneLine = by.start, by.oneLine
		s.envelope.CopyFrom(&by.envelope)
	} else {
		s.oneLine = false
	}
	s.end = by.end
}

func (w *workshop) newAssembler(generation event.ID, path string) assembler {
	a := assembler{workshop: w, generation: generation}
	switch {
	case w.unwrapper != nil:
		a.origin, a.lanes = container.OriginOf(path), make([]lane, laneCount)
		a.lanes[bareLane].bare = true
	case w.rule != nil:
		a.lanes = make([]lane, 1)
	}
	for i := 0; i < len(a.lanes) && w.rule != nil; i++ {
		a.lanes[i].joiner = w.rule.NewJoiner(w.builder.MaxEventSize)
	}
	return a
}

// id is the same for the same bytes of a file, and only for those. Where any
// text but a whole line ends may depend on timing, so there its length counts.
func (a *assembler) id(s *span) event.ID {
	id := a.generation.Plus(uint64(s.start))
	if !s.oneLine {
		id = id.Derive(strconv.FormatInt(s.end-s.start, 10))
	}
	return id
}

// add takes the next line, which ended unless the wait for its newline did.
func (a *assembler) add(r *frame.Record, ended bool) {
	from := span{start: r.Start, end: r.End, oneLine: ended}
	if a.lanes == nil {
		a.builder.Add(a.id(&from), r.Data)
		return
	}
	l, line := &a.lanes[bareLane], container.Line{Text: r.Data}
	if a.unwrapper != nil {
		if unwrapped, ok := a.unwrapper.Unwrap(r.Data); ok {
			l, line, from.envelope = &a.lanes[stdoutLane], unwrapped, unwrapped.Envelope
			if string(line.Stream) == "stderr" {
				l = &a.lanes[stderrLane]
			}
		}
	}
	l.lastHeardAt = a.now
	if !line.Partial && l.piecesSpan.empty() {
		a.join(l, line.Text, &from)
		return
	}
	l.piecesSpan.extend(&from)
	l.pieces = append(l.pieces, line.Text[:min(len(line.Text), a.builder.MaxEventSize+1-len(l.pieces))]...)
	if !line.Partial {
		a.endPieces(l)
	}
}

func (a *assembler) endPieces(l *lane) {
	if !l.piecesSpan.empty() {
		a.join(l, l.pieces, &l.piecesSpan)
		l.pieces, l.piecesSpan.end = nil, l.piecesSpan.start
	}
}

func (a *assembler) join(l *lane, text []byte, from *span) {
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
	}
}

func (a *assembler) endRecord(l *lane) {
	if !l.recordSpan.empty() {
		a.emit(l, l.joiner.Take(), &l.recordSpan)
		l.recordSpan.end = l.recordSpan.start
	}
}

func (a *assembler) emit(l *lane, record []byte, from *span) {
	if a.builder.Skips(record) {
		return
	}
	a.latest = max(a.latest, from.start)
	b := a.builder
	e, text := b.Begin(a.id(from), record)
	from.envelope.AddTo(e)
	b.Parse(e, text)
	if l.bare && b.Parser == nil {
		e.Tag(event.TagParseFailure)
		b.Report.Counter("parse_failures").Add(1)
	}
	a.origin.AddTo(e) // last, so that a container cannot pose as another
	b.Finish(e)
}

// holdsFrom returns where the earliest text still held begins, or else next.
func (a *assembler) holdsFrom(next int64) int64 {
	for i := range a.lanes {
		for _, s := range []*span{&a.lanes[i].piecesSpan, &a.lanes[i].recordSpan} {
			if !s.empty() {
				next = min(next, s.start)
			}
		}
	}
	return next
}

func (a *assembler) holdsPieces() bool {
	for i := range a.lanes {
		if !a.lanes[i].piecesSpan.empty() {
			return true
		}
	}
	return false
}

// endAll makes events of all that is held.
func (a *assembler) endAll() {
	for i := range a.lanes {
		a.endPieces(&a.lanes[i])
		a.endRecord(&a.lanes[i])
	}
}

// expire makes events of what has waited long enough. It returns when the rest
// will have, or the zero time if nothing is held.
func (a *assembler) expire(idle time.Duration) (due time.Time) {
	for i := range a.lanes {
		l := &a.lanes[i]
		if !l.piecesSpan.empty() && a.passed(l.lastHeardAt.Add(idle), &due) {
			a.endPieces(l)
		}
		if l.piecesSpan.empty() && !l.recordSpan.empty() && a.passed(l.lastHeardAt.Add(a.rule.Timeout), &due) {
			a.endRecord(l)
		}
	}
	return due
}

// passed reports whether a deadline has come, and else keeps the earliest in due.
func (w *workshop) passed(deadline time.Time, due *time.Time) bool {
	if !w.now.Before(deadline) {
		return true
	}
	if due.IsZero() || deadline.Before(*due) {
		*due = deadline
	}
	return false
}
