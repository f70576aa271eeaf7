package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// These are values of GOGC. A small heap under full load is collected dozens of times a
// second, and a few MiB more then save a thirtieth of the CPU time.
const (
	usualPercent = 35
	busyPercent  = 60
	smallHeap    = 24 << 20
)

// nextPercent chooses from the time between the last two collections, and what they left.
func nextPercent(percent int, interval time.Duration, live uint64) int {
	switch {
	case live > smallHeap || interval > 500*time.Millisecond:
		return usualPercent
	case interval < 100*time.Millisecond:
		return busyPercent
	}
	return percent
}

// paceCollections chooses anew after each collection, from the next one on.
func paceCollections(percent int) {
	since := time.Now()
	runtime.AddCleanup(new(*byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := nextPercent(percent, time.Since(since), live[0].Value.Uint64())
		if next != percent { // setting it stops every goroutine
			debug.SetGCPercent(next)
		}
		paceCollections(next)
	}, struct{}{})
}
