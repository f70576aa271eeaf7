package tail

import (
	"bytes"
	"errors"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/plaintext"
)

const (
	// chunkSize is the most that one turn reads, so that files take turns.
	chunkSize = 128 << 10
	// wrapperRoom is for what a container runtime puts around a line's text.
	wrapperRoom = 128 << 10
	// headerRoom is how far into a file its header row is looked for.
	headerRoom = 64 << 10
)

// A reader holds a tail's unfinished lines and records.
type reader struct {
	lines splitter
	assembler
	source   string
	encoding Encoding
	// direct says that each line is an event, with nothing to decode or join.
	direct bool
	// mayEndInCR is false for UTF-16, for containers' logs, and once there is an LF.
	mayEndInCR bool
}

// holdsFrom returns where the earliest text that is in no event yet begins.
func (r *reader) holdsFrom() int64 { return r.earliestHeld(r.lines.Offset()) }

func (f *follower) newReader(t *tail) *reader {
	limit := f.builder.MaxEventSize
	if f.unwrapper != nil {
		limit += wrapperRoom
	}
	head, _ := t.content.read(0, make([]byte, windowSize)) // the turn meets the same error
	encoding := f.Encoding.forHead(head.text)
	r := &reader{
		lines:     encoding.newSplitter(limit),
		assembler: f.newAssembler(t),
		source:    "file://" + format.Hostname() + t.Source,
		encoding:  encoding,
	}
	r.direct = f.unwrapper == nil && f.Multiline == nil && encoding.charset == nil
	r.mayEndInCR = !encoding.wide() && f.unwrapper == nil && bytes.IndexByte(head.text, '\n') < 0
	r.lines.Reset(t.Offset)
	return r
}

// recallHeader shows the parser a table's header row again, when reading
// resumes below it.
func (f *follower) recallHeader(t *tail) {
	headed, ok := f.builder.Parser.(component.HeadedParser)
	if !ok || t.Offset == 0 {
		return
	}
	top, _ := t.content.read(0, make([]byte, min(t.Offset, headerRoom))) // the turn meets the same error
	if t.mayEndInCR && plaintext.LinesEndInCR(top.text) {
		plaintext.EndLinesInLF(top.text)
	}
	lines := t.encoding.newSplitter(headerRoom)
	lines.Push(top.text)
	for r, ok := lines.Next(); ok; r, ok = lines.Next() {
		headed.Header(t.source, r.Data)
	}
}

// turn reads one chunk of a tail.
func (f *follower) turn(t *tail) {
	defer f.trim()
	f.now = f.system.now()
	atEnd, err := f.readChunk(t)
	switch {
	case err != nil:
		f.failed(t, err)
	case atEnd:
		t.unread, t.notices, t.Finished = false, 0, t.Packed
		if f.unpacking == t {
			f.unpacking = nil
		}
		f.reachedEnd(t)
	default:
		f.trickle.restart(f.now) // the end of a backlog waits for nothing
		if t.Packed {
			f.unpacking = t
		}
	}
}

// readChunk reads the next bytes of a tail, and reports whether they were the
// last for now.
func (f *follower) readChunk(t *tail) (atEnd bool, err error) {
	if t.Finished || t.gone() {
		return true, nil
	}
	info, err := f.hold(t)
	if err != nil {
		return false, err
	}
	if t.blank() { // what it has gained is for a scan to identify
		f.scanWanted = f.scanWanted || t.changed(info)
		return true, nil
	}
	// The read overlaps the last one, so that its end can be marked.
	position := t.position()
	from := markStart(position)
	buf := f.buffer[:position-from+chunkSize]
	// Without notices, only a scan can tell whether a log that is known by little more
	// than a header has grown, or was copied and has begun again.
	unsure := f.Follow && !f.watching && t.Path == t.Home && t.Marks.end() < fullyMarked && info.Size() > t.Size
	size := info.Size()
	if unsure {
		size = t.Size
	}
	if !t.Packed {
		buf = buf[:max(0, min(int64(len(buf)), size-from))]
	}
	p, err := t.content.read(from, buf)
	atEnd = len(p.text) < len(buf) || !t.Packed && p.end() >= size
	// The check follows the read, so text that replaced the log's is never taken
	// for more of it.
	if !t.Packed && err == nil {
		if info.Size() == t.Size && t.changed(info) { // rewritten in place, perhaps
			err = t.verify(t.Marks)
		} else {
			err = t.verifyEnds(p)
		}
	}
	if !t.Packed && err != nil {
		return false, err
	}
	if unsure {
		t.heardAt = f.now
	} else {
		t.note(info)
	}
	if p.end() <= position {
		return true, err
	}
	if t.reader == nil {
		t.reader = f.newReader(t)
		f.recallHeader(t)
	}
	chunk := p.text[position-from:]
	if size := t.textSize(chunk); size == 0 {
		atEnd, zerosErr := f.passZeros(t, chunk)
		return atEnd, errors.Join(err, zerosErr)
	} else if size < len(chunk) {
		p.text, atEnd, err = p.text[:int(position-from)+size], false, nil
	}
	if p.end() > t.Marks.end() {
		t.heardAt = f.now
	}
	t.zeros.modified = t.Modified
	t.Marks = t.Marks.with(p, p.end(), t.holdsFrom())
	f.saveFirstMarks(t)
	f.split(t, p)
	return atEnd, err
}

// saveFirstMarks has the marks of a young log synced before its lines are sent. The
// saved ones may cover only a header, by which a restart could not tell its file.
func (f *follower) saveFirstMarks(t *tail) {
	const mostSyncs = 3
	if t.markSyncs < mostSyncs && t.syncedEnd < min(t.Marks.end(), fullyMarked) {
		t.markSyncs, t.syncedEnd, f.unsaved = t.markSyncs+1, t.Marks.end(), true
		f.save(t)
	}
}

// split makes events of the lines in p, from the tail's position on.
func (f *follower) split(t *tail, p textRange) {
	f.touch(t)
	t.extendSent(p)
	chunk := p.text[t.position()-p.from:]
	t.mayEndInCR = t.mayEndInCR && bytes.IndexByte(p.text, '\n') < 0
	endsInCR := t.mayEndInCR && plaintext.LinesEndInCR(p.text)
	if endsInCR {
		plaintext.EndLinesInLF(chunk)
	} else if t.direct {
		// Only the lines that cross a chunk's edges need the splitter.
		first := bytes.IndexByte(chunk, '\n') + 1
		f.assemble(t, chunk[:first], true)
		chunk = chunk[first:]
		if t.lines.Offset() >= t.sentUpTo() {
			chunk = f.addLines(t, chunk)
		}
	}
	f.assemble(t, chunk, !endsInCR)
}

// addLines makes an event of each whole line in chunk, and returns the rest.
func (f *follower) addLines(t *tail, chunk []byte) []byte {
	for size := bytes.LastIndexByte(chunk, '\n') + 1; size > 0; {
		offset := t.lines.Offset()
		used := f.builder.AddLines(chunk[:size], func(at int, line []byte) event.ID { return t.ids.id(offset+int64(at), line, nil) })
		t.lines.Reset(offset + int64(used))
		chunk, size = chunk[used:], size-used
		f.touch(t)
	}
	return chunk
}

func (f *follower) assemble(t *tail, chunk []byte, ended bool) {
	t.lines.Push(chunk)
	for r, ok := t.lines.Next(); ok; r, ok = t.lines.Next() {
		t.add(&r, ended)
		if f.builder.Full() {
			f.touch(t)
		}
	}
}
