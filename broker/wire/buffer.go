package wire

import (
	"math/bits"
	"sync"
)

// Buffers come in four sizes to each power of two, so at most a fifth of one is
// wasted.
const (
	minBufferBits, maxBufferBits = 7, 19
	maxBufferSize                = 1 << maxBufferBits
)

var buffers [4*(maxBufferBits-minBufferBits) + 1]sync.Pool

func bufferClass(size int) (class, capacity int) {
	size = max(size, 1<<minBufferBits)
	shift := bits.Len(uint(size-1)) - 3
	quarters := (size-1)>>shift + 1 // 5 to 8
	return 4*(shift+2-minBufferBits) + quarters - 4, quarters << shift
}

// newBuffer returns an empty buffer for size bytes, up to maxBufferSize.
func newBuffer(size int) *[]byte {
	class, capacity := bufferClass(size)
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return b
	}
	return new(make([]byte, 0, capacity))
}

func freeBuffer(b *[]byte) {
	if b != nil {
		class, _ := bufferClass(cap(*b))
		buffers[class].Put(b)
	}
}
