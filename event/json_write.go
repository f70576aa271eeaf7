package event

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const replacement = "\uFFFD"

// AppendJSON appends e as one line of JSON, with no newline. It only reads.
func (e Event) AppendJSON(dst []byte) []byte {
	arena, entries, start := e.b.arena, e.b.keys.entries, len(dst)
	for _, f := range e.Fields() {
		dst = appendValue(dst, arena, entries[f.Key].member)
		if f.Value.Kind == String {
			dst = AppendQuoted(dst, arena[f.Value.Off:f.Value.Off+f.Value.Len])
		} else {
			dst = appendValue(dst, arena, f.Value)
		}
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
	for len(text) > 0 {
		// Copy a block and look at it in one go, and keep what was plain.
		if n := len(dst); cap(text) >= blockSize && cap(dst)-n >= blockSize {
			from := (*block)(text[:blockSize])
			*(*block)(dst[n : n+blockSize]) = *from
			low := special(binary.LittleEndian.Uint64(from[:8]), highBits)
			high := special(binary.LittleEndian.Uint64(from[8:]), highBits)
			if low|high == 0 && len(text) > blockSize {
				dst, text = dst[:n+blockSize], text[blockSize:]
				continue
			}
			plain := bits.TrailingZeros64(low) / 8
			if low == 0 {
				plain += bits.TrailingZeros64(high) / 8
			}
			if plain >= len(text) {
				dst = dst[:n+len(text)]
				break
			}
			if c := text[plain]; c == '"' { // the usual one, in logs
				dst, text = append(dst[:n+plain], '\\', '"'), text[plain+1:]
				continue
			}
			dst, text = dst[:n+plain], text[plain:]
		}
		dst, text = appendCharacters(dst, text)
	}
	return append(dst, '"')
}

// appendCharacters moves one ASCII character, or a run of others, from text to
// a JSON string.
func appendCharacters(dst, text []byte) (_, rest []byte) {
	if c := text[0]; c < utf8.RuneSelf {
		if escape := escapes[c]; len(escape) == 2 {
			return append(dst, '\\', escape[1]), text[1:]
		} else if escape != "" {
			return append(dst, escape...), text[1:]
		}
		return append(dst, c), text[1:]
	}
	end := 0
	for end < len(text) && text[end] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(text[end:])
		if size == 1 {
			return append(append(dst, text[:end]...), replacement...), text[end+1:]
		}
		end += size
	}
	return append(dst, text[:end]...), text[end:]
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
// character at or after i, or len(text). It looks at eight bytes at a time.
func skipPlain(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if found := special(binary.LittleEndian.Uint64(text[i:]), 0); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for ; i < len(text); i++ {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			break
		}
	}
	return i
}

// special sets the high bit of w's lowest special byte, and maybe of later ones.
// With nonASCII set to highBits, bytes past ASCII are special too.
func special(w, nonASCII uint64) uint64 {
	// Flipping bit 1 turns the quote into the byte just above the controls.
	controlOrQuote := (w ^ 0x02*lowBits) - 0x21*lowBits
	backslash := (w ^ '\\'*lowBits) - lowBits
	return (controlOrQuote|backslash)&^w&highBits | w&nonASCII
}
