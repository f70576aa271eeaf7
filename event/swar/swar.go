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

// Contains is bytes.Contains for a part that is not empty, and is faster where the
// answer is no. It first compares the part's first and last byte at every place.
func Contains(text, part []byte) bool {
	last := len(part) - 1
	if len(text) < last+8 {
		return bytes.Contains(text, part)
	}
	a, z := uint64(part[0])*Ones, uint64(part[last])*Ones
	starts, ends := text[:len(text)-last], text[last:]
	hits := func(i int) uint64 { return Zeros((Load(starts[i:i+8:i+8]) ^ a) | (Load(ends[i:i+8:i+8]) ^ z)) }
	found := hits(len(starts) - 8)
	for i := 0; i < len(starts)-8; i += 8 {
		found |= hits(i)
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
