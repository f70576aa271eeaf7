package redact

import (
	"encoding/binary"
	"slices"
	"sync"
	"unicode/utf8"
)

// A search tells where a few names may stand in text, in any case and with or
// without separators, and does not look at every byte. It samples text so
// densely that one sample must fall inside any of the names, and looks each
// sample up in a Bloom filter of the pieces of the names' spellings.
type search struct {
	stride        int
	first, second bitSet
}

// A clue is a name to search for.
type clue struct {
	folded
	open  bool // more letters may follow it
	exact bool // past ASCII, it is only wanted in the case that it has
}

type bitSet [1 << 10]uint64

func (b *bitSet) has(hash uint32) bool { return b[hash>>22]&(1<<(hash>>16&63)) != 0 }
func (b *bitSet) add(hash uint32)      { b[hash>>22] |= 1 << (hash >> 16 & 63) }

// searchFor returns a search for words, which is built when it is first needed.
func searchFor(words ...string) func() *search {
	return sync.OnceValue(func() *search {
		clues := make([]clue, len(words))
		for i, word := range words {
			clues[i].add([]byte(word))
		}
		return newSearch(clues...)
	})
}

const (
	sampleSize              = 4
	caseBits                = 0x20202020
	firstHash, secondHash   = 0x9E3779B1, 0x85EBCA6B
	separators, wordParters = "_-. ", "_-. []/:"
)

func newSearch(clues ...clue) *search {
	s := &search{stride: lookAround}
	for _, c := range clues {
		size := len(c.text)
		if !c.open {
			size++ // the byte that follows it is known too
		}
		s.stride = min(s.stride, max(1, size-sampleSize+1))
	}
	for _, c := range clues {
		if slices.Max(c.text) >= utf8.RuneSelf && !c.exact {
			return s.matchingAll()
		}
		for i := range s.stride {
			s.addPieces(c, i, make([]byte, 0, sampleSize), 0)
		}
	}
	return s
}

// matchingAll makes s stop everywhere. That is how names past ASCII are found,
// whose case is not one bit.
func (s *search) matchingAll() *search {
	for i := range s.first {
		s.first[i], s.second[i] = ^uint64(0), ^uint64(0)
	}
	s.stride = 1
	return s
}

// addPieces adds each sample that starts with piece and goes on at the clue's
// byte i. The piece holds that many separators already.
func (s *search) addPieces(c clue, i int, piece []byte, gaps int) {
	if len(piece) == sampleSize {
		sample := binary.LittleEndian.Uint32(piece) | caseBits
		s.first.add(sample * firstHash)
		s.second.add(sample * secondHash)
		return
	}
	if i >= len(c.text) {
		for b := range 256 {
			if i == len(c.text) && !c.open && afterName[b] || (i > len(c.text) || c.open) && b&0x20 != 0 && (b < 0x80 || b >= 0xC0) {
				s.addPieces(c, i+1, append(piece, byte(b)), gaps)
			}
		}
		return
	}
	s.addPieces(c, i+1, append(piece, c.text[i]), gaps)
	between := ""
	switch {
	case i == 0 || gaps == 2:
	case c.has(i, wordEdge):
		between = wordParters
	case gaps == 0:
		between = separators
	case piece[len(piece)-1] == '_':
		between = "_"
	}
	for _, b := range []byte(between) {
		s.addPieces(c, i, append(piece, b), gaps+1)
	}
}

// next returns the first sampling point from i on that may be inside a name, or -1.
func (s *search) next(text []byte, i int) int {
	for stride, last := s.stride, len(text)-sampleSize; i <= last; i += stride {
		if s.holds(binary.LittleEndian.Uint32(text[i : i+sampleSize : i+sampleSize])) {
			return i
		}
	}
	if i < len(text) {
		var padded [sampleSize]byte
		copy(padded[:], text[i:])
		if s.holds(binary.LittleEndian.Uint32(padded[:])) {
			return i
		}
	}
	return -1
}

func (s *search) holds(sample uint32) bool {
	sample |= caseBits
	return s.first.has(sample*firstHash) && s.second.has(sample*secondHash)
}
