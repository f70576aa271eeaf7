package kubernetes

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skidway/skidway/internal/async"
)

// A podRef is how an event names its pod. The UID may be empty.
type podRef struct{ namespace, name, uid []byte }

// A cache holds the node's pods, and the last of those that were deleted. Those do
// not expire, because a route that is held back may read their logs hours later.
type cache struct {
	maxDeleted int
	changed    async.Broadcast
	allowance  async.Allowance

	// mu guards the pods.
	mu      sync.RWMutex
	byName  map[string][]*entry // oldest first
	deleted []*entry            // in the order in which they are to go

	// missingMu guards missing, which says until when each unknown pod is waited for.
	// So a pod that never comes does not use up the allowance of those that will.
	missingMu sync.Mutex
	missing   map[uint64]time.Time
	seed      maphash.Seed
}

type entry struct {
	*pod
	isDeleted bool
	// inUse says that an event has needed it since it last joined the deleted pods' queue.
	inUse atomic.Bool
}

const maxMissing = 4096

func newCache(maxDeleted int, wait time.Duration) *cache {
	return &cache{
		maxDeleted: maxDeleted, allowance: async.Allowance{Most: wait},
		byName: map[string][]*entry{}, missing: map[uint64]time.Time{}, seed: maphash.MakeSeed(),
	}
}

// find returns the newest pod that ref may mean, or nil.
func (c *cache) find(ref podRef) *pod {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, e := range slices.Backward(c.byName[string(ref.name)]) {
		if e.namespace == string(ref.namespace) && (len(ref.uid) == 0 || e.logUID == string(ref.uid)) {
			if e.isDeleted {
				e.inUse.Store(true)
			}
			return e.pod
		}
	}
	return nil
}

// await is find, but waits a while for a pod that is not known.
func (c *cache) await(ref podRef) *pod {
	if p := c.find(ref); p != nil {
		return p
	}
	left := c.timeLeft(ref)
	if left <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), left)
	defer cancel()
	for {
		changed := c.changed.Next()
		if p := c.find(ref); p != nil {
			return p
		}
		inTime := c.allowance.Wait(ctx, changed)
		if !inTime {
			return nil
		}
	}
}

// timeLeft returns how much longer an unknown pod is waited for.
func (c *cache) timeLeft(ref podRef) time.Duration {
	key := maphash.Comparable(c.seed, [...]uint64{maphash.Bytes(c.seed, ref.namespace), maphash.Bytes(c.seed, ref.name), maphash.Bytes(c.seed, ref.uid)})
	c.missingMu.Lock()
	defer c.missingMu.Unlock()
	deadline, known := c.missing[key]
	if !known {
		if len(c.missing) >= maxMissing {
			clear(c.missing)
		}
		deadline = time.Now().Add(c.allowance.Most)
		c.missing[key] = deadline
	}
	return time.Until(deadline)
}

// put adds or updates one pod.
func (c *cache) put(p *pod, isDeleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.update(p)
	if isDeleted {
		c.markDeleted(e)
	}
	c.evict()
	c.changed.Notify()
}

// replace takes a list of all the pods. Any other has been deleted.
func (c *cache) replace(pods []*pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[*entry]bool{}
	for _, p := range pods {
		listed[c.update(p)] = true
	}
	for _, entries := range c.byName {
		for _, e := range entries {
			if !listed[e] {
				c.markDeleted(e)
			}
		}
	}
	c.evict()
	c.changed.Notify()
}

func (c *cache) update(p *pod) *entry {
	entries := c.byName[p.name]
	i := slices.IndexFunc(entries, func(e *entry) bool { return e.uid == p.uid })
	if i < 0 {
		c.byName[p.name] = append(entries, &entry{pod: p})
		return c.byName[p.name][len(entries)]
	}
	e := entries[i]
	if e.isDeleted { // a list from an API server that lags may have lacked it
		c.deleted = without(c.deleted, e)
	}
	e.pod, e.isDeleted = p, false
	return e
}

func (c *cache) markDeleted(e *entry) {
	if !e.isDeleted {
		e.isDeleted, c.deleted = true, append(c.deleted, e)
	}
}

// evict forgets the deleted pods past the limit. One whose logs are being read goes
// to the back of the queue instead.
func (c *cache) evict() {
	for len(c.deleted) > c.maxDeleted {
		e := c.deleted[0]
		c.deleted = slices.Delete(c.deleted, 0, 1)
		if e.inUse.Load() {
			e.inUse.Store(false)
			c.deleted = append(c.deleted, e)
			continue
		}
		c.byName[e.name] = without(c.byName[e.name], e)
		if len(c.byName[e.name]) == 0 {
			delete(c.byName, e.name)
		}
	}
}

func without(entries []*entry, e *entry) []*entry {
	return slices.DeleteFunc(entries, func(other *entry) bool { return other == e })
}
