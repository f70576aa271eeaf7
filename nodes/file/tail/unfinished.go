package tail

import (
	"slices"
	"time"

	"github.com/skidway/skidway/internal/container"
)

// A line is unfinished while it lacks its newline or, in a container's log, its
// last piece. It is held while a writer has the file open. Otherwise it is sent
// as it is, but the offset stays at its start, so that if more of it comes it is
// read and sent again whole. If it goes on in the next file of its series, it is
// handed to that file's tail as a fragment.

const (
	// closedWait is how long a line waits although no writer has the file open,
	// for a writer that opens the file for each part.
	closedWait = 5 * time.Second
	// writerPoll is how often a writer is looked for, where its close is announced.
	writerPoll = 30 * time.Second
	// silentPoll is how often a file is read whose changes are not announced: one
	// with no name, or one whose padding may be filled through a memory map.
	silentPoll = 250 * time.Millisecond
)

// A fragment is the unfinished text that a file ended in.
type fragment struct {
	// stream is bareStream for part of a line of the file, and else has a stream's pieces.
	stream   int
	text     []byte
	envelope container.Envelope
	// sent says that it has been sent as it is.
	sent bool
	// The text ends at end in source, and includes the earlier fragments.
	source  *tail
	end     int64
	earlier []*fragment
}

func (t *tail) holdsPartOfLine() bool {
	return t.reader != nil && t.lines.Pending() > 0 && t.position() > t.sentUpTo()
}

func (t *tail) holdsAnyPieces() bool {
	return t.reader != nil && slices.ContainsFunc(t.streams, func(l stream) bool { return t.holdsPieces(&l) })
}

// unfinished reports whether t holds an unfinished line that was never sent.
func (t *tail) unfinished() bool { return t.holdsPartOfLine() || t.holdsAnyPieces() }

// extendSent moves the sent offsets past a line ending that follows them in p,
// so that a line which gains only its ending is not sent again.
func (t *tail) extendSent(p textRange) {
	for stream, sent := range t.Sent {
		if sent == 0 || sent < t.position() || sent >= p.end() {
			continue
		}
		for _, c := range p.text[sent-p.from:] {
			if c != '\r' && c != '\n' && (c != 0 || !t.encoding.wide()) {
				break
			}
			t.Sent[stream]++
		}
	}
}

// reachedEnd passes on what has waited long enough, and sets the next deadline.
func (f *follower) reachedEnd(t *tail) {
	due := deadline{now: f.now}
	complete := t.Packed || t.Rescued || t.gone()
	if t.Packed || t.reader != nil && t.holdsFrom() < t.position() {
		f.touch(t)
	}
	if t.unfinished() && due.passed(f.holdUntil(t, complete)) {
		if next := f.successor(t); next != nil && next.Continues && !f.goesOnIn(t, next) {
			f.report.Gap(t.Source, "a line was cut by a truncation, and the file with the rest of it may have been deleted", keepRemedy)
		}
		f.flush(t, complete)
	}
	if t.reader != nil && (complete || !f.Follow) {
		t.endRecords()
	} else if t.reader != nil {
		t.expireRecords(&due)
	}
	if t.Packed && !t.unlinked() && t.isDeleted() { // it may have to be rescued
		f.move(t, "")
	}
	switch {
	case t.unlinked():
		f.closeIfDone(t, complete, &due)
	case t.Packed:
		f.release(t)
	case t.zeros.padded && t.position() < t.zeros.size && f.now.Sub(t.heardAt) < time.Minute:
		due.passed(f.now.Add(silentPoll))
	}
	f.setDeadline(t, due.earliest)
}

// holdUntil returns when to send t's unfinished line, or to ask again.
func (f *follower) holdUntil(t *tail, complete bool) time.Time {
	next := f.successor(t)
	switch {
	case next != nil && next.Role.onTrial():
		return f.now.Add(restTime)
	case next == nil || next.begun || !f.goesOnIn(t, next):
		if complete {
			return f.now
		}
		return f.writerDoneAt(t, t.heardAt)
	case next.blank():
		if file := statFile(next.Path); file == nil || next.changed(file.info) { // a scan must first say what it has gained
			f.scanWanted = true
			return f.now.Add(restTime)
		}
		return f.writerDoneAt(next, slices.MaxFunc([]time.Time{t.heardAt, next.heardAt}, time.Time.Compare))
	}
	return f.now.Add(writerPoll) // the successor takes it at its first turn
}

// writerDoneAt returns when t's file, quiet since heardAt, counts as finished,
// or else when to ask again.
func (f *follower) writerDoneAt(t *tail, heardAt time.Time) time.Time {
	patient := f.Follow && !f.superseded(t)
	if rested := heardAt.Add(min(closedWait, f.IdleTimeout)); patient && f.now.Before(rested) {
		return rested
	}
	again := f.now.Add(f.PollInterval)
	if f.watching {
		again = f.now.Add(max(f.PollInterval, writerPoll))
	}
	switch writer := f.writerOf(t, heardAt); {
	case writer == writerOpen:
		return again
	case writer == writerUnknown && patient:
		return heardAt.Add(f.IdleTimeout)
	}
	return f.now
}

