package component

import (
	"bytes"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// TimeLayout is the form of an arrival time in @timestamp.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// A Parser turns text into fields. It is safe for concurrent use.
type Parser interface {
	// Parse adds what it finds in text, a value of e's batch, to e, replacing
	// fields of the same name. It sets message only if some text is left over,
	// and @timestamp (RFC 3339, UTC) if it finds the record's time. If text is
	// not in its format it leaves e as it was and returns false.
	Parse(e event.Event, text event.Value) bool
}

// Records says how an input's records become events.
type Records struct {
	// Parser is nil for plain text.
	Parser Parser
	// AfterContainer is set when `parser` begins with "container", for an input
	// that unwraps and joins those lines itself. It holds the other parsers.
	AfterContainer   *Records
	Fields           option.Constants
	StoreFullMessage bool
	MaxEventSize     int
	Timezone         *time.Location
	Report           *observe.Reporter
	// IDField, if not nil, gives an event its id.
	IDField *event.Ref
}

// A Builder gathers events into a batch, for one goroutine. It holds no memory
// to speak of between Take and the next event.
type Builder struct {
	*Records
	ids    event.Minter
	source string
	headed HeadedParser  // the parser, if it is one
	adder  *option.Adder // writes Fields, if there are any

	batch           *event.Batch
	arrival, origin event.Value
	constants       []event.Value
	own             []event.Field // room for ParseMessage
}

// NewBuilder returns a Builder whose events get source as their @source.
func (r *Records) NewBuilder(source string) *Builder {
	b := &Builder{Records: r, source: source}
	b.headed, _ = r.Parser.(HeadedParser)
	if len(r.Fields) > 0 {
		b.adder = r.Fields.Adder()
	}
	return b
}

// SetSource changes the @source of the events that follow.
func (b *Builder) SetSource(source string) {
	if source != b.source {
		b.source, b.origin = source, event.Value{}
	}
}

// NewID mints an id, for a source that cannot be read twice.
func (b *Builder) NewID() event.ID { return b.ids.Next() }

// Add turns one record, without its framing, into an event. It leaves out what
// Skips names. A reader need keep only MaxEventSize+1 bytes of a longer record.
func (b *Builder) Add(id event.ID, record []byte) {
	if !b.Skips(record) {
		e, text := b.Begin(id, record)
		b.Parse(e, text)
		b.Finish(e)
	}
}

// AddWith is Add for a record that came with some text beside it, such as a topic.
// That goes into field, unless it is empty.
func (b *Builder) AddWith(id event.ID, record []byte, field event.Ref, text []byte) {
	had := b.Batch().Len()
	b.Add(id, record)
	if len(text) > 0 && b.batch.Len() > had {
		field.Set(b.batch.At(had), b.batch.Put(event.String, Cut(text, b.MaxEventSize)))
	}
}

// Begin, Parse and Finish are the steps of Add, for a protocol that has fields
// of its own. Begin starts an event and copies record into the batch, cut to
// MaxEventSize. The record is nil if the protocol has no such text.
func (b *Builder) Begin(id event.ID, record []byte) (event.Event, event.Value) {
	batch := b.Batch()
	e := batch.Add(id)
	if len(record) > b.MaxEventSize {
		record = Cut(record, b.MaxEventSize)
		b.MarkTruncated(e)
	}
	text := batch.Put(event.String, record)
	if b.StoreFullMessage && record != nil {
		e.Append(batch.Key(event.FullMessage), text)
	}
	return e, text
}

// Parse applies the input's parser to text. What does not parse is kept in
// message, and tagged.
func (b *Builder) Parse(e event.Event, text event.Value) {
	if b.Parser == nil {
		e.Set(event.Message, text)
		return
	}
	var full event.Value
	if b.StoreFullMessage {
		full, _ = e.Get(event.FullMessage)
	}
	parser := b.Parser
	if b.headed != nil {
		parser = b.headed.For(b.source)
	}
	if !parser.Parse(e, text) {
		b.KeepUnparsed(e, text)
	} else if full.Len > 0 { // the record may have had a field of that name
		e.Set(event.FullMessage, full)
	}
}

// Finish adds the input's constants, and @timestamp and @source if absent. A
// @timestamp that the event came with is made RFC 3339, and its IDField becomes its id.
func (b *Builder) Finish(e event.Event) {
	if b.IDField != nil {
		b.takeID(e)
	}
	batch := b.batch
	timestamp, source := batch.Key(event.Timestamp), batch.Key(event.Source)
	if b.adder != nil {
		b.adder.Add(e, b.constants)
	}
	if i := e.IndexOf(timestamp); i < 0 {
		e.Append(timestamp, b.arrivalTime())
	} else if !batch.IsMarkedTime(e.Fields()[i].Value) && !wellknown.SettleTime(e, i, b.Timezone) {
		e.SetKey(timestamp, b.arrivalTime())
	}
	if e.IndexOf(source) < 0 {
		if b.origin.Len == 0 {
			b.origin = batch.PutString(b.source)
		}
		e.Append(source, b.origin)
	}
}

// takeID counts null and "" as absent, or a store would keep only one such event.
func (b *Builder) takeID(e event.Event) {
	kind, text, found := b.IDField.Get(e)
	if !found || kind == event.Null || len(text) == 0 {
		b.Report.Counter("ids_absent").Add(1)
		return
	}
	e.SetID(AdoptID("id_field:", text))
}

// AdoptID returns the id for an event that its source calls name. An id as Skidway
// writes it stays as it is. Any other name is hashed, after the prefix.
func AdoptID(prefix string, name []byte) event.ID {
	id, isOurs := event.ParseID(name)
	if isOurs && !bytes.ContainsAny(name, "ABCDEF") { // names that differ in case stay apart
		return id
	}
	var room [128]byte
	return event.HashID(append(append(room[:0], prefix...), name...))
}

// Batch returns the batch being filled, starting one if need be.
func (b *Builder) Batch() *event.Batch {
	if b.batch == nil {
		b.start()
	}
	return b.batch
}

func (b *Builder) start() {
	b.batch, b.arrival, b.origin, b.constants = event.NewBatch(), event.Value{}, event.Value{}, b.constants[:0]
	if b.adder != nil {
		b.constants = b.adder.Values(b.constants, b.batch)
	}
}

// Empty reports whether there is nothing to take.
func (b *Builder) Empty() bool { return b.batch == nil || b.batch.Len() == 0 }

// Full reports whether the batch should be submitted now.
func (b *Builder) Full() bool { return b.batch != nil && b.batch.Full() }

// Take hands over the batch.
func (b *Builder) Take() *event.Batch {
	batch := b.Batch()
	b.batch = nil
	return batch
}

// Cut returns text's first size bytes or so, without splitting a character.
func Cut(text []byte, size int) []byte {
	if len(text) <= size {
		return text
	}
	for end := size; end > 0 && end > size-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:size]
}

