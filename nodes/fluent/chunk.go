package fluent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/event"
)

// longestLabel bounds a tag, which every event repeats, and a chunk's id.
const longestLabel = 4 << 10

// errProtocol marks what is the sender's fault.
var errProtocol = errors.New("refused")

func refusal(format string, args ...any) error {
	return fmt.Errorf("%w %s", errProtocol, fmt.Sprintf(format, args...))
}

func notForward() error {
	return refusal("a stream that is not the Forward protocol; check that both ends agree on TLS and on `shared_key`")
}

// A chunk is one message that carries events. Its second element gives the mode:
//
//	[tag, time, record, options?]
//	[tag, [entry...], options?]
//	[tag, text of entries one after another, options?]
type chunk struct {
	tag []byte
	// entries has scanned entries one after another, unless packed is set.
	entries []byte
	packed  bool
	// time is set in the first mode, where entries is just the record.
	time []byte
	// id is the option `chunk` as MessagePack. It asks for an acknowledgement.
	id          []byte
	compression []byte
}

// parseChunk takes apart a scanned message.
func parseChunk(message []byte) (c chunk, _ error) {
	var parts [4][]byte
	count := elements(message, parts[:])
	if count < 2 || headerOf(parts[0]).kind != kindText {
		return c, notForward()
	}
	c.tag = textOf(parts[0])
	options := parts[2]
	switch h, content, rest := open(parts[1]); {
	case count > 2 && h.kind != kindArray && h.kind != kindText, count == 4:
		c.time, c.entries, options = parts[1], parts[2], parts[3]
		if headerOf(c.entries).kind != kindMap {
			return c, refusal("a message whose record is not a map")
		}
	case h.kind == kindArray:
		c.entries = rest
	case h.kind == kindText:
		c.entries, c.packed = content, true
	default:
		return c, notForward()
	}
	if options != nil && headerOf(options).kind == kindMap {
		c.readOptions(options)
	}
	if len(c.tag) > longestLabel || len(c.id) > longestLabel {
		return c, refusal("a tag or a chunk id of more than %d bytes", longestLabel)
	}
	return c, nil
}

func (c *chunk) readOptions(options []byte) {
	_, _, rest := open(options)
	for len(rest) > 0 {
		var key, value []byte
		key, rest = cutValue(rest)
		value, rest = cutValue(rest)
		switch name := string(textOf(key)); {
		case name == "chunk" && headerOf(value).kind != kindNil:
			c.id = value
		case name == "compressed" && c.packed && string(textOf(value)) != "text":
			c.compression = textOf(value)
		}
	}
}

// firstID returns the id of the first event of a chunk that has an id and is not
// compressed. The content counts too, in case a sender uses one id for two chunks.
func (c *chunk) firstID() event.ID {
	sum := xxh3.Hash128(c.entries).Bytes()
	return event.HashID(slices.Concat(binary.BigEndian.AppendUint32([]byte("fluent:"), uint32(len(c.tag))), c.tag, c.id, c.time, sum[:]))
}

// appendAck appends {"ack": id}.
func (c *chunk) appendAck(dst []byte) []byte {
	return append(appendText(append(dst, 0x81), "ack"), c.id...)
}
