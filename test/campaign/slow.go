//go:build linux

package main

import (
	"bytes"
	"context"
	"log"
	"sync"
	"time"

	"github.com/skidway/skidway/test/campaign/check"
)

const (
	// ackTimeout is the outputs' ack_timeout.
	ackTimeout = 5 * time.Second
	// mostTimeouts is how many sends in a row may time out without getting smaller.
	mostTimeouts = 4
	// enoughAnswers is how many different sends show that an indexer is moving again.
	enoughAnswers = 3
)

// A slowness is one spell in which the store needs so long for each event that
// even the smaller batch_size takes more than ack_timeout. Like most servers, it
// stores nothing of a request whose client has left.
type slowness struct {
	perEvent time.Duration
	over     chan struct{}

	mu sync.Mutex
	// timedOut counts the sends that the indexer gave up, and unshrunk those in a
	// row that were no smaller than the one before, which had lastSize events.
	timedOut, unshrunk, lastSize int
	// answered holds the first event of each send answered after a timeout.
	answered map[int]bool
}

// work takes the request's time, and reports whether its client waited.
func (s *slowness) work(client context.Context, lines []byte) bool {
	size, began := bytes.Count(lines, []byte("\n")), time.Now()
	select {
	case <-time.After(time.Duration(size) * s.perEvent):
	case <-s.over:
		return true
	case <-client.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case client.Err() == nil:
		s.unshrunk = 0
		if numbers := check.Numbers(lines); s.timedOut > 0 && len(numbers) > 0 {
			s.answered[numbers[0]] = true
		}
	case time.Since(began) > ackTimeout*4/5: // or another fault cut it short
		s.timedOut++
		s.unshrunk++
		if size < s.lastSize {
			s.unshrunk = 0
		}
		s.lastSize = size
	}
	return client.Err() == nil
}

// outcome reports whether the indexer has found a size that works, or never will.
func (s *slowness) outcome() (moving, stuck bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.answered) >= enoughAnswers, s.unshrunk >= mostTimeouts
}

// forgive starts the count again, for an indexer that has to learn the size anew.
func (s *slowness) forgive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unshrunk = 0
}

// slowStore lasts until the indexer's sends, having timed out, are answered. If
// traffic ends first, or other faults keep the indexer down, it shows nothing.
func slowStore(c *campaign, f *fault) {
	slow := &slowness{perEvent: ackTimeout * 3 / 2 / time.Duration(c.smallBatch()), over: make(chan struct{}), answered: map[int]bool{}}
	e, m := c.store.endpoints[f.target], c.members[f.target]
	if !e.slowness.CompareAndSwap(nil, slow) {
		return // it is slow already
	}
	defer close(slow.over)
	defer e.slowness.Store(nil)
	c.slowSpells.tried.Add(1)
	process, reloads := m.current.Load(), m.reloads.Load()
	for began := time.Now(); time.Since(began) < c.patience*2/3 && f.hold(10*tick); {
		if tally := c.ledger.Tally(); tally.Acknowledged >= c.events && tally.Missing == 0 {
			break
		}
		if process != m.current.Load() || reloads != m.reloads.Load() {
			process, reloads = m.current.Load(), m.reloads.Load()
			slow.forgive()
		}
		moving, stuck := slow.outcome()
		if stuck {
			c.ledger.Fail(check.Stuck, "%d sends of %s in a row timed out at a slow store, and got no smaller", mostTimeouts, f.target)
			break
		}
		if moving {
			log.Print("  ", f.target, " is moving again after ", time.Since(began).Round(time.Second))
			c.slowSpells.shown.Add(1)
			break
		}
	}
}

// smallBatch is the smaller of the store output's values of batch_size.
func (c *campaign) smallBatch() int { return c.rate/20 + 1 }
