package filter

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

type throttleOptions struct {
	Limit int           `key:"limit" required:"true" min:"1" help:"The most events that pass in one period."`
	Per   time.Duration `key:"per" default:"1s" min:"1ms" help:"The period."`
	Key   []fieldName   `key:"key" help:"Fields whose values each get a limit of their own. An event that lacks one passes."`
}

func newThrottle(o *throttleOptions, _ RuleEnv) (r Rule, _ error) {
	t := &throttle{limit: o.Limit, per: o.Per, epoch: time.Now(), recent: map[uint64]period{}}
	key, seed, refund := refs(o.Key), maphash.MakeSeed(), t.refund
	r.ReadOnly, r.Stateful = true, true
	r.Apply = func(run *Run, e event.Event) Outcome {
		var hash uint64
		for _, field := range key {
			kind, value, exists := field.Get(e)
			if !exists || kind == event.Null {
				return Unchanged
			}
			hash = 31*hash + maphash.Bytes(seed, value)
		}
		if !t.admit(run, hash, e) {
			return Dropped
		}
		run.undo = append(run.undo, deferredCall{refund, hash})
		return Unchanged
	}
	return r, nil
}

// throttleKeys is how many of the latest keys a throttle is sure to remember.
const throttleKeys = 1 << 16

// A throttle counts events by key. It forgets the keys that have been quiet
// longest, which can only let more events through, never fewer.
type throttle struct {
	limit int
	per   time.Duration
	epoch time.Time

	// mu makes testing and counting an event one step, so that batches on several
	// threads cannot pass the limit together. When recent is full it replaces older.
	mu            sync.Mutex
	recent, older map[uint64]period
}

func (t *throttle) refund(key uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if current := t.recent[key]; current.passed > 0 {
		t.recent[key] = period{current.start, current.passed - 1}
	}
}

// reopen goes back to a period that has ended, unless another batch has used the next.
func (t *throttle) reopen(key uint64, ended, next period) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recent[key] == next {
		t.recent[key] = ended
	}
}

type period struct {
	start  time.Duration // since epoch
	passed int
}

// longestDelay covers the time for which a file input gathers lines, on this node or another.
const longestDelay = 2 * time.Second

// delayOf returns how long ago e happened, if it may have been gathered since, and else 0.
func delayOf(e event.Event, now time.Time) time.Duration {
	if at, ok := wellknown.Time(e); ok && now.After(at) && now.Sub(at) <= longestDelay {
		return now.Sub(at)
	}
	return 0
}

// admit counts an event in its period. A period begins no sooner than the last one ends,
// and never in the future, so late events cannot raise the rate.
func (t *throttle) admit(run *Run, key uint64, e event.Event) bool {
	now := run.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	current, known := t.recent[key]
	if !known {
		current, known = t.older[key]
		if len(t.recent) >= throttleKeys {
			t.recent, t.older = map[uint64]period{}, t.recent
		}
	}
	elapsed, end := now.Sub(t.epoch), current.start+t.per
	if !known {
		current = period{start: elapsed - delayOf(e, now)}
	} else if elapsed >= end {
		if at := elapsed - delayOf(e, now); at >= end || current.passed == t.limit {
			ended, next := current, period{start: max(at, end)}
			if elapsed-end < longestDelay { // the batch may have events for it, if run again
				run.Undo(func() { t.reopen(key, ended, next) })
			}
			current = next
		}
	}
	t.recent[key] = period{current.start, min(current.passed+1, t.limit)}
	return current.passed < t.limit
}
