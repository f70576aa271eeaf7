package web

import (
	"io"
	"math"
	"sync"
	"testing"
)

// A meter is an endless body that notes the most pages ever in use.
type meter struct {
	memory *memory
	most   int
}

func (m *meter) Read(p []byte) (int, error) {
	m.memory.mu.Lock()
	defer m.memory.mu.Unlock()
	m.most = max(m.most, m.memory.used)
	return len(p), nil
}

func TestManyLargeBodiesAllFinishWithinTheLimit(t *testing.T) {
	const size, limit = 8 << 20, 1000
	m := &meter{memory: &memory{limit: limit, claims: map[*claim]struct{}{}}}
	m.memory.queue.places.Store(100)
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() {
			c := &claim{memory: m.memory, allowance: math.MaxInt64, abort: func() {}}
			defer func() { c.release() }()
			for c.fill(t.Context(), m, size, func() {}) != nil { // a starved machine makes any reader slow
				c.release()
				c = &claim{memory: m.memory, allowance: math.MaxInt64, abort: func() {}}
			}
			if n, _ := io.Copy(io.Discard, c.reader()); n != size {
				t.Errorf("got %d bytes", n)
			}
		})
	}
	all.Wait()
	if m.most > limit+size/pageSize || m.memory.used != 0 {
		t.Errorf("%d pages were in use at once, and %d still are", m.most, m.memory.used)
	}
}
