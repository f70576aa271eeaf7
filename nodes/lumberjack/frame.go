// Package lumberjack speaks both versions of the Lumberjack protocol, which
// Beats and Logstash use: windows of events, each acknowledged by its receiver.
package lumberjack

import "encoding/binary"

// A frame is a version, a type and a body whose numbers are big-endian uint32.
const (
	version1 = '1'
	version2 = '2'

	frameWindow     = 'W' // how many events follow
	framePairs      = 'D' // sequence, count, then each key and value after its length
	frameJSON       = 'J' // sequence, length, JSON
	frameCompressed = 'C' // length, zlib stream of frames
	frameAck        = 'A' // sequence; 0 is a keep-alive

	numberSize = 4
	headerSize = 2 + numberSize
)

// The values of `compression`.
const (
	compressFrames = "frame"
	compressSocket = "socket"
	compressNone   = "none"
)

// appendHeader appends the start of a frame, up to its first number.
func appendHeader(dst []byte, version, kind byte, number int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, version, kind), uint32(number))
}

// appendSized appends data after its length.
func appendSized(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}

// cutSized undoes appendSized.
func cutSized(src []byte) (data, rest []byte) {
	end := numberSize + binary.BigEndian.Uint32(src)
	return src[numberSize:end], src[end:]
}

// fillSize writes, just before start, the length of all that follows.
func fillSize(frame []byte, start int) {
	binary.BigEndian.PutUint32(frame[start-numberSize:], uint32(len(frame)-start))
}
