package filter

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/zeebo/xxh3"
)

// firstEvents remembers when each key's first event came. The zero value is ready.
//
// Most events may be first ones, and a map would miss the cache three times for each: to
// look for its key, to add that, and to forget the oldest. Here keys are numbered as they
// come, and each links to the one before it in its bucket. A link to a number that has
// been forgotten ends the chain, so forgetting changes no bucket.
type firstEvents struct {
	epoch time.Time
	// ring has the numbers from oldest up to next, each at its number modulo the length.
	ring         []firstEvent
	oldest, next uint32
	buckets      []uint32 // the newest number in each
	count        int      // of keys that have not been taken
}

type firstEvent struct {
	key     xxh3.Uint128
	seen    time.Duration // since epoch
	earlier uint32
	isTaken bool
}

// firstEventSize is about how much memory a key takes.
const firstEventSize = 80

func (f *firstEvents) at(number uint32) *firstEvent { return &f.ring[number&uint32(len(f.ring)-1)] }

func (f *firstEvents) bucketOf(key xxh3.Uint128) *uint32 {
	return &f.buckets[key.Lo&uint64(len(f.buckets)-1)]
}

func (f *firstEvents) add(key xxh3.Uint128, now time.Time) {
	if int(f.next-f.oldest) == len(f.ring) || f.next == math.MaxUint32 {
		f.rebuild(now)
	}
	f.push(key, now.Sub(f.epoch))
}

func (f *firstEvents) push(key xxh3.Uint128, seen time.Duration) {
	bucket := f.bucketOf(key)
	*f.at(f.next) = firstEvent{key: key, seen: seen, earlier: *bucket}
	*bucket, f.next, f.count = f.next, f.next+1, f.count+1
}

// rebuild numbers the keys anew, with room for more. No key has the number 0.
func (f *firstEvents) rebuild(now time.Time) {
	old, size := *f, 1<<bits.Len(uint(f.count+f.count/4+64))
	*f = firstEvents{epoch: cmp.Or(old.epoch, now), ring: make([]firstEvent, size), oldest: 1, next: 1, buckets: make([]uint32, 2*size)}
	for n := old.oldest; n < old.next; n++ {
		if e := old.at(n); !e.isTaken {
			f.push(e.key, e.seen)
		}
	}
}

// take forgets a key, and returns when it was seen.
func (f *firstEvents) take(key xxh3.Uint128) (seen time.Time, isKnown bool) {
	if f.count == 0 {
		return seen, false
	}
	for n := *f.bucketOf(key); n >= f.oldest; n = f.at(n).earlier {
		if e := f.at(n); e.key == key && !e.isTaken {
			e.isTaken, f.count = true, f.count-1
			return f.epoch.Add(e.seen), true
		}
	}
	return seen, false
}

// forgetOldest needs a count above 0.
func (f *firstEvents) forgetOldest() {
	if !f.at(f.oldest).isTaken {
		f.count--
	}
	f.oldest++
}

// forgetDue also frees the memory once no key is left.
func (f *firstEvents) forgetDue(isDue func(seen time.Time) bool) {
	for f.count > 0 && isDue(f.epoch.Add(f.at(f.oldest).seen)) {
		f.forgetOldest()
	}
	if f.count == 0 {
		*f = firstEvents{}
	}
}
