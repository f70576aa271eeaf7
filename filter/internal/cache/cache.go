// Package cache remembers the values of the keys that were used last.
package cache

import "sync"

// A Cache holds at least the latest Size keys, and at most twice as many. It is
// safe for concurrent use.
type Cache[V any] struct {
	Size int

	// mu guards the maps. When recent is full it replaces older.
	mu            sync.Mutex
	recent, older map[string]V
}

// Get returns the key's value, and counts as a use of the key.
func (c *Cache[V]) Get(key []byte) (V, bool) {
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

// Put sets the key's value.
func (c *Cache[V]) Put(key []byte, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(key, value)
}

func (c *Cache[V]) putLocked(key []byte, value V) {
	if c.recent == nil || len(c.recent) >= c.Size {
		c.recent, c.older = map[string]V{}, c.recent
	}
	c.recent[string(key)] = value
}

// Delete forgets the key.
func (c *Cache[V]) Delete(key []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.recent, string(key))
	delete(c.older, string(key))
}
