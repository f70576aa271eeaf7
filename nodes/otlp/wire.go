// Package otlp reads and writes OpenTelemetry logs over HTTP and gRPC. It converts between
// protobuf's wire format and events directly; JSON is first turned into protobuf.
//
// The Collector's pdata takes 2.3 times the CPU to decode and 3.4 times to encode,
// and 372 MiB for a 64 MiB request against 101. The generated types cost more still.
package otlp

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	logsPath     = "/v1/logs"
	exportMethod = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// A tag is a protobuf field's number and wire type. OTLP's all fit one byte.
type tag uint64

const (
	varint  = tag(protowire.VarintType)
	fixed64 = tag(protowire.Fixed64Type)
	counted = tag(protowire.BytesType)
	fixed32 = tag(protowire.Fixed32Type)
)

// The fields of opentelemetry-proto's messages.
const (
	resourceLogsTag = 1<<3 | counted

	// ResourceLogs and ScopeLogs have the same shape.
	originTag    = 1<<3 | counted // Resource; InstrumentationScope
	childTag     = 2<<3 | counted // ScopeLogs; LogRecord
	schemaURLTag = 3<<3 | counted

	resourceAttributesTag = 1<<3 | counted

	timeTag           = 1<<3 | fixed64
	severityNumberTag = 2<<3 | varint
	severityTextTag   = 3<<3 | counted
	bodyTag           = 5<<3 | counted
	attributesTag     = 6<<3 | counted
	droppedTag        = 7<<3 | varint
	flagsTag          = 8<<3 | fixed32
	traceIDTag        = 9<<3 | counted
	spanIDTag         = 10<<3 | counted
	observedTag       = 11<<3 | fixed64
	eventNameTag      = 12<<3 | counted

	keyTag    = 1<<3 | counted
	valueTag  = 2<<3 | counted
	valuesTag = 1<<3 | counted // of ArrayValue and KeyValueList

	stringTag = 1<<3 | counted
	boolTag   = 2<<3 | varint
	intTag    = 3<<3 | varint
	doubleTag = 4<<3 | fixed64
	arrayTag  = 5<<3 | counted
	kvlistTag = 6<<3 | counted
	bytesTag  = 7<<3 | counted

	partialSuccessTag = 1<<3 | counted
	rejectedTag       = 1<<3 | varint
	messageTag        = 2<<3 | counted // of the partial success, and of google.rpc.Status
)

// A field is one value of a message, in number or in data.
type field struct {
	tag    tag
	number uint64
	data   []byte
}

// A reader reads messages, and remembers whether any was broken.
type reader struct {
	broken bool
	// limit is the length past which its methods that append JSON leave off, since
	// that can be six times as long as the protobuf.
	limit          int
	depth, deepest int // of the value being appended, and of any so far
	// mayRepeat says that an object that was appended may have a key twice.
	mayRepeat bool
}

// next takes a field off the front of message.
func (r *reader) next(message *[]byte, f *field) bool {
	m := *message
	if len(m) < 2 || m[0]|m[1] >= 0x80 || m[0] < 8 || tag(m[0])&7 != counted || int(m[1]) > len(m)-2 || r.broken {
		return r.nextOfAnyKind(message, f)
	}
	end := 2 + int(m[1])
	f.tag, f.number, f.data = tag(m[0]), 0, m[2:end]
	*message = m[end:]
	return true
}

// nextOfAnyKind is for all but short strings and messages, which most fields are.
func (r *reader) nextOfAnyKind(message *[]byte, f *field) bool {
	if len(*message) == 0 || r.broken {
		return false
	}
	number, kind, n := protowire.ConsumeTag(*message)
	if n > 0 {
		*message, f.tag, f.number, f.data = (*message)[n:], tag(protowire.EncodeTag(number, kind)), 0, nil
		switch kind {
		case protowire.BytesType:
			f.data, n = protowire.ConsumeBytes(*message)
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(*message)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(*message)
		case protowire.Fixed32Type:
			var small uint32
			small, n = protowire.ConsumeFixed32(*message)
			f.number = uint64(small)
		default: // proto3 has no groups
			n = -1
		}
	}
	r.broken = n < 0
	if !r.broken {
		*message = (*message)[n:]
	}
	return !r.broken
}

// last returns the value that a field has: its last, else nothing.
func (r *reader) last(message []byte, t tag) (found field) {
	for f := (field{}); r.next(&message, &f); {
		if f.tag == t {
			found = f
		}
	}
	return found
}

func appendNumber(dst []byte, t tag, n uint64) []byte {
	dst = append(dst, byte(t))
	switch t & 7 {
	case fixed64:
		return protowire.AppendFixed64(dst, n)
	case fixed32:
		return protowire.AppendFixed32(dst, uint32(n))
	}
	return protowire.AppendVarint(dst, n)
}

func appendBytes(dst []byte, t tag, data []byte) []byte {
	return protowire.AppendBytes(append(dst, byte(t)), data)
}

// appendText mends invalid UTF-8, for which a receiver may refuse a whole request.
func appendText(dst []byte, t tag, text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	return appendBytes(dst, t, text)
}

// begin starts a field whose length is not known yet, and returns where its
// content starts, for end.
func begin(dst []byte, t tag) ([]byte, int) { return append(dst, byte(t), 0), len(dst) + 2 }

func end(dst []byte, start int) []byte {
	size := len(dst) - start
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		dst = append(dst, make([]byte, extra)...)
		copy(dst[start+extra:], dst[start:])
	}
	binary.PutUvarint(dst[start-1:], uint64(size))
	return dst
}
