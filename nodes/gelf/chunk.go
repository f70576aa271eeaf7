package gelf

import (
	"bytes"
	"container/list"
	"encoding/binary"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
)

// A chunk is two magic bytes, its message's id, its index, the count, and data.
const (
	chunkMagic      = "\x1e\x0f"
	chunkHeaderSize = 12
	mostChunks      = 128
)

const (
	// mostHeld bounds the memory in messages that lack a chunk.
	mostHeld = 32 << 20
	// What a message and each of its chunks cost beyond their data.
	messageOverhead, chunkOverhead = 256, 24
)

type chunk struct {
	id           uint64
	index, count int
	data         []byte
}

func parseChunk(datagram []byte) (chunk, bool) {
	if len(datagram) < chunkHeaderSize || string(datagram[:2]) != chunkMagic {
		return chunk{}, false
	}
	c := chunk{binary.BigEndian.Uint64(datagram[2:]), int(datagram[10]), int(datagram[11]), datagram[chunkHeaderSize:]}
	return c, c.index < c.count // some senders go past mostChunks
}

func (c chunk) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, chunkMagic...), c.id)
	return append(append(dst, byte(c.index), byte(c.count)), c.data...)
}

// An assembler puts chunked messages together. It is safe for concurrent use.
type assembler struct {
	timeout time.Duration
	report  *observe.Reporter

	mu       sync.Mutex
	partials map[messageKey]*list.Element
	byAge    list.List // of *partial, oldest first
	held     int
	// sweeper is due no later than the oldest message.
	sweeper *time.Timer
}

// A messageKey keeps apart the chunks of senders that chose the same id.
type messageKey struct {
	host  string
	id    uint64
	count int
}

type partial struct {
	key           messageKey
	due           time.Time
	parts         [][]byte
	missing, size int
}

func newAssembler(timeout time.Duration, report *observe.Reporter) *assembler {
	a := &assembler{timeout: timeout, report: report, partials: map[messageKey]*list.Element{}}
	a.sweeper = time.AfterFunc(time.Hour, a.sweep)
	a.sweeper.Stop()
	return a
}

// add takes a chunk. If that completes its message, it appends it to dst.
func (a *assembler) add(dst []byte, host string, c chunk) (message []byte, complete bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	place := a.find(messageKey{host, c.id, c.count})
	p := place.Value.(*partial)
	if p.parts[c.index] != nil {
		return dst, false
	}
	p.parts[c.index] = bytes.Clone(c.data)
	a.charge(p, cap(p.parts[c.index]))
	p.missing--
	if p.missing > 0 {
		for a.held > mostHeld {
			a.dropOldest()
		}
		return dst, false
	}
	a.remove(place)
	for _, part := range p.parts {
		dst = append(dst, part...)
	}
	return dst, true
}

func (a *assembler) find(key messageKey) *list.Element {
	if place := a.partials[key]; place != nil {
		return place
	}
	if len(a.partials) == 0 {
		a.sweeper.Reset(a.timeout)
	}
	p := &partial{key: key, due: time.Now().Add(a.timeout), parts: make([][]byte, key.count), missing: key.count}
	a.charge(p, messageOverhead+chunkOverhead*key.count)
	a.partials[key] = a.byAge.PushBack(p)
	return a.byAge.Back()
}

func (a *assembler) charge(p *partial, size int) {
	p.size += size
	a.held += size
}

func (a *assembler) remove(place *list.Element) *partial {
	p := a.byAge.Remove(place).(*partial)
	delete(a.partials, p.key)
	a.held -= p.size
	return p
}

func (a *assembler) dropOldest() {
	p := a.remove(a.byAge.Front())
	a.report.CountAndWarn("dropped_incomplete", "dropped a message whose chunks did not all arrive", "peer", p.key.host, "remedy", "raise receive_buffer, or send over TCP")
}

func (a *assembler) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.byAge.Len() > 0 {
		if wait := time.Until(a.byAge.Front().Value.(*partial).due); wait > 0 {
			a.sweeper.Reset(wait)
			return
		}
		a.dropOldest()
	}
}

func (a *assembler) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sweeper.Stop()
	for a.byAge.Len() > 0 {
		a.dropOldest()
	}
}
