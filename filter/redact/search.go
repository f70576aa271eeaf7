package redact

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// A search finds a few words in text, in any ASCII case, without looking at
// every byte. It samples text so densely that one sample must fall inside any
// of the words, and looks each sample up in a table of the words' pieces.
type search struct {
	words            [][]byte
	shortest, stride int
	mask             uint32 // the bytes of a sample that count
	pieces           []piece
	table            [1 << tableBits]bool
}

const tableBits = 12

type piece struct {
	sample       uint32
	word, offset int
}

func newSearch(words ...[]byte) *search {
	s := &search{words: words}
	s.shortest = len(slices.MinFunc(words, func(a, b []byte) int { return len(a) - len(b) }))
	size := min(s.shortest, max(3, s.shortest-3), 4)
	s.stride, s.mask = s.shortest-size+1, uint32(1<<(8*size)-1)
	for i, word := range words {
		for offset := s.stride - 1; offset >= 0; offset-- {
			sample := s.sample(word[offset:])
			s.pieces, s.table[slot(sample)] = append(s.pieces, piece{sample, i, offset}), true
		}
	}
	return s
}

const caseBits = 0x20202020

func (s *search) sample(text []byte) uint32 {
	var padded [4]byte
	copy(padded[:], text)
	return (binary.LittleEndian.Uint32(padded[:]) | caseBits) & s.mask
}

func slot(sample uint32) uint32 { return sample * 0x9E3779B1 >> (32 - tableBits) }

// next returns the first sampling point from i on that may be inside a word,
// or -1. A word counts only if two more bytes follow it.
func (s *search) next(text []byte, i int) int {
	mask, stride := s.mask, s.stride
	table, last := &s.table, len(text)-4
	for ; i <= last; i += stride {
		if table[slot((binary.LittleEndian.Uint32(text[i:i+4:i+4])|caseBits)&mask)] {
			return i
		}
	}
	if s.shortest == 1 && i < len(text) {
		return i
	}
	return -1
}

// each calls found with each word in text and where it starts, in rough order.
func (s *search) each(text []byte, found func(word, start int)) {
	for i := s.next(text, 0); i >= 0; i = s.next(text, i+s.stride) {
		sample := s.sample(text[i:])
		for _, p := range s.pieces {
			word, start := s.words[p.word], i-p.offset
			if p.sample == sample && start >= 0 && start+len(word) <= len(text) && bytes.EqualFold(text[start:start+len(word)], word) {
				found(p.word, start)
			}
		}
	}
}
