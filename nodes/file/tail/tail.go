package tail

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"github.com/skidway/skidway/internal/format"
	"github.com/skidway/skidway/internal/plaintext"
	"github.com/skidway/skidway/nodes/component"
)

const (
	// chunkSize is the most that one turn reads, so that files take turns.
	chunkSize = 128 << 10
	// wrapperRoom is for what a container runtime puts around a line's text.
	wrapperRoom = 128 << 10
	// headerRoom is how far into a file its header row is looked for.
	headerRoom = 64 << 10
	// namelessPoll is how often a file that no notice can name is looked at.
	namelessPoll = 250 * time.Millisecond
)

// A tail is one generation of one log: the same text, whichever file holds it.
// Its record is ahead of the saved one, which waits for receipts.
type tail struct {
	record
	content *content // nil while closed
	// seenAs is the path that the last scan found it by.
	seenAs string
	// searchUntil is how long it stays Sought.
	searchUntil time.Time
	// emptiedAt is a blank file's latest time. Its Modified stays as it was, since
	// copies are judged by that.
	emptiedAt int64

	*reader // nil until the first turn that needs it
	// heardAt is when it last had something new.
	heardAt time.Time
	// It is not read until elder, the file before it, is read up to elderEnd.
	elder    *tail
	elderEnd int64

	// checked says that its marks have held since its last failure.
	checked, ordered, unread, queued, touched bool
}

// A reader holds a tail's unfinished lines and records.
type reader struct {
	lines splitter
	assembler
	source string
	// inHole says that all so far is the zeros left by truncating a file under
	// a writer that does not append.
	inHole bool
	// direct says that each line is an event, with nothing to decode or join.
	direct bool
	// mayEndInCR is false for UTF-16 and for containers' logs.
	mayEndInCR bool
}

// blank reports whether the file has been empty so far, and so could be anything.
func (t *tail) blank() bool { return t.Head.End == 0 && !t.Packed }

func (t *tail) gone() bool { return t.Gone != 0 }

func (t *tail) precedes(other *tail) bool {
	return t.Age < other.Age || t.Age == other.Age && t.Rank < other.Rank
}

// position returns where the next read begins.
func (t *tail) position() int64 {
	if t.reader == nil {
		return t.Offset
	}
	return t.lines.Offset() + t.lines.Pending()
}

// unreadBytes is an estimate for an archive, whose text has no known size.
func (t *tail) unreadBytes() int64 {
	switch {
	case t.Finished:
		return 0
	case t.Packed:
		return t.Size
	}
	return t.Size - t.position()
}

// checkpoint returns what may be saved once the events so far are journaled.
func (t *tail) checkpoint() progress {
	p := t.progress
	if t.reader != nil && !t.inHole {
		p.Offset = t.holdsFrom(t.lines.Offset())
	}
	return p
}

// verify checks that the open file still has the text that it had.
func (t *tail) verify() error {
	for _, m := range []mark{t.Head, t.Last} {
		if found, _, err := t.content.markAt(m.End); err != nil {
			return err
		} else if m.End > 0 && found != m {
			return errReplaced
		}
	}
	return nil
}

func (t *tail) note(info os.FileInfo) { t.Size, t.Modified = info.Size(), info.ModTime().UnixNano() }

func (t *tail) changed(info os.FileInfo) bool {
	return t.Size != info.Size() || t.Modified != info.ModTime().UnixNano()
}

func (f *follower) newReader(t *tail, head []byte) *reader {
	limit := f.builder.MaxEventSize
	if f.unwrapper != nil {
		limit += wrapperRoom
	}
	encoding := f.Encoding.forHead(head)
	r := &reader{
		lines:     encoding.newSplitter(limit),
		assembler: f.newAssembler(t.Generation, t.Source),
		source:    "file://" + format.Hostname() + t.Source,
		inHole:    t.Offset == 0 && encoding.newline == "",
	}
	r.direct = r.lanes == nil && encoding.charset == nil
	r.mayEndInCR = encoding.newline == "" && f.unwrapper == nil
	r.lines.Reset(t.Offset)
	return r
}

// readChunk reads the next bytes of an open tail, and reports whether they were
// the last for now.
func (f *follower) readChunk(t *tail) (atEnd bool, err error) {
	info, err := t.content.file.Stat()
	if err != nil {
		return false, err
	}
	if t.blank() { // what it has gained is for a scan to identify
		if info.Size() > 0 {
			f.scanWanted, t.heardAt = true, f.now
		}
		return true, nil
	}
	// The read overlaps the last one, so text that replaced it is never taken
	// for more of the same.
	position := t.position()
	from := max(0, position-markSize)
	buf := f.buffer[:position-from+chunkSize]
	if !t.Packed {
		buf = buf[:max(0, min(int64(len(buf)), info.Size()-from))]
	}
	text, err := t.content.window(from, buf)
	if int64(len(text)) <= position-from && err != nil {
		return false, err
	}
	head, headErr := t.content.window(0, f.headBuffer[:])
	if len(head) == 0 && headErr != nil {
		return false, headErr
	}
	head, end := t.content.asOf(info, head), from+int64(len(text))
	if end < position || !t.Head.heads(head) || t.Last.End == position && !t.Last.heads(text) {
		return false, errReplaced
	}
	t.note(info)
	if end > position {
		if t.Head, t.heardAt = markOf(head, int64(len(head))), f.now; end > t.Last.End {
			t.Last = markOf(text, end)
		}
		if t.reader == nil {
			t.reader = f.newReader(t, head)
			f.recallHeader(t, head)
		}
		f.split(t, text[position-from:], t.mayEndInCR && bytes.IndexByte(head, '\n') < 0 && plaintext.LinesEndInCR(text))
	}
	if t.Packed {
		return len(text) < len(buf), err
	}
	return end >= info.Size() || len(text) < len(buf), err
}

