// Package swar tests eight bytes of text at once in one 64-bit word ("SIMD within a
// register"). JSON, the parsers, conditions and redaction use it on text that is too
// short to repay a call into package bytes, or for tests that package lacks.
//
// A test returns a mask, in which the high bit of a byte marks a hit. A borrow may
// also mark bytes after a hit, so only the first mark is certain.
package swar

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// Ones has 1 in each byte, so c*Ones has c in each.
	Ones = 0x0101010101010101
	// HighBits has the high bit of each byte.
	HighBits = 0x80 * Ones
)

// Load returns the first eight bytes of text, the first in the lowest bits.
func Load(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }

// Zeros marks the bytes of word that are zero.
func Zeros(word uint64) uint64 { return (word - Ones) &^ word & HighBits }

// First returns the position of the first byte that mask marks, or 8 if it marks none.
func First(mask uint64) int { return bits.TrailingZeros64(mask) >> 3 }

// HasPrefix is bytes.HasPrefix, and is faster for a prefix of 4 to 16 bytes.
func HasPrefix(text, prefix []byte) bool {
	le, n := binary.LittleEndian, len(prefix)
	switch {
	case n > len(text):
		return false
	case n > 16 || n < 4:
		return string(text[:n]) == string(prefix)
	case n >= 8:
		return (Load(text)^Load(prefix))|(Load(text[n-8:n])^Load(prefix[n-8:])) == 0
	}
	return (le.Uint32(text)^le.Uint32(prefix))|(le.Uint32(text[n-4:n])^le.Uint32(prefix[n-4:])) == 0
}

// Contains is bytes.Contains for a part that is not empty, and is faster where the
// answer is no. It first compares the part's first and last byte at every place.
func Contains(text, part []byte) bool {
	last := len(part) - 1
	if len(text) < last+8 {
		return bytes.Contains(text, part)
	}
	a, z := uint64(part[0])*Ones, uint64(part[last])*Ones
	starts, ends := text[:len(text)-last], text[last:]
	differs := func(starts, ends []byte) uint64 { return (Load(starts) ^ a) | (Load(ends) ^ z) }
	found := Zeros(differs(starts[len(starts)-8:], ends[len(ends)-8:]))
	// Arrays spare the loop its bounds checks.
	for ; len(starts) >= 32 && len(ends) >= 32; starts, ends = starts[32:], ends[32:] {
		s, e := (*[32]byte)(starts), (*[32]byte)(ends)
		found |= Zeros(differs(s[:], e[:])) | Zeros(differs(s[8:], e[8:])) | Zeros(differs(s[16:], e[16:])) | Zeros(differs(s[24:], e[24:]))
	}
	for ; len(starts) >= 8 && len(ends) >= 8; starts, ends = starts[8:], ends[8:] {
		found |= Zeros(differs(starts, ends))
	}
	return found != 0 && bytes.Contains(text, part)
}

// IndexFold returns where an ASCII word, which is not empty, first stands in text in
// either case, or -1. It skips the places at which the word's first, middle or last
// byte does not fit.
func IndexFold(text, word []byte) int {
	const caseBit = 'a' - 'A'
	middle, last := len(word)/2, len(word)-1
	a, m, z := uint64(word[0])*Ones, uint64(word[middle])*Ones, uint64(word[last])*Ones
	for at, places := 0, len(text)-last; at < places; {
		for ; at+8 <= places; at += 8 {
			rest := text[at:]
			differs := (Load(rest) ^ a) | (Load(rest[middle:]) ^ m) | (Load(rest[last:]) ^ z)
			if Zeros(differs&^(caseBit*Ones)) != 0 {
				break
			}
		}
		for end := min(at+8, places); at < end; at++ {
			if ((text[at]^word[0])|(text[at+last]^word[last]))&^caseBit == 0 && bytes.EqualFold(text[at:at+len(word)], word) {
				return at
			}
		}
	}
	return -1
}

// StartsWith reports whether text begins with one of the prefixes.
func StartsWith(text []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix })
}