// SetArrival sets the time that events without a @timestamp get, until Take.
func (b *Builder) SetArrival(t time.Time) {
	batch := b.Batch()
	b.arrival = batch.Commit(event.String, t.UTC().AppendFormat(batch.Arena(), TimeLayout))
}

// RenewArrival has the clock read again for the next event, in a batch that stays open.
func (b *Builder) RenewArrival() { b.arrival = event.Value{} }

// arrivalTime reads the clock once for a batch.
func (b *Builder) arrivalTime() event.Value {
	if b.arrival.Len == 0 {
		b.SetArrival(time.Now())
	}
	return b.arrival
}

// KeepUnparsed keeps text that is not in the expected format in message, and tags e.
func (b *Builder) KeepUnparsed(e event.Event, text event.Value) {
	e.Set(event.Message, text)
	e.Tag(event.TagParseFailure)
	b.Report.Counter("parse_failures").Add(1)
}

// MarkTruncated tags and counts an event that lacks the end of its record.
func (b *Builder) MarkTruncated(e event.Event) {
	e.Tag(event.TagTruncated)
	b.Report.Counter("truncated").Add(1)
}

// ParseObject is for a protocol whose records are JSON objects, whatever the
// input's parser. If text is not one it is kept in message, and tagged.
func (b *Builder) ParseObject(e event.Event, text event.Value) bool {
	if e.ParseJSON(text) {
		return true
	}
	b.KeepUnparsed(e, text)
	return false
}

