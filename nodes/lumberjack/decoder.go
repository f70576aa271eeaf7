package lumberjack

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"

	"github.com/skidway/skidway/component"
)

const (
	// smallFrame is the size of a connection's own buffers. A longer event
	// borrows one of the input's.
	smallFrame = 8 << 10
	// pairsAllowance is the room a v1 event has beyond max_event_size, so that
	// one long value does not crowd out the fields after it.
	pairsAllowance = 64 << 10
)

// errProtocol marks what is the sender's fault.
var errProtocol = errors.New("refused")

func refusal(format string, args ...any) error {
	return fmt.Errorf("%w %s", errProtocol, fmt.Sprintf(format, args...))
}

// A decoder turns a session's frames into events as their bytes arrive. It
// never holds more than one event's frame, however long a window is.
type decoder struct {
	*session
	window int // the size last announced
	// room is how many more bytes the current window may have.
	room int64
	// kept is the part of the current frame that will become the event. It is in
	// small until it outgrows that, then in large.
	kept, small []byte
	large       lease[[]byte]
	inflater    lease[inflater]
}

// An inflater reads the inside of a compressed frame.
type inflater struct {
	frame            io.LimitedReader
	packed, unpacked bufio.Reader
	zlib             io.ReadCloser
}

// readStream reads frames until the stream fails or ends, or the input stops.
func (d *decoder) readStream(stream io.Reader) error {
	r := bufio.NewReaderSize(stream, smallFrame)
	if d.Compression == compressSocket {
		inflated, err := zlib.NewReader(r)
		if errors.Is(err, zlib.ErrHeader) {
			return refusal("a stream that is not zlib; give the sender `compression = \"socket\"` too")
		} else if err != nil {
			return err
		}
		r = bufio.NewReaderSize(inflated, smallFrame)
	}
	for d.expected > 0 || d.running.Err() == nil {
		if err := d.readFrame(r, false); err != nil {
			return blameDamage(err)
		}
	}
	return nil
}

func blameDamage(err error) error {
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt ||
		errors.Is(err, zlib.ErrHeader) || errors.Is(err, zlib.ErrChecksum) || errors.Is(err, zlib.ErrDictionary) {
		return refusal("damaged compressed data: %v", err)
	}
	return err
}

func (d *decoder) readFrame(r *bufio.Reader, compressed bool) error {
	header, err := r.Peek(headerSize)
	if err != nil {
		return err
	}
	version, kind, number := header[0], header[1], int(binary.BigEndian.Uint32(header[2:]))
	_, _ = r.Discard(headerSize) // cannot fail after Peek
	switch {
	case version != version1 && version != version2:
		return refusal("a stream that is not Lumberjack; check that both ends agree on TLS and on `compression = \"socket\"`")
	case kind == frameWindow:
		return d.openWindow(version, number)
	case kind == frameCompressed && !compressed:
		return d.readCompressed(r, number)
	case kind != frameJSON && kind != framePairs:
		return refusal("a frame of type %#x here", kind)
	case d.expected == 0 && version == version1 && d.window > 0: // there a window's size stands until the next
		_ = d.openWindow(version, d.window) // it passed before
	case d.expected == 0:
		return refusal("more events than the window announced")
	}
	if err := d.readEvent(r, kind); err != nil {
		return err
	}
	d.sequence = number
	d.expected--
	if d.expected == 0 || d.builder.Full() {
		return d.flush()
	}
	return nil
}

func (d *decoder) openWindow(version byte, size int) error {
	if d.expected > 0 {
		return refusal("a window while the last one still lacks %d events", d.expected)
	}
	if size > d.MaxWindow {
		return refusal("a window of %d events; lower the sender's batch size or raise `max_window` (%d)", size, d.MaxWindow)
	}
	d.window, d.expected, d.room = size, size, int64(d.MaxWindowSize)
	d.acks.steps <- step{version: version, closes: size == 0}
	return nil
}

func (d *decoder) readCompressed(r *bufio.Reader, size int) error {
	if err := d.checkFrameSize(size); err != nil {
		return err
	}
	d.inFrame = true
	defer func() { d.inFrame = false }()
	if _, err := r.Peek(min(size, smallFrame)); err != nil { // a mere header borrows nothing
		return err
	}
	if err := d.inflater.take(d.session); err != nil {
		return err
	}
	defer d.inflater.release()
	z := d.inflater.item
	err := z.open(r, size)
	for err == nil {
		_, err = z.unpacked.Peek(1)
		if err == nil {
			err = d.readFrame(&z.unpacked, true)
		} else if errors.Is(err, io.EOF) {
			_, err = r.Discard(int(z.frame.N))
			return err
		}
	}
	if z.frame.N == 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return refusal("a compressed frame that ends too soon")
	}
	return err
}