// recallHeader shows the parser a table's header row again, when reading
// resumes below it.
func (f *follower) recallHeader(t *tail, head []byte) {
	headed, ok := f.builder.Parser.(component.HeadedParser)
	if !ok || t.Offset == 0 {
		return
	}
	top, _ := t.content.window(0, make([]byte, min(t.Offset, headerRoom))) // the next read meets the same error
	if t.mayEndInCR && plaintext.LinesEndInCR(top) {
		plaintext.EndLinesInLF(top)
	}
	lines := f.Encoding.forHead(head).newSplitter(headerRoom)
	lines.Push(top)
	for r, ok := lines.Next(); ok; r, ok = lines.Next() {
		headed.Header(t.source, r.Data)
	}
}

func (f *follower) split(t *tail, chunk []byte, endsInCR bool) {
	if t.inHole {
		text := bytes.TrimLeft(chunk, "\x00")
		t.lines.Reset(t.position() + int64(len(chunk)-len(text)))
		chunk, t.inHole = text, len(text) == 0
	}
	f.touch(t)
	if endsInCR {
		plaintext.EndLinesInLF(chunk)
	} else if t.direct {
		// Only the lines that cross a chunk's edges need the splitter.
		from, to := bytes.IndexByte(chunk, '\n')+1, bytes.LastIndexByte(chunk, '\n')+1
		f.assemble(t, chunk[:from], true)
		for from < to {
			used := f.builder.AddLines(t.Generation.Plus(uint64(t.lines.Offset())), chunk[from:to])
			t.lines.Reset(t.lines.Offset() + int64(used))
			from += used
			f.touch(t)
		}
		chunk = chunk[to:]
	}
	// Should an LF yet come, a second reading would find other lines there.
	f.assemble(t, chunk, !endsInCR)
}

func (f *follower) assemble(t *tail, chunk []byte, ended bool) {
	t.lines.Push(chunk)
	for r, ok := t.lines.Next(); ok; r, ok = t.lines.Next() {
		if t.add(&r, ended); f.builder.Full() {
			f.touch(t)
		}
	}
}

// turn reads one chunk of a tail.
func (f *follower) turn(t *tail) {
	f.now = time.Now()
	err := f.hold(t)
	var atEnd bool
	if err == nil {
		atEnd, err = f.readChunk(t)
	}
	if t.Packed && err == nil && !atEnd {
		f.unpacking = t
	}
	switch {
	case t.Packed && errors.Is(err, io.ErrUnexpectedEOF) && f.mayGrow(t.Modified):
		t.unread, t.checked = false, false
		f.release(t)
	case err != nil:
		f.failed(t, err)
	case atEnd:
		t.unread = false
		f.reachedEnd(t)
	}
	f.trim()
}

// reachedEnd passes on what has waited long enough, and sets the next deadline.
func (f *follower) reachedEnd(t *tail) {
	var due time.Time
	idleAt := t.heardAt.Add(f.IdleTimeout)
	switch {
	case t.Packed:
		f.flush(t)
		t.Finished = true
		f.release(t)
	case !f.Follow:
		f.flush(t)
	case t.reader != nil && t.holdsFrom(t.lines.Offset()) < t.position():
		f.touch(t)
		if t.lines.Pending() > 0 && f.passed(idleAt, &due) {
			t.flushLine()
		}
		if held := t.expire(f.IdleTimeout); !held.IsZero() {
			f.passed(held, &due)
		}
	}
	if t.Path == "" {
		if f.passed(idleAt, &due) || t.Packed {
			f.flush(t)
			f.lose(t, errReplaced)
			return
		}
		f.passed(f.now.Add(namelessPoll), &due)
	}
	if delete(f.deadlines, t); !due.IsZero() {
		f.deadlines[t] = due
	}
}

func (r *reader) flushLine() {
	if line, ok := r.lines.Flush(); ok {
		r.add(&line, false)
	}
}

// flush makes events of all that a tail holds, since no more will follow.
func (f *follower) flush(t *tail) {
	if f.touch(t); t.reader != nil {
		t.flushLine()
		t.endAll()
	}
}

// stop passes on a record that only waited for its timeout. One that is known
// to be unfinished is left to be read whole after the restart, unless that
// would repeat the events of another stream.
func (f *follower) stop(t *tail) {
	if t.reader == nil {
		return
	}
	from := t.holdsFrom(t.lines.Offset())
	finished := !t.unread && t.lines.Pending() == 0 && !t.holdsPieces()
	if from < t.lines.Offset() && (finished || t.latest > from) {
		f.touch(t)
		t.endAll()
	}
}
