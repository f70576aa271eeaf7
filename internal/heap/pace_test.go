package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestOnlyASmallHeapThatIsCollectedOftenGetsMoreRoom(t *testing.T) {
	for _, c := range []struct {
		percent  int
		interval time.Duration
		live     uint64
		want     int
	}{
		{usualPercent, 30 * time.Millisecond, 18 << 20, busyPercent},
		{usualPercent, 200 * time.Millisecond, 18 << 20, usualPercent},
		{busyPercent, 200 * time.Millisecond, 18 << 20, busyPercent},
		{busyPercent, time.Second, 18 << 20, usualPercent},
		{busyPercent, 30 * time.Millisecond, 100 << 20, usualPercent},
	} {
		if got := nextPercent(c.percent, c.interval, c.live); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	collectUntil := func(percent uint64) {
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 10_000 {
			runtime.GC()
			if metrics.Read(setting); setting[0].Value.Uint64() == percent {
				return
			}
		}
		t.Fatalf("GOGC never became %d", percent)
	}
	debug.SetGCPercent(usualPercent)
	paceCollections(usualPercent)
	collectUntil(busyPercent)
	large := make([]byte, 2*smallHeap)
	collectUntil(usualPercent)
	runtime.KeepAlive(large)
}
