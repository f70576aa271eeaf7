package gelf

import (
	"bytes"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

var (
	versionField      = event.NameOf("version")
	shortMessageField = event.NameOf("short_message")
	timestampField    = event.NameOf("timestamp")
	// displacedField takes GELF's full_message when the input stores its own.
	displacedField = event.NameOf("gelf_full_message")
)

// A timestamp from mostSeconds on, past the year 2286, is in another unit or form.
const mostSeconds = 1e10

// A decoder holds the buffers that turning a message into an event takes.
type decoder struct {
	joined   []byte
	packed   bytes.Reader
	limited  io.LimitedReader
	unpacked bytes.Buffer
	gzip     gzip.Reader
	zlib     io.ReadCloser
	// taken says, by key, which names the event has.
	taken []bool
}

// inflate returns up to limit bytes of what data holds, if that is gzip or zlib,
// and otherwise data. It reports whether damage cut the result short.
func (d *decoder) inflate(data []byte, limit int) (text []byte, cut bool) {
	d.packed.Reset(data)
	var err error
	switch {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		err = d.gzip.Reset(&d.packed)
		d.gzip.Multistream(false)
		d.limited.R = &d.gzip
	case len(data) == 0 || data[0]&0x0f != 8: // zlib's first byte names deflate
		return data, false
	case d.zlib == nil:
		d.zlib, err = zlib.NewReader(&d.packed)
		d.limited.R = d.zlib
	default:
		err = d.zlib.(zlib.Resetter).Reset(&d.packed, nil)
		d.limited.R = d.zlib
	}
	d.unpacked.Reset()
	d.limited.N = int64(limit)
	if err == nil {
		_, err = d.unpacked.ReadFrom(&d.limited)
	}
	if err != nil && d.unpacked.Len() == 0 {
		return data, false
	}
	return d.unpacked.Bytes(), err != nil
}

// add turns one message into an event.
func (d *decoder) add(b *component.Builder, r socket.Record) {
	if len(r.Data) <= b.MaxEventSize {
		r.Data = frame.TrimEnd(r.Data)
	}
	if len(r.Data) == 0 {
		return
	}
	e, text := r.Begin(b)
	if parseLeniently(e, text) || b.ParseObject(e, text) {
		if full, _ := e.Get(event.FullMessage); b.StoreFullMessage && full != text {
			rename(e, event.FullMessage, displacedField)
			e.Set(event.FullMessage, text)
		}
		e.Delete(versionField)
		rename(e, shortMessageField, event.Message)
		convertTimestamp(e, b.Timezone)
		d.stripUnderscores(e)
		b.ParseMessage(e)
	}
	b.Finish(e)
}

// rename gives a field another name unless that is taken, and returns the field.
func rename(e event.Event, from, to event.Name) *event.Field {
	old, key := e.Batch().Key(from), e.Batch().Key(to)
	i := e.IndexOf(old)
	if i < 0 || e.IndexOf(key) >= 0 {
		return nil
	}
	e.Fields()[i].Key = key
	return &e.Fields()[i]
}

// convertTimestamp makes @timestamp of decimal seconds, or of the other spellings
// of a time that some senders put there. It leaves anything else.
func convertTimestamp(e event.Event, zone *time.Location) {
	text := e.Text(timestampField)
	if len(text) == 0 {
		return
	}
	batch := e.Batch()
	var value event.Value
	seconds, err := strconv.ParseFloat(string(text), 64)
	if err == nil && seconds > 0 && seconds < mostSeconds {
		whole, fraction := math.Modf(seconds)
		at := time.Unix(int64(whole), 1000*int64(math.Round(fraction*1e6))).UTC()
		value = batch.Commit(event.String, at.AppendFormat(batch.Arena(), component.TimeLayout))
	} else {
		reader := timestamp.Common(timestamp.NewClock(zone))
		arena, ok := reader.Append(batch.Arena(), text)
		if !ok {
			return
		}
		value = batch.Commit(event.String, arena)
	}
	if f := rename(e, timestampField, event.Timestamp); f != nil {
		f.Value = value
	}
}

// stripUnderscores gives additional fields their plain names, where those are free.
func (d *decoder) stripUnderscores(e event.Event) {
	batch, fields := e.Batch(), e.Fields()
	if missing := batch.Keys() + len(fields) - len(d.taken); missing > 0 {
		d.taken = append(d.taken, make([]bool, missing)...)
	}
	for _, f := range fields {
		d.taken[f.Key] = true
	}
	for i, f := range fields {
		if name := batch.KeyName(f.Key); len(name) > 1 && name[0] == '_' {
			if plain := batch.KeyOf(name[1:]); !d.taken[plain] {
				d.taken[f.Key], d.taken[plain], fields[i].Key = false, true, plain
			}
		}
	}
	for _, f := range fields {
		d.taken[f.Key] = false
	}
}

// parseLeniently is Event.ParseJSON for the JSON that Graylog takes, in which
// strings may hold raw control characters, and objects and lists may end with a
// comma. Senders that fill in a text template, as nginx does, write both.
func parseLeniently(e event.Event, text event.Value) bool {
	if e.ParseJSON(text) {
		return true
	}
	batch := e.Batch()
	written := batch.Bytes(text)
	if !bytes.HasSuffix(bytes.TrimSpace(written), []byte("}")) {
		return false
	}
	return e.ParseJSON(batch.Commit(event.String, appendMended(batch.Arena(), written)))
}

// appendMended appends text with control characters in strings escaped, and
// without commas that stand before a closing bracket.
func appendMended(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		case inString && c == '\\' && i+1 < len(text):
			dst = append(dst, c, text[i+1])
			i++
		case c == '"':
			dst, inString = append(dst, c), !inString
		case inString || c != ',' || !closes(text[i+1:]):
			dst = append(dst, c)
		}
	}
	return dst
}

func closes(rest []byte) bool {
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return len(rest) > 0 && (rest[0] == '}' || rest[0] == ']')
}
