package filter

import "sync"

// A cache remembers about the latest 2*size answers to a slow question. It is safe
// for concurrent use.
type cache[V any] struct {
	size int

	// mu guards the maps. When recent is full it replaces older.
	mu            sync.Mutex
	recent, older map[string]V
}

func newCache[V any](size int) *cache[V] { return &cache[V]{size: size, recent: map[string]V{}} }

func (c *cache[V]) get(key []byte) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, known := c.recent[string(key)]
	if !known {
		value, known = c.older[string(key)]
		if known {
			c.putLocked(key, value)
		}
	}
	return value, known
}

func (c *cache[V]) put(key []byte, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(key, value)
}

func (c *cache[V]) putLocked(key []byte, value V) {
	if len(c.recent) >= c.size {
		c.recent, c.older = map[string]V{}, c.recent
	}
	c.recent[string(key)] = value
}
