package fluent

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/skidway/skidway/event"
)

// A converter writes scanned MessagePack as JSON.
type converter struct {
	json []byte
	// It gives up once json is longer than limit. cut says that something was left out.
	limit int
	cut   bool
}

// room is how much of a value is sure to take json past the limit.
func (c *converter) room() int { return max(0, c.limit-len(c.json)) + 1 }

// convert writes the first value of data, and returns what follows it unless it gave up.
func (c *converter) convert(data []byte, depth int) []byte {
	h, content, rest := open(data)
	switch h.kind {
	case kindNil:
		c.json = append(c.json, "null"...)
	case kindBool:
		c.json = strconv.AppendBool(c.json, h.number == 1)
	case kindUint:
		c.json = strconv.AppendUint(c.json, h.number, 10)
	case kindInt:
		c.json = strconv.AppendInt(c.json, int64(h.number), 10)
	case kindFloat:
		c.writeFloat(h.float())
	case kindText:
		c.json = event.AppendQuoted(c.json, content[:min(len(content), c.room())])
	case kindExtension:
		if t, ok := eventTime(content); ok {
			c.json = append(t.AppendFormat(append(c.json, '"'), time.RFC3339Nano), '"')
		} else {
			c.writeBase64(content[1:])
		}
	default:
		if depth < event.MaxDepth-1 {
			return c.convertNested(h, rest, depth+1)
		}
		c.json, c.cut = append(c.json, "null"...), true
		_, rest = cutValue(data)
	}
	return rest
}

func (c *converter) convertNested(h header, rest []byte, depth int) []byte {
	brackets := "[]"
	if h.kind == kindMap {
		brackets = "{}"
	}
	c.json = append(c.json, brackets[0])
	for i := range h.number {
		if len(c.json) > c.limit {
			return nil
		}
		if h.kind == kindMap && i%2 == 0 {
			rest = c.convertKey(rest)
			c.json = append(c.json, ':')
		} else {
			rest = c.convert(rest, depth)
			c.json = append(c.json, ',')
		}
	}
	c.json = event.CloseJSON(c.json, brackets[1])
	return rest
}

// convertKey is convert for a key, which in JSON must be a string.
func (c *converter) convertKey(data []byte) []byte {
	if headerOf(data).kind >= kindArray {
		key, rest := cutValue(data)
		c.writeBase64(key)
		return rest
	}
	start := len(c.json)
	rest := c.convert(data, 0)
	if c.json[start] != '"' {
		c.json = strconv.AppendQuote(c.json[:start], string(c.json[start:]))
	}
	return rest
}

func (c *converter) writeBase64(data []byte) {
	c.json = append(base64.StdEncoding.AppendEncode(append(c.json, '"'), data[:min(len(data), c.room())]), '"')
}

func (c *converter) writeFloat(f float64, bits int) {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	if math.IsNaN(f) || math.IsInf(f, 0) { // JSON has no such numbers
		c.json = strconv.AppendQuote(c.json, strconv.FormatFloat(f, format, -1, bits))
	} else {
		c.json = strconv.AppendFloat(c.json, f, format, -1, bits)
	}
}

// eventTime reads the content of extension 0: seconds and nanoseconds, in 32 bits each.
func eventTime(content []byte) (time.Time, bool) {
	if len(content) != 9 || content[0] != 0 {
		return time.Time{}, false
	}
	return time.Unix(int64(binary.BigEndian.Uint32(content[1:])), int64(binary.BigEndian.Uint32(content[5:]))).UTC(), true
}