// goesOnIn reports whether the rest of t's unfinished line would be in next.
func (f *follower) goesOnIn(t, next *tail) bool {
	between := f.later(t)
	between = between[:slices.Index(between, next)]
	skipsText := slices.ContainsFunc(between, func(other *tail) bool { return other.Role == ignored && other.hasText() })
	return !t.loss.cutShort && !skipsText && !next.Detached && (next.Continues || t.lines.Pending() == 0)
}

// closeIfDone lets go of a deleted or rescued file that has been read to its
// end, once nothing more can come and all of it is journaled.
func (f *follower) closeIfDone(t *tail, complete bool, due *deadline) {
	switch {
	case !complete && !due.passed(f.writerDoneAt(t, t.heardAt)), t.unfinished():
	case t.reader != nil && t.holdsFrom() < t.position() && t.position() > t.sentUpTo():
		f.flush(t, true)
	case t.handedOver == 0 && f.state.progress(t.Rank) == t.checkpoint():
		f.strayCopies = f.strayCopies || t.Rescued
		f.lose(t, errReplaced)
		t.loss.drained, t.Unsettled = true, false
		return
	}
	due.passed(f.now.Add(silentPoll))
}

func (r *reader) flushLine() {
	if line, ok := r.lines.Flush(); ok {
		r.add(&line, false)
	}
}

// flush makes events of all that a tail holds. Unless it is final, the files that
// it inherited text from stay as they are, so that the line can be made again.
func (f *follower) flush(t *tail, final bool) {
	if t.reader == nil {
		return
	}
	f.touch(t)
	from, end := t.holdsFrom(), t.position()
	if t.lines.Pending() == 0 && !slices.ContainsFunc(t.streams, func(l stream) bool { return l.piecesSpan.held }) {
		t.endRecords()
		return
	}
	t.provisional = !final
	t.flushLine()
	for i := range t.streams {
		t.endPieces(&t.streams[i])
		t.endRecord(&t.streams[i])
		t.Sent[i] = max(t.Sent[i], end)
	}
	t.reader, t.Offset = nil, from
}

// succeed ends the previous tail, which has been read to its end, as t begins.
func (f *follower) succeed(previous, t *tail) {
	if previous.reader == nil || previous.position() < previous.Size && !previous.Packed && !previous.gone() {
		return
	}
	f.touch(previous)
	if (previous.lines.Pending() > 0 || previous.unfinished() || len(previous.awaited) > 0) && f.successor(previous) == t && f.goesOnIn(previous, t) {
		previous.endRecords()
		t.inherited = previous.handOver()
		return
	}
	if previous.Path != previous.Home {
		f.reachedEnd(previous)
		if previous.reader != nil {
			previous.endRecords()
		}
	}
}

// handOver takes the unfinished text out of t, for the tail that continues it.
func (t *tail) handOver() []*fragment {
	from, end := t.holdsFrom(), t.position()
	var own []*fragment
	if t.lines.Pending() > 0 {
		sent := !t.holdsPartOfLine()
		line, _ := t.lines.Flush()
		part := &fragment{stream: bareStream, text: slices.Clone(line.Data), sent: sent, source: t, end: end}
		if start := t.takeAwaited(bareStream); start != nil {
			part.text, part.earlier = slices.Concat(start.text, part.text), []*fragment{start}
			part.text = part.text[:min(len(part.text), t.follower.builder.MaxEventSize+wrapperRoom+1)]
		}
		own = append(own, part)
	}
	for i := range t.streams {
		if l := &t.streams[i]; t.holdsPieces(l) {
			own = append(own, &fragment{i, l.pieces, l.piecesSpan.envelope, false, t, l.piecesSpan.end, l.piecesSpan.fragments})
			l.pieces, l.piecesSpan = nil, span{}
		}
	}
	if t.handedOver == 0 {
		t.handedOverFrom = from
	}
	t.handedOver += len(own)
	all := append(own, t.awaited...)
	t.awaited, t.inherited = nil, nil
	return all
}

// confirmFragment lets a fragment's source move past it, with the batch being built.
func (f *follower) confirmFragment(part *fragment) {
	for _, earlier := range part.earlier {
		f.confirmFragment(earlier)
	}
	t := part.source
	t.handedOver, t.Sent[part.stream] = t.handedOver-1, max(t.Sent[part.stream], part.end)
	f.include(t)
}

// stop passes on the records that only waited for their timeout. One that may
// be unfinished is left to be read whole after the restart.
func (f *follower) stop(t *tail) {
	if t.reader != nil && !t.unread && t.holdsFrom() < t.position() && !t.unfinished() {
		f.touch(t)
		t.endRecords()
	}
}