// ParseMessage applies the input's parser to the message of an event that came with
// its fields. Any of those that the parser replaces is kept beside it, but for the time.
func (b *Builder) ParseMessage(e event.Event) {
	if b.Parser == nil {
		return
	}
	message, _ := e.Get(event.Message)
	if message.Kind != event.String || message.Len == 0 {
		return
	}
	e.Delete(event.Message)
	b.own = append(b.own[:0], e.Fields()...)
	b.Parse(e, message)
	for i, was := range b.own {
		if now := e.Fields(); i < len(now) && now[i].Key == was.Key && now[i].Value != was.Value && b.isLost(was, now[i].Value) {
			e.KeepOriginal(was.Key, was.Value)
		}
	}
}

// ParseAsRecord is ParseMessage where the protocol has no text of the whole record, so
// that the message is what store_full_message keeps.
func (b *Builder) ParseAsRecord(e event.Event) {
	if message, ok := e.Get(event.Message); ok && b.StoreFullMessage {
		e.Set(event.FullMessage, message)
	}
	b.ParseMessage(e)
}

// isLost reports whether a field's new value neither equals nor extends the one that it had.
func (b *Builder) isLost(was event.Field, now event.Value) bool {
	before, after := b.batch.Bytes(was.Value), b.batch.Bytes(now)
	switch {
	case was.Key == b.batch.Key(event.Timestamp), was.Key == b.batch.Key(event.Tags) && was.Value.Kind == event.String && now.Kind == event.Array:
		return false
	case was.Value.Kind >= event.Object:
		return !bytes.HasPrefix(after, before[:len(before)-1])
	}
	return was.Value.Kind != event.Null && !bytes.Equal(before, after)
}

// A Header says whether a record is the row that names a table's columns.
type Header int

// What a record can be.
const (
	NoHeader Header = iota
	MatchingHeader
	// ForeignHeader has the expected names, but not as the parser's columns.
	ForeignHeader
)

// A HeadedParser reads a format that may have header rows.
type HeadedParser interface {
	Parser
	// Header also notes the order of the columns in source from here on.
	Header(source string, record []byte) Header
	// For returns the parser for the rows under source's latest header.
	For(source string) Parser
}

// Skips reports whether a record is no event: it is empty, or a header row.
func (b *Builder) Skips(record []byte) bool {
	return len(record) == 0 || b.headed != nil && b.isHeader(record)
}

func (b *Builder) isHeader(record []byte) bool {
	switch b.headed.Header(b.source, record) {
	case MatchingHeader:
		b.Report.Counter("header_rows").Add(1)
		return true
	case ForeignHeader:
		b.Report.Warn("a header row has other columns or another separator than the parser, so the rows under it may not parse",
			"source", b.source, "remedy", "make the parser's `columns`, `header` and `separator` fit the file")
	}
	return false
}

// AddLines is Add for each line of text that ends with LF or CRLF, until the
// batch is full. idOf is given each line and its place in text. AddLines returns
// how many bytes it used.
func (b *Builder) AddLines(text []byte, idOf func(at int, line []byte) event.ID) (used int) {
	batch := b.Batch()
	// Events of plain text differ only in their first field, the message, so the
	// rest is copied from the one before.
	plain := b.Parser == nil && !b.StoreFullMessage
	var model []event.Field
	for !batch.Full() {
		size := bytes.IndexByte(text[used:], '\n')
		if size < 0 {
			break
		}
		line := text[used : used+size]
		if size > 0 && line[size-1] == '\r' {
			line = line[:size-1]
		}
		id := idOf(used, line)
		used += size + 1
		usual := plain && len(line) > 0 && len(line) <= b.MaxEventSize
		if usual && model != nil {
			batch.AddLike(id, model, batch.Put(event.String, line))
			continue
		}
		b.Add(id, line)
		if usual {
			model = batch.At(batch.Len() - 1).Fields()
			plain = !slices.Contains(b.constants, model[0].Value) // else a constant replaces the message
		}
	}
	return used
}
