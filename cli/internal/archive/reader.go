// Package archive turns the lines of an archive's files back into events.
package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/plaintext"
)

const bufferSize = 256 << 10

// A Reader picks events from an archive's files.
type Reader struct {
	// Archive is the archive's name, and IDField is where it has ids, or empty.
	Archive, IDField string
	Period           component.Period
	Condition        *filter.Condition

	// begun counts the files that have been read, by their first line.
	begun map[event.ID]uint64
}

// Read calls emit with the events that it picks from one file. A batch is valid only
// during the call. What comes before any damage is still emitted.
func (r *Reader) Read(stored io.Reader, emit func(*event.Batch) error) error {
	text, err := decompress(stored)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, bufferSize), event.MaxSize)
	lines.Split(splitLines)
	f := &file{Reader: r, batch: event.NewBatch(), idField: event.NewRef(r.IDField)}
	f.original = f.idField.Original()
	defer f.batch.Release()
	for more := true; more; f.batch.Reset() {
		for more && !f.batch.Full() {
			more = lines.Scan()
			f.add(lines.Bytes())
		}
		f.batch.Keep(r.picks)
		if f.batch.Len() == 0 {
			continue
		}
		if err := emit(f.batch); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the line at byte %d is longer than %d MiB", f.offset, event.MaxSize>>20)
	}
	return lines.Err()
}

// picks takes an event with no time to be in the period, since its file may be.
func (r *Reader) picks(e event.Event) bool {
	at, dated := wellknown.Time(e)
	return (!dated || r.Period.Contains(at)) && r.Condition.Match(e)
}

// splitLines keeps each line's end, so that offsets can be counted.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	size := bytes.IndexByte(data, '\n') + 1
	if size == 0 && atEOF {
		size = len(data)
	}
	if size == 0 {
		return 0, nil, nil
	}
	return size, data[:size], nil
}

// A file is the state of one Read.
type file struct {
	*Reader
	// original has what the event itself had under the name of idField.
	idField, original event.Ref
	batch             *event.Batch
	id                event.ID
	offset            uint64
	hashed            []byte
}

// identify returns an id for the file that begins with this line. The file's name has no
// part in it, since rotation changes that between one restore and the next.
func (r *Reader) identify(firstLine []byte) event.ID {
	if r.begun == nil {
		r.begun = map[event.ID]uint64{}
	}
	start := event.HashID(append([]byte(r.Archive+"\n"), firstLine...))
	r.begun[start]++
	return event.HashID(start.Plus(r.begun[start]).Append(nil))
}

func (f *file) add(line []byte) {
	if f.offset == 0 {
		f.id = f.identify(line)
	}
	place, object := f.id.Plus(f.offset), bytes.TrimSpace(line)
	f.offset += uint64(len(line))
	if len(object) == 0 {
		return
	}
	e, text := f.batch.Add(place), f.batch.Put(event.String, object)
	switch parsed := e.ParseJSON(text); {
	case !parsed && line[len(line)-1] != '\n': // it is still being written, or was never delivered
		f.batch.Truncate(e.Index())
		return
	case !parsed:
		e.Set(event.Message, text)
		e.Tag(event.TagParseFailure)
	case f.IDField != "":
		_, written, _ := f.idField.Get(e)
		if own, ok := event.ParseID(written); ok {
			e.SetID(own)
			f.removeID(e)
			return
		}
	}
	// With the text in it, no event gets the id of another that once had its place.
	f.hashed = append(place.Append(f.hashed[:0]), object...)
	e.SetID(event.HashID(f.hashed))
}

// removeID leaves the event as it was before its id was written into it.
func (f *file) removeID(e event.Event) {
	if _, _, found := f.original.Get(e); found {
		f.idField.Undisplace(e)
	} else {
		f.idField.Delete(e) // the usual case, which allocates nothing
	}
}

// decompress goes by the first bytes, since a name need not tell.
func decompress(stored io.Reader) (io.Reader, error) {
	const longestMagic = 16
	in := bufio.NewReaderSize(stored, bufferSize)
	head, err := in.Peek(longestMagic)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if compression := plaintext.CompressionOf(head); compression != nil {
		return compression.NewReader(in)
	}
	return in, nil
}
