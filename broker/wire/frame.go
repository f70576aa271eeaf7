package wire

import (
	"encoding/binary"
	"iter"
)

// The flags of a ZMTP frame.
const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4

	shortHeader, longHeader = 2, 9
	maxShortFrame           = 255
)

type header struct {
	flags byte
	size  uint64
}

func (h header) more() bool    { return h.flags&flagMore != 0 }
func (h header) command() bool { return h.flags&flagCommand != 0 }

func headerSize(flags byte) int {
	if flags&flagLong != 0 {
		return longHeader
	}
	return shortHeader
}

// parseHeader reads the whole header that data starts with.
func parseHeader(data []byte) header {
	if data[0]&flagLong != 0 {
		return header{data[0], binary.BigEndian.Uint64(data[1:])}
	}
	return header{data[0], uint64(data[1])}
}

func appendHeader(dst []byte, flags byte, size int) []byte {
	if size > maxShortFrame {
		return binary.BigEndian.AppendUint64(append(dst, flags|flagLong), uint64(size))
	}
	return append(dst, flags&^flagLong, byte(size))
}

func appendCommand(dst []byte, name string, body []byte) []byte {
	dst = appendHeader(dst, flagCommand, 1+len(name)+len(body))
	return append(append(append(dst, byte(len(name))), name...), body...)
}

// Messages are whole ZeroMQ messages, one after another, as on the wire.
type Messages []byte

// Append adds a message.
func (m Messages) Append(frames ...[]byte) Messages {
	for i, frame := range frames {
		m = append(appendHeader(m, moreFlag(i, frames), len(frame)), frame...)
	}
	return m
}

func moreFlag(i int, frames [][]byte) byte {
	if i < len(frames)-1 {
		return flagMore
	}
	return 0
}

// cut splits off the first frame.
func (m Messages) cut() (frame []byte, more bool, rest Messages) {
	h, start := parseHeader(m), headerSize(m[0])
	end := start + int(h.size)
	return m[start:end], h.more(), m[end:]
}

// each yields the first frame of each message, and the whole of it.
func (m Messages) each() iter.Seq2[[]byte, Messages] {
	return func(yield func([]byte, Messages) bool) {
		for len(m) > 0 {
			first, more, rest := m.cut()
			for more {
				_, more, rest = rest.cut()
			}
			if !yield(first, m[:len(m)-len(rest)]) {
				return
			}
			m = rest
		}
	}
}
