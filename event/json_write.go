package event

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/skidway/skidway/event/swar"
)

const replacement = "\uFFFD"

// AppendJSON appends e as one line of JSON, with no newline. It only reads.
func (e Event) AppendJSON(dst []byte) []byte { return e.AppendJSONWithout(dst, nil) }

// AppendJSONWithout is AppendJSON, but leaves out the fields that omit, if not nil, names.
func (e Event) AppendJSONWithout(dst []byte, omit func(Field) bool) []byte {
	start, fields, from := len(dst), e.Fields(), 0
	for i := 0; omit != nil && i < len(fields); i++ {
		if omit(fields[i]) {
			dst, from = e.b.appendMembers(dst, fields[from:i]), i+1
		}
	}
	dst = e.b.appendMembers(dst, fields[from:])
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{' // was the first member's comma
	return append(dst, '}')
}

// AppendJSONLines appends each event as JSON and a newline, and to ends where
// each line ends. It only reads.
func (b *Batch) AppendJSONLines(dst []byte, ends []int) ([]byte, []int) {
	// Events in a row mostly end alike, with their source and constants.
	var previous, shared []Field
	var ending []byte
	for i := range b.rows {
		fields := b.At(i).Fields()
		start, own := len(dst), len(fields)-len(shared)
		switch {
		case len(fields) == 0:
			dst = append(dst, "{}\n"...)
		case len(shared) > 0 && own > 0 && slices.Equal(fields[own:], shared):
			dst = append(b.appendMembers(dst, fields[:own]), ending...)
		default:
			for own = len(fields); own > 1 && own <= len(previous) && fields[own-1] == previous[own-1]; {
				own--
			}
			dst = b.appendMembers(dst, fields[:own])
			from := len(dst)
			dst = append(b.appendMembers(dst, fields[own:]), "}\n"...)
			shared, ending = fields[own:], dst[from:]
		}
		dst[start], previous = '{', fields
		ends = append(ends, len(dst))
	}
	return dst, ends
}

// appendMembers appends each field with a comma before it.
func (b *Batch) appendMembers(dst []byte, fields []Field) []byte {
	arena, entries := b.arena[:cap(b.arena)], b.keys.entries
	for i := range fields {
		v, member := fields[i].Value, entries[fields[i].Key].member
		// The usual field is short and plain, and takes two block moves.
		if n, off := len(dst), int(v.Off); member.Len <= blockSize && v.Len <= blockSize &&
			cap(dst)-n >= 3*blockSize && max(off, int(member.Off)) <= len(arena)-blockSize {
			to, from := (*[3 * blockSize]byte)(dst[n:n+3*blockSize]), (*block)(arena[off:off+blockSize])
			*(*block)(to[:]) = *(*block)(arena[member.Off : int(member.Off)+blockSize])
			if v.Kind != String {
				*(*block)(to[member.Len:]) = *from
				dst = dst[:n+int(member.Len+v.Len)]
				continue
			}
			if firstOf(unsafeBytes(from[:8]), unsafeBytes(from[8:])) >= int(v.Len) {
				to[member.Len] = '"'
				*(*block)(to[member.Len+1:]) = *from
				to[member.Len+1+v.Len] = '"'
				dst = dst[:n+int(member.Len+v.Len)+2]
				continue
			}
		}
		dst = AppendJSONValue(appendValue(dst, arena, member), v.Kind, arena[v.Off:v.Off+v.Len])
	}
	return dst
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
	for i := 0; i < len(text); {
		// Copy a block and look at it in one go, and keep what was plain.
		from, to, n := text[:cap(text)], dst[:cap(dst)], len(dst)
		for room := min(len(from)-i, len(to)-n); room > blockSize; {
			data := (*block)(from[i : i+blockSize : i+blockSize])
			*(*block)(to[n : n+blockSize : n+blockSize]) = *data
			low, high := unsafeBytes(data[:8]), unsafeBytes(data[8:])
			if low|high == 0 {
				i, n, room = i+blockSize, n+blockSize, room-blockSize
			} else {
				plain := firstOf(low, high)
				i, n = i+plain, n+plain
				if i < len(text) {
					if text[i] != '"' { // the usual one, in logs
						break
					}
					binary.LittleEndian.PutUint16(to[n:], '\\'|'"'<<8)
					i, n, room = i+1, n+2, room-plain-2
				}
			}
			if i >= len(text) {
				return append(to[:n-(i-len(text))], '"')
			}
		}
		var rest []byte
		dst, rest = appendCharacters(to[:n], text[i:])
		i = len(text) - len(rest)
	}
	return append(dst, '"')
}

// unsafeBytes marks those of eight bytes that cannot be copied into a JSON string
// unchecked: quotes, backslashes, control characters and all past ASCII.
func unsafeBytes(text []byte) uint64 {
	w := swar.Load(text)
	return (special(w) | w) & swar.HighBits
}

// firstOf returns the first of sixteen bytes that two masks mark, or 16.
func firstOf(low, high uint64) int {
	n := swar.First(high) + 8
	if low != 0 {
		n = swar.First(low)
	}
	return n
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

// skipPlain returns the index of the first quote, backslash or control
// character at or after i, or len(text). It looks at eight bytes at a time.
func skipPlain(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		w := swar.Load(text[i:])
		if found := special(w) &^ w & swar.HighBits; found != 0 {
			return i + swar.First(found)
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// special marks the quotes, backslashes and control characters in w. It may also
// mark bytes past ASCII, and leaves the low bits for the caller to clear.
func special(w uint64) uint64 {
	// Flipping bit 1 turns the quote into the byte just above the controls.
	controlOrQuote := (w ^ 0x02*swar.Ones) - 0x21*swar.Ones
	backslash := (w ^ '\\'*swar.Ones) - swar.Ones
	return controlOrQuote | backslash
}
