package event

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const replacement = "\uFFFD"

// AppendJSON appends e as one line of JSON, with no newline. It only reads.
func (e Event) AppendJSON(dst []byte) []byte {
	b, start := e.b, len(dst)
	for _, f := range e.Fields() {
		dst = append(dst, b.Bytes(b.keys.entries[f.Key].member)...)
		dst = AppendJSONValue(dst, f.Value.Kind, b.Bytes(f.Value))
	}
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{' // was the first member's comma
	return append(dst, '}')
}

func (e Event) String() string { return string(e.AppendJSON(nil)) }

// AppendJSONValue appends a value's bytes as JSON.
func AppendJSONValue(dst []byte, kind Kind, data []byte) []byte {
	if kind == String {
		return AppendQuoted(dst, data)
	}
	return append(dst, data...)
}

// AppendQuoted appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := skipPlain(text, 0, highBits); i < len(text); i = skipPlain(text, i, highBits) {
		c := text[i]
		if c < utf8.RuneSelf {
			dst = append(append(dst, text[copied:i]...), escapes[c]...)
			i++
			copied = i
			continue
		}
		for i < len(text) && text[i] >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				dst = append(append(dst, text[copied:i]...), replacement...)
				copied = i + 1
			}
			i += size
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

var escapes = func() (table [utf8.RuneSelf]string) {
	const digits = "0123456789abcdef"
	for c := range ' ' {
		table[c] = `\u00` + string(digits[c>>4]) + string(digits[c&15])
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// skipPlain returns the index of the first quote, backslash or control
// character at or after i, or len(text). With nonASCII set to highBits it also
// stops at bytes past ASCII. It looks at eight bytes at a time.
func skipPlain(text []byte, i int, nonASCII uint64) int {
	for ; i+8 <= len(text); i += 8 {
		if found := special(binary.LittleEndian.Uint64(text[i:]), nonASCII); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for ; i < len(text); i++ {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c&byte(nonASCII) != 0 {
			break
		}
	}
	return i
}

// special sets the high bit of w's lowest special byte, and maybe of later ones.
func special(w, nonASCII uint64) uint64 {
	// Flipping bit 1 turns the quote into the byte just above the controls.
	controlOrQuote := (w ^ 0x02*lowBits) - 0x21*lowBits
	backslash := (w ^ '\\'*lowBits) - lowBits
	return (controlOrQuote|backslash)&^w&highBits | w&nonASCII
}
