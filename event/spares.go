package event

import "sync"

// Spares keeps a few large buffers for reuse. A sync.Pool would drop them at
// every collection, and they are costly to grow again.
type Spares[T any] struct {
	// Most is how many are kept.
	Most int

	mu   sync.Mutex
	kept []*T
}

// Get returns the spare that was used last, or a new zero value.
func (s *Spares[T]) Get() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.kept) == 0 {
		return new(T)
	}
	last := len(s.kept) - 1
	spare := s.kept[last]
	s.kept[last], s.kept = nil, s.kept[:last]
	return spare
}

// Put keeps spare, if there is room.
func (s *Spares[T]) Put(spare *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.kept) < s.Most {
		s.kept = append(s.kept, spare)
	}
}

// Wiped empties a spare buffer. What it held is most likely in another core's
// cache, and one sweep wins that back much sooner than scattered writes would.
func Wiped[T any](buffer []T) []T {
	clear(buffer)
	return buffer[:0]
}
