package redact

import (
	"bytes"
	"slices"

	"github.com/skidway/skidway/event/swar"
)

// fewSecrets is how many are looked for one by one.
const fewSecrets = 8

// secrets are values to be found wherever they stand, in time that grows with
// the text and not with their number.
type secrets struct {
	list       [][]byte
	shortest   int
	wholeWords bool
	hasPlus    bool // so text must go through plusForSpace too
	text       []byte

	// An Aho-Corasick automaton, built once there are many.
	nodes []node
	built int // how many of list it holds
	queue []int32
}

type node struct {
	child, sibling int32
	fallback       int32 // the longest proper suffix that is a node too
	longest        int32 // the size of the longest secret that ends here
	char           byte
}

func (s *secrets) reset() { s.list, s.built, s.hasPlus = s.list[:0], 0, false }

// plusForSpace changes text so that a value equals its form in a query string.
func plusForSpace(text []byte) []byte {
	for i, c := range text {
		if c == ' ' {
			text[i] = '+'
		}
	}
	return text
}

// add takes a value that has been through plusForSpace.
func (s *secrets) add(value []byte) {
	if len(s.list) == 0 || len(value) < s.shortest {
		s.shortest = len(value)
	}
	for _, known := range s.list[:min(len(s.list), fewSecrets)] {
		if bytes.Equal(known, value) {
			return
		}
	}
	s.list, s.hasPlus = append(s.list, value), s.hasPlus || bytes.IndexByte(value, '+') >= 0
}

// mayBeIn is false if find would find nothing, and is quick to tell.
func (s *secrets) mayBeIn(text []byte) bool {
	return len(text) >= s.shortest && slices.ContainsFunc(s.list, func(value []byte) bool {
		return len(s.list) > fewSecrets || s.hasPlus || swar.Contains(text, value)
	})
}

func (s *secrets) find(found []span, text []byte) []span {
	if s.hasPlus {
		s.text = plusForSpace(append(s.text[:0], text...))
		text = s.text
	}
	if len(s.list) > fewSecrets {
		return s.findMany(found, text)
	}
	for _, value := range s.list {
		for i := indexOf(text, 0, value); i >= 0; i = indexOf(text, i+len(value), value) {
			found = s.appendMatch(found, text, i, i+len(value))
		}
	}
	return found
}

func (s *secrets) appendMatch(found []span, text []byte, start, end int) []span {
	if s.wholeWords && (alphanumeric.at(text, start-1) || alphanumeric.at(text, end)) {
		return found
	}
	return append(found, span{start: start, end: end})
}

func (s *secrets) findMany(found []span, text []byte) []span {
	if s.built != len(s.list) {
		s.build()
	}
	at := int32(0)
	for i, c := range text {
		at = s.step(at, c)
		if s.nodes[at].longest > 0 {
			found = s.appendMatch(found, text, i+1-int(s.nodes[at].longest), i+1)
		}
	}
	return found
}

// childOf returns the node after at for c, or the root.
func (s *secrets) childOf(at int32, c byte) int32 {
	child := s.nodes[at].child
	for child != 0 && s.nodes[child].char != c {
		child = s.nodes[child].sibling
	}
	return child
}

func (s *secrets) step(at int32, c byte) int32 {
	for ; ; at = s.nodes[at].fallback {
		if child := s.childOf(at, c); child != 0 || at == 0 {
			return child
		}
	}
}

func (s *secrets) build() {
	s.nodes, s.built = append(s.nodes[:0], node{}), len(s.list)
	for _, value := range s.list {
		at := int32(0)
		for _, c := range value {
			child := s.childOf(at, c)
			if child == 0 {
				child = int32(len(s.nodes))
				s.nodes = append(s.nodes, node{sibling: s.nodes[at].child, char: c})
				s.nodes[at].child = child
			}
			at = child
		}
		s.nodes[at].longest = int32(len(value))
	}
	s.queue = append(s.queue[:0], 0)
	for i := 0; i < len(s.queue); i++ {
		parent := s.queue[i]
		for child := s.nodes[parent].child; child != 0; child = s.nodes[child].sibling {
			if n := &s.nodes[child]; parent != 0 {
				n.fallback = s.step(s.nodes[parent].fallback, n.char)
				n.longest = max(n.longest, s.nodes[n.fallback].longest)
			}
			s.queue = append(s.queue, child)
		}
	}
}
