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

// A byteQueue holds memory only while it holds bytes, so an idle connection has none.
type byteQueue struct {
	data   []byte
	pooled *[]byte
}

// resize moves the bytes to a buffer with room for size.
func (q *byteQueue) resize(size int) {
	old := q.pooled
	switch {
	case size == 0:
		q.pooled, q.data = nil, nil
	case size <= maxBufferSize:
		q.pooled = newBuffer(size)
		q.data = append(*q.pooled, q.data...)
	default:
		q.pooled, q.data = nil, append(make([]byte, 0, size), q.data...)
	}
	freeBuffer(old)
}

// grow makes room for n more bytes.
func (q *byteQueue) grow(n int) {
	if cap(q.data)-len(q.data) < n {
		q.resize(len(q.data) + max(n, len(q.data)/2))
	}
}

func (q *byteQueue) add(p []byte) {
	q.grow(len(p))
	q.data = append(q.data, p...)
}

func (q *byteQueue) drop(n int) {
	q.data = q.data[n:]
	if len(q.data) == 0 {
		q.resize(0)
	}
}
