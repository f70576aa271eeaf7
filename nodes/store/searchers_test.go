package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/journal"
)

const testCores = 16

func onManyCores(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(testCores))
	synctest.Test(t, test)
}

// packed returns a record that is small as it is stored, and has about this size unpacked.
func packed(t *testing.T, size int) []byte {
	return testkit.Batch(t, `{"message":"`+strings.Repeat("a", size)+`"}`).Encode()
}

func numbered(seq int, data []byte) *Found {
	return &Found{record: journal.Record{Seq: uint64(seq), Data: data}}
}

func TestSearchersUseEveryCoreWithinTheirMemory(t *testing.T) {
	const memory = 8 << 20
	for size, want := range map[int]int32{jobSize: 2 * testCores, memory / 4: 3, memory + 1: 1} {
		data := packed(t, size)
		onManyCores(t, func(t *testing.T) {
			var begun atomic.Int32
			proceed := make(chan struct{})
			s := newSearchers(t.Context(), memory, func(*Found) { begun.Add(1); <-proceed }, func(*Found) error { return nil })
			done := make(chan error)
			go func() {
				for seq := range 100 {
					s.add(numbered(seq, data))
				}
				done <- s.wait()
			}()
			synctest.Wait()
			atOnce := begun.Load()
			close(proceed)
			if err := <-done; err != nil || atOnce != want || begun.Load() != 100 {
				t.Errorf("records of %d bytes: %d at once, want %d; %d in all; %v", size, atOnce, want, begun.Load(), err)
			}
		})
	}
}

func TestSearchersFinishInOrderUntilTheyAreStopped(t *testing.T) {
	const records, last = 5000, 300
	sizes := [][]byte{packed(t, 1), packed(t, 1), packed(t, jobSize/3), packed(t, 2*jobSize), []byte("damaged")}
	for _, stop := range []error{nil, errEnough, context.Canceled} {
		onManyCores(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var begun atomic.Int32
			var finished uint64
			s := newSearchers(ctx, 64<<20, func(f *Found) {
				begun.Add(1)
				time.Sleep(time.Duration(f.record.Seq * 7919 % 100))
			}, func(f *Found) error {
				if f.record.Seq != finished {
					t.Errorf("record %d came in place of %d", f.record.Seq, finished)
				}
				switch finished++; {
				case finished != last:
					return nil
				case errors.Is(stop, context.Canceled):
					cancel()
					return nil
				}
				return stop
			})
			random := rand.New(rand.NewPCG(1, 2))
			for seq := range records {
				s.add(numbered(seq, sizes[random.IntN(len(sizes))]))
			}
			if err := s.wait(); !errors.Is(err, stop) {
				t.Errorf("got %v, want %v", err, stop)
			}
			const mostAhead = 2 * testCores * jobSize / batchOverhead
			if stop == nil && finished != records || stop != nil && (finished != last || begun.Load() > last+mostAhead) {
				t.Errorf("stopped by %v: %d begun and %d finished", stop, begun.Load(), finished)
			}
		})
	}
}