func (z *inflater) open(r io.Reader, size int) (err error) {
	z.frame = io.LimitedReader{R: r, N: int64(size)}
	z.packed.Reset(&z.frame)
	if z.zlib == nil {
		z.zlib, err = zlib.NewReader(&z.packed)
	} else {
		err = z.zlib.(zlib.Resetter).Reset(&z.packed, nil)
	}
	z.unpacked.Reset(z.zlib)
	return err
}

func (d *decoder) checkFrameSize(size int) error {
	if int64(size) > int64(d.MaxFrameSize) {
		return refusal("a frame of %d bytes or more; raise `max_frame_size` (%s) to take it", size, d.MaxFrameSize)
	}
	return nil
}

// readEvent reads the rest of a data frame and adds its event to the batch.
func (d *decoder) readEvent(r *bufio.Reader, kind byte) error {
	d.kept = d.small[:0]
	defer d.returnLarge()
	count, err := readNumber(r)
	if err != nil {
		return err
	}
	var cut bool
	if kind == framePairs {
		cut, err = d.readPairs(r, count)
	} else {
		err = d.readJSON(r, count)
	}
	if err != nil {
		return err
	}
	if err := d.takeTurn(); err != nil || len(d.kept) == 0 {
		return err
	}
	if kind == framePairs {
		addPairs(d.builder, d.kept, cut)
	} else {
		addJSON(d.builder, d.kept)
	}
	return nil
}

// readPairs keeps as much of a v1 event as fits, and reports whether that was
// less than all.
func (d *decoder) readPairs(r *bufio.Reader, count int) (cut bool, err error) {
	limit, frameSize := d.builder.MaxEventSize, 0
	for range count {
		start := len(d.kept)
		for range 2 { // the key, then the value
			size, err := readNumber(r)
			if err != nil {
				return false, err
			}
			frameSize += numberSize + size
			if err := d.admit(size, frameSize); err != nil {
				return false, err
			}
			if err := d.put(make([]byte, numberSize)); err != nil {
				return false, err
			}
			from := len(d.kept)
			most := max(0, min(limit, limit+pairsAllowance-from))
			if err := d.keep(r, size, most+1); err != nil {
				return false, err
			}
			d.kept, cut = d.kept[:from+len(component.Cut(d.kept[from:], most))], cut || size > most
			fillSize(d.kept, from)
		}
		if len(d.kept) > limit+pairsAllowance-utf8.UTFMax { // no room for this pair
			d.kept, cut = d.kept[:start], true
		}
	}
	return cut, nil
}

// admit checks size more bytes, which bring their frame to frameSize.
func (d *decoder) admit(size, frameSize int) error {
	if err := d.checkFrameSize(frameSize); err != nil {
		return err
	}
	d.room -= int64(numberSize + size)
	if d.room < 0 {
		return refusal("a window past `max_window_size` (%s); raise that or lower the sender's batch size", d.MaxWindowSize)
	}
	return nil
}

// keep reads size bytes and appends the first most of them to kept, which grows
// only as they arrive.
func (d *decoder) keep(r *bufio.Reader, size, most int) error {
	for left := min(size, most); left > 0; {
		part, err := r.Peek(min(left, r.Size()))
		if err == nil {
			err = d.put(part)
		}
		if err != nil {
			return err
		}
		_, _ = r.Discard(len(part))
		left -= len(part)
	}
	_, err := r.Discard(max(0, size-most))
	return err
}

func (d *decoder) put(data []byte) error {
	if d.large.item == nil && len(d.kept)+len(data) > smallFrame {
		if err := d.large.take(d.session); err != nil {
			return err
		}
		d.kept = append((*d.large.item)[:0], d.kept...)
	}
	d.kept = append(d.kept, data...)
	return nil
}

func (d *decoder) returnLarge() {
	if d.large.item != nil {
		*d.large.item = d.kept
		d.large.release()
	} else {
		d.small = d.kept
	}
	d.kept = nil
}

func readNumber(r *bufio.Reader) (int, error) {
	raw, err := r.Peek(numberSize)
	if err != nil {
		return 0, err
	}
	number := int(binary.BigEndian.Uint32(raw))
	_, err = r.Discard(numberSize)
	return number, err
}

// readJSON keeps as much of a v2 event as the builder needs.
func (d *decoder) readJSON(r *bufio.Reader, size int) error {
	if err := d.admit(size, size); err != nil {
		return err
	}
	return d.keep(r, size, d.builder.MaxEventSize+1)
}
